"""Turns a gap in a proof into calls that may show it. Only the real evaluator says whether one does."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice, product, zip_longest
from typing import Any, cast

from authz.agents import CLAUDE
from authz.analysis.calls import bash
from authz.analysis.proofs.formulas import AtLeast, Flag
from authz.analysis.proofs.globs import UndecidedError
from authz.analysis.proofs.model_values import first, members
from authz.analysis.proofs.policies import vocabulary
from authz.analysis.proofs.policies.claims import PolicySet
from authz.analysis.proofs.policies.comparison import Gap, Lead, gap_in
from authz.analysis.proofs.policies.marks import WithMark, counts_tested, readers
from authz.analysis.proofs.policies.other_calls import adapted, other_calls
from authz.analysis.proofs.policies.path_calls import file_calls, paths_for
from authz.analysis.proofs.policies.scenes import Judge, Scene
from authz.analysis.proofs.solver import Model
from authz.policy import Policies
from authz.policy.examples import example_parts
from authz.policy.facts import ModFacts
from authz.policy.marks import marks_in
from authz.policy.policies import InForce
from authz.policy.times import parse_moment
from chain.errors import InputError
from chain.trace import STRICTNESS, Call, Decision, Tier

_MAX_SCENES = 2500
_FIRST_PER_LEAD = 24
_MAX_PER_LEAD = 200
_MAX_REPEATS = 100
#: The end of the year 9999, in milliseconds.
_LAST_TIME = 253_402_300_799_000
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
    {"system": "windows"},
]
#: For the traits that no shipped example has alone.
_COMMANDS_WITH = {"shows-credentials": ["kubectl config view --raw"]}


class Witnesses:
    """Searches for scenes that the old policies hold more firmly than the new."""

    def __init__(self, old: Policies, new: Policies, agent: str | None = None) -> None:
        self._agent = agent
        self._tells_agents_apart = any("context.agent" in side.wanted for side in (old, new))
        self._old, self._new, self._judges = old, new, (Judge(old), Judge(new))
        self._markers: dict[str, list[Call]] = {}

    def showing(self, gap: Gap) -> Iterator[tuple[Scene, Decision, Decision]]:
        """Each scene in which the gap's policy objected and the verdict is now weaker, with both verdicts."""
        before, after = self._judges
        tried: set[str] = set()
        is_mark = bool(gap.entry.policy.mark)
        for scene in islice(self._after_marking(gap) if is_mark else self._scenes(gap), _MAX_SCENES):
            scene = scene._replace(coding_agent=self._agent or scene.coding_agent)
            # Only Claude Code has mods.
            if (key := repr(scene)) not in tried and (scene.coding_agent == CLAUDE or not scene.mod):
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
        """A call that only one side marks, and then the calls on which that mark makes a difference."""
        mark, side = gap.entry.policy.mark, PolicySet(self._old)
        differing = (
            (scene.call, leaves)
            for scene in islice(self._scenes(gap), _MAX_PER_LEAD)
            if scene.call
            and not any(scene.conditions())
            and len(set(leaves := [_leaves(judge, scene, mark) for judge in self._judges])) > 1
        )
        counts = sorted(each for each in counts_tested(side, mark) if each <= _MAX_REPEATS)
        for (call, leaves), count in product(islice(differing, 2), counts):
            old, new = map(WithMark, (self._old, self._new), (mark, mark), (count * each for each in leaves))
            for reader_gap in filter(None, (gap_in(reader, old, new) for reader in readers(side))):
                for scene in islice(self._scenes(reader_gap), _MAX_PER_LEAD // 4):
                    yield scene._replace(earlier=(*scene.earlier, *[call] * count))

    def _with_marks(self, scene: Scene, counts: Mapping[str, int]) -> Scene:
        """After calls that leave each mark so often. One that no call leaves may be from earlier policies."""
        calls = (call for mark, n in counts.items() for call in self._marking(mark) * min(n, _MAX_REPEATS))
        supposed = ((mark, n) for mark, n in counts.items() if n > 0 and not self._marking(mark))
        return scene._replace(earlier=tuple(calls), marks=tuple(supposed))

    def _marking(self, mark: str) -> list[Call]:
        """Calls that leave the mark, under the old policies or else the new."""
        if mark not in self._markers:
            self._markers[mark] = []
            found = (
                [*scene.earlier, scene.call]
                for side, judge in zip(map(PolicySet, (self._old, self._new)), self._judges, strict=True)
                for entry in side.policies.in_force
                if entry.policy.mark == mark
                for scene in islice(self._scenes(_whole(entry, side)), _MAX_PER_LEAD)
                if scene.call and not any(scene._replace(earlier=()).conditions())
                if _leaves(judge, scene, mark)
            )
            self._markers[mark] = next(found, [])
        return self._markers[mark]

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
                # The same lead comes once for each agent, and the copies would use up the search.
                if not self._tells_agents_apart and first(lead.model, "context.agent", CLAUDE) != CLAUDE:
                    continue
                leads.append(lead)
                scene = self._with_marks(_circumstances(lead, self._old), _marks(lead.model))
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
            for path in [lead.folder] if lead.folder else paths_for(model):
                for call in file_calls(lead, path):
                    yield scene._replace(call=adapted(call, model, folder), exists=(path,) * exists)
        else:
            commands = chain(
                self._commands_with_traits(model), (c.input["command"] for c in calls if c.tool == "Bash")
            )
            for call in other_calls(lead, commands):
                yield scene._replace(call=adapted(call, model, folder))
        yield from (scene._replace(call=adapted(call, model, folder)) for call in calls)

    def _commands_with_traits(self, model: Model) -> Iterator[str]:
        """The examples of every policy that looks for a trait which the model has."""
        for trait in members(model, "resource.traits"):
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
                scene = Scene(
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
                    secret=settings.get("secret"),
                )
                marks = re.findall(r"([^,*]+)\*?(\d*)", settings.get("marks", ""))
                yield self._with_marks(scene, {name: int(count or 1) for name, count in marks})


def _circumstances(lead: Lead, policies: Policies) -> Scene:
    model, action = lead.model, lead.case.action
    principal = model.texts.get(vocabulary.PRINCIPAL_TYPE)
    mod = None
    if principal == "Mod" or action == "load":
        of = "resource" if action == "load" else "principal"
        name, marketplace = (
            first(model, f"{of}.name", "helper"),
            first(model, f"{of}.marketplace", "market"),
        )
        uses = (tuple(members(model, f"context.{each}")) for each in ("hooks", "calls"))
        mod = ModFacts(f"{name}@{marketplace}", cast(Tier, first(model, f"{of}.tier", "user")), *uses)
    kind = first(model, "resource.id", "general-purpose")
    kinds = [(kind, "")] * min(model.numbers.get("context.runningOfType", 0), _MAX_PER_LEAD)
    for key, count in model.numbers.items():
        if key.startswith("context.runningOn "):
            kinds += [("other", key.partition(" ")[2])] * min(count, _MAX_PER_LEAD)
    projects = (anchor + text for anchor in ("", "~") for text in model.spellings(f"project{anchor}"))
    return Scene(
        None,
        first(model, "principal.id", "a1") if principal == "Agent" else None,
        mod,
        action == "approve",
        first(model, "context.user", "") or _other_user(model, policies),
        tuple(members(model, "context.groups")),
        _time(model, policies.now()),
        model.holds(Flag("context.ci")),
        max(model.numbers.get("context.runningAgents", 0), len(kinds)),
        project=next(projects, None),
        session_cents=model.numbers.get("context.sessionCents", 0),
        daily_cents=model.numbers.get("context.dailyCents", 0),
        agent_kinds=tuple(kinds),
        coding_agent=first(model, "context.agent", CLAUDE),
    )


def _whole(entry: InForce, side: PolicySet) -> Gap:
    """All that a policy matches."""
    return gap_in(entry, side, side, counts=lambda other: False) or Gap(entry, "")


def _leaves(judge: Judge, scene: Scene, mark: str) -> bool:
    return any(each.partition(":")[2] == mark for each in marks_in(judge.votes(scene)))


def _marks(model: Model) -> dict[str, int]:
    sets = (name for name in model.members if name.startswith(vocabulary.MARKS))
    found = {mark: 1 for name in sets for mark in members(model, name)}
    for name, count in model.numbers.items():
        if name.startswith(f"{vocabulary.COUNTS} ") and count > 0:
            found[name.split(" ", 2)[2]] = count
    return found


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
    return -(-start // 1000) if (now + 1) * 1000 <= start < _LAST_TIME else None
