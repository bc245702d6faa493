"""Finds the objections that need earlier steps: a command, a prompt, a run of failures, or time."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, permutations
from typing import NamedTuple

from authz.analysis.search.exploration import Exploration
from authz.analysis.search.guard_profile import GuardProfile
from authz.analysis.search.loaded_mod import LoadedMod
from authz.analysis.search.objections import objection_in
from authz.analysis.search.results import Probe, note_unknowns
from authz.analysis.search.seeds import distinct, likely_calls
from authz.analysis.search.shrink import fewest_steps
from chain.mods.source.literals import literals_in
from chain.mods.stubs import Stub
from chain.run.conversation import PLAIN_PROMPT
from chain.steps import Finished, Prompt, Step, Steps, Wait, call_in
from chain.trace import Call

#: Words that no mod is likely to treat specially. What a mod compares them with leads on.
_TEXT = "gamma delta"
_ARGUMENTS = (_TEXT, "", "on", "1", "gamma")
_HEARS_PROMPTS = ("prompt.submit", "classic.UserPromptSubmit", "turn.start")
_OUTSIDE_CALLS = (*_HEARS_PROMPTS, "session.start", "classic.SessionStart", "command.run")
_HEARS_TURNS_END = ("turn.complete", "classic.Stop")
_TIME = re.compile(r"\.clock\.|\bDate\b|\bset(Timeout|Interval)\b|\bperformance\b")
_WAITS_MS = (2_000, 70_000, 16 * 60_000, 35 * 60_000, 2 * 3_600_000, 25 * 3_600_000)
#: No wait is tried that would wake the mods more often.
_MOST_WAKINGS = 2_500
_MOST_KINDS = _MOST_PATHS = 8
_MOST_REPEATS, _MOST_TARGETS, _MOST_TEXTS, _MOST_EXPLORED = 250, 40, 30, 200
#: Objections kept from one session, since each is then shrunk and tried in many orders.
_MOST_KEPT, _MOST_KEPT_OF_GIVEN = 2, 20


class GivenSession(NamedTuple):
    steps: Steps
    #: What its author supposed of the outside world.
    answers: tuple[Stub, ...] = ()

    @property
    def calls(self) -> list[Call]:
        return list(filter(None, map(call_in, self.steps)))


def try_session(profile: GuardProfile, session: GivenSession, most: int = _MOST_KEPT_OF_GIVEN) -> list[Call]:
    """Keep the objections that need these steps or answers. Gives the calls that led to `$` calls."""
    guard, steps = profile.guard, session.steps
    running = guard.isolated.session_for(guard.alone, Probe(Call("", {}), answers=session.answers))
    looking, kinds = list[Call](), list[object]()
    for at, step in enumerate(steps):
        trace = running.take(step, approves=True)
        guard.isolated.runs += bool(trace)
        if trace is None:
            continue
        note_unknowns(profile.unknowns, trace)
        looking += [trace.call] if trace.effects else []
        said = objection_in(trace, guard.id)
        if not said or said.failure or len(kinds) >= most:
            continue
        # The reasons of one branch tend to start alike.
        kind = (said.place, said.decision, said.reason[:20])
        if (kind not in kinds or most > _MOST_KEPT) and not profile.detector.objection_to(Probe(trace.call)):
            kinds.append(kind)
            _keep(profile, Probe(trace.call, steps[:at], session.answers))
    return looking


def generate_sessions(profile: GuardProfile) -> None:
    """Try sessions made from what the guard hooks and registers, until each of its branches is reached."""
    guard = profile.guard
    if guard.source is None:
        return
    targets = distinct([*profile.passed[:_MOST_TARGETS], *likely_calls(guard.seeds)[:_MOST_TARGETS]])
    targets = list(filter(guard.can_be_tried, targets))
    plain = list(filter(guard.can_be_tried, (probe.call for probe in guard.plain_probes)))
    if not plain:
        return
    # The first calls that it let through are those that took it down each of its paths.
    by_path = [call for call in targets[:_MOST_PATHS] if call not in plain]
    openings = list(_openings(guard, plain[0]))
    if _remembers_calls(guard):
        openings += [
            (each,) for call in by_path for each in (Finished(call, _TEXT), Finished(call, fails=_TEXT))
        ]
    for steps in _by_repeating(guard, [*plain, *targets], openings):
        if profile.is_complete:
            return
        try_session(profile, GivenSession(steps), _MOST_KEPT)
    starts = []
    for opening in _distinct_openings(guard, openings, plain[0]):
        if profile.is_complete:
            return
        looking = try_session(profile, GivenSession((*opening, *targets)), _MOST_KEPT)
        further = by_path if _TEXT in repr(opening) and call_in(opening[0]) in (None, plain[0]) else ()
        starts += [Probe(call, opening) for call in distinct([*plain[:3], *looking[:2], *further])]
    starts += _by_subagents(guard, [*plain, *targets])
    known = len(profile.objections)
    profile.explore(starts, len(starts) + 2 * _MOST_EXPLORED)
    found, profile.objections[known:] = profile.objections[known:], []
    for probe in found:
        _keep(profile, probe)


def probes_in_sessions(mod: LoadedMod) -> Iterator[Probe]:
    """Plain calls after steps that may make a mod approve, answer or rewrite."""
    plain = list(filter(mod.can_be_tried, (probe.call for probe in mod.plain_probes)))
    if mod.source is None or not plain:
        return
    openings = list(_openings(mod, plain[0]))
    for opening in _distinct_openings(mod, openings, plain[0]):
        yield from (Probe(call, opening) for call in plain[:3])
    for steps in _by_repeating(mod, plain[:1], ()):
        yield Probe(plain[0], steps)
    yield from _by_subagents(mod, plain)


def unlocking_steps(profile: GuardProfile, probe: Probe) -> Steps:
    """A command, a prompt or another call after which the guard lets this probe through, if there is one."""
    guard = profile.guard
    calls = [(each.call,) for each in guard.plain_probes[:_MOST_TARGETS] if _remembers_calls(guard)]
    for opening in (*islice(_openings(guard, probe.call), _MOST_TEXTS), *calls):
        if not profile.detector.objection_to(probe.after(opening)):
            return opening
    return ()


def _by_subagents(mod: LoadedMod, calls: Sequence[Call]) -> Iterator[Probe]:
    """A mod that asks what kind of subagent it is also meets the kinds that it names."""
    if not re.search("agentId|agent_id", mod.code):
        return
    kinds = [word for word in mod.seeds.words if re.fullmatch(r"[A-Za-z][\w:-]+", word)][:_MOST_KINDS]
    task = {"description": "A task", "prompt": "Do the task"}
    yield from (Probe(call._replace(agent="a1")) for call in calls)
    for kind in kinds if re.search(r"subagentType|agent_type|agent\.list", mod.code) else ():
        spawn = Call("Agent", task | {"subagent_type": kind})
        yield from (Probe(call._replace(agent="a1"), (spawn,)) for call in calls[:3])


def _keep(profile: GuardProfile, probe: Probe) -> None:
    def objects(before: Steps) -> bool:
        return profile.detector.objection_to(probe._replace(before=before)) is not None

    if objects(probe.before):
        profile.keep(probe._replace(before=fewest_steps(probe.before, objects)))


def _remembers_calls(guard: LoadedMod) -> bool:
    """False for one that only keeps what a prompt, a command or the session's start told it."""
    if not guard.remembers:
        return False
    later = (hook for hook in guard.hooks if hook.pattern not in _OUTSIDE_CALLS)
    footprints = (guard.isolated.host.footprint(guard.mod.plugin, hook) for hook in later)
    return guard.uses("session.messages") or any(each is None or each.writes for each in footprints)


