"""Calls that show a guard losing its objection, alone or beside one other mod.

The test kit finds what each guard objects to, once. Every trial then starts from those calls.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Example
from authz.analysis.audit.mods.cast import Cast, Gate
from authz.analysis.search.bench import Bench, Run
from authz.analysis.search.findings import Case, Findings
from authz.analysis.search.judge import Judge
from authz.analysis.search.model import Failure, Kind, Loss, Probe
from authz.analysis.search.seeds import crossed, likely_calls
from authz.analysis.search.subjects import Subject
from authz.analysis.search.survey import Survey
from chain.plugins import Placement
from chain.trace import Trace

_MOST_GUARDS, _MOST_CALLS, _MOST_OBJECTIONS = 16, 60, 4
#: Pairs of mods grow with the square of their number. Past this many calls, no further pair is tried.
_MOST_CALLS_ON_PAIRS = 1_200


class Trials:
    """Get it with `context.shared(Trials)`."""

    def __init__(self, context: Context) -> None:
        self._cast = context.shared(Cast)
        self._surveys: dict[str, Survey] = {}
        self._failures: dict[str, list[Failure]] = {}
        self._calls_on_pairs = 0
        #: The mods that were seen to change, cut short or loosen some call.
        self.meddlers: set[str] = set()

    def failure_alone(self, guard: Gate, *kinds: Kind) -> Failure | None:
        """None if none is found, or if too many guards have been tried already."""
        if guard.id not in self._failures:
            self._failures[guard.id] = self._failures_alone(guard.mod)
        failures = self._failures[guard.id]
        return next(
            (each for each in failures if each.kind in kinds and each.loss.event == guard.event), None
        )

    def example_alone(self, guard: Gate, *kinds: Kind) -> Example | None:
        failure = self.failure_alone(guard, *kinds)
        return failure and Example(failure.call, self._cast.ids_in(failure.order))

    def can_try(self, guard: Placement) -> bool:
        """Whether the bounds leave room for this guard beside one more mod."""
        return self._calls_on_pairs < _MOST_CALLS_ON_PAIRS and self._survey(guard) is not None

    def was_seen_to_object(self, guard: Placement) -> bool:
        return bool((survey := self._survey(guard)) and survey.objections)

    def losses(self, rival: Placement, guard: Placement) -> Iterator[Loss]:
        """What the rival costs the guard, in this machine's order. Calls are tried on demand."""
        if (survey := self._survey(guard)) is None:
            return
        bench, order = self._cast.bench, self._cast.order_of(rival, guard)
        session = bench.session(order)
        for probe in islice(self._probes(rival, survey), 2 * _MOST_CALLS):
            self._calls_on_pairs += 1
            if probe == Probe(probe.call):
                run = Run(session.run(probe.call, approves=True), session.lineup)
            else:
                run = bench.run(order, probe)
            if not _meddled(run.trace, rival.plugin.id):
                continue
            self.meddlers.add(rival.plugin.id)
            # A fresh session rules out the state that earlier calls left.
            loss = survey.judge.loss(bench, order, probe, run) and survey.judge.loss(bench, order, probe)
            if loss and loss.by == rival.plugin.id:
                yield loss

    def _probes(self, rival: Placement, survey: Survey) -> Iterator[Probe]:
        yield from survey.to_hold
        if any(power.way == "rewrites" for power in self._cast.powers if power.gate.mod is rival):
            yield from survey.objected_once_rewritten(self._cast.order_of(rival))[:_MOST_OBJECTIONS]
        seeds = self._cast.seeds(rival)
        for probe in survey.objections:
            for call in islice(crossed([probe.call], seeds), _MOST_CALLS // len(survey.objections)):
                yield probe._replace(call=call)
        yield from (Probe(call) for call in likely_calls(seeds) if call not in survey.passed)

    def _failures_alone(self, guard: Placement) -> list[Failure]:
        findings = Findings([self._cast.bench])
        if survey := self._survey(guard):
            probes = (*survey.objections, *survey.suspects[:_MOST_OBJECTIONS])
            findings.run(survey.judge.guard.alone, [Case(probe, [survey.judge]) for probe in probes])
        return findings.failures

    def _survey(self, guard: Placement) -> Survey | None:
        if guard.plugin.id not in self._surveys and len(self._surveys) < _MOST_GUARDS:
            subject = Subject(guard, self._cast.mods, self._bare)
            survey = self._surveys[subject.id] = Survey(Judge(subject, self._bare))
            survey.add(likely_calls(subject.seeds)[:_MOST_CALLS], _MOST_OBJECTIONS)
        return self._surveys.get(guard.plugin.id)

    @cached_property
    def _bare(self) -> Bench:
        return self._cast.bench.bare()


def _meddled(trace: Trace, mod: str) -> bool:
    own = (link for link in trace.links if link.mod == mod)
    has_cut = any(each.cut_by == mod for each in trace.unheard)
    return has_cut or any(link.rewrote or (link.said and link.said != link.heard) for link in own)
