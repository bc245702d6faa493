"""A finding: data that points at source. Every output format only renders this."""

from typing import Literal, NamedTuple, get_args

from chain.errors import Place
from chain.jsontext import JsonPath
from chain.settings import Document
from chain.trace import Call, Json

Severity = Literal["info", "low", "medium", "high"]
#: Least severe first.
SEVERITIES: tuple[Severity, ...] = get_args(Severity)


class Related(NamedTuple):
    """Another place that a finding concerns, such as the other mod in a conflict."""

    place: Place
    label: str


class Example(NamedTuple):
    """A call that shows the fault, and the mods, outermost first, under which it does."""

    call: Call
    order: tuple[str, ...] = ()


class OverrideEdge(NamedTuple):
    """`winner`, a mod's id, can undo what `loser` says: a mod's id, a rule's text or a hook's command."""

    winner: str
    loser: str


class Edit(NamedTuple):
    """One change to a settings file. Paths lead into the file as written, before any other edit.

    `append` and `prepend` add `value` to the list at `path`; `rename` gives the key the name `value`;
    `unite` leaves a key that is given twice only once, with `value`.
    """

    document: Document
    action: Literal["set", "remove", "rename", "unite", "append", "prepend"]
    path: JsonPath
    value: Json = None


class Finding(NamedTuple):
    """One thing to act on. `message` says what can go wrong and `fix` what to do, as sentences."""

    severity: Severity
    message: str
    #: None only where no file is at fault, as for a flag.
    place: Place | None
    fix: str
    related: tuple[Related, ...] = ()
    #: False where the source suggests the fault and no call was found that shows it.
    confirmed: bool = True
    example: Example | None = None
    overrides: tuple[OverrideEdge, ...] = ()
    #: What `--fix` does. Only for a fix that is safe: it does what the author clearly meant.
    edits: tuple[Edit, ...] = ()
    #: The audit's id. The registry fills it in.
    id: str = ""

    @property
    def rank(self) -> int:
        """Sorts the most severe first."""
        return -SEVERITIES.index(self.severity)

    def reaches(self, threshold: Severity) -> bool:
        return SEVERITIES.index(self.severity) >= SEVERITIES.index(threshold)
