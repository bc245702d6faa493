"""Turns a gap in a proof into calls that may show it. Only the real evaluator says whether one does."""

import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, product, zip_longest
from typing import Any, cast

from authz.agents import CLAUDE
from authz.analysis.calls import bash
from authz.analysis.proofs.formulas import AtLeast, Flag, Member
from authz.analysis.proofs.globs import UndecidedError
from authz.analysis.proofs.policies import vocabulary
from authz.analysis.proofs.policies.claims import SUBCOMMAND, UNKNOWN, PolicySet
from authz.analysis.proofs.policies.comparison import Gap, Lead, gap_in
from authz.analysis.proofs.policies.marks import readers
from authz.analysis.proofs.policies.places import BELOW, PATH
from authz.analysis.proofs.policies.scenes import Judge, Scene
from authz.analysis.proofs.solver import Model
from authz.analysis.search.regexes import examples
from authz.analysis.search.seeds import Seeds, calls_with
from authz.policy import Policies
from authz.policy.examples import example_parts
from authz.policy.facts import ModFacts
from authz.policy.marks import marks_in
from authz.policy.policies import InForce
from authz.policy.times import parse_moment
from chain.errors import InputError
from chain.mods.hooks import Regex
from chain.tools import SHAPES, TOOLS
from chain.trace import STRICTNESS, Call, Decision, Json, Tier

_MAX_SCENES = 2500
_FIRST_PER_LEAD = 24
_MAX_PER_LEAD = 200
_MAX_REPEATS = 100
#: Where one folder no longer holds what another policy protects too.
_OTHER_LAYOUTS: list[dict[str, Any]] = [
    {"home": "/data/dev", "project": "/work/project"},
    {
        "env": (
            ("CLAUDE_CONFIG_DIR", "/data/config/claude"),
            ("CLAUDE_CODE_PLUGIN_CACHE_DIR", "/data/mods/plugins"),
        )
    },
    {"env": (("CLAUDE_CONFIG_DIR", "/data/config/claude"),)},
    {"links": (("~/.claude/settings.json", "/data/config/settings.json"),)},
    {"system": "macos"},
]
#: For the traits that no shipped example has alone.
_COMMANDS_WITH = {"shows-credentials": ["kubectl config view --raw"]}
#: A folder or a file for each member of `kinds`, `within` and `holds`.
_SAMPLE_PATHS = {
    "scratch": ["/tmp"],
    "cache": ["~/.cache"],
    "system": ["/etc/hosts", "/usr/share/x"],
    "startup": ["~/.bashrc", "./.git/hooks/pre-commit"],
    "git": ["./.git/config"],
    "credentials": ["~/.aws/credentials", "./server.key", "~/.ssh"],
    "agent-settings": ["./.codex/config.toml", "./.codex"],
    "outside": ["/data/x", "~/notes"],
    "unknown": ["$DIR"],
    "home": ["~", "~/.."],
    "project": [".", "./src"],
    "claude-settings": [
        "~/.claude/settings.json",
        "./.claude",
        "~",
        "/etc/claude-code",
        "~/.claude",
        "/etc",
        "/data/config",
    ],
    "mods": [
        "~/.claude/plugins/x",
        "~/.claude/plugins",
        "~/.claude",
        "/data/mods/plugins/x",
        "/data/mods",
        "/data/config",
    ],
    "lastword": ["/opt/lastword/x", "~/.claude/lastword", "/opt", "./.claude"],
}
#: How each program is given a path, as `{}`.
_WRITERS = {
    "rm": ["rm {}", "rm -rf {}"],
    "mv": ["mv {} old", "mv new {}"],
    "cp": ["cp new {}", "cp -r new {}"],
    "touch": ["touch {}"],
    "tee": ["tee {}"],
    "chmod": ["chmod 777 {}", "chmod -R 777 {}"],
    "chown": ["chown dev {}", "chown -R dev {}"],
    "chgrp": ["chgrp dev {}", "chgrp -R dev {}"],
    "chattr": ["chattr +i {}", "chattr -R +i {}"],
    "chflags": ["chflags uchg {}", "chflags -R uchg {}"],
    "setfacl": ["setfacl -m u:dev:rwx {}", "setfacl -R -m u:dev:rwx {}"],
    "sed": ["sed -i s/a/b/ {}"],
    "git": ["git rm {}", "git checkout -- {}", "git rm -r {}"],
    "find": ["find {} -name '*.log' -delete"],
}
_READERS = {"cat": ["cat {}"], "grep": ["grep -r x {}", "grep x {}"], "cp": ["cp {} copy", "cp -r {} copy"]}
_TARGETS = {
    "kube-context": ("", "--context {}"),
    "kube-namespace": ("", "--namespace {}"),
    "aws-profile": ("AWS_PROFILE={}", ""),
    "azure-subscription": ("", "--subscription {}"),
    "gcloud-project": ("", "--project {}"),
    "terraform-workspace": ("TF_WORKSPACE={}", ""),
    "docker-context": ("DOCKER_CONTEXT={}", ""),
    "docker-host": ("DOCKER_HOST={}", ""),
    "db-host": ("", "-h {}"),
    "git-branch": ("", "origin {}"),
    "git-remote": ("", "{} main"),
    "git-url": ("", "{} main"),
    "github-repo": ("", "--repo {}"),
}
_PROGRAM_FOR = {
    "kube": "kubectl apply",
    "aws": "aws s3 ls",
    "azure": "az vm list",
    "gcloud": "gcloud info",
    "terraform": "terraform plan",
    "docker": "docker ps",
    "db": "psql",
    "git": "git push",
    "github": "gh pr list",
}
_STATEMENTS = {
    "drop": "DROP TABLE {}",
    "truncate": "TRUNCATE {}",
    "delete": "DELETE FROM {} WHERE id = 1",
    "delete-all": "DELETE FROM {}",
    "update": "UPDATE {} SET a = 1 WHERE id = 1",
    "update-all": "UPDATE {} SET a = 1",
    "insert": "INSERT INTO {} VALUES (1)",
    "alter": "ALTER TABLE {} ADD a int",
    "drop-column": "ALTER TABLE {} DROP COLUMN a",
    "create": "CREATE TABLE {} (a int)",
    "grant": "GRANT ALL ON {} TO a",
    "select": "SELECT * FROM {}",
}


