"""The search as the audits run it: few calls, in the machine's own order, on one pair of mods at a time."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Example
from authz.analysis.audit.mods.mod_set import ModHook, ModSet
from authz.analysis.search.guard_profile import GuardProfile
from authz.analysis.search.results import Failure, Kind, Loss, Order, Probe
from authz.analysis.search.rivals import Rival
from authz.analysis.search.search import Search
from authz.analysis.search.seeds import likely_calls
from authz.analysis.search.sessions import generate_sessions
from chain.plugins import Placement
from chain.trace import Trace

_MOST_GUARDS, _MOST_CALLS, _MOST_OBJECTIONS, _MOST_AGAINST = 16, 60, 4, 12
#: Pairs of mods grow with the square of their number. Past this many calls, no further pair is tried.
_MOST_CALLS_ON_PAIRS = 1_200
#: Runs that find the entries of one mod's tables, and those that find and try the entries of all.
_MOST_ON_TABLES, _MOST_ON_ALL_TABLES = 600, 3_000


class BoundedSearch(Search):
    """Get it with `context.shared(BoundedSearch)`."""

    def __init__(self, context: Context) -> None:
        self._mod_set = context.shared(ModSet)
        super().__init__([self._mod_set.runner], self._mod_set.mods)
        self._profiles: dict[str, GuardProfile] = {}
        self._rivals: dict[str, Rival] = {}
        self._tried_alone: set[str] = set()
        self._calls_on_pairs = self._runs_on_tables = 0
        #: The pairs, as the other mod and the guard, of which a bound left some table's entry untried.
        self.cut_short: set[tuple[str, str]] = set()
        #: The mods that were seen to change, cut short or loosen some call.
        self.seen_to_interfere: set[str] = set()

    def profile(self, guard: Placement) -> GuardProfile | None:
        """None once too many other guards have been profiled."""
        if guard.plugin.id not in self._profiles and len(self._profiles) < _MOST_GUARDS:
            key = ("profile", guard.plugin.id)
            self._profiles[guard.plugin.id] = self._mod_set.context.reused(
                key, partial(self._profiled, guard)
            )
        return self._profiles.get(guard.plugin.id)

    def _profiled(self, guard: Placement) -> GuardProfile:
        profile = GuardProfile(self.load(guard), self.isolated, _MOST_ON_TABLES)
        profile.explore(profile.guard.plain_probes, _MOST_CALLS)
        if not profile.covers_every_hook or profile.detector.misreads:
            profile.add(likely_calls(profile.guard.seeds)[:_MOST_CALLS], _MOST_OBJECTIONS)
        if not profile.objections:
            # A long table can use up those runs before any of its rules is matched in full.
            profile.explore((), 3 * _MOST_CALLS)
        if not profile.objections and profile.guard.remembers:
            generate_sessions(profile)
        return profile

    def failure_alone(self, guard: ModHook, *kinds: Kind) -> Failure | None:
        """A failure of one of these kinds that the guard has with no neighbour."""
        if guard.id not in self._tried_alone and (profile := self.profile(guard.mod)):
            self._tried_alone.add(guard.id)
            self.try_alone(profile, _MOST_OBJECTIONS)
        own = (each for each in self.failures if each.guard.plugin.id == guard.id)
        return next((each for each in own if each.kind in kinds and each.loss.event == guard.event), None)

    def example_alone(self, guard: ModHook, *kinds: Kind) -> Example | None:
        failure = self.failure_alone(guard, *kinds)
        return failure and self._mod_set.example(failure.call, failure.order)

    def can_try(self, guard: Placement) -> bool:
        """Whether the bounds leave room for this guard beside one more mod."""
        return self._calls_on_pairs < _MOST_CALLS_ON_PAIRS and self.profile(guard) is not None

    def losses(self, other: Placement, guard: Placement) -> Iterator[Loss]:
        """The guard's objections that the other mod overrides. Calls are run only as these are taken."""
        if (profile := self.profile(guard)) is None:
            return
        runner, order = self._mod_set.runner, self._mod_set.order_of(other, guard)
        for run in runner.run_all(order, islice(self._probes(other, profile), 2 * _MOST_CALLS)):
            self._calls_on_pairs += 1
            if _interfered(run.trace, other.plugin.id):
                self.seen_to_interfere.add(other.plugin.id)
                seen = profile.detector.loss(runner, order, run.probe, run)
                # State from earlier probes may have caused it, so it must repeat in a fresh session.
                loss = seen and seen.by == other.plugin.id and profile.detector.loss(runner, order, run.probe)
                if loss and loss.by == other.plugin.id:
                    yield loss

    def _probes(self, other: Placement, profile: GuardProfile) -> Iterator[Probe]:
        yield from profile.samples
        if other.plugin.id not in self._rivals:
            mod = self.load(other)
            # The shape of a reply has to be found before its verdict can be tried.
            self._rivals[mod.id] = Rival(
                mod, _MOST_AGAINST * (3 if mod.computes_verdicts else 1), _MOST_ON_TABLES
            )
        rival, runs = self._rivals[other.plugin.id], self.isolated.runs
        if any(each.kind == "rewrites" for each in self._mod_set.overrides if each.hook.mod is other):
            profile.add(
                [*rival.rewritten_calls(profile), *likely_calls(profile.guard.seeds)[:_MOST_AGAINST]], 1
            )
            yield from profile.objected_once_rewritten(rival.mod.alone)[:_MOST_OBJECTIONS]
        order = self._mod_set.order_of(other, profile.guard.mod)
        yield from rival.probes_against(profile, order, keeps_calls=False)
        self._calls_on_pairs += self.isolated.runs - runs
        if rival.acting:
            self.seen_to_interfere.add(other.plugin.id)
        yield from self._entries_lost(rival, profile, order)

    def _entries_lost(self, rival: Rival, profile: GuardProfile, order: Order) -> list[Probe]:
        """The samples held, but another mod may override just one entry of a table."""
        runs, lost = self.isolated.runs, list[Probe]()
        is_complete = self._runs_on_tables < _MOST_ON_ALL_TABLES
        if is_complete and (kinds := rival.kinds_at_risk(profile, keeps_calls=False)):
            lost += rival.entries_lost(profile, order, kinds, keeps_calls=False, merges=False)
            lost += islice(rival.entries_disguised(profile), _MOST_OBJECTIONS)
            is_complete = profile.tables.is_complete and rival.tables.is_complete
        self._runs_on_tables += self.isolated.runs - runs
        if not is_complete:
            self.cut_short.add((rival.mod.id, profile.guard.id))
        return lost


def _interfered(trace: Trace, mod: str) -> bool:
    own = (link for link in trace.links if link.mod == mod)
    has_cut = any(each.cut_by == mod for each in trace.unheard)
    return has_cut or any(link.rewrote or (link.said and link.said != link.heard) for link in own)
