"""Finds the calls to which a guard objects, by running it alone."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import cached_property
from typing import TypeGuard

from authz.analysis.search import stock
from authz.analysis.search.branches import OBJECTING, BranchCoverage, Unreached
from authz.analysis.search.exploration import Exploration
from authz.analysis.search.loaded_mod import LoadedMod
from authz.analysis.search.losses import LossDetector
from authz.analysis.search.objections import Objection, failure_in, objection_in
from authz.analysis.search.results import Order, Probe, note_unknowns
from authz.analysis.search.runner import ChainRunner
from authz.analysis.search.seeds import interleaved, key_of, plain_call
from authz.analysis.search.shrink import fewest
from authz.analysis.search.stubs import faults, polled
from authz.analysis.search.tables import MOST_RUNS, Tables
from chain.errors import Place
from chain.plugins import Placement
from chain.trace import Call, Effect, Trace

#: Calls tried under each generated stub, and objections traced back to the earlier calls that they need.
_MOST_RETRIED, _MOST_HISTORIES = 12, 3
_MOST_FAULTED, _MOST_SAMPLES, _MOST_HIDDEN = 3, 8, 40
#: Runs spent on other answers to the `$` calls that one batch of calls led to.
_MOST_ANSWERED = 120
#: Characters by which calls are compared, and how many calls.
_COMPARED, _MOST_COMPARED = 100, 200

#: The hook, its decision and the tool. None where there is no objection.
ObjectionKind = tuple[Place | None, str, str] | None


class GuardProfile:
    """The calls that a guard objects to when alone. Each batch of calls added is one session."""

    def __init__(self, guard: LoadedMod, isolated: ChainRunner, most_on_tables: int = MOST_RUNS) -> None:
        self.guard, self._isolated, self._most_on_tables = guard, isolated, most_on_tables
        self.detector = LossDetector(guard, isolated)
        self.objections: list[Probe] = []
        #: Its objections without those that were made to suit another mod.
        self.own_objections = self.objections
        #: Calls on which a `.catch` objected, because the hook itself failed.
        self.caught: list[tuple[Probe, Objection]] = []
        #: Calls on which the guard failed, or would object if it read the right argument.
        self.suspects: list[Probe] = []
        #: Calls that it lets through, and those among them on which it made `$` calls.
        self.passed: list[Call] = []
        self.with_effects: list[Probe] = []
        self.effects: list[Effect] = []
        self.unknowns: dict[str, str] = {}
        self.coverage = BranchCoverage(guard, OBJECTING)
        self._exploration = Exploration(guard)
        self._covered: set[Place | None] = set()
        self._histories = 0
        #: It waits in a loop on some call. Each such run is slow, so the search for more calls ends there.
        self.polls = False

    @property
    def expected_objections(self) -> list[Probe]:
        """Its objections, plus one from its `.catch` unless the hook failed by misreading an argument."""
        return [*self.objections, *(probe for probe, _ in self.caught[:1] if not self.detector.misreads)]

    @property
    def covers_every_hook(self) -> bool:
        """Whether each hook that is written to object has been seen to."""
        written = {hook.place for hook in self.guard.gating_hooks if hook.handler.may_object}
        return bool(self.objections) and written <= self._covered

    @property
    def is_complete(self) -> bool:
        return not self.unreached and self.covers_every_hook

    @property
    def unreached(self) -> list[Unreached]:
        """The objecting branches that none of its objections takes, however they were found."""
        self.coverage.measure((*self.objections, *self.suspects[:_MOST_RETRIED]))
        if len({hook.pattern for hook in self.guard.gating_hooks}) > 1:
            # A deny on an early event hides the same check on a later one, until a call is rewritten between.
            for probe in self.objections[:_MOST_HIDDEN]:
                rewriter = Placement(stock.rewriter(probe.call.tool, probe.call.input), "builtin")
                sent = probe._replace(call=plain_call(probe.call.tool, self.guard.seeds))
                self.coverage.measure([sent], (*self.guard.alone, rewriter))
        return self.coverage.left

    @property
    def samples(self) -> list[Probe]:
        """A few of its objections, of as many kinds as there are."""
        by_kind: dict[object, list[Probe]] = {}
        for probe in self.expected_objections[:_MOST_COMPARED]:
            by_kind.setdefault(self.kind_of(probe), []).append(probe)
        return interleaved(by_kind.values())[: max(_MOST_SAMPLES, len(by_kind))]

    @cached_property
    def tables(self) -> Tables:
        """An objection for each entry of its tables. Ask for this once its other objections are known."""

        def objection(trace: Trace) -> object:
            return _is_own(said := objection_in(trace, self.guard.id)) and (said.place, said.decision)

        return Tables(self.guard, [] if self.polls else self.own_objections, objection, self._most_on_tables)

    def kind_of(self, probe: Probe) -> ObjectionKind:
        """Objections of one kind are lost in the same ways."""
        said = self.detector.objection_to(probe)
        return said and (said.place, said.decision, probe.call.tool)

    def explore(self, starts: Iterable[Probe], most: int, *, is_thorough: bool = False) -> None:
        """Watch it run from these probes on. A thorough search ends once every branch is reached."""
        earlier: list[Call] = []
        for run, _, is_new in self._exploration.runs(starts, most, is_thorough=is_thorough):
            if polled(run.trace):
                self._note(run.probe, run.trace, (), 0)
                return
            if is_new:
                # Only the mod as it is written can give an objection, and the copy only finds the probe.
                trace = run.trace
                if objection_in(trace, self.guard.id) or failure_in(trace, self.guard.id):
                    trace = self._isolated.run(self.guard.alone, run.probe).trace
                    if not objection_in(trace, self.guard.id) and objection_in(run.trace, self.guard.id):
                        self._keep(run.probe, earlier)
                        continue
                self.effects += (each for each in trace.effects if each.mod == self.guard.id)
                if (
                    not run.probe.answers
                    or _is_own(objection_in(trace, self.guard.id))
                    or self.detector.is_misshapen(run.probe, trace)
                ):
                    self._note(run.probe, trace, (), 0)
                if is_thorough and self.objections and not self.unreached:
                    return
            earlier += [] if run.probe.answers else [run.probe.call]

    def add(self, calls: Sequence[Call], most: int, *, tries_answers: bool = True) -> None:
        """`most` bounds the objections kept from this batch, since each is then tried in many orders."""
        guard, probes = self.guard, [Probe(call) for call in calls]
        room = len(self.objections) + most
        undecided: list[Probe] = []
        unaffected: list[Probe] = []
        for at, run in enumerate(list(self._isolated.run_all(guard.alone, probes))):
            said = objection_in(run.trace, guard.id)
            # A hook that objects often must not crowd out one that has not objected yet.
            wanted = len(self.objections) < room or (_is_own(said) and said.place not in self._covered)
            if wanted and not self._note(probes[at], run.trace, calls, at):
                effects = [effect for effect in run.trace.effects if effect.mod == guard.id]
                undecided += [probes[at]] if effects else []
                self.effects += effects
                unaffected += (
                    [probes[at]]
                    if not effects and (run.at_start or guard.unset_variables or guard.alternatives)
                    else []
                )
        self.with_effects += undecided
        if tries_answers:
            self.objections += self._objected_under_other_answers([*undecided, *unaffected])
        if self.detector.misreads:
            self.suspects[:0] = self._objected_once_corrected(probes)[:most]

    def keep(self, probe: Probe) -> None:
        """Add a probe to which the guard was seen to object."""
        if (said := self.detector.objection_to(probe)) and probe not in self.objections:
            self._covered.add(said.place)
            self.objections.append(probe)

    def faulted(self) -> list[Probe]:
        """A few of its calls, with each of its `$` calls failing or hanging in turn."""
        guard = self.guard
        # Those that rest on an answer are the likeliest to be lost without it.
        answered = {repr([each[:2] for each in probe.answers]): probe for probe in self.objections[::-1]}
        samples = [*answered.values(), *(self.objections or self.with_effects)[:_MOST_FAULTED]][
            :_MOST_SAMPLES
        ]
        written = (use.name for hook in guard.gating_hooks for use in hook.handler.calls)
        needed = dict.fromkeys((*written, *(effect.name for effect in self.effects)))
        return [
            probe._replace(fault=fault)
            for name in needed
            for fault in faults(name, guard.id)
            for probe in samples
        ]

    def after_a_near_miss(self) -> list[Probe]:
        """Its first objection, preceded by a similar allowed call, to catch approvers that keep state."""
        if not self.objections or not self.passed:
            return []
        probe = self.objections[0]
        passed = {key_of(call)[:_COMPARED]: call for call in self.passed[:_MOST_COMPARED]}
        (nearest,) = get_close_matches(key_of(probe.call)[:_COMPARED], passed, n=1, cutoff=0)
        return [probe._replace(before=(passed[nearest], *probe.before))]

    def objected_once_rewritten(self, rewriters: Order, calls: Iterable[Call] | None = None) -> list[Probe]:
        """Calls that it lets through, and that these mods rewrite into one that it objects to."""
        changed = self._isolated.rewrites(rewriters, self.passed if calls is None else calls)
        refused = {key_of(each.call) for each in self._objected([Probe(final) for _, final in changed])}
        return [Probe(sent) for sent, final in changed if key_of(final) in refused]

    def _objected(self, probes: list[Probe], order: Order = ()) -> list[Probe]:
        """The probes to which the hook itself objects. It runs alone unless an order is given."""
        guard = self.guard
        runs = self._isolated.run_all(order or guard.alone, probes)
        return [run.probe for run in runs if _is_own(objection_in(run.trace, guard.id))]

    def _note(self, probe: Probe, trace: Trace, calls: Sequence[Call], at: int) -> bool:
        """Record what the guard did with a probe, and return whether the hook itself objected."""
        said = objection_in(trace, self.guard.id)
        note_unknowns(self.unknowns, trace)
        self.polls |= polled(trace)
        if said and said.failure:
            self.caught.append((probe, said))
        elif said:
            self._covered.add(said.place)
            self.effects += (effect for effect in trace.effects if effect.mod == self.guard.id)
            self._keep(probe, calls[:at])
        elif failure_in(trace, self.guard.id):
            self.suspects.append(probe)
        elif trace.ran:
            self.passed.append(probe.call)
        return _is_own(said)

    def _keep(self, probe: Probe, earlier: Sequence[Call]) -> None:
        if self.detector.objection_to(probe):
            self.objections.append(probe)
        elif self._histories < _MOST_HISTORIES:
            self._histories += 1
            needed = fewest(
                earlier, lambda before: bool(self.detector.objection_to(probe._replace(before=before)))
            )
            self.objections.append(probe._replace(before=needed))

    def _objected_once_corrected(self, probes: list[Probe]) -> list[Probe]:
        """The probes to which it would object if it read the right argument."""
        order = self.detector.corrected
        if objected := self._objected(probes, order):
            return objected
        looking = [run.probe for run in self._isolated.run_all(order, probes) if run.trace.effects]
        return self._objected_under_other_answers(looking, order)

    def _objected_under_other_answers(self, probes: list[Probe], order: Order = ()) -> list[Probe]:
        """These calls, each with the first answers found for each way in which the guard objects to it."""
        found: dict[object, Probe] = {}
        guard, waiting = self.guard, probes[:_MOST_RETRIED]
        for run, _, is_new in Exploration(guard, order, keeps_calls=True).runs(
            waiting, _MOST_ANSWERED * len(waiting[:3])
        ):
            if is_new and _is_own(said := objection_in(run.trace, guard.id)):
                found.setdefault((key_of(run.probe.call), said.place, said.decision), run.probe)
            elif is_new and not order and self.detector.is_misshapen(run.probe, run.trace):
                self.suspects.append(run.probe)
        answers = {repr(probe.answers): probe.answers for probe in found.values()}
        further = [
            probe._replace(answers=each) for each in answers.values() for probe in probes[_MOST_RETRIED:]
        ]
        return self._objected([*found.values(), *further[:_MOST_ANSWERED]], order)


def _is_own(objection: Objection | None) -> TypeGuard[Objection]:
    return objection is not None and not objection.failure
