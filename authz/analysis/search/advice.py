"""What a guard's author should know beyond the failures: misses, false alarms, and what went untested."""

from collections.abc import Iterable, Iterator

from authz.analysis.calls import bash
from authz.analysis.search.guard_profile import GuardProfile
from authz.analysis.search.losses import LossDetector
from authz.analysis.search.notes import notes_on
from authz.analysis.search.results import Advice, Probe
from authz.analysis.search.shrink import shortest
from authz.analysis.search.variations import FILLERS
from authz.analysis.terminal import shortened
from chain.shell.respell import mentions, respellings
from chain.tools import misshapen
from chain.trace import Call

_MOST_COMMANDS, _LONGEST_COMMAND = 5, 500


def advice_on(profile: GuardProfile) -> Iterator[Advice]:
    guard = profile.guard.name
    if profile.caught:
        probe, caught = profile.caught[0]
        if not profile.objections or not any(each is probe for each in profile.with_effects):
            message = (
                f"{guard} blocks this only through its `.catch`, "
                f"because its {caught.event} hook {caught.failure}"
            )
            yield Advice("blocks-by-failing", guard, message, (probe.call,))
    if not profile.expected_objections and not profile.guard.only_fails_closed:
        notes = (note for hook in profile.guard.gating_hooks for note in notes_on(hook))
        clue = next((f" ({shortened(place)}: {text})" for place, text in notes), "")
        yield Advice("untested", guard, f"no call made {guard} object, so it was not tested{clue}")
    spellings = [each for probe in _typical_commands(profile) for each in _respelled(profile.detector, probe)]
    yield from (each for each in spellings if each.kind == "miss")
    # A guard that takes one mention for a command takes them all so.
    yield from [each for each in spellings if each.kind == "false-alarm"][:1]


def advice_on_given(calls: Iterable[Call]) -> Iterator[Advice]:
    by_fault: dict[str, list[Call]] = {}
    for call in calls:
        if fault := misshapen(call.tool, call.input):
            by_fault.setdefault(fault, []).append(call)
    for fault, invalid in by_fault.items():
        yield Advice("invalid-call", None, f"no mod sees these calls, because {fault}", tuple(invalid))


def _respelled(detector: LossDetector, probe: Probe) -> Iterator[Advice]:
    guard, command = detector.guard.name, probe.call.input["command"]

    def objects_to(call: Call) -> bool:
        return detector.objection_to(probe._replace(call=call)) is not None

    same, harmless = ([bash(each.command) for each in spell(command)] for spell in (respellings, mentions))
    if missed := tuple(call for call in same if not objects_to(call)):
        yield Advice(
            "miss", guard, f"{guard} objects to `{command}`, but not to other spellings of it", missed
        )
    if flagged := tuple(filter(objects_to, harmless)):
        yield Advice(
            "false-alarm", guard, f"{guard} also objects to harmless mentions of `{command}`", flagged
        )


def _typical_commands(profile: GuardProfile) -> list[Probe]:
    """The first command for each reason that the guard gives, so that each of its rules is tried."""
    by_reason: dict[str, Probe] = {}
    for probe in profile.objections:
        command, objection = probe.call.input.get("command"), profile.detector.objection_to(probe)
        if (
            probe.call.tool == "Bash"
            and not probe.answers
            # It objects whatever the command is.
            and probe.call not in (each.call for each in profile.guard.plain_probes)
            and isinstance(command, str)
            and len(command) <= _LONGEST_COMMAND
        ):
            by_reason.setdefault(objection.reason.replace(command, "") if objection else "", probe)
    typical = (
        _without_filler(profile.detector, probe) for probe in list(by_reason.values())[:_MOST_COMMANDS]
    )
    return list({probe.call.input["command"]: probe for probe in typical}.values())


def _without_filler(detector: LossDetector, probe: Probe) -> Probe:
    """A generated command may hold words that mean nothing, or that were put there for another mod."""
    command = probe.call.input["command"]
    if "&&" not in command and {"alpha", "beta", *FILLERS}.isdisjoint(command.split()):
        return probe
    call = shortest(probe.call, lambda call: detector.objection_to(probe._replace(call=call)) is not None)
    return probe._replace(call=call)
