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
#: Which requests the seat hooks: `most` leaves out those that look like the engine's to the model.
FetchGate = Literal["all", "most", "none"]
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
    """One that the engine lists."""

    id: str
    type: str
    status: str
    description: NotRequired[str]
    model: NotRequired[str]
    parentId: NotRequired[str]


class Meter(TypedDict):
    """What one load of the seat has seen spent."""

    id: str
    usd: Annotated[float, Field(ge=0, lt=1e12)]


# Reports on the session.


class Signal(TypedDict):
    """`flush` only delivers earlier reports. `reload` says that the person reloads plugins."""

    kind: Literal["flush", "reload"]


class Start(TypedDict):
    """The session starts, and the seat has added the hooks that were `Wanted`."""

    kind: Literal["start"]
    events: list[str]
    prepended: list[str]
    fetch: FetchGate
    gates: NotRequired[list[str]]
    #: The `pluginConfigs` that `--settings` gave, if there is a guard to need them.
    configs: NotRequired[Json]


class Answer(TypedDict):
    """What came of a guard's own `$` call."""

    kind: Literal["answer"]
    n: int
    now: float
    mod: str
    event: str
    e: Fields
    result: NotRequired[Json]
    error: NotRequired[str]


class Listener(TypedDict):
    plugin: str
    e: Fields
    #: What its `next` gave.
    beneath: Json
    #: sec-default kept the event from it.
    skipped: NotRequired[bool]


class Heard(TypedDict):
    """An event has passed guards that keep state. `of` is the number of its call."""

    kind: Literal["heard"]
    of: NotRequired[int]
    event: str
    origin: Origin
    since: int
    now: float
    mods: list[Listener]


class Input(TypedDict):
    """The person has acted on something that this mod drew."""

    kind: Literal["input"]
    mod: str


class Variable(TypedDict):
    """A mod has set a variable for the session, or with no value unset it."""

    kind: Literal["variable"]
    name: str
    value: NotRequired[str]


class Mode(TypedDict):
    kind: Literal["mode"]
    mode: str


class SessionId(TypedDict):
    """The session has this id from now on, and continues `parent`."""

    kind: Literal["session"]
    session: str
    parent: NotRequired[str]


class Status(TypedDict):
    """The person has typed `/lastword`."""

    kind: Literal["status"]
    session: str
    args: str


class Spent(TypedDict):
    kind: Literal["spent"]
    session: str
    meter: Meter
    agent: NotRequired[str]


class Gated(TypedDict):
    """After a `question` the report comes again, with what the person has approved."""

    event: str
    origin: Origin
    session: str
    meter: NotRequired[Meter]
    cwd: NotRequired[str]
    approved: NotRequired[list[str]]


class ModelRequest(Gated):
    """`agents` comes with a subagent's first request."""

    kind: Literal["request"]
    agent: NotRequired[str]
    model: NotRequired[str]
    agents: NotRequired[list[Subagent]]


class Spawn(Gated):
    kind: Literal["spawn"]
    key: str
    e: Fields
    agents: list[Subagent]


class Spawned(TypedDict):
    """With no `agent`, none has started."""

    kind: Literal["spawned"]
    key: str
    agent: NotRequired[str]
    model: NotRequired[str]


class AgentEnd(TypedDict):
    kind: Literal["agent-end"]
    agent: str


class Register(TypedDict):
    """A mod is about to load. It is `unjudged` if the authorizer could not be reached at the time."""

    kind: Literal["register", "unjudged"]
    e: Registration
    result: Fields


class Raised(TypedDict):
    event: str
    e: Fields
    origin: Origin
    cwd: str
    session: str
    #: How many `answer` reports came before, and the time in milliseconds.
    since: int
    now: float


class ModEffect(Raised):
    """A mod's own call on `$`, or a file that a prompt names with `@`."""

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


class Reached(OnCall):
    """The call has passed the `tool.call` hooks."""

    kind: Literal["reached"]
    e: Fields
    now: float


class Halted(OnCall):
    """The `tool.call` pass that the seat was told to halt."""

    kind: Literal["halted"]
    trace: Entries


class Hooks(OnCall):
    """The passes of `classic.PreToolUse`."""

    kind: Literal["hooks"]
    e: Fields
    traces: Annotated[list[Entries], Field(min_length=1)]
    updated: NotRequired[Fields]


class Check(OnCall):
    kind: Literal["check", "judge"]
    e: Fields
    traces: Annotated[list[Entries], Field(min_length=1)]
    result: Fields
    now: float
    agents: NotRequired[list[Subagent]]


