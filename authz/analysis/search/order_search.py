"""The search as `lastword test` runs it: many calls, in every order in which the mods can load."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice

from authz.analysis.search import orders
from authz.analysis.search.branches import acts_of
from authz.analysis.search.guard_profile import GuardProfile, ObjectionKind
from authz.analysis.search.loaded_mod import LoadedMod, with_dependencies
from authz.analysis.search.objections import Objection, objection_in, went_ahead
from authz.analysis.search.results import Coverage, Order, Probe
from authz.analysis.search.rivals import Rival, order_with
from authz.analysis.search.runner import ChainRunner
from authz.analysis.search.search import Case, Search
from authz.analysis.search.seeds import distinct, interleaved, key_of, likely_calls
from authz.analysis.search.sessions import GivenSession, generate_sessions, try_session, unlocking_steps
from chain.plugins import Placement
from chain.steps import Steps
from chain.trace import Call

#: Runs on each machine that go to trying every order, unless more are asked for.
RUNS = 3_000
#: Calls generated for a guard in one batch, and objections kept from them.
_MOST_CALLS, _MOST_OBJECTIONS = 600, 30
_FEW_CALLS, _FEW_OBJECTIONS = 120, 12
#: Runs spent on watching a guard, and on each part of the search for what overrides it.
_MOST_EXPLORED, _MOST_AGAINST = 400, 60
_MOST_WITH_ALL, _FEW_ELSEWHERE = 60, 2
#: The events by which a person can unlock a guard.
_TYPED = ("command.run", "prompt.submit", "classic.UserPromptSubmit")

#: Is told what the search is about to do.
Progress = Callable[[str], None]
#: The mods that change places, and the cases for which they do.
_Plan = tuple[Order, list[Case]]


class OrderSearch(Search):
    def __init__(
        self,
        runners: Sequence[ChainRunner],
        mods: Order,
        progress: Progress = lambda _: None,
        *,
        varies_settings: bool = True,
    ) -> None:
        super().__init__(runners, mods)
        self._varied = runners[0].machine if varies_settings else None
        self.loaded = [self.load(mod) for mod in mods]
        self.profiles = [GuardProfile(each, self.isolated) for each in self.loaded if each.is_guard]
        self.rivals = [Rival(each, _MOST_AGAINST) for each in self.loaded]
        #: Pairs in which every call that was tried held, so that an untried rule could hide a loss.
        self.held_pairs: list[tuple[GuardProfile, Rival]] = []
        self._progress = progress
        self._calls: set[str] = set()
        self._sampled: set[str] = set()
        self._unlocking: dict[object, Steps] = {}

    def load(self, mod: Placement, among: Order = ()) -> LoadedMod:
        return LoadedMod(mod, among or self.mods, self.isolated, self._varied)

    @property
    def guarding(self) -> list[GuardProfile]:
        """Leaves out a mod that was only ever seen to override, as one is that turns a deny into an ask."""
        overriding = {each.loss.by for each in self.failures}
        return [each for each in self.profiles if each.objections or each.guard.id not in overriding]

    @property
    def unknowns(self) -> tuple[str, ...]:
        alone = {key: text for profile in self.profiles for key, text in profile.unknowns.items()}
        return tuple((self._unknowns | alone).values())

    @property
    def coverage(self) -> Coverage:
        objected = {key_of(probe.call) for profile in self.profiles for probe in profile.expected_objections}
        runs = sum(runner.runs for runner in (self.isolated, *self.runners))
        return Coverage(len(self._calls), len(objected), len(self._orders), runs, len(self._sampled))

    def try_calls(self, calls: Sequence[Call]) -> None:
        """Run every guard on these calls, as one session, and keep all of its objections."""
        self._calls.update(map(key_of, calls))
        for profile in self.profiles:
            profile.add(calls, most=len(calls))

    def try_sessions(self, sessions: Sequence[GivenSession], given: Sequence[Call]) -> None:
        """Run every guard on these sessions, and on each of their calls that is not among those `given`."""
        tried = set(map(key_of, given))
        calls = distinct(call for session in sessions for call in session.calls if key_of(call) not in tried)
        for profile in self.profiles:
            self._add_calls(profile, calls, _MOST_OBJECTIONS)
            for session in sessions:
                # Those were tried as one session already.
                if session.answers or list(session.steps) != list(given):
                    try_session(profile, session)

    def generate_calls(self, draw: Callable[[LoadedMod], Sequence[Call]]) -> None:
        """Watch each guard run, and try calls built from its source. Try harder while a branch is left."""
        for profile in self._each_profile("finding what {} objects to"):
            guard, likely = profile.guard, likely_calls(profile.guard.seeds)
            profile.explore(guard.plain_probes, _MOST_EXPLORED)
            if profile.polls or (guard.only_fails_closed and not profile.detector.misreads):
                continue
            self._add_calls(
                profile, likely if not profile.is_complete else likely[:_FEW_CALLS], _FEW_OBJECTIONS
            )
            # In a guard with a command, what is left more often needs that than a rarer call.
            for try_harder in _HARDER[::-1] if guard.hears(["command.run"]) else _HARDER:
                if not profile.is_complete:
                    try_harder(profile)
            if not profile.covers_every_hook:
                self._add_calls(profile, draw(guard), _MOST_OBJECTIONS)
            self._calls.update(key_of(probe.call) for probe in profile.objections)

    def try_rivals(self, *, keeps_calls: bool) -> None:
        """Add the calls and answers with which each other mod acts on something that a guard refuses."""
        for profile in self._each_profile("finding what overrides {}"):
            guard, found = profile.guard, list[Probe]()
            for rival in (each for each in self.rivals if each.mod is not guard):
                order = order_with(rival.mod, guard, self.mods)
                found += rival.probes_against(profile, order, keeps_calls=keeps_calls)
                if rival.mod.may_rewrite and not keeps_calls:
                    self._add_calls(profile, rival.rewritten_calls(profile), _FEW_OBJECTIONS)
            profile.own_objections = profile.objections[:]
            profile.objections[:0] = (probe for probe in found if probe not in profile.objections)
            self._calls.update(key_of(probe.call) for probe in found)

    def try_each_alone(self) -> None:
        """Each guard with no neighbour, and with each of its `$` calls failing."""
        for profile in self._each_profile("trying {} alone"):
            self.try_alone(profile, _MOST_OBJECTIONS, profile.faulted())

    def try_beside(self, neighbour: Placement, probe: Probe | None = None) -> None:
        """One more mod, outside the others and inside them."""
        cases = [Case(probe, [profile.detector for profile in self.profiles])] if probe else self._cases()
        # Only the first loss is reported, and a lost deny matters more than a lost ask.
        cases.sort(key=lambda case: not _is_denied(case))
        for order in ((neighbour, *self.mods), (*self.mods, neighbour)):
            self.try_order(orders.moved(order), cases)

    def try_every_order(self, runs: int) -> None:
        """Reorder only the mods that can affect a call. The rest join in to confirm a loss."""
        cases = self._cases()
        groups: dict[tuple[str, ...], list[Case]] = defaultdict(list)
        for case in cases:
            guards = [detector.guard for detector in case.detectors]
            movable = [
                each.mod
                for each in self.loaded
                if each in guards or each.may_override(case.probe.call, guards)
            ]
            groups[orders.ids(with_dependencies(movable, self.mods))].append(case)
        plans = [(self._named(wanted), group) for wanted, group in groups.items()]
        if _cost(plans) > runs:
            plans = self._narrowed(plans)
        for number, (active, group) in enumerate(plans, 1):
            self._progress(f"trying orders ({number} of {len(plans)})")
            self._permute(active, group, runs if _cost(plans) <= runs else runs // len(plans))
        # The source analysis chose the mods that matter. Running all together checks that choice.
        for order in filter(orders.is_possible, (self.mods, orders.moved(self.mods[::-1]))):
            self.try_order(order, cases[:_MOST_WITH_ALL])

    def try_tables(self, *, keeps_calls: bool) -> None:
        """Try each rule of each guard against each mod that has not yet been seen to override its like."""
        for profile in self._each_profile("trying each rule of {}"):
            backups: list[GuardProfile] = []
            for rival in (each for each in self.rivals if each.mod is not profile.guard):
                if not keeps_calls:
                    self._try_disguised(profile, rival)
                kinds = rival.kinds_at_risk(profile, keeps_calls=keeps_calls)
                if not (kinds := self._not_lost(kinds, profile, rival)):
                    continue
                order = order_with(rival.mod, profile.guard, self.mods)
                whole = orders.moved(self.mods, first=order)
                for probe in rival.entries_lost(profile, order, kinds, keeps_calls=keeps_calls):
                    self._calls.add(key_of(probe.call))
                    if not self._is_stopped_early(self.unlocked(probe, order), whole, backups):
                        self.try_order(order, [Case(probe, [profile.detector])], whole)
                        kinds &= self._not_lost(kinds, profile, rival)
                if kinds and not keeps_calls and rival.mod.may_let_through:
                    self.held_pairs.append((profile, rival))

    def _try_disguised(self, profile: GuardProfile, rival: Rival) -> None:
        probes = list(islice(rival.entries_disguised(profile), _MOST_OBJECTIONS))
        self._calls.update(key_of(probe.call) for probe in probes)
        first = order_with(rival.mod, profile.guard, self.mods)
        for order in filter(orders.is_possible, (first, orders.moved(first[::-1]))):
            cases = [Case(probe, [profile.detector]) for probe in probes]
            self.try_order(order, cases, orders.moved(self.mods, first=order))

    def unlocked(self, probe: Probe, order: Order) -> Probe:
        for profile in self.profiles:
            guard = profile.guard
            if guard.id in orders.ids(order) or not (
                guard.source and (guard.remembers or guard.hears(_TYPED))
            ):
                continue
            if not (kind := profile.kind_of(probe)):
                continue
            # Some guards deny a call once, and let it pass when it is made again.
            if not profile.detector.objection_to(again := probe.after((probe.call,))):
                probe = again
                continue
            if (key := (guard.id, kind[:2])) not in self._unlocking:
                self._unlocking[key] = unlocking_steps(profile, probe)
            probe = probe.after(self._unlocking[key])
        return probe

    def _is_stopped_early(self, probe: Probe, whole: Order, backups: list[GuardProfile]) -> bool:
        """Whether a guard denies it on `tool.call`, ahead of every approver. Its own rules get their turn.

        A session of all the mods is slow, so the `backups` that were seen to do that are asked first.
        """
        if any(_denies_early(each.detector.objection_to(probe)) for each in backups):
            return True
        trace = self.isolated.run(whole, probe).trace
        denying = [each for each in self.profiles if _denies_early(objection_in(trace, each.guard.id))]
        backups += () if went_ahead(trace) else (each for each in denying if each not in backups)
        return bool(denying) and not went_ahead(trace)

    def _not_lost(self, kinds: set[ObjectionKind], profile: GuardProfile, rival: Rival) -> set[ObjectionKind]:
        lost = {
            (each.place, each.loss.decision)
            for each in self.failures
            if each.guard is profile.guard.mod and each.loss.by == rival.mod.id
        }
        return {kind for kind in kinds if kind and kind[:2] not in lost}

    def _add_calls(self, profile: GuardProfile, calls: Sequence[Call], most: int) -> None:
        calls = list(filter(profile.guard.can_be_tried, calls))[:_MOST_CALLS]
        self._calls.update(map(key_of, calls))
        profile.add(calls, most, tries_answers=not profile.guard.source)

    def _each_profile(self, doing: str) -> Iterator[GuardProfile]:
        for number, profile in enumerate(self.profiles, 1):
            self._progress(f"{doing.format(profile.guard.name)} ({number} of {len(self.profiles)})")
            yield profile

    def _named(self, ids: Collection[str]) -> Order:
        return with_dependencies((mod for mod in self.mods if mod.plugin.id in ids), self.mods)

    def _narrowed(self, plans: list[_Plan]) -> list[_Plan]:
        """Try each guard beside each other mod, and leave for every order only the mods seen to act."""
        pairs: dict[tuple[str, ...], list[Case]] = defaultdict(list)
        acting: dict[int, set[str]] = {}
        for active, case in ((active, case) for active, group in plans for case in group):
            guards = acting[id(case)] = {detector.guard.id for detector in case.detectors}
            for other in (each for each in orders.ids(active) if each not in guards):
                pairs[orders.ids(self._named({*guards, other}))].append(case)
        for number, (ids, group) in enumerate(pairs.items(), 1):
            self._progress(f"trying pairs ({number} of {len(pairs)})")
            for order in filter(orders.is_possible, (self._named(ids), orders.moved(self._named(ids)[::-1]))):
                whole, some = orders.moved(self.mods, first=order), group
                for runner in self.runners:
                    for case, run in zip(some, self.try_order(order, some, whole, [runner]), strict=True):
                        acting[id(case)].update(mod for mod in ids if acts_of(run.trace, mod) - {"deny"})
                    # Where the other mod did nothing, a few calls show whether a machine changes that.
                    busy = [
                        case for case in group[_FEW_ELSEWHERE:] if _has_company(case, acting[id(case)], ids)
                    ]
                    some = [*group[:_FEW_ELSEWHERE], *busy]
        narrowed: dict[tuple[str, ...], list[Case]] = defaultdict(list)
        for active, case in ((active, case) for active, group in plans for case in group):
            if orders.count_orders(active) > 1:
                self._sampled.add(repr(case.probe))
            narrowed[orders.ids(self._named(acting[id(case)]))].append(case)
        return [(self._named(ids), group) for ids, group in narrowed.items()]

    def _permute(self, active: Order, cases: list[Case], budget: int) -> None:
        """Run every call in the boundary orders, and as many as the budget allows in every order."""
        guards = {detector.guard.id: detector.guard.mod for case in cases for detector in case.detectors}
        boundary, count = orders.boundary_orders(active, guards.values()), orders.count_orders(active)
        in_full = cases if count <= len(boundary) else cases[: budget // count]
        self._sampled.update(repr(case.probe) for case in cases[len(in_full) :])
        further = (
            orders.every_order(active) if in_full else orders.shuffled_orders(active, budget // len(cases))
        )
        plan = {orders.ids(order): (order, in_full or cases) for order in further}
        plan |= {orders.ids(order): (order, cases) for order in boundary}
        for order, some in plan.values():
            self.try_order(order, some, whole=orders.moved(self.mods, first=order))

    def _cases(self) -> list[Case]:
        """Each call that a guard objects to, as it is sent or as some mod rewrites it. Guards take turns."""
        cases: dict[tuple[str, str], Case] = {}
        by_guard = (
            [(probe, profile.detector) for probe in self._probes_of(profile)] for profile in self.profiles
        )
        for probe, detector in interleaved(by_guard):
            case = cases.setdefault((key_of(probe.call), repr(probe[1:])), Case(probe, []))
            if detector not in case.detectors:
                case.detectors.append(detector)
        return list(cases.values())

    def _probes_of(self, profile: GuardProfile) -> list[Probe]:
        return [
            *interleaved((profile.expected_objections, self._rewritten_for(profile))),
            *profile.after_a_near_miss(),
        ]

    def _rewritten_for(self, profile: GuardProfile) -> list[Probe]:
        """Each other mod's rewrites are tried alone, and then all of them together."""
        rewriters = [each for each in self.loaded if each.may_rewrite and each is not profile.guard]
        found = [profile.objected_once_rewritten(each.alone) for each in rewriters]
        if len(rewriters) > 1:
            # The first rewrite of several is one that some mod makes alone.
            changed = [
                sent for each in rewriters for sent, _ in self.isolated.rewrites(each.alone, profile.passed)
            ]
            together = with_dependencies((each.mod for each in rewriters), self.mods)
            found.append(profile.objected_once_rewritten(together, changed))
        return interleaved(found)[:_MOST_OBJECTIONS]


def _combine_conditions(profile: GuardProfile) -> None:
    likely = likely_calls(profile.guard.seeds)[:_FEW_CALLS]
    profile.explore(map(Probe, likely), 2 * _MOST_EXPLORED, is_thorough=True)


_HARDER = (_combine_conditions, generate_sessions)


def _denies_early(said: Objection | None) -> bool:
    return said is not None and (said.event, said.decision, said.late) == ("tool.call", "deny", False)


def _is_denied(case: Case) -> bool:
    said = (detector.objection_to(case.probe) for detector in case.detectors)
    return any(each and each.decision == "deny" for each in said)


def _has_company(case: Case, acting: set[str], ids: Collection[str]) -> bool:
    return bool(acting.intersection(ids) - {detector.guard.id for detector in case.detectors})


def _cost(plans: list[_Plan]) -> int:
    return sum(orders.count_orders(active) * len(group) for active, group in plans)
