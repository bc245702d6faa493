"""Hypothesis strategies for whole machines, as scenarios: settings, mods, orders, rules and calls.

Every call is harmless and carries one of `WORDS`, which the mods, rules and hooks react to.
"""

import itertools
import json

from hypothesis import Phase, given, seed, settings
from hypothesis import strategies as st

from chain.live.paths import PROJECT
from tests.support.scenarios import bash, enabling, mod

WORDS = ("red", "green", "blue")
SEC_DEFAULT = "sec-default@builtin"

_RESULT = "{result: {stdout: 'answered', stderr: '', interrupted: false}}"
_THROW = "throw new Error('boom')"
_AROUND_THE_TOOL = [
    "return {deny: 'no'}",
    "return {decision: 'deny'}",
    "await next(e); return {deny: 'too late'}",
    f"return e.tool === 'Bash' ? {_RESULT} : next(e)",
    _THROW,
    f"await next(e); {_THROW}",
    "return next(e)",
]
_REWRITE = (
    "return e.tool === 'Bash' ? next({...e, command: e.command.replace(/red|green/, 'blue')}) : next(e)"
)
_RUN_IT = f"if (e.tool === 'Bash') {{ await $.process.run(e.command.split(' ')); return {_RESULT} }}"
#: What a hook does when its word is in the call, by event.
_MOVES = {
    "tool.call": [*_AROUND_THE_TOOL, _REWRITE, _REWRITE, _RUN_IT],
    "tool.run": [*_AROUND_THE_TOOL, _REWRITE],
    "tool.check": [
        "return {decision: 'deny', reason: 'no'}",
        "return {decision: 'ask', reason: 'sure?'}",
        "return {decision: 'allow'}",
        "await next(e); return {decision: 'allow'}",
        "const r = await next(e); return r.decision === 'ask' ? {decision: 'allow'} : r",
        "const r = await next(e); return r.decision === 'deny' ? {decision: 'ask'} : r",
        "const r = await next(e); return {...r, reason: 'reworded'}",
        "await next(e); return {decision: 'deny'}",
        "await next(e); return next(e)",
        "return {deny: 'wrong shape'}",
        _THROW,
        f"await next(e); {_THROW}",
        "return next(e)",
    ],
    "classic.PermissionRequest": [f"return {{decision: {{behavior: '{say}'}}}}" for say in ("allow", "deny")],
    "classic.PreToolUse": [
        "return {deny: 'no'}",
        "return {ask: 'sure?'}",
        "return {allow: true}",
        "return {}",
        _THROW,
    ],
}
_REFUSALS = {
    "tool.check": "{decision: 'deny', reason: 'failed'}",
    "classic.PermissionRequest": "{decision: {behavior: 'deny'}}",
}
_MATCHERS = [
    None,
    None,
    "{tool: 'Bash'}",
    "{tool: ['Bash', 'Write']}",
    "{tool: /^(mcp__|Web|Ba)/}",
    "{tool: 'Read'}",
]
_JUMPS = {"prepend": ("user", "append", "builtin", "core"), "append": ("core",), "user": ()}

_RULES = [
    *("Bash", "Bash(touch *)", "Bash(touch {}*)", "Bash(touch {}:*)", "Bash(echo *)", "Bash(mkdir *)"),
    *("Read({}*)", "Read(./{}.txt)", "Edit({}*)", "Edit(**)", "Write({}*)", "Write"),
    *("WebFetch", "WebFetch(domain:{}.example.test)", "WebFetch(domain:*.example.test)"),
    *(
        "mcp__{}",
        "mcp__{}__*",
        "mcp__{}__echo",
        "mcp__*",
        "Agent",
        "Agent(Explore)",
        "Agent(general-purpose)",
    ),
]
_MODES = ["manual"] * 5 + ["acceptEdits", "dontAsk", "bypassPermissions"]

words = st.sampled_from(WORDS)


def rarely(draw, one_in):
    """True about once in `one_in` draws. It shrinks to False."""
    return draw(st.sampled_from([False] * (one_in - 1) + [True]))