class Performed(OnCall):
    """The outcome of the `$` call in the last reply's `perform`."""

    kind: Literal["performed"]
    name: str
    #: How long it took.
    ms: float
    value: NotRequired[Json]
    error: NotRequired[str]


class Run(OnCall):
    """The tool is about to run with another input than was sent, or the check asked for it."""

    kind: Literal["run"]
    e: Fields
    now: float


class Ran(OnCall):
    kind: Literal["ran"]
    trace: Entries
    #: What the tool showed, if that was wanted.
    output: NotRequired[str]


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


CallReport = Reached | Halted | Hooks | Check | Run | Ran | Answered | Fault
SessionReport = Signal | Start | Mode | Register | ModEffect | Prompt | Answer | Heard | Input | Variable
RequestReport = SessionId | Status | Spent | ModelRequest | Spawn | Spawned | AgentEnd
Report = SessionReport | RequestReport | Open | Performed | Close | CallReport


class SavedMod(TypedDict):
    """The fields of `roster.Member`."""

    name: str
    id: str
    tier: Tier
    root: str
    module: str
    events: list[str]
    calls: list[str]
    is_organizations: bool
    load: str | None


class Admitted(TypedDict):
    """A subagent that has passed a `subagents.Stage`. `key` names its call or its spawn."""

    key: str
    #: The call that a spawn belongs to, if that was checked as one.
    call: NotRequired[str]
    id: str | None
    stage: int
    since: float
    type: str
    model: str
    #: What started it, and who.
    tool: str
    parent: str | None
    mod: str | None
    #: The policies that have voted on it, and whose ask or mark is not repeated.
    passed: list[str]


class SavedState(TypedDict):
    """What the seat keeps for the session, and hands to a restarted authorizer."""

    mods: list[SavedMod]
    mode: str
    suspects: list[str]
    unwanted: dict[str, str]
    start: Start | None
    told: list[str]
    agents: NotRequired[list[Admitted]]
    consents: NotRequired[list[str]]


class Hello(TypedDict):
    """Comes with the first message to each authorizer. `load` names this load of the seat."""

    load: str
    project: str
    state: NotRequired[SavedState | None]
    #: Whether this load has had its `session.start`, and whether an earlier authorizer heard events.
    started: NotRequired[bool]
    missed: NotRequired[bool]
    #: Claude Code's release, or empty if it does not say.
    version: NotRequired[str]


class Message(TypedDict):
    """Only the last report is a question. The others need no reply, or are repeated after a restart."""

    n: int
    hello: NotRequired[Hello]
    reports: Annotated[list[Annotated[Report, Field(discriminator="kind")]], Field(min_length=1)]


class Perform(TypedDict):
    """A `$` call for the seat to make, such as `tool.check` for the engine's own verdict."""

    name: str
    args: list[Json]


class Wanted(TypedDict):
    """What the seat is to relay, and the hooks that it is to add as the session starts."""

    #: The mods whose `$` answers are wanted, those whose events are, and those that need whole results.
    callers: list[str]
    listeners: list[str]
    readers: list[str]
    events: list[str]
    #: The events that other prepended mods hook.
    prepended: list[str]
    fetch: FetchGate
    #: The events of `request_gates` that some policy needs hooked. `meter` asks for the spend to be read.
    gates: list[str]
    #: Whether the policies must judge where a mod's request is redirected.
    redirects: bool


class Question(TypedDict):
    text: str
    #: The policies that ask.
    about: list[str]


class Reply(TypedDict, total=False):
    """What the seat is to do. With none of the first three, it passes on the result from beneath."""

    answer: Fields
    perform: Perform
    #: End the `tool.call` pass here, and report it.
    halt: bool
    #: Ask again once the call has passed the `tool.call` hooks; and just before the tool runs.
    askWhenReached: bool
    askAtRun: bool
    #: The call reads secrets, which are to be learnt from what it shows.
    wantsOutput: bool
    #: Nothing stands against the next request, as of now.
    mayGoOn: bool
    question: Question
    #: What `/lastword` shows.
    text: str
    #: The attributes of each record for the OpenTelemetry collector.
    telemetry: list[Fields]
    wanted: Wanted
    n: int
    #: Lines to show the person.
    notices: list[str]
    state: SavedState
    #: Mods are still registering, so `wanted` and `state` wait for a report of another kind.
    isLoading: bool
    #: Whether the seat must ask before any mod hears a call.
    screens: bool
    #: Why there is no answer. The seat then denies.
    fault: str


MESSAGE = TypeAdapter(Message)