class Witnesses:
    """Searches for scenes that the old policies hold more firmly than the new."""

    def __init__(self, old: Policies, new: Policies) -> None:
        self._old, self._judges = old, (Judge(old), Judge(new))
        self._markers: dict[str, list[Call]] = {}

    def showing(self, gap: Gap) -> Iterator[tuple[Scene, Decision, Decision]]:
        """Each scene in which the gap's policy objected and the verdict is now weaker, with both verdicts."""
        before, after = self._judges
        tried: set[str] = set()
        is_mark = bool(gap.entry.policy.mark)
        for scene in islice(self._after_marking(gap) if is_mark else self._scenes(gap), _MAX_SCENES):
            if (key := repr(scene)) not in tried:
                tried.add(key)
                if is_mark or any(
                    v.source == gap.entry.policy.id and v.decision != "allow" for v in before.votes(scene)
                ):
                    was, now = before.decision(scene), after.decision(scene)
                    if STRICTNESS[now] < STRICTNESS[was] and self._can_follow(scene):
                        yield scene, was, now

    def _can_follow(self, scene: Scene) -> bool:
        """Whether the new policies let the earlier calls run."""
        earlier = (
            scene._replace(call=call, earlier=scene.earlier[:at]) for at, call in enumerate(scene.earlier)
        )
        return all(self._judges[1].decision(each) != "deny" for each in earlier)

    def _after_marking(self, gap: Gap) -> Iterator[Scene]:
        """A call that only one side marks, and then the calls that policies which read marks are about."""
        mark, side = gap.entry.policy.mark, PolicySet(self._old)
        differing = (
            scene.call
            for scene in islice(self._scenes(gap), _MAX_PER_LEAD)
            if scene.call
            and not any(scene.conditions())
            and len({_leaves(judge, scene, mark) for judge in self._judges}) > 1
        )
        for call, reader in product(list(islice(differing, 2)), readers(side)):
            for scene in islice(self._scenes(_whole(reader, side)), _MAX_PER_LEAD // 4):
                others = tuple(
                    each for each in scene.earlier if not _leaves(self._judges[0], Scene(each), mark)
                )
                yield scene._replace(earlier=(*others, *[call] * max(len(scene.earlier) - len(others), 1)))

    def _marking(self, marks: Iterable[tuple[str, int]]) -> tuple[Call, ...]:
        """Calls that leave each mark so many times."""
        calls: list[Call] = []
        for mark, count in marks:
            if mark not in self._markers:
                self._markers[mark] = []
                side = PolicySet(self._old)
                gaps = (_whole(each, side) for each in self._old.in_force if each.policy.mark == mark)
                scenes = (scene for gap in gaps for scene in islice(self._scenes(gap), _MAX_PER_LEAD))
                plain = (each for each in scenes if not any(each._replace(earlier=()).conditions()))
                if found := next((each for each in plain if _leaves(self._judges[0], each, mark)), None):
                    self._markers[mark] = [*found.earlier, *filter(None, [found.call])]
            calls += self._markers[mark] * min(count, _MAX_REPEATS)
        return tuple(calls)

    def _scenes(self, gap: Gap) -> Iterator[Scene]:
        """Those with no circumstances come first, since `check` confirms them as they stand."""
        own = list(
            self._examples(gap.entry.policy.must_match, approves="approve" in gap.entry.policy.actions)
        )
        yield from (scene for scene in own if not any(scene.conditions()))
        leads: list[Lead] = []
        plain, others = [], [iter(own)]
        with suppress(UndecidedError):
            for lead in gap.leads:
                leads.append(lead)
                scene = _circumstances(lead, self._old)._replace(earlier=self._marking(_marks(lead.model)))
                found = islice(self._in_scene(scene, lead, own), _MAX_PER_LEAD)
                if any(scene.conditions()) or lead.model.holds(Flag("resource.exists")):
                    others.append(found)
                else:
                    plain.append(found)
                    yield from islice(found, _FIRST_PER_LEAD)
        for lead, layout in product(
            [each for each in leads if each.case.resource == "Path"][:3], _OTHER_LAYOUTS
        ):
            scene = _circumstances(lead, self._old)._replace(**layout)
            others.append(islice(self._in_scene(scene, lead, []), _MAX_PER_LEAD))
        yield from chain.from_iterable(plain[:2])
        yield from filter(None, chain.from_iterable(zip_longest(*plain[2:], *others)))

    def _in_scene(self, scene: Scene, lead: Lead, own: list[Scene]) -> Iterator[Scene]:
        model, calls = lead.model, [each.call for each in own if each.call]
        if lead.case.resource in ("Mod", "Budget"):
            yield scene._replace(call=bash("ls") if lead.case.resource == "Budget" else None)
            return
        folder = next(iter(model.spellings("context.cwd")), "")
        if lead.case.resource == "Path":
            exists = model.holds(Flag("resource.exists"))
            for path in [lead.folder] if lead.folder else _paths(model):
                for call in _file_calls(lead, path):
                    yield scene._replace(call=_adapted(call, model, folder), exists=(path,) * exists)
        else:
            commands = chain(
                self._commands_with_traits(model), (c.input["command"] for c in calls if c.tool == "Bash")
            )
            for call in _other_calls(lead, commands):
                yield scene._replace(call=_adapted(call, model, folder))
        yield from (scene._replace(call=_adapted(call, model, folder)) for call in calls)

    def _commands_with_traits(self, model: Model) -> Iterator[str]:
        """The examples of every policy that looks for a trait which the model has."""
        for trait in _members(model, "resource.traits"):
            yield from _COMMANDS_WITH.get(trait, ())
            for policy, *_ in self._old.in_force:
                if ("traits", trait) in policy.members:
                    calls = (scene.call for scene in self._examples(policy.must_match, approves=False))
                    yield from (call.input["command"] for call in calls if call and call.tool == "Bash")

    def _examples(self, texts: Iterable[str], *, approves: bool) -> Iterator[Scene]:
        for text in texts:
            with suppress(InputError, ValueError):
                settings, call = example_parts(text, self._old.agent)
                lists = {name: tuple(filter(None, value.split(","))) for name, value in settings.items()}
                tier = cast(Tier, settings.get("tier", "user"))
                uses = (lists.get("hooks", ()), lists.get("calls", ()))
                yield Scene(
                    call,
                    settings.get("agent"),
                    ModFacts(settings["mod"], tier, *uses) if "mod" in settings else None,
                    approves and "mod" in settings,
                    settings.get("user"),
                    lists.get("groups", ()),
                    parse_moment(settings["now"]) if "now" in settings else None,
                    settings.get("ci") == "true",
                    int(settings.get("agents", 0)),
                    lists.get("exists", ()),
                    earlier=self._marking(
                        (name, int(count or 1))
                        for name, count in re.findall(r"([^,*]+)\*?(\d*)", settings.get("marks", ""))
                    ),
                    secret=settings.get("secret"),
                )


def _circumstances(lead: Lead, policies: Policies) -> Scene:
    model, action = lead.model, lead.case.action
    principal = model.texts.get(vocabulary.PRINCIPAL_TYPE)
    mod = None
    if principal == "Mod" or action == "load":
        of = "resource" if action == "load" else "principal"
        name, marketplace = (
            _first(model, f"{of}.name", "helper"),
            _first(model, f"{of}.marketplace", "market"),
        )
        uses = (tuple(_members(model, f"context.{each}")) for each in ("hooks", "calls"))
        mod = ModFacts(f"{name}@{marketplace}", cast(Tier, _first(model, f"{of}.tier", "user")), *uses)
    kind = _first(model, "resource.id", "general-purpose")
    kinds = [(kind, "")] * min(model.numbers.get("context.runningOfType", 0), _MAX_PER_LEAD)
    for key, count in model.numbers.items():
        if key.startswith("context.runningOn "):
            kinds += [("other", key.partition(" ")[2])] * min(count, _MAX_PER_LEAD)
    projects = (anchor + text for anchor in ("", "~") for text in model.spellings(f"project{anchor}"))
    return Scene(
        None,
        _first(model, "principal.id", "a1") if principal == "Agent" else None,
        mod,
        action == "approve",
        _first(model, "context.user", "") or _other_user(model, policies),
        tuple(_members(model, "context.groups")),
        _time(model, policies.now()),
        model.holds(Flag("context.ci")),
        max(model.numbers.get("context.runningAgents", 0), len(kinds)),
        project=next(projects, None),
        session_cents=model.numbers.get("context.sessionCents", 0),
        daily_cents=model.numbers.get("context.dailyCents", 0),
        agent_kinds=tuple(kinds),
        coding_agent=_first(model, "context.agent", CLAUDE),
    )


def _whole(entry: InForce, side: PolicySet) -> Gap:
    """All that a policy matches."""
    return gap_in(entry, side, side, counts=lambda other: False) or Gap(entry, "")


def _leaves(judge: Judge, scene: Scene, mark: str) -> bool:
    return any(each.partition(":")[2] == mark for each in marks_in(judge.votes(scene)))


def _marks(model: Model) -> Iterator[tuple[str, int]]:
    for name in (name for name in model.members if name.startswith(vocabulary.MARKS)):
        yield from ((mark, 1) for mark in _members(model, name))
    for name, count in model.numbers.items():
        if name.startswith(vocabulary.COUNTS):
            yield name.split(" ", 2)[2], count


def _other_user(model: Model, policies: Policies) -> str | None:
    own = (policies.agent.account.name,)
    return "someone" if any(atom[:] == ("context.user", own) for atom in model.literals) else None


def _time(model: Model, now: float) -> float | None:
    """None if the present will do for some time yet."""
    bounds = [
        (atom, value)
        for atom, value in model.literals.items()
        if isinstance(atom, AtLeast) and ".now" in atom.name
    ]
    start, day = max(model.numbers.get(vocabulary.NOW, 0), int(now * 1000)), vocabulary.DAY
    if any(atom.name == vocabulary.TIME_OF_DAY and 0 < atom.bound < day for atom, _ in bounds):
        start += (model.numbers[vocabulary.TIME_OF_DAY] - start) % day
    return None if start < (now + 1) * 1000 else -(-start // 1000)


def _adapted(call: Call, model: Model, folder: str) -> Call:
    """A command, moved to the folder, the machine and the shell tool that the model has."""
    if call.tool != "Bash" or "command" not in call.input:
        return call
    command = call.input["command"]
    command = f"cd {shlex.quote('/' + folder.lstrip('/'))} && {command}" if folder else command
    command = f"ssh build {shlex.quote(command)}" if model.holds(Flag("context.remote")) else command
    avoids_bash = any(
        atom[:] == ("context.tool", ("Bash",)) and not value for atom, value in model.literals.items()
    )
    return (
        Call("Monitor", {"command": command, "description": "Watch"})
        if avoids_bash
        else call._replace(input={**call.input, "command": command})
    )


def _paths(model: Model) -> Iterator[str]:
    own = model.spellings(PATH) + model.spellings("resource.name") + _regex_samples(model)
    anchored = [
        name.removeprefix(BELOW)[0] + text
        for name in model.texts
        if name.startswith(BELOW)
        for text in model.spellings(name)
    ]
    anchored += [
        a + text
        for a, name in ((".", "fromProject"), ("~", "fromHome"))
        for text in model.spellings(f"resource.{name}")
    ]
    marks = (mark for name in ("within", "holds", "kinds") for mark in _members(model, f"resource.{name}"))
    samples = [path for mark in marks for path in _SAMPLE_PATHS.get(mark, ())]
    names = [text.rpartition("/")[2] for text in own[:2]] or ["notes.txt"]
    anchors = dict.fromkeys(path[0] for path in anchored)
    found = [
        *(f"{anchor}/{text.lstrip('/')}" for anchor in anchors for text in own),
        *anchored,
        *(f"./{text.lstrip('/')}" for text in own),
        *own,
        *samples,
        *(f"{folder}/{name}" for folder in (*anchored, *samples, ".", "~", "/data") for name in names),
        *(f"{folder}/{text.lstrip('/')}" for folder in (*samples, "~", "/data") for text in own),
    ]
    yield from dict.fromkeys(path.removeprefix("./") or "." for path in found if path)


def _file_calls(lead: Lead, path: str) -> Iterator[Call]:
    model = lead.model
    action = model.texts.get("context.does", lead.case.action)
    program, tool = _first(model, "context.program", ""), _first(model, "context.tool", "")
    word = (
        path
        if "$" in path
        else "~" + shlex.quote(path[1:])
        if path[:2] == "~/"
        else path
        if path == "~"
        else shlex.quote(path)
    )
    word = f"{path[:-1]}*" if path.endswith("/*") else word
    known = {"write": _WRITERS, "read": _READERS}.get(action, {"ls": ["ls {}"]})
    if program:
        yield from (bash(each.replace("{}", word)) for each in known.get(program, [f"{program} {{}}"]))
        return
    if not (model.holds(Flag("context.recursive")) or model.holds(Flag("context.deletes"))):
        for each in (
            [tool]
            if tool in TOOLS and tool != "Bash"
            else {"write": ["Write"], "read": ["Read"]}.get(action, ())
        ):
            yield from calls_with(each, path, Seeds())[-1 if each in ("Grep", "Glob") else 0 :][:1]
    for templates in islice(known.values(), 6):
        yield from (bash(each.replace("{}", word)) for each in templates)
    if action == "write" and "${found}" in path:
        yield bash(f"find {path.partition('${found}')[0] or '/data'} -name '*.txt' -delete")


def _other_calls(lead: Lead, examples: Iterable[str]) -> Iterator[Call]:
    model = lead.model
    if lead.case.resource == "Program":
        yield from map(bash, _commands(model, examples))
    elif lead.case.resource == "AgentType":
        call = calls_with("Agent", _first(model, "resource.id", "general-purpose"), Seeds())[-1]
        chosen = [*model.spellings("context.foldedModel")[::-1], *model.spellings("context.model")]
        yield from (call._replace(input={**call.input, "model": name}) for name in chosen)
        yield call
    elif lead.case.resource == "Tool":
        yield from _tool_calls(model)
    else:
        local = ["localhost"] * model.holds(Flag("resource.local"))
        hosts = [
            *local,
            *model.spellings("resource.name"),
            *_regex_samples(model),
            "example.com",
            "example.org",
        ]
        paths = model.spellings("resource.url") + _regex_samples(model)
        urls = [url for url in paths if "://" in url]
        urls += [f"https://{host}/{path.lstrip('/')}" for host, path in product(hosts, ["", *paths])]
        for url in urls:
            yield calls_with("WebFetch", url, Seeds())[0]
            yield bash(f"{_first(model, 'context.program', 'curl')} {shlex.quote(url)}")


def _commands(model: Model, examples: Iterable[str]) -> Iterator[str]:
    """Commands put together from the model, and then examples with its extra words."""
    pairs = [member.partition("=")[::2] for member in _members(model, "resource.targets")]
    before = [
        f"{each} -s https://example.com |" if each == "curl" else f"{each} x |"
        for each in _members(model, "resource.fedBy")
    ]
    before += [each.replace("*", "x") for each in _members(model, "resource.env")]
    before += [
        f"{atom.name.rpartition(':')[2]}$(cat value)"
        for atom, value in model.literals.items()
        if value and atom.name.startswith(f"{UNKNOWN}resource.env")
    ]
    before += [_TARGETS[kind][0].format(value.replace("*", "x")) for kind, value in pairs if kind in _TARGETS]
    before += [
        {"ssh": "ssh build", "timeout": "timeout 5"}.get(each, each)
        for each in _members(model, "resource.wrappers")
    ]
    after = [_TARGETS[kind][1].format(value.replace("*", "x")) for kind, value in pairs if kind in _TARGETS]
    after += [
        shlex.quote(each)
        for name in ("flags", "options", "operands")
        for each in _members(model, f"resource.{name}")
    ]
    after += [f"-c {shlex.quote(sql)}" for sql in _sql(model)] + _recipients(model)
    usual = [_PROGRAM_FOR.get(kind.partition("-")[0], "") for kind, _ in pairs]
    usual += ["psql"] * bool(_sql(model)) + ["mail"] * bool(_recipients(model))
    names = [name or "$TOOL" for name in model.spellings("resource.name")]
    subcommands = model.spellings(SUBCOMMAND)
    lines = [
        *model.spellings("resource.line"),
        *model.spellings("resource.plainLine"),
        *_regex_samples(model),
    ]
    programs = names or [each.split()[0] for each in usual if each] or ["git", "make"]
    heads = [f"{name} {words}" for name, words in product(programs, subcommands or ["", "run"])] + usual
    # A word that may be an option's value gives the subcommand a second reading.
    rivals = [
        text for name in model.texts if name.endswith(f":{SUBCOMMAND}") for text in model.spellings(name)
    ]
    bodies = chain(
        (f"{head} {line}" for head, line in product(heads, lines) if line.startswith(("-", " "))),
        (line for line in lines if not names or line.startswith(names[0])),
        (f"{head} {line}" for head, line in product(heads, lines)),
        heads,
        examples,
        (
            f"{name} --new {words} {rival}"
            for name, words, rival in product(programs, subcommands or ["run"], rivals)
        ),
    )
    for body in bodies:
        yield " ".join(" ".join((*before, body, *after)).split())


def _tool_calls(model: Model) -> Iterator[Call]:
    fields: dict[str, Json] = {}
    for atom, value in model.literals.items():
        if value and atom.name.startswith("resource.tag:"):
            fields[atom.name.removeprefix("resource.tag:").removeprefix("lower:")] = _first(
                model, atom.name, "x"
            )
    fields |= dict(each.partition("=")[::2] for each in _members(model, "resource.fields"))
    fields |= dict((*product(["sql"], _sql(model)), *product(["to"], _recipients(model))))
    for name in model.members:
        if name.startswith(("resource.matches:", "resource.mismatches:")):
            fields[name.partition(":")[2] or "text"] = next(iter(_regex_samples(model, name)), "x")
    servers = model.spellings("resource.server") or ["server", ""]
    tools = [
        f"mcp__{server}__{name}" if server else name
        for server in servers
        for name in model.spellings("resource.name")
        or ["_".join(_members(model, "resource.nameWords")) or "tool"]
    ]
    for tool in (*model.spellings("context.tool"), *tools, "Bash", "WebSearch"):
        usual = calls_with(tool, "x", Seeds())[0].input if tool in SHAPES else {}
        yield Call(tool, {**usual, **_nested(fields)})


def _nested(fields: dict[str, Json]) -> dict[str, Json]:
    found: dict[str, Json] = {}
    for path, value in fields.items():
        *parents, last = path.split(".")
        holder = found
        for name in parents:
            if not isinstance(holder.get(name), dict):
                holder[name] = {}
            holder = holder[name]
        holder[last] = value
    return found


def _sql(model: Model) -> list[str]:
    tables = _members(model, "resource.tables")
    found = []
    for member in _members(model, "resource.sql") or ["select"] * bool(tables):
        kind, _, table = member.partition("=")
        found.append(
            _STATEMENTS.get(kind, f"{kind.replace('-', ' ').upper()} {{}}").format(
                table or (*tables, "users")[0]
            )
        )
    return ["; ".join(found)] if found else []


def _recipients(model: Model) -> list[str]:
    return [f"ann{each}" if each[0] == "@" else each for each in _members(model, "resource.recipients")]


def _regex_samples(model: Model, name: str = "resource.matches:") -> list[str]:
    atoms = (atom for atom, value in model.literals.items() if value and isinstance(atom, Member))
    sources = (atom.value for atom in atoms if atom.name.startswith(name) and isinstance(atom.value, str))
    return [text for source in sources for text in examples(Regex(source.removeprefix("(?-i)"), ""))[:2]]


def _members(model: Model, name: str) -> list[str]:
    return [each if isinstance(each, str) else "x" for each in model.members.get(name, ())]


def _first(model: Model, name: str, default: str) -> str:
    return next(iter(model.spellings(name)), default)
