"""The search as `lastword test` runs it: many calls, in every order in which the mods can load."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from authz.analysis.search import orders
from authz.analysis.search.guard_profile import GuardProfile
from authz.analysis.search.loaded_mod import LoadedMod, with_dependencies
from authz.analysis.search.recombining import on_servers_of
from authz.analysis.search.results import Coverage, Order, Probe
from authz.analysis.search.runner import ChainRunner
from authz.analysis.search.search import Case, Search
from authz.analysis.search.seeds import crossed, distinct, interleaved, key_of, likely_calls
from chain.plugins import Placement
from chain.trace import Call

#: Runs on each machine that go to trying every order, unless more are asked for.
RUNS = 3_000
#: Calls generated for a guard in one batch, and objections kept from them.
_MOST_CALLS, _MOST_OBJECTIONS = 600, 30
_MOST_CROSSED, _MOST_WITH_ALL = 4, 60


class OrderSearch(Search):
    def __init__(self, runners: Sequence[ChainRunner], mods: Order) -> None:
        super().__init__(runners, mods)
        self.loaded = [self.load(mod) for mod in mods]
        self.profiles = [GuardProfile(each, self.isolated) for each in self.loaded if each.is_guard]
        self._calls: set[str] = set()
        self._sampled = 0

    @property
    def unknowns(self) -> tuple[str, ...]:
        alone = (text for profile in self.profiles for text in profile.unknowns)
        return tuple(dict.fromkeys((*alone, *self._unknowns)))

    @property
    def coverage(self) -> Coverage:
        objected = {key_of(probe.call) for profile in self.profiles for probe in profile.expected_objections}
        runs = sum(runner.runs for runner in (self.isolated, *self.runners))
        return Coverage(len(self._calls), len(objected), len(self._orders), runs, self._sampled)

    def try_calls(self, calls: Sequence[Call]) -> None:
        """Run every guard on these calls, as one session, and keep all of its objections."""
        self._calls.update(map(key_of, calls))
        for profile in self.profiles:
            profile.add(calls, most=len(calls))

    def generate_calls(self, draw: Callable[[LoadedMod], Sequence[Call]]) -> None:
        """Run each guard on calls built from its source, then mixed with the others' strings."""
        for profile in self.profiles:
            guard = profile.guard
            self._add_calls(profile, likely_calls(guard.seeds), _MOST_OBJECTIONS)
            if not profile.covers_every_hook:
                self._add_calls(profile, draw(guard), _MOST_OBJECTIONS)
            objected = [probe.call for probe in profile.objections[:_MOST_CROSSED]]
            others = (each for each in self.loaded if each is not guard)
            mixed = [_calls_to_trigger(other, guard, objected) for other in others]
            # Only a few of these objections trigger the other mod, so more are kept.
            self._add_calls(profile, distinct(interleaved(mixed)), _MOST_OBJECTIONS * 5)

    def try_each_alone(self) -> None:
        """Each guard with no neighbour, and with each of its `$` calls failing."""
        for profile in self.profiles:
            self.try_alone(profile, _MOST_OBJECTIONS, profile.faulted())

    def try_beside(self, neighbour: Placement, probe: Probe | None = None) -> None:
        """One more mod, outside the others and inside them."""
        cases = [Case(probe, [profile.detector for profile in self.profiles])] if probe else self._cases()
        for order in ((neighbour, *self.mods), (*self.mods, neighbour)):
            self.try_order(orders.moved(order), cases)

    def try_every_order(self, runs: int) -> None:
        """Reorder only the mods that can affect a call. The rest join in to confirm a loss."""
        cases = self._cases()
        groups: dict[tuple[str, ...], list[Case]] = defaultdict(list)
        for case in cases:
            guards = [detector.guard for detector in case.detectors]
            active = [
                each.mod
                for each in self.loaded
                if each in guards or each.may_override(case.probe.call, guards)
            ]
            groups[orders.ids(with_dependencies(active, self.mods))].append(case)
        for wanted, group in groups.items():
            active = [mod for mod in self.mods if mod.plugin.id in wanted]
            self._permute(tuple(active), group, runs // len(groups))
        # The source analysis chose the mods that matter. Running all together checks that choice.
        for order in filter(orders.is_possible, (self.mods, orders.moved(self.mods[::-1]))):
            self.try_order(order, cases[:_MOST_WITH_ALL])

    def _add_calls(self, profile: GuardProfile, calls: Sequence[Call], most: int) -> None:
        self._calls.update(map(key_of, calls[:_MOST_CALLS]))
        profile.add(calls[:_MOST_CALLS], most)

    def _permute(self, active: Order, cases: list[Case], budget: int) -> None:
        """Run every call in the boundary orders, and as many as the budget allows in every order."""
        guards = {detector.guard.id: detector.guard.mod for case in cases for detector in case.detectors}
        boundary, count = orders.boundary_orders(active, guards.values()), orders.count_orders(active)
        in_full = cases if count <= len(boundary) else cases[: budget // count]
        self._sampled += len(cases) - len(in_full)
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
        rewriters = [each.mod for each in self.loaded if each.may_rewrite and each is not profile.guard]
        groups = [*([mod] for mod in rewriters), *([rewriters] if len(rewriters) > 1 else [])]
        found = (profile.objected_once_rewritten(with_dependencies(group, self.mods)) for group in groups)
        return interleaved(found)[:_MOST_OBJECTIONS]


def _calls_to_trigger(other: LoadedMod, guard: LoadedMod, objected: list[Call]) -> list[Call]:
    """Calls on which the other mod may override the guard. Empty if it hooks none of their tools."""
    tools = {call.tool for call in objected}
    tools.update(*(on_servers_of(other.seeds.tools, call.tool) for call in objected))
    if not any(other.may_override(Call(tool, {}), [guard]) for tool in tools):
        return []
    return [*crossed(objected, other.seeds), *likely_calls(other.seeds)]