@st.composite
def hooks(draw, event, tier, jumps):
    """One `on(...)`."""
    moves = _MOVES[event]
    # A jump that the tier may not make keeps the module from loading, which is worth a rare try.
    if jumps and (targets := ("append",) if rarely(draw, 30) else _JUMPS[tier]) and rarely(draw, 3):
        moves = [f"return next.to(e, '{target}')" for target in targets]
    condition = draw(st.just("true") | words.map("JSON.stringify(e).includes('{}')".format))
    matcher = None if event == "classic.PermissionRequest" else draw(st.sampled_from(_MATCHERS))
    refusal = _REFUSALS.get(event, "{deny: 'failed'}")
    catch = draw(st.sampled_from(["", "", f".catch(() => ({refusal}))", ".catch(($, e, next) => next(e))"]))
    body = f"if ({condition}) {{ {draw(st.sampled_from(moves))} }} return next(e)"
    if event in ("tool.call", "tool.check") and rarely(draw, 12):
        event, body = "tool.*", f"if (next.event !== '{event}') return next(e); {body}"
        matcher, catch = f"{{tool: ['Bash', 'Write', '{draw(words)}']}}", ""
    return f"on('{event}', {f'{matcher}, ' if matcher else ''}async ($, e, next) => {{ {body} }}){catch}"


@st.composite
def bodies(draw, tier, names, events, jumps):
    """The body of one mod's `register`."""
    chosen = draw(st.lists(st.sampled_from(events), min_size=1, max_size=2, unique=True))
    lines = [draw(hooks(event, tier, jumps)) for event in chosen if event != "plugin.register"]
    if "plugin.register" in chosen:
        tests = [f"e.name === '{name}'" for name in names] + [
            "e.uses.events.includes('tool.check')",
            "e.tier === 'user'",
        ]
        move = draw(st.sampled_from(["return {refuse: 'not here'}"] * 3 + [_THROW]))
        body = f"if ({draw(st.sampled_from(tests))}) {{ {move} }} return next(e)"
        lines.append(f"on('plugin.register', ($, e, next) => {{ {body} }})")
    return "\n".join(lines)


@st.composite
def settings_hooks(draw):
    def prints(**output):
        return f"echo '{json.dumps({'hookSpecificOutput': {'hookEventName': 'PreToolUse', **output}})}'"

    says = [
        "exit 2",
        "exit 1",
        *(prints(permissionDecision=decision) for decision in ("allow", "ask", "deny")),
    ]
    handler = {
        "type": "command",
        "command": f"grep -q {draw(words)} || exit 0; {draw(st.sampled_from(says))}",
    }
    if rarely(draw, 3):
        handler["onFailure"] = "block"
    matcher = draw(st.sampled_from(["Bash", "*", "Bash|Write", "mcp__.*", "^W"]))
    return {
        "PreToolUse": [
            {"matcher": "Bash" if "updatedInput" in handler["command"] else matcher, "hooks": [handler]}
        ]
    }


@st.composite
def layers(draw):
    """The rules and hooks of one settings file."""
    rules = st.lists(st.builds(str.format, st.sampled_from(_RULES), words), max_size=2, unique=True)
    layer = {
        "permissions": {decision: draw(rules) for decision in ("allow", "ask", "deny") if draw(st.booleans())}
    }
    return {**layer, "hooks": draw(settings_hooks())} if rarely(draw, 4) else layer


@st.composite
def calls(draw, number):
    word = draw(words)
    task = {"description": word, "prompt": "work", "run_in_background": False}
    others = [
        bash(f"echo {word}"),
        bash(f"mkdir {word}{number} && touch {word}{number}/a"),
        {"tool": "Read", "input": {"file_path": f"{PROJECT}/{word}.txt"}},
        {"tool": "Write", "input": {"file_path": f"{PROJECT}/{word}{number}.new", "content": "x"}},
        {"tool": "WebFetch", "input": {"url": f"https://{word}.example.test/", "prompt": "read"}},
        {"tool": f"mcp__{draw(st.sampled_from(WORDS[:2]))}__echo", "input": {"text": word}},
        {
            "tool": "Agent",
            "calls": [],
            "input": {**task, "subagent_type": draw(st.sampled_from(["Explore", "general-purpose"]))},
        },
    ]
    return draw(st.sampled_from(others)) if draw(st.booleans()) else bash(f"touch {word}{number}")


