"""Odd policies and permission rules from a grammar, edits to them, and calls made of the same words."""

# ruff: noqa: E501

import json
import re
import shlex

from authz.analysis.calls import bash
from authz.analysis.proofs.policies.scenes import Scene
from authz.policy.facts import ModFacts
from chain.trace import Call
from tests.support.proving import NOW

WORDS = ["a", "b", "ab", "A", "a*", "a b", "", "k", "\u212a", "i", "\u0130", "\u00df", "\u03a3", "\u03c2", "?", "\U0010fffd", "\\", "\x01"]  # fmt: skip
_PATHS = ["a", "a/b", "A", "ab", "a/k", "~/a", "~/a/b", "/a", "/a/b", "/", ".", "~", "..", "\u0130", "a/\u212a", "a b"]  # fmt: skip
_HOSTS = ["a.org", "b.a.org", "ab.org", "localhost", "127.0.0.1", "1.2.3.4"]
_TIMES = ["2027-01-15T08:00:00Z", "2030-01-01", "2030-01-01T00:00:00.001Z", "2030-01-01T09:00:00+0900", "1969-12-31T23:00:00Z", "0000-01-01", "9999-12-31"]  # fmt: skip
_MOMENTS = [NOW, 1_893_455_999, 1_893_456_000, 1_893_456_001, 1_893_499_200, 1_893_542_399]
_SQL = ["DROP TABLE a", "SELECT * FROM b", "CALL x("]