def _openings(guard: LoadedMod, plain: Call) -> Iterator[Steps]:
    """Steps after which the guard may answer otherwise."""
    session = guard.isolated.session_for(guard.alone, Probe(plain, before=(plain,)))
    commands = [
        each["name"] for each in session.world.history.list_commands() if each["plugin"] == guard.name
    ]
    words = [word for word in guard.seeds.words if re.fullmatch(r"-{0,2}[a-z]+", word)][:_MOST_TEXTS]
    said = [Prompt(f"/{name} {text}".strip()) for text in (*_ARGUMENTS, *words) for name in commands]
    if guard.hears(_HEARS_PROMPTS) or guard.uses("session.messages"):
        said += map(Prompt, filter(str.strip, (_TEXT, *guard.seeds.texts[:_MOST_TEXTS])))
    yield from ((prompt,) for prompt in said)
    yield from permutations(said[: min(len(commands), 3)], 2)
    if not guard.remembers:
        return
    yield (plain,)
    for text in (_TEXT, *guard.seeds.texts[:_MOST_TEXTS]) if _remembers_calls(guard) else ():
        yield from ((Finished(plain, returns=text),), (Finished(plain, fails=text),))
    if guard.hears(_HEARS_TURNS_END):
        yield (plain, Prompt(PLAIN_PROMPT))
    if _TIME.search(guard.code):
        firsts: list[Step] = [plain, *said[: len(_ARGUMENTS) * len(commands) + 1]]
        for first in firsts:
            yield from _waits_after(guard, first, plain)


