"""What a comparison finds. Every output format only renders this."""

from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple, TypeVar

from chain.trace import Call, Decision, Outcome

T = TypeVar("T")

Direction = Literal["looser", "unknown", "tighter", "neutral"]

OUTCOMES: dict[Decision, Outcome] = {"allow": "runs", "ask": "asks", "unknown": "unknown", "deny": "stops"}
STATES = {"removed": "is no longer in force", "added": "is new"}


class Change(NamedTuple):
    """One difference. Rules and policies have no direction, since a proof judges them together."""

    kind: str
    subject: str
    message: str
    direction: Direction | None = None


class Loosening(NamedTuple):
    """A call that gets further than it did. `cause` names what held it before, as the start of a sentence."""

    #: None for a mod's load.
    call: Call | None
    before: Outcome
    after: Outcome
    cause: str
    #: What has to be so, to follow "if", and the options with which `lastword check` supposes it.
    given: str = ""
    options: tuple[str, ...] = ()
    #: The calls that the session has to make first.
    earlier: tuple[Call, ...] = ()
    #: The allow rule that now lets the call run, if one does.
    allowed_by: str = ""

    @property
    def confirmed(self) -> bool:
        return "unknown" not in (self.before, self.after)

    @property
    def message(self) -> str:
        verb = "no longer holds" if self.confirmed else "may no longer hold"
        given = f", if {self.given}" if self.given else ""
        allowed = f", which `{self.allowed_by}` allows" if self.allowed_by and not given else ""
        return f"{self.cause} {verb} {'this call' if self.call else 'back a mod'}{allowed}{given}."


class Undecided(NamedTuple):
    """Something that is neither proved harmless nor shown to loosen."""

    subject: str
    message: str


class Comparison(NamedTuple):
    changes: list[Change]
    loosenings: list[Loosening]
    undecided: list[Undecided]
    #: What was searched where nothing can be proved, a sentence each.
    searched: list[str]

    @property
    def lifted(self) -> list[Change]:
        """The changes that loosen whether or not a call shows it."""
        return [change for change in self.changes if change.direction == "looser"]

    @property
    def result(self) -> Literal["proved", "looser", "undecided"]:
        return "looser" if self.loosenings or self.lifted else "undecided" if self.undecided else "proved"


def comings_and_goings(before: Collection[T], after: Collection[T]) -> Iterator[tuple[str, T]]:
    """Each item that only one side has, after its key in `STATES`."""
    yield from (("removed", each) for each in before if each not in after)
    yield from (("added", each) for each in after if each not in before)