#: For each type, its expressions. `<type>` is a part, and a word of one letter is a constant from `_CONSTANTS`.
_GRAMMAR = {
    "bool": [
        *["<test>"] * 12,
        *["(<bool> && <bool>)", "(<bool> || <bool>)", "!(<bool>)"] * 2,
        *("(if <bool> then <bool> else <bool>)", "(<bool> == <bool>)", "(<bool> != <bool>)", "true", "false"),
        *("{a: <bool>, b: <long>}.a", "[<bool>].contains(<bool>)", "({a: <text>} == {a: <text>})"),
    ],
    "test": [
        *["<own>"] * 14,
        *["(<text> == <W>)", "(<text> like <G>)", "<set>.contains(<W>)"] * 3,
        *("(<text> != <text>)", "[<W>, <W>].contains(<text>)", "<set>.contains(<text>)", "<set>.isEmpty()"),
        *("<set>.containsAny(<set>)", "<set>.containsAll(<set>)", "(<set> == <set>)"),
        *("(<long> <O> <long>)", "(<time> <O> <time>)", "(<span> <O> <span>)", "(<long> <O> <N>)"),
        *("context.ci", "(principal is Agent)", '(principal == Agent::"a")', '(principal == Model::"main")', "(principal == resource)"),
        *('(principal in [Mod::"a@b", Mod::"b@a"])', "(principal has tier && principal.tier == \"user\")", "(principal is Mod && principal.name == <W>)"),
        *("(context.user == User::<W>)", "(context.user in Group::<W>)", '(context.user is User in [Group::"a", Group::"b"])'),
        *("(resource has name)", "(context has remote)", "(context has user.name)", "(resource has nothing)", '(action in [Action::"run", Action::"read"])'),
        *('(context.counts == Counts::"")', '(context.counts.hasTag("a") && context.counts.getTag("a") <O> <N>)', 'context.marks.contains("a")'),
        *('decimal("1.5").lessThan(decimal("1.51"))', 'ip("10.0.0.1").isLoopback()', '(context.agent == "pi")'),
    ],
    "text": [*["<owntext>"] * 8, "<W>", "context.tool", "context.cwd", "(if <bool> then <text> else <text>)", "{a: <text>}.a"],
    "set": [*["<ownset>"] * 5, "[<W>]", "[<W>, <text>]", "context.marks", "(if <bool> then <set> else <set>)"],
    "long": [
        *("<N>", "<N>", "context.sessionCents", "context.sessionCents", "context.dailyCents", "(if <bool> then <long> else <long>)"),
        *("(<long> + <long>)", "(<long> - <N>)", "(<N> - <long>)", "(<long> * <N>)", "-(<long>)", "<span>.toHours()", "<span>.toDays()", "<span>.toMilliseconds()"),
    ],
    "time": ["context.now", "context.now", "datetime(<T>)", "datetime(<T>)", "<time>.offset(<span>)", "<time>.toDate()"],
    "span": ["duration(<D>)", "duration(<D>)", "<time>.toTime()", "<time>.durationSince(<time>)"],
}  # fmt: skip
_OF_PATHS = {
    "own": [
        *["(resource in Path::<P>)"] * 3, "(resource in [Path::<P>, Path::<P>])", '(resource == Path::"/a")', "context.recursive", "resource.exists",
        "(resource in (if <bool> then Path::<P> else Path::<P>))", 'resource.within.contains("project")', 'resource.holds.contains("home")', "resource.matches.contains(<R>)",
    ],
    "owntext": ["resource.name", "resource.lowerName", "resource.path", "resource.lowerPath", "resource.fromHome", "resource.fromProject", "{r: resource}.r.fromHome"],
    "ownset": ["resource.kinds", "resource.within", "resource.mismatches"],
}  # fmt: skip
_BY_ACTION = {
    "run": {
        "own": [
            "(resource.subcommand == <W>)", "(resource.subcommand like <G>)", "(resource == Program::<W>)", "resource.env.contains(<E>)", "resource.env.contains(<E>)",
            "resource.matches.contains(<R>)", "resource.mismatches.contains(<R>)", "resource.matches.contains(if <bool> then <R> else <R>)", 'resource.flags.contains("-a")', '(context.cwd like "/a*")',
        ],
        "owntext": ["resource.name", "resource.subcommand", "resource.line", "resource.lowerLine", "resource.plainLine", "(if context.ci then resource else resource).plainLine"],
        "ownset": ["resource.operands", "resource.operands", "resource.wrappers", "resource.traits", "resource.matches"],
    },
    "read": _OF_PATHS,
    "write": _OF_PATHS,
    "fetch": {
        "own": ["(resource in Host::<H>)", "(resource == Host::<H>)", "resource.local", "(resource in context.allowedHosts)", "context.allowedHosts.contains(resource)", "context.allowedHosts.isEmpty()", "(resource in {c: context}.c.allowedHosts)"],
        "owntext": ["resource.name", "resource.url", "context.program"],
        "ownset": ["resource.matches"],
    },
    "call": {
        "own": [
            "(resource.hasTag(<K>))", '(resource.hasTag("a") && resource.getTag("a") like <G>)', '(resource.hasTag("lower:a") && resource.getTag("lower:a") == <W>)', "resource.hasTag(if <bool> then <K> else <K>)",
            "(resource == Tool::<M>)", "(context.tool == <M>)", 'resource.sql.contains("drop")', "resource.tables.contains(<W>)", "resource.matches.contains(<R>)", "resource.mismatches.contains(<R>)",
        ],
        "owntext": ["resource.name", "resource.server", "resource.lowerServer"],
        "ownset": ["resource.nameWords", "resource.tables", "resource.fields"],
    },
    "spawn": {
        "own": ["(resource == AgentType::<W>)", "(context.runningAgents <O> <N>)", "(context.runningAgents <O> context.maxAgents)", "(context.runningOfType <O> context.maxOfType)", "(context.runningOfModel <O> context.maxOfModel)", "(context.runningOfModel <O> <N>)"],
        "owntext": ["context.model"],
        "ownset": ["context.marks"],
    },
}  # fmt: skip


def _quoted(text):
    return '"' + "".join(c if c.isalnum() or c in " *./~-=:@+_" else f"\\u{{{ord(c):x}}}" for c in text) + '"'


def _word(random):
    return random.choice(WORDS[:4] if random.random() < 0.6 else WORDS)


