"""A record of the decision log. `docs/reference/log.md` explains each field."""

import json
from typing import Literal, NamedTuple, NotRequired, TypedDict, TypeGuard

from chain.errors import Place, check_format
from chain.trace import STRICTNESS, Decision, Json

#: The key that marks a line as one of our records. Its value is the format's version.
FORMAT_KEY = "lastword_log"
FORMAT = 1
#: The `coding_agent` of a record that names none.
FIRST_AGENT = "claude"


#: What became of a call. `answered`: a mod gave the result. `declined`: it was asked about and not approved.
Outcome = Literal["ran", "answered", "declined", "stopped", "unknown"]


class LoggedVote(TypedDict):
    kind: str
    source: str
    decision: Decision
    reason: str
    place: NotRequired[str | None]


class Removal(TypedDict):
    field: str
    kind: str


class Record(TypedDict):
    """A later release may add fields."""

    lastword_log: int
    id: str
    time: str
    verdict: Decision
    imposed: NotRequired[bool]
    outcome: NotRequired[Outcome]
    event: str
    session: str
    user: NotRequired[str]
    host: NotRequired[str]
    coding_agent: NotRequired[str]
    agent: NotRequired[str | None]
    mod: NotRequired[str | None]
    tool_use_id: NotRequired[str]
    project: str
    cwd: str
    tool: str
    input: dict[str, Json]
    final_input: NotRequired[dict[str, Json] | None]
    votes: list[LoggedVote]
    redacted: list[Removal]
    revision: str
    lost_before: NotRequired[int]


class Logged(NamedTuple):
    """What became of a decision's record. It has an id, or a failure."""

    id: str = ""
    failure: str | None = None
    imposed: bool = True
    revision: str = ""


def _text_fields(shape: type) -> tuple[str, ...]:
    return tuple(name for name, kind in shape.__annotations__.items() if kind in (str, Decision))


_RECORD_TEXTS, _VOTE_TEXTS, _REMOVAL_TEXTS = map(_text_fields, (Record, LoggedVote, Removal))


def is_record(value: Json, place: Place) -> TypeGuard[Record]:
    """Whether a line's value is a whole record. Raises InputError if a newer lastword wrote it.

    This does without pydantic, whose import takes longer than all the rest of `lastword log`.
    """
    if not isinstance(value, dict) or type(version := value.get(FORMAT_KEY)) is not int or version < 1:
        return False
    check_format(version, FORMAT, place, FORMAT_KEY)
    return (
        _have_texts([value], _RECORD_TEXTS)
        and value["verdict"] in STRICTNESS
        and isinstance(value.get("input"), dict)
        and isinstance(value.get("final_input"), dict | None)
        and _have_texts(value.get("votes"), _VOTE_TEXTS)
        and _have_texts(value.get("redacted"), _REMOVAL_TEXTS)
    )


def _have_texts(values: Json, keys: tuple[str, ...]) -> bool:
    try:
        return type(values) is list and {type(value[key]) for value in values for key in keys} <= {str}
    except (KeyError, TypeError):
        return False


def object_in(line: bytes | str) -> dict[str, Json] | None:
    """The JSON object on a line. None if the line holds anything else."""
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
