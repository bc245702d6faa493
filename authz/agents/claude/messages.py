"""The messages between the seat and the authorizer. seat/channel.js and seat/reports.js write them.

They are typed dictionaries, so that `check` can pass them without paying for pydantic's import. The
authorizer's process validates each one that arrives.
"""

from typing import Annotated, Literal, NotRequired

from pydantic import Field, TypeAdapter
from typing_extensions import TypedDict

from chain.trace import Json, Tier

#: An event's input or result. Its shape depends on the event, and `chain.run.shapes` checks it.
Fields = dict[str, Json]
EntryOutcome = Literal["returned", "passed", "skipped", "kept", "caught", "expired", "rejected"]


class Origin(TypedDict):
    """Who raised an event."""

    plugin: str
    tier: Tier


class TraceEntry(Origin):
    """One mod's part in a pass, as `next.trace` lists it."""

    index: int
    outcome: EntryOutcome
    reason: NotRequired[str]
    returned: NotRequired[Fields | None]


Entries = Annotated[list[TraceEntry], Field(min_length=1)]


class Uses(TypedDict):
    events: list[str]
    calls: list[str]


class Module(TypedDict):
    path: str


class Provides(TypedDict):
    modules: list[Module]


class Registration(TypedDict):
    """The input of `plugin.register`."""

    name: str
    tier: Tier
    root: str
    provenance: str
    uses: Uses
    provides: Provides


class Subagent(TypedDict):
    description: str
    status: str


# Reports on the session.


class Signal(TypedDict):
    """`flush` only delivers earlier reports. `reload` says that the person reloads plugins."""

    kind: Literal["flush", "reload"]


class Mode(TypedDict):
    kind: Literal["mode"]
    mode: str


class Register(TypedDict):
    """A mod is about to load. It is `unjudged` if the authorizer could not be reached at the time."""

    kind: Literal["register", "unjudged"]
    e: Registration
    result: NotRequired[Fields]


class Raised(TypedDict):
    event: str
    e: Fields
    origin: Origin
    cwd: str
    session: str


class ModEffect(Raised):
    """A mod's own process, file or network call."""

    kind: Literal["effect"]


class Prompt(TypedDict):
    """The answer to a permission prompt from mods and hooks. The event does not name its call."""

    kind: Literal["prompt"]
    e: Fields
    trace: Entries
    result: Fields


# Reports on one call, which the seat numbers.


class OnCall(TypedDict):
    call: int


class Open(OnCall, Raised):
    kind: Literal["open"]


class Rehearsed(OnCall):
    kind: Literal["rehearsed"]
    event: str
    e: Fields
    trace: Entries


class Hooks(OnCall):
    """The passes of `classic.PreToolUse`."""

    kind: Literal["hooks"]
    e: Fields
    traces: list[Entries]


class Check(OnCall):
    kind: Literal["check", "judge"]
    e: Fields
    traces: Annotated[list[Entries], Field(min_length=1)]
    result: Fields
    agents: NotRequired[list[Subagent]]


class Queried(OnCall):
    """The engine's verdict on the input in the last reply's `query`."""

    kind: Literal["queried"]
    verdict: Fields


class Run(OnCall):
    """The tool is about to run with an input that was not the one checked."""

    kind: Literal["run"]
    e: Fields


class Ran(OnCall):
    kind: Literal["ran"]
    trace: Entries


class Answered(OnCall):
    """A mod answered `tool.call` in the engine's place."""

    kind: Literal["answered"]
    trace: Entries
    result: Fields


class Fault(OnCall):
    """The seat refused the call because it got no reply."""

    kind: Literal["fault"]
    message: str


class Close(OnCall):
    kind: Literal["close"]
    trace: NotRequired[Entries]


CallReport = Rehearsed | Hooks | Check | Queried | Run | Ran | Answered | Fault
Report = Signal | Mode | Register | ModEffect | Prompt | Open | Close | CallReport


class SavedMod(TypedDict):
    """The fields of `roster.Member`."""

    name: str
    id: str
    tier: Tier
    root: str
    module: str
    events: list[str]
    load: str | None


class SavedState(TypedDict):
    """What the seat keeps for the session, and hands to a restarted authorizer."""

    mods: list[SavedMod]
    mode: str
    suspects: list[str]
    told: list[str]


class Hello(TypedDict):
    """Comes with the first message to each authorizer. `load` names this load of the seat."""

    load: str
    project: str
    state: NotRequired[SavedState | None]


class Message(TypedDict):
    """Only the last report is a question. The others need no reply, or are repeated after a restart."""

    n: int
    hello: NotRequired[Hello]
    reports: Annotated[list[Annotated[Report, Field(discriminator="kind")]], Field(min_length=1)]


class Reply(TypedDict, total=False):
    """What the seat is to do. With none of the first three, it passes on the result from beneath."""

    answer: Fields
    #: Get the engine's own verdict on this call, and report it.
    query: Fields
    rehearse: Fields
    n: int
    #: Lines to show the person.
    notices: list[str]
    state: SavedState
    #: Whether the seat must ask before any mod hears a call.
    screens: bool
    #: Why there is no answer. The seat then denies.
    fault: str


MESSAGE = TypeAdapter(Message)