_CONSTANTS = {
    "W": lambda random: _quoted(_word(random)),
    "G": lambda random: '"' + "".join(random.choice(("*", "*", "*", "\\*", "/", *(_quoted(_word(random))[1:-1] for _ in range(4)))) for _ in range(random.randint(1, 3))) + '"',
    "O": lambda random: random.choice(("<", "<=", ">", ">=", "==", "!=")),
    "N": lambda random: str(random.choice((0, 1, 2, 3, 12, -1, 100, 2**53, 2**63 - 1))),
    "T": lambda random: _quoted(random.choice(_TIMES)),
    "D": lambda random: _quoted(random.choice(("0ms", "1ms", "12h", "-1d2h", "1d", "90m", "100000000000d"))),
    "P": lambda random: _quoted(path if (path := random.choice(_PATHS))[0] in "/~." and path != ".." else f"./{path}"),
    "H": lambda random: _quoted(random.choice([*_HOSTS, "org", "3.4"])),
    "E": lambda random: _quoted(random.choice(("X=a", "X=a*", "X=*", "X=b", "Y=a", "X="))),
    "R": lambda random: _quoted(random.choice(("r", "r", "s", "r:a", "r:name"))),
    "K": lambda random: _quoted(random.choice(("a", "b", "b.a", "lower:a"))),
    "M": lambda random: _quoted(random.choice(("mcp__a__b", "mcp__a__a__b", "mcp____a", "mcp__a", "a", "Bash"))),
}  # fmt: skip


def _expression(random, action, kind, depth):
    """A tree: its type, and its text with a tree in place of each part."""
    if kind in _CONSTANTS:
        return kind, [_CONSTANTS[kind](random)]
    choices = {**_GRAMMAR, **_BY_ACTION[action]}[kind]
    template = random.choice([each for each in choices if depth > 0 or not re.search(f"<{kind}>|if ", each)])
    parts = re.split(r"<(\w+)>", template)
    return kind, [_expression(random, action, p, depth - 1) if at % 2 else p for at, p in enumerate(parts)]


def _edited(random, action, tree):
    kind, parts = tree
    inner = [at for at, part in enumerate(parts) if not isinstance(part, str)]
    if inner and random.random() < 0.8:
        at = random.choice(inner)
        return kind, [*parts[:at], _edited(random, action, parts[at]), *parts[at + 1 :]]
    fresh = _expression(random, action, kind, 1)
    if kind in ("bool", "test", "own") and random.random() < 0.5:
        return kind, ["(", tree, random.choice((" || ", " && ")), fresh, ")"]
    return fresh


def _text(tree):
    return "".join(part if isinstance(part, str) else _text(part) for part in tree[1])


def _toml(random, action):
    patterns = (
        "a",
        "a|b",
        "(a|b)b",
        "^a$",
        "(?-i)A|b",
        "[a|]b",
        "(a|)",
        "a(b|k)?",
        "\\(a|b",
        "(?i:a)|b",
        "a{2}|b",
    )
    waivers = ('path = "./a"', 'path = "~/a"', 'path = "/"', 'user = "a"', "until = 2029-12-31", 'host = "a.org"', 'tool = "Read"', 'command = "a b"', 'project = "~"', "")  # fmt: skip
    return [
        f"allowed_hosts = {json.dumps(random.sample(_HOSTS, random.randrange(3)))}\n",
        f"max_agents = {random.randint(1, 3)}\n",
        f"packs = ['subagent-cap']\nmax_agents_by_type = {{ {random.choice('ab')} = {random.randint(1, 2)} }}\n" * (action == "spawn"),
        f"max_agents_by_model = {{ {random.choice(('a', 'ab'))} = {random.randint(1, 2)} }}\n" * (action == "spawn"),
        random.choice(("", "", "", 'observe = ["p0"]\n')),
        *(f"patterns.{name} = '{random.choice(patterns)}'\n" for name in "rs"),
        random.choice(("", f'[[waive]]\npolicy = "p0"\nreason = "Agreed."\n{random.choice(waivers)}\n')),
    ]  # fmt: skip


