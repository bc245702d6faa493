"""Policies, waivers and options as their files define them, and the layers that hold them."""

from typing import Literal, NamedTuple

from chain.errors import InputError, Place

#: The newest format of policy files and of `policies.toml` that this release reads.
FORMAT = 1

#: The source of a vote that stands for a failure of no one policy.
ERROR_ID = "policy-error"

ACTIONS = ("run", "read", "write", "fetch", "call", "spawn", "approve", "load")

#: A limit that is not set.
NO_LIMIT = 2**53
#: The keys of `policies.toml` that hold dollars, each with the attribute of `context` that has it in cents.
SPEND_LIMITS = {
    "max_session_usd": "maxSessionCents",
    "max_daily_usd": "maxDailyCents",
    "ask_session_usd": "askSessionCents",
    "ask_daily_usd": "askDailyCents",
}

LayerName = Literal["builtin", "baseline", "managed", "given", "user", "project"]


#: In a partial term, this stands for the start or the end of the text.
EDGE = "\x01"


class Term(NamedTuple):
    """A subject like `resource.name` equals the value, has it as a member or, if partial, as a substring."""

    subject: str
    value: str | bool
    partial: bool = False


#: A condition that holds if any one of its terms does.
Precondition = tuple[Term, ...]


class Policy(NamedTuple):
    """One `forbid`, as its file states it."""

    id: str
    decision: Literal["ask", "deny", "mark"]
    reason: str
    text: str
    place: Place
    actions: tuple[str, ...]
    #: The types of principal that its scope admits.
    principals: tuple[str, ...]
    #: It can neither match nor err unless every one of these holds.
    preconditions: tuple[Precondition, ...]
    #: The ids of the `Path` entities that it names.
    paths: tuple[str, ...]
    #: Those of them that may make it match less, as under `unless`.
    excepted_paths: tuple[str, ...]
    must_match: tuple[str, ...]
    must_not_match: tuple[str, ...]
    #: The attributes that it reads, like `resource.sql`.
    reads: tuple[str, ...]
    #: Each text that it looks for in one of the resource's sets, or in its `tags`, with that set's name.
    members: tuple[tuple[str, str], ...]
    #: The subcommands, variables, targets and folders that it names, each after its field.
    mentions: tuple[tuple[str, str], ...]
    #: Its matches are recorded, and stop nothing.
    observed: bool
    #: The name that it leaves on the session, if its decision is `mark`.
    mark: str = ""


class Waiver(NamedTuple):
    """An exception to one policy. It applies where all of its limits hold."""

    policy: str
    reason: str
    path: str | None = None
    project: str | None = None
    user: str | None = None
    #: When it ends, in seconds since 1970.
    until: float | None = None
    host: str | None = None
    #: A program's whole `line`.
    command: str | None = None
    tool: str | None = None
    #: It stands for an entry of `observe`.
    observes: bool = False
    place: Place = Place("")


class Options(NamedTuple):
    """A layer's settings for the optional packs. Only that layer's policies see them."""

    allowed_hosts: tuple[str, ...] = ()
    max_agents: int = 8
    #: Each name with its regular expression.
    patterns: tuple[tuple[str, str], ...] = ()
    #: Each folded type, or part of a model's name, with its cap.
    max_agents_by_type: tuple[tuple[str, int], ...] = ()
    max_agents_by_model: tuple[tuple[str, int], ...] = ()
    #: Each attribute in `SPEND_LIMITS` that is set, with its cents.
    spend_limits: tuple[tuple[str, int], ...] = ()

    def cents(self) -> dict[str, int]:
        return {**dict.fromkeys(SPEND_LIMITS.values(), NO_LIMIT), **dict(self.spend_limits)}


class Layer(NamedTuple):
    """One authority's policies. Each layer is evaluated apart, so that none can loosen another."""

    name: LayerName
    policies: tuple[Policy, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    options: Options = Options()
    #: Why some of its files did not load. The policies are those of the others.
    errors: tuple[InputError, ...] = ()
    #: Whom to ask for an exception.
    contact: str = ""
    #: For a project's layer, the folder that `./` stands for, and the folder of its files.
    root: str = ""
    folder: str = ""
