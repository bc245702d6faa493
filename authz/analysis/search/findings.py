"""Runs cases, and keeps each distinct loss once it is confirmed and shrunk."""

from collections.abc import Sequence
from typing import NamedTuple

from authz.analysis.search import orders
from authz.analysis.search.bench import Bench
from authz.analysis.search.judge import Judge
from authz.analysis.search.model import Failure, Loss, Order, Probe
from authz.analysis.search.shrink import shrink

_Cause = tuple[object, ...]


class Case(NamedTuple):
    """A probe, and the guards whose objection to it must hold."""

    probe: Probe
    judges: list[Judge]


class Findings:
    def __init__(self, benches: Sequence[Bench]) -> None:
        self._benches = benches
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
        for bench in self._benches:
            for (probe, judges), run in zip(
                cases, bench.run_all(order, [case.probe for case in cases]), strict=True
            ):
                self.unknowns |= dict.fromkeys(run.trace.unknowns)
                for judge in judges:
                    if self._is_new(bench, judge, probe, judge.loss(bench, order, probe, run)):
                        self._confirm(bench, judge, whole or order, probe)

    def _is_new(self, bench: Bench, judge: Judge, probe: Probe, loss: Loss | None) -> bool:
        known = self._found.get(_cause(judge, probe, loss))
        return loss is not None and (known is None or bench.name not in known.machines)

    def _confirm(self, bench: Bench, judge: Judge, order: Order, probe: Probe) -> None:
        """A fresh session rules out the state that earlier probes left."""
        loss = judge.loss(bench, order, probe)
        if loss is None or not self._is_new(bench, judge, probe, loss):
            return
        cause = _cause(judge, probe, loss)
        if known := self._found.get(cause):
            self._found[cause] = known._replace(machines=(*known.machines, bench.name))
            return

        def fails(order: Order, probe: Probe) -> bool:
            return _cause(judge, probe, judge.loss(bench, order, probe)) == cause

        guard = judge.guard.mod
        least, shortest = shrink(order, judge.guard.alone, probe, fails)
        mended = filter(
            orders.is_possible, (orders.moved(least, first=[guard]), orders.moved(least, last=[guard]))
        )
        holding = next((each for each in mended if not judge.loss(bench, each, shortest)), None)
        loss = judge.loss(bench, least, shortest) or loss
        self._found[cause] = Failure(guard, least, shortest, loss, (bench.name,), probe.call, holding)


def _cause(judge: Judge, probe: Probe, loss: Loss | None) -> _Cause:
    """Losses that are alike in all of this are reported once."""
    return (judge.guard.id, loss.kind, loss.by, loss.place, probe.fault and probe.fault.call) if loss else ()