def policy_pair(random):
    """An action, and for each side its Cedar and its policies.toml. Some do not load."""
    action = random.choice([*_BY_ACTION, "run", "call"])

    def note():
        return random.choice(("", "", "", "", "@ask", "@ask", "@observe"))

    old = [(note(), _expression(random, action, "bool", 3)) for _ in range(random.choice((1, 1, 2, 3)))]
    new, tomls = list(old), [toml := _toml(random, action), list(toml)]
    for _ in range(random.choice((1, 1, 2))):
        at, edit = random.randrange(len(new)), random.random()
        if edit < 0.6:
            new[at] = new[at][0], _edited(random, action, new[at][1])
        elif edit < 0.7:
            new[at] = note(), new[at][1]
        elif edit < 0.8:
            new[at] = "", ("bool", ["false"])
        else:
            tomls[1] = [random.choice(pair) for pair in zip(toml, _toml(random, action), strict=True)]
    marker = '@id("m") @reason("Seen.") @mark("a") forbid (principal, action == Action::"run", resource == Program::"mark");\n'
    head = '@id("p{}") @reason("No.") {} forbid (principal, action == Action::"{}", resource)'
    texts = (
        "".join(
            f"{head.format(at, notes, action)} when {{ {_text(tree)} }};\n"
            for at, (notes, tree) in enumerate(side)
        )
        for side in (old, new)
    )
    return action, [(marker + text, "".join(own)) for text, own in zip(texts, tomls, strict=True)]


def sample_scene(random, action):
    pick = random.choice
    a, b, c = (_word(random) for _ in range(3))
    path = pick((pick(_PATHS), f"{pick(('.', '~', '/a', 'a'))}/{a}"))
    word = re.sub(r"^'~(/?)", r"~\1'", shlex.quote(path))
    match action:
        case "run":
            start = pick(
                (
                    "",
                    "",
                    "",
                    "sudo",
                    "X=a",
                    "X=ab",
                    "X=b Y=a",
                    "X=",
                    "X=$(cat x)",
                    "cd /a &&",
                    "cd $(cat x) &&",
                )
            )
            rest = [pick((shlex.quote(each),) * 4 + ("", "", "-a", "$(cat x)")) for each in (b, c)]
            call = bash(" ".join((start, shlex.quote(a or "git"), *rest)))
        case "read":
            call = pick((Call("Read", {"file_path": path}), bash(f"cat {word}"), bash(f"grep -r x {word}")))
        case "write":
            call = pick((Call("Write", {"file_path": path, "content": ""}), bash(f"rm -r {word}")))
        case "fetch":
            url = f"https://{pick(_HOSTS)}/{a}"
            call = pick((Call("WebFetch", {"url": url, "prompt": "x"}), bash(f"curl {shlex.quote(url)}")))
        case "call":
            fields = pick(({}, {"a": c}, {"a": c}, {"b": {"a": c}}, {"a": [b, c]}, {"sql": pick(_SQL)}))
            call = Call(pick((f"mcp__{a}__{b}",) * 3 + (f"mcp__{a}__a__b", f"mcp__{a}", a or "Bash")), fields)
        case _:
            call = Call("Agent", {"description": "x", "prompt": "x", "subagent_type": a, "model": b})
    spent, kinds = (
        pick((0, 0, 1, 2, 3, 12, 100, 101)),
        random.choices(("a", "b", "ab"), k=random.randrange(4)),
    )
    return Scene(
        call,
        agent=pick((None, None, "a", "b")),
        mod=pick((None,) * 5 + (ModFacts("a@b", "user"), ModFacts("b@a", "prepend"))),
        user=pick((None, "a", "b")),
        groups=pick(((), ("a",), ("b",))),
        time=pick(_MOMENTS),
        ci=random.random() < 0.5,
        running_agents=len(kinds),
        agent_kinds=tuple((each, each) for each in kinds),
        earlier=(bash("mark"),) * pick((0, 0, 0, 1, 2)),
        session_cents=spent,
        daily_cents=spent + pick((0, 1, 100)),
        coding_agent=pick(("claude", "claude", "pi")),
    )


