"""Calls that show a guard losing its objection, alone or beside one other mod.

The test kit finds what each guard objects to, once. Every trial then starts from those calls.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Example
from authz.analysis.audit.mods.mod_set import ModHook, ModSet
from authz.analysis.search.findings import Case, Findings
from authz.analysis.search.guard_profile import GuardProfile
from authz.analysis.search.loaded_mod import LoadedMod
from authz.analysis.search.losses import LossDetector
from authz.analysis.search.results import Failure, Kind, Loss, Probe
from authz.analysis.search.runner import ChainRunner, Run
from authz.analysis.search.seeds import crossed, likely_calls
from chain.plugins import Placement
from chain.trace import Trace

_MOST_GUARDS, _MOST_CALLS, _MOST_OBJECTIONS = 16, 60, 4
#: Pairs of mods grow with the square of their number. Past this many calls, no further pair is tried.
_MOST_CALLS_ON_PAIRS = 1_200


class BoundedSearch:
    """Get it with `context.shared(Trials)`."""

    def __init__(self, context: Context) -> None:
        self._mod_set = context.shared(ModSet)
        self._profiles: dict[str, GuardProfile] = {}
        self._failures: dict[str, list[Failure]] = {}
        self._calls_on_pairs = 0
        #: The mods that were seen to change, cut short or loosen some call.
        self.seen_to_interfere: set[str] = set()

    def failure_alone(self, guard: ModHook, *kinds: Kind) -> Failure | None:
        """None if none is found, or if too many guards have been tried already."""
        if guard.id not in self._failures:
            self._failures[guard.id] = self._failures_alone(guard.mod)
        failures = self._failures[guard.id]
        return next(
            (each for each in failures if each.kind in kinds and each.loss.event == guard.event), None
        )

    def example_alone(self, guard: ModHook, *kinds: Kind) -> Example | None:
        failure = self.failure_alone(guard, *kinds)
        return failure and Example(failure.call, self._mod_set.ids_in(failure.order))

    def can_try(self, guard: Placement) -> bool:
        """Whether the bounds leave room for this guard beside one more mod."""
        return self._calls_on_pairs < _MOST_CALLS_ON_PAIRS and self._profile(guard) is not None

    def was_seen_to_object(self, guard: Placement) -> bool:
        return bool((profile := self._profile(guard)) and profile.objections)

    def losses(self, other: Placement, guard: Placement) -> Iterator[Loss]:
        """What the rival costs the guard, in this machine's order. Calls are tried on demand."""
        if (profile := self._profile(guard)) is None:
            return
        runner, order = self._mod_set.runner, self._mod_set.order_of(other, guard)
        session = runner.session(order)
        for probe in islice(self._probes(other, profile), 2 * _MOST_CALLS):
            self._calls_on_pairs += 1
            if probe == Probe(probe.call):
                run = Run(session.run(probe.call, approves=True), session.lineup)
            else:
                run = runner.run(order, probe)
            if not _interfered(run.trace, other.plugin.id):
                continue
            self.seen_to_interfere.add(other.plugin.id)
            # A fresh session rules out the state that earlier calls left.
            loss = profile.detector.loss(runner, order, probe, run) and profile.detector.loss(
                runner, order, probe
            )
            if loss and loss.by == other.plugin.id:
                yield loss

    def _probes(self, other: Placement, profile: GuardProfile) -> Iterator[Probe]:
        yield from profile.expected_objections
        if any(
            override.kind == "rewrites" for override in self._mod_set.overrides if override.hook.mod is other
        ):
            yield from profile.objected_once_rewritten(self._mod_set.order_of(other))[:_MOST_OBJECTIONS]
        seeds = self._mod_set.seeds(other)
        for probe in profile.objections:
            for call in islice(crossed([probe.call], seeds), _MOST_CALLS // len(profile.objections)):
                yield probe._replace(call=call)
        yield from (Probe(call) for call in likely_calls(seeds) if call not in profile.passed)

    def _failures_alone(self, guard: Placement) -> list[Failure]:
        findings = Findings([self._mod_set.runner])
        if profile := self._profile(guard):
            probes = (*profile.objections, *profile.suspects[:_MOST_OBJECTIONS])
            findings.run(profile.detector.guard.alone, [Case(probe, [profile.detector]) for probe in probes])
        return findings.failures

    def _profile(self, guard: Placement) -> GuardProfile | None:
        if guard.plugin.id not in self._profiles and len(self._profiles) < _MOST_GUARDS:
            subject = LoadedMod(guard, self._mod_set.mods, self._isolated)
            profile = self._profiles[subject.id] = GuardProfile(LossDetector(subject, self._isolated))
            profile.add(likely_calls(subject.seeds)[:_MOST_CALLS], _MOST_OBJECTIONS)
        return self._profiles.get(guard.plugin.id)

    @cached_property
    def _isolated(self) -> ChainRunner:
        return self._mod_set.runner.isolated()


def _interfered(trace: Trace, mod: str) -> bool:
    own = (link for link in trace.links if link.mod == mod)
    has_cut = any(each.cut_by == mod for each in trace.unheard)
    return has_cut or any(link.rewrote or (link.said and link.said != link.heard) for link in own)
