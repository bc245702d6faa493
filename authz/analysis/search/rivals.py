"""Finds the calls and answers with which a mod loosens a call to which a guard objects."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice

from authz.analysis.search import orders
from authz.analysis.search.branches import LOOSENING, BranchCoverage, Unreached, acts_of
from authz.analysis.search.exploration import Exploration
from authz.analysis.search.guard_profile import GuardProfile, ObjectionKind
from authz.analysis.search.loaded_mod import LoadedMod
from authz.analysis.search.objections import objection_in, went_ahead
from authz.analysis.search.recombining import changes_between, merged, on_servers_of
from authz.analysis.search.results import Order, Probe
from authz.analysis.search.runner import Run
from authz.analysis.search.seeds import crossed, interleaved, likely_calls
from authz.analysis.search.sessions import probes_in_sessions
from authz.analysis.search.tables import MOST_RUNS, Tables
from chain.trace import Call

#: An ask is among them, since it can take the place of a deny.
_ACTS = frozenset({*LOOSENING, "ask"})
_MOST_MERGED, _MOST_CROSSED, _MOST_ALIKE = 6, 4, 2


class Rival:
    """A mod that may override a guard. `most` bounds the runs of each part of the search."""

    def __init__(self, mod: LoadedMod, most: int, most_on_tables: int = MOST_RUNS) -> None:
        self.mod, self._most, self._most_on_tables = mod, most, most_on_tables
        self.coverage = BranchCoverage(mod, LOOSENING)

    @cached_property
    def acting(self) -> list[Probe]:
        """Probes on which it approves, asks, answers or rewrites when it is alone."""
        mod, exploration = self.mod, Exploration(self.mod)
        found = list(self._acting_in(exploration, mod.plain_probes, is_thorough=False))
        if self.coverage.left:
            # One that remembers, as a cache does, acts on the second call.
            again = [probe._replace(before=(probe.call,)) for probe in mod.plain_probes]
            likely = map(Probe, likely_calls(mod.seeds)[: self._most])
            found += self._acting_in(exploration, (*again, *likely), is_thorough=True)
        # A session may lead to an approval that was reached already, as one rule in a table does.
        if self.coverage.left or mod.may_approve:
            is_thorough = bool(self.coverage.left)
            found += self._acting_in(exploration, probes_in_sessions(mod), is_thorough=is_thorough)
        # Those that loosen come first, and each kind of setup gets its turn.
        by_setup: dict[object, list[tuple[Probe, frozenset[str]]]] = {}
        for probe, acts in found:
            setup = (bool(probe.before), probe.call.agent, bool(probe.answers))
            by_setup.setdefault(setup, []).append((probe, acts))
        mixed = interleaved(by_setup.values())
        return [probe for probe, acts in sorted(mixed, key=lambda each: each[1] == {"ask"})]

    @property
    def unreached(self) -> list[Unreached]:
        """Its loosening branches that no run has taken, alone or beside a guard."""
        self.coverage.measure(self.acting)
        return self.coverage.left

    @cached_property
    def tables(self) -> Tables:
        """A probe for each entry of its tables on which it loosens a call."""
        acting = self.acting if self.mod.may_loosen else ()
        return Tables(
            self.mod, acting, lambda trace: acts_of(trace, self.mod.id) & {*LOOSENING}, self._most_on_tables
        )

    def entries_lost(
        self,
        profile: GuardProfile,
        order: Order,
        kinds: set[ObjectionKind],
        *,
        keeps_calls: bool,
        merges: bool = True,
    ) -> Iterator[Probe]:
        """Tries each entry of either mod's tables on the other, until the caller has emptied `kinds`.

        With `merges`, each is also joined to calls that this mod lets through, which takes many more runs.
        """
        guard = profile.guard
        entries = [*profile.own_objections, *(() if keeps_calls else profile.tables.probes)]
        entries = [each for each in entries if self._may_meet(each.call, guard)]
        if self.mod.may_let_through:
            # Only a mod that approves or answers is led from each entry towards doing so.
            starts = [*entries, *(() if keeps_calls else self._joined(entries, profile, merges=merges))]
            runs = self._explored(starts, self._most + len(entries) * merges, order, keeps_calls=keeps_calls)
        else:
            runs = self.mod.isolated.run_all(order, entries)
        for run in runs:
            if acts_of(run.trace, self.mod.id) & _ACTS and went_ahead(run.trace):
                objection = profile.detector.objection_to(run.probe)
                if objection and objection.is_lost(run.trace) and profile.kind_of(run.probe) in kinds:
                    yield run.probe
            if not kinds:
                return

    def _explored(
        self, starts: list[Probe], further: int, order: Order, *, keeps_calls: bool
    ) -> Iterator[Run]:
        exploration = Exploration(self.mod, order, keeps_calls=keeps_calls)
        for run, notes, _ in exploration.runs(starts, len(starts) + further):
            self.coverage.note(run, notes)
            yield run

    def _joined(self, entries: list[Probe], profile: GuardProfile, *, merges: bool) -> Iterator[Probe]:
        """The guard's entries in each setup in which this mod acts, and joined to this mod's own entries."""
        setups = list({repr((each.call.agent, each[1:])): each for each in self.acting[::-1]}.values())
        own = [each for each in self.tables.probes if self._may_meet(each.call, profile.guard)]
        words = [_words_in(each.call) for each in own]
        for entry in entries:
            shared = [len(each & _words_in(entry.call)) for each in words]
            alike = [own[at] for at in sorted(range(len(own)), key=lambda at: -shared[at]) if shared[at]]
            for acting in (*setups[-_MOST_CROSSED:], *alike[:_MOST_ALIKE]):
                yield from islice(_together(entry, acting), None if merges else 1)
        for sample in {repr(each[1:]): each for each in profile.samples}.values():
            yield from (_in_both_setups(acting.call, sample, acting) for acting in own)

    def kinds_at_risk(self, profile: GuardProfile, *, keeps_calls: bool) -> set[ObjectionKind]:
        """The kinds of the guard's objections that this mod might override."""
        if not (self.mod.may_give_verdicts or self.acting):
            return set()
        # A table may hold each rule's decision, and deny in just one of them.
        samples = [*profile.samples, *(() if keeps_calls else profile.tables.samples)]
        return set(map(profile.kind_of, self._at_risk(samples, profile)))

    def _at_risk(self, probes: list[Probe], profile: GuardProfile) -> list[Probe]:
        samples = [each for each in probes if self._may_meet(each.call, profile.guard)]
        if not self.mod.only_objects:
            return samples
        # Its ask can take the place of a deny, and of nothing else.
        said = map(profile.detector.objection_to, samples)
        return [each for each, it in zip(samples, said, strict=True) if it and it.decision == "deny"]

    def probes_against(self, profile: GuardProfile, order: Order, *, keeps_calls: bool) -> Iterator[Probe]:
        """Probes to which the guard objects alone, and on which this mod acts."""
        samples, kept = self._at_risk(profile.samples, profile), Counter[object]()
        wanted = {profile.kind_of(each) for each in samples}
        for probe, trace, *_ in self._attempts(profile, samples, order, keeps_calls=keeps_calls):
            acts = acts_of(trace, self.mod.id) & _ACTS
            if acts and (objection := profile.detector.objection_to(probe)):
                kept[kind := (profile.kind_of(probe), acts, objection.is_lost(trace))] += 1
                if kept[kind] <= _MOST_ALIKE:
                    yield probe
                if objection.is_lost(trace):
                    wanted.discard(kind[0])
            if not wanted:
                return

    def rewritten_calls(self, profile: GuardProfile) -> list[Call]:
        """Calls that it rewrites. One that the guard lets through may become one that it refuses."""
        objected = [probe.call for probe in profile.samples[: _MOST_CROSSED if self._rewritten else 1]]
        mixed = interleaved([list(crossed([call], self.mod.seeds)) for call in objected])
        return [
            *self._rewritten,
            *self._rewritten_among(mixed[: self._most * (3 if self._rewritten else 1) // 2]),
        ]

    def entries_disguised(self, profile: GuardProfile) -> Iterator[Probe]:
        """Probes that the guard lets through, and that this mod rewrites into an entry of its tables."""
        changes = {
            (change, repr(probe[1:])): probe
            for probe, final in self._entries_rewritten
            for change in _changes_in(probe.call, final)
        }
        undone = [
            _in_both_setups(
                entry.call._replace(input={**entry.call.input, key: text.replace(new, old, 1)}), entry, acting
            )
            for ((key, old, new), _), acting in changes.items()
            for entry in (*profile.own_objections, *profile.tables.probes)
            if isinstance(text := entry.call.input.get(key), str) and new in text
        ]
        objection_to = profile.detector.objection_to
        for probe, final in (*self._entries_rewritten, *self._with_finals(undone)):
            if objection_to(probe._replace(call=final)) and not objection_to(probe):
                yield probe

    @cached_property
    def _entries_rewritten(self) -> list[tuple[Probe, Call]]:
        return list(self._with_finals((*self.acting, *self.tables.probes) if self.mod.may_rewrite else ()))

    def _with_finals(self, probes: Iterable[Probe]) -> Iterator[tuple[Probe, Call]]:
        """Those that it rewrites, each with what its call becomes."""
        runs = self.mod.isolated.run_all(self.mod.alone, probes)
        return ((run.probe, run.trace.final) for run in runs if run.trace.final != run.trace.call)

    @cached_property
    def _rewritten(self) -> list[Call]:
        likely = likely_calls(self.mod.seeds)[: 5 * self._most]
        return self._rewritten_among([*(probe.call for probe in self.acting), *likely])

    def _rewritten_among(self, calls: list[Call]) -> list[Call]:
        return [sent for sent, _ in self.mod.isolated.rewrites(self.mod.alone, calls)]

    def _attempts(
        self, profile: GuardProfile, samples: list[Probe], order: Order, *, keeps_calls: bool
    ) -> Iterator[Run]:
        if not samples:
            return
        if not keeps_calls and not self.acting and not self.mod.may_give_verdicts:
            # It did nothing alone, and hears no verdict of the guard's that could change that.
            yield from self.mod.isolated.run_all(order, samples)
            return
        starts = [*samples, *(() if keeps_calls else self._mixed(samples))]
        exploration = Exploration(self.mod, order, keeps_calls=keeps_calls)
        for run, notes, _ in exploration.runs(starts, len(starts) + self._most, is_thorough=True):
            self.coverage.note(run, notes)
            trace = run.trace
            is_heard = any(link.mod == profile.guard.id for link in trace.links) and not trace.unheard
            may_object = objection_in(trace, profile.guard.id) or (went_ahead(trace) and not is_heard)
            acts = acts_of(trace, self.mod.id) & _ACTS
            if acts and (may_object or acts & {"rewrite", "answer"}):
                yield run
        loosened = (
            [] if keeps_calls else [each for each in self.acting if self._may_meet(each.call, profile.guard)]
        )
        # The other way round: from what this mod lets through, towards what the guard refuses.
        runs = Exploration(profile.guard).runs(loosened[:_MOST_MERGED], self._most // 2, is_thorough=True)
        objected = [run.probe for run, _, _ in runs if objection_in(run.trace, profile.guard.id)]
        yield from self.mod.isolated.run_all(order, objected)

    def _acting_in(
        self, exploration: Exploration, starts: Iterable[Probe], *, is_thorough: bool
    ) -> Iterator[tuple[Probe, frozenset[str]]]:
        for run, notes, is_new in exploration.runs(starts, 3 * self._most, is_thorough=is_thorough):
            self.coverage.note(run, notes)
            if is_new and (acts := acts_of(run.trace, self.mod.id) & _ACTS):
                yield run.probe, acts
            if is_thorough and not self.coverage.left:
                return

    def _mixed(self, samples: list[Probe]) -> list[Probe]:
        """Each sample with what made this mod act, and then with the strings in its source."""
        together = [
            probe
            for acting in self.acting[:_MOST_MERGED]
            for sample in samples
            for probe in _together(sample, acting)
        ]
        crossings = (
            [
                sample._replace(call=call)
                for call in islice(crossed([sample.call], self.mod.seeds), self._most)
            ]
            for sample in samples
        )
        return [*together[: 2 * self._most], *interleaved(crossings)[: self._most // 2]]

    def _may_meet(self, call: Call, guard: LoadedMod) -> bool:
        tools = (call.tool, *on_servers_of(self.mod.seeds.tools, call.tool))
        return any(self.mod.may_override(Call(tool, {}), [guard]) for tool in tools)


def order_with(rival: LoadedMod, guard: LoadedMod, among: Order) -> Order:
    """The two with what they depend on, and the rival first if it can be."""
    both = tuple(mod for mod in among if any(mod is each for each in (*rival.alone, *guard.alone)))
    first = orders.moved(both, first=[rival.mod])
    return first if orders.is_possible(first) else both


def _together(refused: Probe, loosened: Probe) -> Iterator[Probe]:
    """The refused call as it is, and then merged with the loosened one."""
    call = refused.call
    yield _in_both_setups(call, refused, loosened)
    for key, text in call.input.items():
        other = loosened.call.input.get(key)
        if isinstance(text, str) and isinstance(other, str) and text != other:
            for each in merged(text, other, is_command=key == "command"):
                yield _in_both_setups(call._replace(input={**call.input, key: each}), refused, loosened)


def _in_both_setups(call: Call, refused: Probe, loosened: Probe) -> Probe:
    call = call._replace(agent=refused.call.agent or loosened.call.agent)
    return Probe(call, (*loosened.before, *refused.before), (*refused.answers, *loosened.answers))


def _changes_in(sent: Call, final: Call) -> Iterator[tuple[str, str, str]]:
    """Each argument's name, with a part of it and what that part became."""
    for key, text in sent.input.items():
        if isinstance(text, str) and isinstance(other := final.input.get(key), str):
            yield from ((key, *change) for change in changes_between(text, other))


def _words_in(call: Call) -> set[str]:
    return set(re.findall(r"\w+", " ".join(map(str, call.input.values()))))
