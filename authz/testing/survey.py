"""Finds the calls to which a guard objects, by running it alone."""

from collections.abc import Sequence

from authz.testing.answers import alarms
from authz.testing.judge import Judge
from authz.testing.model import Probe
from authz.testing.objections import failure_in, objection_in
from authz.testing.shrink import fewest
from chain.trace import Call, Effect, Link, Trace

#: Calls tried under each made-up answer, and objections traced back to the earlier calls that they need.
_MOST_RETRIED, _MOST_HISTORIES = 12, 3


class Survey:
    """What one guard does alone. Calls are added a batch at a time, and each batch is one session."""

    def __init__(self, judge: Judge) -> None:
        self.judge = judge
        self.objections: list[Probe] = []
        #: Calls on which a `.catch` objected, because the hook itself failed.
        self.caught: list[tuple[Probe, Link]] = []
        #: Calls on which the guard failed, or would object if it read the right argument.
        self.suspects: list[Probe] = []
        #: Calls that it lets through, and those among them on which it reached outside.
        self.passed: list[Call] = []
        self.reaching: list[Probe] = []
        self.effects: list[Effect] = []
        self.unknowns: dict[str, None] = {}
        self._histories = 0

    def add(self, calls: Sequence[Call], most: int) -> None:
        """`most` bounds the objections kept from this batch, since each is then tried in many orders."""
        guard, probes = self.judge.guard, [Probe(call) for call in calls]
        room = len(self.objections) + most
        undecided = []
        for at, run in enumerate(self.judge.bare.run_all(guard.alone, probes)):
            if len(self.objections) < room and not self._note(probes[at], run.trace, calls, at):
                effects = [effect for effect in run.trace.effects if effect.mod == guard.id]
                undecided += [probes[at]] if effects else []
                self.effects += effects
        self.reaching += undecided
        self._retry(undecided[:_MOST_RETRIED])
        if self.judge.misreads:
            runs = self.judge.bare.run_all(self.judge.corrected, probes)
            meant = (
                probe
                for probe, run in zip(probes, runs, strict=True)
                if _is_own(objection_in(run.trace, guard.id))
            )
            self.suspects[:0] = list(meant)[:most]

    def _note(self, probe: Probe, trace: Trace, calls: Sequence[Call], at: int) -> bool:
        """Whether the hook itself objected."""
        said = objection_in(trace, self.judge.guard.id)
        self.unknowns |= dict.fromkeys(trace.unknowns)
        if said and said.failure:
            self.caught.append((probe, said))
        elif said:
            self.effects += (effect for effect in trace.effects if effect.mod == self.judge.guard.id)
            self._keep(probe, calls[:at])
        elif failure_in(trace, self.judge.guard.id):
            self.suspects.append(probe)
        elif trace.ran:
            self.passed.append(probe.call)
        return _is_own(said)

    def _keep(self, probe: Probe, earlier: Sequence[Call]) -> None:
        if self.judge.word_on(probe):
            self.objections.append(probe)
        elif self._histories < _MOST_HISTORIES:
            self._histories += 1
            needed = fewest(earlier, lambda before: bool(self.judge.word_on(probe._replace(before=before))))
            self.objections.append(probe._replace(before=needed))

    def _retry(self, probes: list[Probe]) -> None:
        """Try other answers from outside, and keep the first under which the guard objects to each call."""
        for stub in alarms(self.effects, self.judge.guard.seeds.words) if probes else ():
            answered = [probe._replace(answers=(stub,)) for probe in probes]
            objected = [probe for probe in answered if _is_own(self.judge.word_on(probe))]
            self.objections += objected
            probes = [probe for probe in probes if all(probe.call is not each.call for each in objected)]


def _is_own(objection: Link | None) -> bool:
    return objection is not None and not objection.failure