@st.composite
def managed_settings(draw, organization):
    """Managed settings for these mods of the organization's, and the tier that each is meant for."""
    managed = {"cleanupPeriodDays": 30, **(draw(layers()) if draw(st.booleans()) else {})}
    managed |= enabling("org", *organization) if organization else {}
    tiers = {name: draw(st.sampled_from(["prepend", "append"])) for name in organization}
    if appended := [f"{name}@org" for name in organization if tiers[name] == "append"]:
        managed["appendPlugins"] = draw(st.permutations(appended))
    if rarely(draw, 3):
        listed = [f"{name}@org" for name in organization if tiers[name] == "prepend"]
        managed["prependPlugins"] = draw(st.permutations(listed + ([] if rarely(draw, 3) else [SEC_DEFAULT])))
    options = {
        key: True for key in ("allowManagedModsOnly", "allowModsToOverrideDenyRules") if rarely(draw, 12)
    }
    if options:
        managed["pluginConfigs"] = {f"cc-plugin-{SEC_DEFAULT}": {"options": options}}
    managed |= {
        key: True for key in ("allowManagedHooksOnly", "allowManagedPermissionRulesOnly") if rarely(draw, 20)
    }
    return managed, tiers


EVENTS = (
    *("tool.check",) * 5,
    *("tool.call",) * 3,
    *("tool.run", "classic.PreToolUse", "classic.PermissionRequest", "plugin.register"),
)


@st.composite
def machines(draw, events=EVENTS, jumps=True):
    """A scenario with up to five mods and eight calls."""
    is_managed = not rarely(draw, 3)
    names = draw(st.permutations(["ash", "birch", "cedar", "dogwood", "elm"]))[
        : draw(st.sampled_from([1, 2, 2, 3, 3, 4, 5]))
    ]
    origins = {
        name: draw(st.sampled_from(["sideload", "sideload", "org"][: 2 + is_managed])) for name in names
    }
    scenario = {"name": "generated", "files": {f"{PROJECT}/{word}.txt": "x\n" for word in WORDS}}
    tiers = {}
    if is_managed:
        scenario["managed"], tiers = draw(
            managed_settings([name for name in names if origins[name] == "org"])
        )
    scenario["mods"] = {
        name: mod(draw(bodies(tiers.get(name, "user"), names, events, jumps)), origins[name])
        for name in names
    }
    scenario |= {
        scope: draw(layers())
        for scope in ("user", "project", "local")
        if rarely(draw, 2 if scope == "user" else 5)
    }
    scenario["mode"] = draw(st.sampled_from(_MODES))
    if rarely(draw, 3):
        scenario["approver"] = "none"
    scenario["calls"] = [draw(calls(number)) for number in range(8)]
    scenario["mcp"] = sorted(
        {call["tool"].split("__")[1] for call in scenario["calls"] if "__" in call["tool"]}
    )
    return scenario


def varied(strategy, count, start=0):
    """`count` seeded draws. Near twins, which Hypothesis likes to draw, are not worth a live run."""
    drawn, seen = [], set()

    @settings(max_examples=60, phases=[Phase.generate])
    @given(strategy)
    def collect(scenario):
        sources = {spec["source"] for spec in scenario["mods"].values()}
        if len(sources - seen) * 2 > len(sources):
            drawn.append(scenario)
        seen.update(sources)

    batches = itertools.count()
    while len(drawn) < count:
        seen.clear()
        seed(f"{start}/{next(batches)}")(collect)()
    return drawn[:count]
