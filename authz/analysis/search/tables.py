"""Finds a call for each entry of a mod's tables, lists and alternations.

Entries that share a `return` are one branch, but another mod may override just one of them. So each text
that the mod is seen to compare a call with is put into a call, which is kept if the mod then acts on it.
"""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from authz.analysis.search.inputs import arguments_of
from authz.analysis.search.loaded_mod import LoadedMod
from authz.analysis.search.regexes import alternatives
from authz.analysis.search.results import Probe
from authz.analysis.search.seeds import plain_call
from authz.analysis.search.stubs import polled
from authz.analysis.search.variations import Variations
from chain.errors import Place
from chain.mods.hooks import Regex
from chain.mods.source.literals import table_entries
from chain.mods.source.summary import Mark
from chain.mods.watching import MOST_NOTES, Comparison
from chain.run.matching import regex_finds
from chain.trace import Trace

_MOST_CANDIDATES, _FEW_STEPS = 8, 3
MOST_RUNS = 6_000
#: Runs for entries with several conditions: this many, and more for each entry that is found.
_RETRIES, _RETRIES_PER_ENTRY = 100, 8


class _Entry(NamedTuple):
    #: What it shares with its siblings at run time: a pattern, a list's items, or an operator's site.
    table: object
    #: Its text, or the alternative that it takes in each group of a pattern.
    parts: tuple[str, ...]
    #: What finds it in the source: a literal, or an operator's site.
    literal: str


class _Visit(NamedTuple):
    """One run."""

    probe: Probe
    #: What the mod did, if anything.
    act: object
    marks: frozenset[Mark]
    matched: dict[_Entry, Comparison]
    #: The other entries that it consulted, each as a comparison that failed.
    missed: dict[_Entry, Comparison]
    variations: Variations