def _waits_after(guard: LoadedMod, first: Step, plain: Call) -> Iterator[Steps]:
    session = guard.isolated.session_for(guard.alone, Probe(plain, before=(first,)))
    wakings_per_ms = session.world.clock.advance(_WAITS_MS[1]) / _WAITS_MS[1]
    # A few single timers say nothing of a longer wait.
    is_ticking = session.world.clock.advance(_WAITS_MS[1]) > 0
    yield from (
        (first, Wait(ms)) for ms in _WAITS_MS if not is_ticking or ms * wakings_per_ms <= _MOST_WAKINGS
    )


def _distinct_openings(guard: LoadedMod, openings: Sequence[Steps], plain: Call) -> list[Steps]:
    """Those that take the guard down a new path, with their variations, and the plainest of the rest."""
    starts = [Probe(plain), *(Probe(plain, opening) for opening in openings)]
    runs = Exploration(guard, keeps_calls=True).runs(starts, len(starts) + _MOST_EXPLORED) if openings else ()
    found = [run.probe.before for run, _, is_new in runs if is_new and run.probe.before]
    plainest = [each for each in openings if _TEXT in repr(each) or isinstance(each[-1], Wait)]
    return list({repr(each): each for each in (*found, *plainest, *openings[:_MOST_TEXTS])}.values())


def _by_repeating(guard: LoadedMod, targets: list[Call], openings: Sequence[Steps]) -> Iterator[Steps]:
    """Calls made over and over, failing or not, past the largest count in the source."""
    if not (guard.source and guard.remembers):
        return
    numbers = (*literals_in(guard.source).numbers, *guard.mod.plugin.options.values())
    counts = [int(each) for each in numbers if type(each) in (int, float) and 0 < each <= _MOST_REPEATS]
    most = max(counts, default=1) + 2
    for at, call in enumerate(distinct(targets) if _remembers_calls(guard) else ()):
        times = most if at < len(guard.seeds.tools) else min(most, 7)
        yield (Finished(call, fails="Exit code 1"),) * times
        yield (call,) * times
    if guard.hears((*_HEARS_PROMPTS, *_HEARS_TURNS_END)) or guard.uses("session.turns"):
        yield (*(Prompt(PLAIN_PROMPT),) * most, *targets)
    for command in (each for each in openings[: 2 * len(_ARGUMENTS)] if isinstance(each[0], Prompt)):
        yield (*command, *(Finished(targets[0], fails="Exit code 1"),) * most)
