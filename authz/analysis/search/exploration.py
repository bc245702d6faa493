"""Finds the calls and answers that take a mod down each of its paths, by watching it run.

A probe is kept when some comparison in the mod comes out in a new way. Each kept probe is then varied
so that its other comparisons turn, those with an outcome not yet seen first.
"""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import islice

from authz.analysis.search.branches import acts_of
from authz.analysis.search.configuration import is_valid
from authz.analysis.search.inputs import answers_of, arguments_of, texts_before
from authz.analysis.search.loaded_mod import LoadedMod
from authz.analysis.search.results import Order, Probe
from authz.analysis.search.runner import Run
from authz.analysis.search.seeds import key_of
from authz.analysis.search.stubs import first_answers, polled, rejections, stub_for
from authz.analysis.search.variations import Outcome, Turn, Variations
from chain.mods.watching import Notes
from chain.trace import Effect

#: Kept probes from which one outcome is tried at once. From the others it waits.
_EAGER_TRIES = 2
_MOST_ANSWERS = 6


class Exploration:
    """Runs the mod in `order`, or alone. With `keeps_calls`, only the answers to its `$` calls vary."""

    def __init__(self, mod: LoadedMod, order: Order = (), *, keeps_calls: bool = False) -> None:
        self._mod, self._order, self._keeps_calls = mod, order or mod.alone, keeps_calls
        self._seen: set[Outcome] = set()
        self._tries: Counter[Outcome] = Counter()
        self._tried: set[tuple[str, str]] = set()
        self._eager: deque[Turn] = deque()
        self._waiting: deque[Turn] = deque()

    def runs(
        self, starts: Iterable[Probe], most: int, *, is_thorough: bool = False
    ) -> Iterator[tuple[Run, Notes, bool]]:
        """Each run, lazily, with what the mod reported and whether it showed anything new.

        A thorough one also turns comparisons whose outcome was seen before, to try them in combination.
        """
        probes = filter(self._is_untried, self._probes(starts, is_thorough=is_thorough))
        for run, notes in self._mod.watched(self._order, islice(probes, most)):
            mod, probe, known = self._mod, run.probe, len(self._seen)
            if probe.answers and polled(run.trace):
                mod.polls_on.add(self._answers_in(probe))
                continue
            inputs = [
                *(() if self._keeps_calls else arguments_of(probe, mod.seeds)),
                *answers_of(probe, mod.id),
                *texts_before(probe),
            ]
            variations = Variations(inputs, verdicts=mod.computes_verdicts)
            found = [
                *map(variations.of, notes.comparisons),
                *self._answering(run),
                *self._configuring(probe, notes),
            ]
            acts = acts_of(run.trace, mod.id)
            # A call that must stay as it is takes part in no comparison that can be seen.
            context = key_of(probe.call) if self._keeps_calls else probe.call.tool.partition("__")[0]
            setup = (bool(probe.before), bool(probe.call.agent)) if "approve" in acts else None
            outcomes = (*(outcome for outcome, _ in found), *((mark, acts) for mark in (*notes.marks, setup)))
            self._seen.update((context, *outcome) for outcome in outcomes)
            if is_new := len(self._seen) > known:
                for turn in (turn for _, turns in found for turn in turns):
                    self._queue(turn._replace(outcome=(context, *turn.outcome)))
            yield run, notes, is_new

    def _queue(self, turn: Turn) -> None:
        self._tries[turn.outcome] += 1
        is_eager = turn.outcome not in self._seen and self._tries[turn.outcome] <= _EAGER_TRIES
        (self._eager if is_eager else self._waiting).append(turn)

    def _probes(self, starts: Iterable[Probe], *, is_thorough: bool) -> Iterator[Probe]:
        yield from starts
        while self._eager or (is_thorough and self._waiting):
            is_eager = bool(self._eager)
            outcome, probes = (self._eager or self._waiting).popleft()
            rest = filter(None, probes)
            for probe in rest:
                yield probe
                if is_eager and outcome in self._seen:
                    self._waiting.append(Turn(outcome, rest))
                    break

    def _is_untried(self, probe: Probe) -> bool:
        known = len(self._tried)
        self._tried.add((key_of(probe.call), repr(probe[1:])))
        is_new = len(self._tried) > known
        return (
            is_new
            and self._mod.can_be_tried(probe.call)
            and all(is_valid(self._mod.mod.plugin, each) for each in probe.settings)
            and self._answers_in(probe) not in self._mod.polls_on
        )

    def _answers_in(self, probe: Probe) -> str:
        return repr([stub for stub in probe.answers if stub.mod == self._mod.id])

    def _configuring(self, probe: Probe, notes: Notes) -> Iterator[tuple[Outcome, list[Turn]]]:
        """Other times, and other values of each setting that the probe leaves as it is."""
        # A setting may matter on one path alone, and reading it leaves no note.
        path = (frozenset(notes.marks), frozenset(each.site for each in notes.comparisons))
        if self._mod.waits and not probe.before:
            yield (), [Turn(("later", path), [probe._replace(before=(each,)) for each in self._mod.waits])]
        changed = [each._replace(value=None) for each in probe.settings]
        for stubs in self._mod.alternatives if len(probe.answers) < _MOST_ANSWERS else ():
            if (setting := stubs[0]._replace(value=None)) not in changed:
                probes = [probe._replace(answers=(each, *probe.answers)) for each in stubs]
                yield (), [Turn((repr(setting), path), probes)]

    def _answering(self, run: Run) -> Iterator[tuple[Outcome, list[Turn]]]:
        """Other answers to each `$` call that only the quiet world has answered."""
        mod, probe = self._mod, run.probe
        text = f"output{len(probe.answers) + 1}"
        effects: Iterable[Effect] = (*run.at_start, *run.trace.effects, *mod.unset_variables)
        stubs = ((stub_for(each, probe.call), each) for each in effects if each.mod == mod.id)
        for name, (stub, effect) in {repr(stub[:2]): (stub, effect) for stub, effect in stubs}.items():
            is_answered = any(each._replace(value=None, reject=None) == stub for each in probe.answers)
            if is_answered or mod.isolated.is_stubbed(effect) or len(probe.answers) >= _MOST_ANSWERS:
                continue
            values = first_answers(effect, mod.mod.plugin, text, verdicts=mod.computes_verdicts)
            others = (*(stub._replace(value=each) for each in values), *rejections(stub))
            answered = [probe._replace(answers=(each, *probe.answers)) for each in others]
            yield (name,), [Turn((name, "answered"), answered)]
