"""Runs cases, and keeps each distinct loss once it is confirmed and shrunk."""

from collections.abc import Sequence
from typing import NamedTuple

from authz.analysis.search import orders
from authz.analysis.search.losses import LossDetector
from authz.analysis.search.results import Failure, Loss, Order, Probe
from authz.analysis.search.runner import ChainRunner
from authz.analysis.search.shrink import shrink

_Cause = tuple[object, ...]


class Case(NamedTuple):
    """A probe, and the guards whose objection to it must hold."""

    probe: Probe
    detectors: list[LossDetector]


class Findings:
    def __init__(self, runners: Sequence[ChainRunner]) -> None:
        self._runners = runners
        self._found: dict[_Cause, Failure] = {}
        self.orders: set[tuple[str, ...]] = set()
        self.unknowns: dict[str, None] = {}

    @property
    def failures(self) -> list[Failure]:
        return list(self._found.values())

    def run(self, order: Order, cases: Sequence[Case], whole: Order | None = None) -> None:
        """Try one order on every machine. A loss counts only if it also happens among the `whole` chain."""
        if len(order) > 1 and cases:
            self.orders.add(orders.ids(order))
        for runner in self._runners:
            for (probe, detectors), run in zip(
                cases, runner.run_all(order, [case.probe for case in cases]), strict=True
            ):
                self.unknowns |= dict.fromkeys(run.trace.unknowns)
                for detector in detectors:
                    if self._is_new(runner, detector, probe, detector.loss(runner, order, probe, run)):
                        self._confirm(runner, detector, whole or order, probe)

    def _is_new(self, runner: ChainRunner, detector: LossDetector, probe: Probe, loss: Loss | None) -> bool:
        known = self._found.get(_cause(detector, probe, loss))
        return loss is not None and (known is None or runner.name not in known.machines)

    def _confirm(self, runner: ChainRunner, detector: LossDetector, order: Order, probe: Probe) -> None:
        """A fresh session rules out the state that earlier probes left."""
        loss = detector.loss(runner, order, probe)
        if loss is None or not self._is_new(runner, detector, probe, loss):
            return
        cause = _cause(detector, probe, loss)
        if known := self._found.get(cause):
            self._found[cause] = known._replace(machines=(*known.machines, runner.name))
            return

        def fails(order: Order, probe: Probe) -> bool:
            return _cause(detector, probe, detector.loss(runner, order, probe)) == cause

        guard = detector.guard.mod
        least, shortest = shrink(order, detector.guard.alone, probe, fails)
        reordered = filter(
            orders.is_possible, (orders.moved(least, first=[guard]), orders.moved(least, last=[guard]))
        )
        holding = next((each for each in reordered if not detector.loss(runner, each, shortest)), None)
        loss = detector.loss(runner, least, shortest) or loss
        self._found[cause] = Failure(guard, least, shortest, loss, (runner.name,), probe.call, holding)


def _cause(detector: LossDetector, probe: Probe, loss: Loss | None) -> _Cause:
    """Losses that are alike in all of this are reported once."""
    return (
        (detector.guard.id, loss.kind, loss.by, loss.place, probe.fault and probe.fault.call) if loss else ()
    )
