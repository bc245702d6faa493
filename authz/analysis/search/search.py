"""The search for lost objections that `lastword test`, `audit` and `diff` share.

It first runs each guard alone to learn what it objects to, and then runs those calls beside other mods.
Subclasses choose the calls and the orders.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from authz.analysis.search import orders, stock
from authz.analysis.search.configuration import with_options
from authz.analysis.search.guard_profile import GuardProfile
from authz.analysis.search.loaded_mod import LoadedMod
from authz.analysis.search.losses import LossDetector
from authz.analysis.search.results import Failure, Loss, Order, Probe, note_unknowns
from authz.analysis.search.runner import ChainRunner, Run
from authz.analysis.search.shrink import shrink
from authz.analysis.search.stubs import is_likely
from chain.plugins import Placement

_Cause = tuple[object, ...]


class Case(NamedTuple):
    """A probe, and a detector for each guard whose objection to it must hold."""

    probe: Probe
    detectors: list[LossDetector]


class Search:
    """Finds how guards among `mods` lose their objections, on the machine of each runner."""

    def __init__(self, runners: Sequence[ChainRunner], mods: Order) -> None:
        self.runners, self.mods = runners, mods
        self._failures: dict[_Cause, Failure] = {}
        self._orders: set[tuple[str, ...]] = set()
        self._unknowns: dict[str, str] = {}

    @cached_property
    def isolated(self) -> ChainRunner:
        return self.runners[0].isolated()

    @property
    def failures(self) -> list[Failure]:
        """Each distinct loss that `try_order` has found, shrunk."""
        return list(self._failures.values())

    def load(self, mod: Placement, among: Order = ()) -> LoadedMod:
        return LoadedMod(mod, among or self.mods, self.isolated)

    def try_alone(self, profile: GuardProfile, most_suspects: int, faulted: Iterable[Probe] = ()) -> None:
        """Try a guard with no neighbour."""
        probes = (*profile.objections, *profile.suspects[:most_suspects], *faulted)
        self.try_order(profile.guard.alone, [Case(probe, [profile.detector]) for probe in probes])

    def try_order(
        self,
        order: Order,
        cases: Sequence[Case],
        whole: Order | None = None,
        runners: Sequence[ChainRunner] = (),
    ) -> list[Run]:
        """Try one order, by default on every machine. A loss must also happen in the `whole` chain."""
        if len(order) > 1 and cases:
            self._orders.add(orders.ids(order))
        every_run: list[Run] = []
        for runner in runners or self.runners:
            every_run += (runs := list(runner.run_all(order, [case.probe for case in cases])))
            for case, run in zip(cases, runs, strict=True):
                note_unknowns(self._unknowns, run.trace)
                for detector in case.detectors:
                    seen = detector.loss(runner, order, run.probe, run)
                    if seen and self._is_new(runner, detector, case.probe, seen):
                        self._confirm(runner, detector, order, whole or order, case.probe)
        return every_run

    def unlocked(self, probe: Probe, order: Order) -> Probe:
        """The probe after steps that end the objections of the mods outside this order, if any do."""
        return probe

    def _confirm(
        self, runner: ChainRunner, detector: LossDetector, order: Order, whole: Order, probe: Probe
    ) -> None:
        """Record a loss that repeats in a fresh session. State from earlier probes may have caused it."""
        loss = detector.loss(runner, whole, probe)
        if not loss and (unlocked := self.unlocked(probe, order)) != probe:
            probe, loss = unlocked, detector.loss(runner, whole, unlocked)
        if loss and self._is_new(runner, detector, probe, loss):
            self._record(runner, detector, whole, probe, loss)

    def _is_new(self, runner: ChainRunner, detector: LossDetector, probe: Probe, loss: Loss) -> bool:
        known = self._failures.get(_cause(detector, probe, loss))
        return known is None or runner.name not in known.machines

    def _record(
        self, runner: ChainRunner, detector: LossDetector, order: Order, probe: Probe, loss: Loss
    ) -> None:
        cause = _cause(detector, probe, loss)
        if known := self._failures.get(cause):
            self._failures[cause] = known._replace(machines=(*known.machines, runner.name))
            return

        is_refused = bool(detector.objection_to(probe))

        def fails(order: Order, probe: Probe) -> bool:
            # A hook may fail on any call, but one that it would refuse shows what is at stake.
            if is_refused and probe.fault and not detector.objection_to(probe):
                return False
            return _cause(detector, probe, detector.loss(runner, order, probe)) == cause

        guard = detector.guard.mod
        least, shortest = shrink(order, detector.guard.alone, probe, fails)
        reordered = (orders.moved(least, first=[guard]), orders.moved(least, last=[guard]))
        possible = filter(orders.is_possible, reordered)
        holding = next((each for each in possible if not detector.loss(runner, each, shortest)), None)
        loss = detector.loss(runner, least, shortest) or loss
        has_dialog = any(
            use.name == "ui.ask" for hook in detector.guard.gating_hooks for use in hook.handler.calls
        )
        least = with_options(least, shortest.settings)
        self._failures[cause] = Failure(
            guard, least, shortest, loss, (runner.name,), probe.call, holding, has_dialog
        )


def _cause(detector: LossDetector, probe: Probe, loss: Loss | None) -> _Cause:
    """Losses with the same cause are reported once."""
    fault = probe.fault and (probe.fault.call if is_likely(probe.fault) else "unlikely")
    if loss is None:
        return ()
    # A mod may hand on a deny and still lift an ask. A stock neighbour treats both alike.
    is_named = loss.by and not loss.by.endswith(f"@{stock.MARKETPLACE}")
    return detector.guard.id, loss.kind, loss.by, loss.place, fault, is_named and loss.decision
