"""What a replay found, in a size that does not grow with the number of calls."""

from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from authz.analysis.calls import describe
from authz.analysis.replay.hooks import HookTally, Sample
from authz.decision import Verdict, Vote, strictest
from authz.secrets import masked
from chain.errors import Place
from chain.trace import STRICTNESS, Call, Decision, Json

_MAX_SHOWN = 500


class Cause(NamedTuple):
    """Who objected to a call and how. A waived policy's decision is `allow`."""

    kind: str
    source: str
    decision: Decision


class Change(NamedTuple):
    """A call with one verdict under the policies and another under those that they are compared with."""

    place: Place
    call: str
    verdict: Decision
    against: Decision
    #: The policies that voted on it in only one of the two, or differently.
    policies: list[str]


class Tally:
    """The counts and the first few samples of one piece, or of many added up in order."""

    def __init__(self, samples: int) -> None:
        self._samples = samples
        self.lines = 0
        self.verdicts: Counter[Decision] = Counter()
        self.causes: Counter[Cause] = Counter()
        self.samples: dict[Cause, list[Sample]] = {}
        self.damaged = 0
        self.first_damaged: list[Place] = []
        self.changed = 0
        #: Calls on which the two sets of policies differ, though the verdict is the same.
        self.masked = 0
        self.hooks = HookTally(samples)
        #: Once a replay that ran the hooks is over, what it found of each.
        self.hook_report: list[Json] | None = None

    @property
    def calls(self) -> int:
        return self.verdicts.total()

    def count(self, call: Callable[[], Call], verdict: Verdict, place: Place) -> None:
        """`call` gives the call as it may be shown, which few are."""
        self.verdicts[verdict.decision] += 1
        causes, by_hook = _causes(verdict)
        if by_hook:
            self.hooks.count(verdict, place, lambda reason: _shown(call, reason))
        for cause, vote in causes.items():
            self.causes[cause] += 1
            if len(samples := self.samples.setdefault(cause, [])) < self._samples:
                samples.append(Sample(place, *_shown(call, vote.reason)))

    def count_damage(self, place: Place) -> None:
        self.damaged += 1
        if len(self.first_damaged) < self._samples:
            self.first_damaged.append(place)

    def compare(
        self, call: Callable[[], Call], verdict: Verdict, other: Verdict, place: Place
    ) -> Change | None:
        """The change, if the two verdicts on a call differ."""
        ours, theirs = ([vote for vote in each.votes if vote.kind == "policy"] for each in (verdict, other))
        if verdict.decision == other.decision:
            self.masked += strictest(ours) != strictest(theirs)
            return None
        self.changed += 1
        differing = {(v.source, v.decision) for v in ours} ^ {(v.source, v.decision) for v in theirs}
        policies = sorted({source for source, _ in differing})
        return Change(place, _shown(call)[0], verdict.decision, other.decision, policies)

    def add(self, later: "Tally", lines_before: int) -> None:
        """Merge in the next piece, whose lines were numbered from its own start."""
        self.verdicts += later.verdicts
        self.causes += later.causes
        self.damaged += later.damaged
        self.changed += later.changed
        self.masked += later.masked
        self.hooks.add(later.hooks, lambda place: moved(place, lines_before))
        self.first_damaged += [moved(place, lines_before) for place in later.first_damaged]
        del self.first_damaged[self._samples :]
        for cause, found in later.samples.items():
            samples = self.samples.setdefault(cause, [])
            samples += [sample._replace(place=moved(sample.place, lines_before)) for sample in found]
            del samples[self._samples :]

    def ranked(self) -> list[tuple[Cause, int]]:
        """The causes, strictest and then most frequent first."""
        return sorted(
            self.causes.items(), key=lambda item: (-STRICTNESS[item[0].decision], -item[1], item[0])
        )


def moved(place: Place, lines: int) -> Place:
    return place._replace(line=(place.line or 0) + lines)


@lru_cache(maxsize=256)
def _causes(verdict: Verdict) -> tuple[dict[Cause, Vote], bool]:
    """Every objection and waiver, and whether a hook voted.

    Claude Code's outcome counts only if nothing else explains the verdict.
    """
    votes = [v for v in verdict.votes if v.kind == "policy" or (v.kind != "engine" and v.decision != "allow")]
    if verdict.decision != "allow" and strictest(votes) != verdict.decision:
        votes += [vote for vote in verdict.votes if vote.decision == verdict.decision][:1]
    causes = {Cause(vote.kind, vote.source, vote.decision): vote for vote in votes}
    return causes, any(vote.kind == "hook" for vote in verdict.votes)


def _shown(call: Callable[[], Call], *reasons: str) -> list[str]:
    """Transcripts hold secrets, and reports get passed on."""
    shown, reasons = masked((call(), reasons))
    return [text[:_MAX_SHOWN] for text in (describe(shown), *reasons)]