_RULE_PIECES = {
    "Bash": ["a", "a", "b", " ", " ", "*", "*", " *", ":*", "\\*", "  ", "\t", "sudo ", "xargs ", "X=1 ", " | ", " && ", "'", "\\(", "A", "\u00e9", "\U0010fffd", "/", " > b"],
    "Read": ["a", "a", "b", "/", "/", "*", "**", "/**", "?", "[ab]", "[!a]", "[b-a]", "[", "\\", "\\*", "!", "#", " ", "A", ".", "..", "./", "~/", "//", "\u0130", "\U0010fffd"],
    "WebFetch": ["a", "a", "b", ".", ".", "*", "*.", ".org", "A", "\u00e9", ":1", "/", " "],
    "Skill": ["a", "b", ":*", " *", "*", "/", ":", " "],
    "Agent": ["a", "b", "A", "*", "model:", "model:", " "],
    "": ["mcp__", "mcp__", "mcp__a", "a", "b", "__", "_", "*", "Bash", "Read", "(", ")", " "],
}  # fmt: skip


def rule_pair(random):
    """A tool, and two lists of rules for it, as decisions and texts. Claude Code skips some."""
    tool = random.choice([*_RULE_PIECES, "Bash", "Bash", "Read", "Read"])

    def pieces():
        return random.choices(_RULE_PIECES[tool], k=random.randint(1, 4))

    def rule():
        return (
            random.choice(("deny", "deny", "ask", "allow")),
            random.choice((tool, "Edit")) if tool == "Read" else tool,
            pieces(),
        )

    old = [rule() for _ in range(random.randint(1, 3))]
    new = list(old)
    decision, name, parts = new[at := random.randrange(len(new))]
    cut = random.randrange(len(parts) + 1)
    respelled = [*parts[:cut], *pieces()[: random.randrange(2)], *parts[cut + random.randrange(2) :]]
    new[at : at + 1] = random.choice(
        ([], [new[at], rule()], [(rule()[0], name, parts)], *[[(decision, name, respelled)]] * 3)
    )

    def text(name, parts):
        body = "domain:" * (name == "WebFetch") + "".join(parts)
        return f"{name}({body})" if name else body

    return tool, *([(each[0], text(*each[1:])) for each in side] for side in (old, new))


def sample_call(random, tool, rules):
    """Mostly what some rule would match, with its wildcards filled in."""
    pick, fillers = random.choice, [*_RULE_PIECES[tool], "", "", "x", "x y", "a/b"]
    text = pick(rules)[1].partition("(")[2][:-1].removeprefix("domain:") if tool else pick(rules)[1]
    text = re.sub(r":?\*+|\?|\[[^]]*\]|^!", lambda _: pick((pick(fillers), "", "a", " a")), text)
    text = pick(("", "", "", pick(fillers))) + text + pick(("", "", "", pick(fillers)))
    match tool:
        case "Bash":
            return pick((bash(text),) * 5 + (Call("Monitor", {"command": text}),))
        case "Read":
            path = pick((text, text, text.removeprefix("/"), f"{text}/a", f"a/{text}"))
            return pick(
                (
                    Call("Read", {"file_path": path}),
                    Call("Write", {"file_path": path, "content": ""}),
                    bash(f"cat {shlex.quote(path)}"),
                )
            )
        case "WebFetch":
            return Call(tool, {"url": f"https://{text}/", "prompt": "x"})
        case "Skill":
            return Call(tool, {"skill": text})
        case "Agent":
            field = "model" if text.startswith("model:") else "subagent_type"
            return Call(tool, {"description": "x", "prompt": "x", field: text.removeprefix("model:")})
    return Call(text if re.fullmatch(r"mcp__.+__.+", text) else "mcp__a__b", {})


def garbled(random, text):
    """With a few tokens dropped, doubled or swapped."""
    tokens = re.findall(r"\w+|\W", text)
    for _ in range(random.randint(1, 3) if tokens else 0):
        at = random.randrange(len(tokens))
        tokens[at] = random.choice(("", tokens[at] * 2, random.choice(tokens), "\0", "\ufeff"))
    return "".join(tokens)