class Tables:
    """`act_in` names what the mod did in a run, or is falsy. `known` are probes on which it acts."""

    def __init__(
        self, mod: LoadedMod, known: Iterable[Probe], act_in: Callable[[Trace], object], most_runs: int
    ) -> None:
        self._mod, self._act_in, self._most_runs = mod, act_in, most_runs
        self._visits: dict[str, _Visit] = {}
        self._kept: dict[tuple[frozenset[_Entry], str, object], Probe] = {}
        #: Entries that made the mod act where it had not. Their tables are those that matter.
        self._decisive: set[_Entry] = set()
        #: Entries that even a plain call matches, such as the pattern that splits words.
        self._always: set[_Entry] = set()
        self._tried: set[tuple[_Entry, str]] = set()
        self._first: deque[tuple[_Entry, _Visit]] = deque()
        self._retries: deque[tuple[_Entry, _Visit]] = deque()
        #: False if a limit kept some entry from being tried.
        self.is_complete = True
        for plain, acting in self._starts(known) if mod.source else ():
            for start in (plain, acting):
                self._queue(start, None)
                self._try_queued()
            self._substitute(acting, plain)

    @property
    def probes(self) -> list[Probe]:
        """One for each entry and each thing that the mod does because of it."""
        return list({repr(probe): probe for probe in self._kept.values()}.values())

    @property
    def samples(self) -> list[Probe]:
        """One for each thing that the mod does to each tool."""
        return list({key[1:]: probe for key, probe in self._kept.items()}.values())

    @property
    def unreached(self) -> dict[str, Place | None]:
        """The texts that no call matched, in tables of which another entry makes the mod act."""
        visits = self._visits.values()
        reached = set[_Entry]().union(*(key[0] for key in self._kept), *(each.matched for each in visits))
        parts = {(entry.table, part) for entry in reached for part in entry.parts}
        left = {
            part: entry
            for entry in dict.fromkeys(entry for each in visits for entry in each.missed)
            for part in entry.parts
            if (entry.table, part) not in parts and re.search(r"\w", part)
        }
        if not (left and self._decisive and self._mod.source):
            return {}
        written = table_entries(self._mod.source, self._mod.mod.plugin.root)

        decisive = self._decisive - self._always
        beside = [each for entry in decisive for each in written.get(entry.literal, ())]
        tables = {*(entry.table for entry in decisive), *(each.table for each in beside)} - {None}
        # A row that has made the mod act may also test things that no call changes.
        rows = {each.row for each in beside}
        on_call = {
            entry
            for each in visits
            for entry, comparison in each.missed.items()
            if comparison.kind != "compare" or (entry.table and comparison.subject)
        }
        found: dict[str, Place | None] = {}
        for part, entry in left.items():
            places = written.get(entry.literal, [])
            listed = [
                each for each in places if each.table in tables and (entry in on_call or each.row not in rows)
            ]
            if listed or entry.table in tables:
                first = next(iter(listed or places), None)
                found[first.text if first and part == entry.literal else part] = (
                    first.place if first else None
                )
        return found

    def _starts(self, known: Iterable[Probe]) -> Iterator[tuple[_Visit, _Visit]]:
        """The steps and answers that open each path, with a plain call and with one that takes the path."""
        paths: set[object] = set()
        for probe in sorted(known, key=lambda each: (len(each.before), len(each.answers))):
            acting = self._visit(probe)
            if (path := (acting.act, acting.marks, probe.call.tool)) in paths:
                continue
            paths.add(path)
            call = plain_call(probe.call.tool, self._mod.seeds)._replace(agent=probe.call.agent)
            plain = self._visit(probe._replace(call=call))
            self._always.update(plain.matched)
            # A rate limit acts on any call, and its many earlier steps make each run slow.
            if len(probe.before) <= _FEW_STEPS or plain.act != acting.act:
                yield plain, acting

    def _substitute(self, acting: _Visit, plain: _Visit) -> None:
        """Put each entry that has led nowhere in a sibling's place, in a call on which the mod acts."""
        kept = set[_Entry]().union(*(key[0] for key in self._kept if key[1] == acting.probe.call.tool))
        hits = {
            (entry.table, each.kind): each.subject
            for entry, each in acting.matched.items()
            if entry not in self._always
        }
        # A loop over a table ends at the first hit, so only the plain call has met every entry.
        missed = {
            entry: each._replace(subject=hits[entry.table, each.kind])
            for entry, each in (acting.missed | plain.missed).items()
            if entry not in kept and (entry.table, each.kind) in hits and each.kind != "among"
        }
        parent = acting._replace(missed=missed)
        self._first += ((entry, parent) for entry in missed)
        self._try_queued()

    def _try_queued(self) -> None:
        retried = 0
        while self._first or (self._retries and retried < _RETRIES + _RETRIES_PER_ENTRY * len(self._kept)):
            if (runs := len(self._visits)) >= self._most_runs:
                self.is_complete &= not self._first
                return
            is_retry = not self._first
            self._try(*(self._first or self._retries).popleft())
            retried += (len(self._visits) - runs) * is_retry

    def _try(self, entry: _Entry, parent: _Visit) -> None:
        _, turns = parent.variations.of(parent.missed[entry])
        candidates = filter(None, (probe for turn in turns for probe in turn.probes))
        partial = None
        for probe in islice(filter(self._is_valid, candidates), _MOST_CANDIDATES):
            visit = self._visit(probe)
            # An earlier entry may catch the call first, and then this one is never consulted.
            if visit.act and entry not in visit.missed:
                self._kept.setdefault((frozenset((*visit.matched, entry)), probe.call.tool, visit.act), probe)
                self._decisive.update(visit.matched if visit.act != parent.act else ())
                self._queue(visit, None)
                return
            partial = partial or (visit if entry in visit.matched else None)
        if partial:
            self._queue(partial, parent)

    def _queue(self, visit: _Visit, parent: _Visit | None) -> None:
        """What a partial match leads on to is tried again, since two rules may share a condition."""
        setup = repr((visit.probe.call.tool, visit.probe.call.agent, visit.probe[1:]))
        for entry in visit.missed:
            if (entry, setup) not in self._tried:
                self._tried.add((entry, setup))
                self._first.append((entry, visit))
            elif parent and entry not in parent.missed and entry not in parent.matched:
                self._retries.append((entry, visit))

    def _is_valid(self, probe: Probe) -> bool:
        return self._mod.can_be_tried(probe.call)

    def _visit(self, probe: Probe) -> _Visit:
        if (key := repr(probe)) not in self._visits:
            # A session of its own, since a mod that counts calls would soon act on any.
            ((run, notes),) = self._mod.watched(self._mod.alone, [probe])
            comparisons = [] if polled(run.trace) else notes.comparisons
            lists = (each.wanted for each in comparisons if each.kind == "among")
            self.is_complete &= max(map(len, (comparisons, *lists))) < MOST_NOTES
            variations = Variations(list(arguments_of(probe, self._mod.seeds)), verdicts=False)
            seen = [each for comparison in comparisons for each in _entries_in(comparison, variations)]
            matched = {entry: comparison for entry, comparison in seen if comparison.result}
            # The first use of an entry is on the whole argument or its first word.
            missed = dict[_Entry, Comparison]()
            for entry, comparison in seen:
                if entry not in matched:
                    missed.setdefault(entry, comparison)
            act, marks = self._act_in(run.trace), frozenset(notes.marks)
            self._visits[key] = _Visit(probe, act, marks, matched, missed, variations)
        return self._visits[key]


def _entries_in(comparison: Comparison, variations: Variations) -> Iterator[tuple[_Entry, Comparison]]:
    """Splits a test of the call into one test for each entry."""
    kind, site, subject, wanted, result = comparison
    if kind == "compare":
        sides = ((subject, wanted), (wanted, subject))
        given, text = next((each for each in sides if variations.holder(each[0])), (None, None))
        if not isinstance(text, str):
            yield _Entry(None, (site,), site), comparison
        # A parser compares each character.
        elif len(text) > 1:
            yield _Entry(site, (text,), text), Comparison(kind, site, given, text, given == text)
    elif kind == "among" and subject and all(map(variations.holder, wanted)):
        yield _Entry(None, (subject,), subject), comparison
    elif kind in ("parse", "field") or not variations.holder(subject):
        return
    elif kind == "among":
        table = hash(tuple(wanted))
        for item in wanted:
            yield _Entry(table, (item,), item), Comparison("compare", site, subject, item, subject == item)
    elif kind == "regex":
        for source, parts in alternatives(wanted):
            is_found = result and regex_finds(Regex(source, site), subject)
            yield (
                _Entry((wanted,), parts or (wanted,), wanted),
                Comparison(kind, site, subject, source, is_found),
            )
    else:
        yield _Entry(None, (wanted,), wanted), comparison
