"""Looks for a call and an order in which a guard's objection is lost."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from authz.testing import orders
from authz.testing.answers import faults
from authz.testing.bench import Bench
from authz.testing.judge import Judge
from authz.testing.model import Coverage, Failure, Loss, Order, Probe
from authz.testing.objections import objection_in
from authz.testing.seeds import crossed, distinct, interleaved, key_of, likely_calls
from authz.testing.shrink import shrink
from authz.testing.subjects import Subject, with_dependencies
from authz.testing.survey import Survey
from chain.machine import Machine
from chain.mods.host import Host
from chain.mods.stubs import Stub
from chain.plugins import SEC_DEFAULT, Placement
from chain.settings import Settings
from chain.trace import Call


class Effort(NamedTuple):
    """Bounds on a search, which keep its cost in step with the number of mods."""

    #: Calls made up for each guard, and objections kept from each batch of them.
    calls: int = 600
    objections: int = 30
    #: Runs on each machine that go to trying every order.
    runs: int = 3_000


QUICK = Effort(calls=60, objections=2, runs=0)
_MOST_CROSSED, _MOST_FAULTED = 4, 3
#: A guard objects to nearly all crossed calls, and only a few of them move the other mod.
_CROSSED_SHARE = 5

#: A probe, and the guards whose objection to it must hold.
_Case = tuple[Probe, list[Judge]]


def find_losses(
    machine: Machine,
    mods: Sequence[Placement] | None = None,
    *,
    host: Host,
    settings: Settings | None = None,
    stubs: Iterable[Stub] = (),
    calls: Sequence[Call] = (),
    with_faults: bool = False,
) -> list[Failure]:
    """A quick search of one machine in one order: its own, unless `mods` gives another."""
    bench = Bench("this machine", machine, host, settings=settings, stubs=stubs)
    order = tuple(
        mod for mod in (bench.lineup.mods if mods is None else mods) if mod.plugin.id != SEC_DEFAULT
    )
    search = Search([bench], order, QUICK)
    search.try_calls(calls)
    search.make_up_calls()
    search.try_alone(with_faults=with_faults)
    search.try_order(order)
    return search.failures


class Search:
    """First learn what each guard objects to, then try to lose those objections."""

    def __init__(self, benches: Sequence[Bench], mods: Order, effort: Effort) -> None:
        self.benches, self.mods, self._effort = benches, mods, effort
        self._bare = benches[0].bare()
        self.subjects = [Subject(mod, mods, self._bare) for mod in mods]
        self.surveys = [Survey(Judge(each, self._bare)) for each in self.subjects if each.is_guard]
        self._calls: dict[str, Call] = {}
        self._found: dict[tuple[object, ...], Failure] = {}
        self._settled: set[tuple[object, ...]] = set()
        self._orders: set[tuple[str, ...]] = set()
        self._sampled = 0
        self.unknowns: dict[str, None] = {}

    @property
    def failures(self) -> list[Failure]:
        return list(self._found.values())

    @property
    def coverage(self) -> Coverage:
        objected = {key_of(probe.call) for survey in self.surveys for probe in survey.objections}
        runs = sum(bench.runs for bench in (self._bare, *self.benches))
        return Coverage(len(self._calls), len(objected), len(self._orders), runs, self._sampled)

    def try_calls(self, calls: Sequence[Call]) -> None:
        """Show every guard these calls, as one session, and keep all of its objections."""
        self._calls |= {key_of(call): call for call in calls}
        for survey in self.surveys if calls else ():
            survey.add(calls, most=len(calls))

    def make_up_calls(self, draw: Callable[[Subject], Sequence[Call]] = lambda _guard: ()) -> None:
        """Show each guard calls made from its source, then its objections crossed with the others' source."""
        for survey in self.surveys:
            guard = survey.judge.guard
            self._offer(survey, likely_calls(guard.seeds))
            self._offer(survey, draw(guard))
            objected = [probe.call for probe in survey.objections[:_MOST_CROSSED]]
            others = [
                each
                for each in self.subjects
                if each is not guard and any(each.may_undo(call, [guard]) for call in objected)
            ]
            mixed = ([*crossed(objected, other.seeds), *likely_calls(other.seeds)] for other in others)
            self._offer(survey, distinct(interleaved(mixed)), share=_CROSSED_SHARE)

    def _offer(self, survey: Survey, calls: Sequence[Call], share: int = 1) -> None:
        calls = calls[: self._effort.calls]
        self._calls |= {key_of(call): call for call in calls}
        if calls:
            survey.add(calls, most=self._effort.objections * share)

    def try_alone(self, *, with_faults: bool = True) -> None:
        """Each guard with no neighbour, on each machine, and with each of its `$` calls going wrong."""
        for survey in self.surveys:
            guard = survey.judge.guard
            probes = [
                *survey.objections,
                *survey.suspects[: 1 if survey.judge.misreads else self._effort.objections],
            ]
            if with_faults:
                used = [use.name for hook in guard.written_guards for use in hook.handler.calls]
                needed = dict.fromkeys([*used, *(effect.name for effect in survey.effects)])
                samples = (survey.objections or survey.reaching)[:_MOST_FAULTED]
                probes += (
                    probe._replace(fault=fault)
                    for name in needed
                    for fault in faults(name, guard.id)
                    for probe in samples
                )
            for bench in self.benches:
                self._try(bench, guard.alone, [(probe, [survey.judge]) for probe in probes], guard.alone)

    def try_order(self, order: Order, cases: Sequence[_Case] | None = None) -> None:
        for bench in self.benches:
            self._try(bench, order, self._cases() if cases is None else cases, order)

    def try_beside(self, neighbour: Placement, probes: Sequence[Probe] | None = None) -> None:
        """One more mod, outside the others and inside them."""
        judges = [survey.judge for survey in self.surveys]
        cases = self._cases() if probes is None else [(probe, judges) for probe in probes]
        for order in ((neighbour, *self.mods), (*self.mods, neighbour)):
            self.try_order(orders.moved(order), cases)

    def try_every_order(self) -> None:
        """Only the mods that can affect a call change places. The rest join in to confirm what is found."""
        every_case = self._cases()
        # The source says which mods matter. Two runs of them all check that it did not mislead.
        for order in filter(orders.is_possible, (self.mods, orders.moved(self.mods[::-1]))):
            self.try_order(order, every_case)
        groups: dict[tuple[str, ...], list[_Case]] = defaultdict(list)
        for probe, judges in every_case:
            guards = [judge.guard for judge in judges]
            active = [
                each.mod for each in self.subjects if each in guards or each.may_undo(probe.call, guards)
            ]
            groups[orders.ids(with_dependencies(active, self.mods))].append((probe, judges))
        for wanted, cases in groups.items():
            self._permute(
                tuple(mod for mod in self.mods if mod.plugin.id in wanted),
                cases,
                self._effort.runs // len(groups),
            )

    def _permute(self, active: Order, cases: list[_Case], budget: int) -> None:
        guards = {judge.guard.id: judge.guard.mod for _, judges in cases for judge in judges}
        telling = orders.telling_orders(active, guards.values())
        count = orders.count_orders(active)
        in_full = cases if count <= len(telling) else cases[: budget // count]
        self._sampled += len(cases) - len(in_full)
        further = (
            orders.every_order(active) if in_full else orders.shuffled_orders(active, budget // len(cases))
        )
        plan = {orders.ids(order): (order, in_full or cases) for order in further}
        plan |= {orders.ids(order): (order, cases) for order in telling}
        for order, some in plan.values():
            for bench in self.benches:
                self._try(bench, order, some, orders.moved(self.mods, first=order))

    def _cases(self) -> list[_Case]:
        """Each call that a guard objects to, as it is sent or as some mod rewrites it, with those guards."""
        cases: dict[tuple[str, str], _Case] = {}
        for survey in self.surveys:
            for probe in (
                *survey.objections,
                *(probe for probe, _ in survey.caught[:1]),
                *self._rewritten_for(survey),
            ):
                key = (key_of(probe.call), repr(probe[1:]))
                cases.setdefault(key, (probe, []))[1].append(survey.judge)
        return list(cases.values())

    def _rewritten_for(self, survey: Survey) -> list[Probe]:
        """Calls that the guard lets through, and that the other mods rewrite into one that it objects to."""
        rewriters = [
            each.mod for each in self.subjects if each.may_rewrite and each is not survey.judge.guard
        ]
        probes = [Probe(call) for call in distinct(survey.passed)]
        found: dict[str, Probe] = {}
        for group in [*([mod] for mod in rewriters), *([rewriters] if rewriters[1:] else [])]:
            runs = self._bare.run_all(with_dependencies(group, self.mods), probes)
            changed = [
                (probe, run.trace.final)
                for probe, run in zip(probes, runs, strict=True)
                if run.trace.final != probe.call
            ]
            finals = self._bare.run_all(survey.judge.guard.alone, [Probe(final) for _, final in changed])
            found |= {
                key_of(probe.call): probe
                for (probe, _), run in zip(changed, finals, strict=True)
                if objection_in(run.trace, survey.judge.guard.id)
            }
        return list(found.values())[: self._effort.objections]

    def _try(self, bench: Bench, order: Order, cases: Sequence[_Case], whole: Order) -> None:
        if len(order) > 1:
            self._orders.add(orders.ids(order))
        runs = bench.run_all(order, [probe for probe, _ in cases])
        for (probe, judges), run in zip(cases, runs, strict=True):
            self.unknowns |= dict.fromkeys(run.trace.unknowns)
            for judge in judges:
                loss = judge.loss(bench, order, probe, run)
                if loss and (bench.name, *_identity(judge, probe, loss)) not in self._settled:
                    self._confirm(bench, judge, whole, probe)

    def _confirm(self, bench: Bench, judge: Judge, order: Order, probe: Probe) -> None:
        """Run it again in a fresh session with all the mods, and keep it, shrunk, if it is still lost."""
        if not (loss := judge.loss(bench, order, probe)):
            return
        identity = _identity(judge, probe, loss)
        if (bench.name, *identity) in self._settled:
            return
        self._settled.add((bench.name, *identity))
        if known := self._found.get(identity):
            self._found[identity] = known._replace(machines=(*known.machines, bench.name))
            return

        def fails(order: Order, probe: Probe) -> bool:
            again = judge.loss(bench, order, probe)
            return again is not None and _identity(judge, probe, again) == identity

        least, shortest = shrink(order, judge.guard.alone, probe, fails)
        mended = (orders.moved(least, first=[judge.guard.mod]), orders.moved(least, last=[judge.guard.mod]))
        holding = next(
            (each for each in mended if orders.is_possible(each) and not judge.loss(bench, each, shortest)),
            None,
        )
        loss = judge.loss(bench, least, shortest) or loss
        self._found[identity] = Failure(
            judge.guard.mod, least, shortest, loss, (bench.name,), probe.call, holding
        )


def _identity(judge: Judge, probe: Probe, loss: Loss) -> tuple[object, ...]:
    """Losses that are alike in all of this have one cause, and are reported once."""
    return judge.guard.id, loss.kind, loss.by, loss.place, probe.fault and probe.fault.call
