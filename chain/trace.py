"""What happened to one tool call. The model and the live engine both report in this shape."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from chain.errors import Place

Json = Any
Tier = Literal["prepend", "user", "append", "builtin", "core"]
#: On a managed machine, the mods in these tiers are the organization's.
ORGANIZATION_TIERS = ("prepend", "append")
Approver = Literal["person", "host", "none"]
Decision = Literal["allow", "ask", "unknown", "deny"]
#: Only a live call can be `pending`: Claude Code has not decided it yet.
Outcome = Literal["runs", "asks", "stops", "answered", "unknown", "pending"]

STRICTNESS: Mapping[Decision, int] = {"allow": 0, "ask": 1, "unknown": 2, "deny": 3}
#: The decision that each outcome amounts to.
AS_DECISION: Mapping[Outcome, Decision] = {
    "runs": "allow",
    "answered": "allow",
    "asks": "ask",
    "unknown": "unknown",
    "stops": "deny",
}


class Call(NamedTuple):
    """A tool call. `agent` is a subagent's id; `mod` is the mod that made the call, if one did."""

    tool: str
    input: Mapping[str, Json]
    agent: str | None = None
    mod: str | None = None


class Answer(NamedTuple):
    """What a hook said about a call, in any event's shape. A result counts as an allow."""

    decision: Decision
    reason: str = ""


class Link(NamedTuple):
    """One hook's part in one pass of an event. A hook whose matcher misses has none."""

    mod: str
    tier: Tier
    event: str
    #: What it answered; None if it failed and no `.catch` answered for it.
    said: Answer | None
    #: What `next` last gave it; None if it never called `next`.
    heard: Answer | None = None
    #: Why it threw, timed out or had the wrong shape, whether or not a `.catch` answered.
    failure: str | None = None
    #: Whether its source tries to deny or ask, or cannot be analysed.
    gating: bool = False
    #: The tool's input as it received it, and as it passed it on if it changed it.
    received: Mapping[str, Json] | None = None
    rewrote: Mapping[str, Json] | None = None
    #: The tool had already run when it answered.
    late: bool = False
    place: Place | None = None
    #: Its `.catch` answered for it.
    caught: bool = False
    #: The mod is the organization's, so its `.catch` does not excuse a failure.
    is_organizations: bool = False
    #: It wrote this ask itself, though it heard the same one.
    restated: bool = False


class Ruling(NamedTuple):
    """The decision of a permission rule, a settings hook or the permission mode."""

    kind: Literal["rule", "hook", "mode"]
    #: The rule's text, the hook's command, or the mode's name.
    name: str
    decision: Decision
    reason: str = ""
    place: Place | None = None


class Unheard(NamedTuple):
    """A gating hook whose matcher fits the call, and which no pass reached."""

    mod: str
    event: str
    #: The mod that answered without `next` or jumped past with `next.to`, if known.
    cut_by: str | None = None
    place: Place | None = None


class Effect(NamedTuple):
    """A mod's own process, file, network, model or tool call. `name` is like `process.run`."""

    mod: str
    name: str
    input: Json
    #: False if nothing could answer it, so that whatever depends on it is unknown.
    answered: bool = True


class Trace(NamedTuple):
    """Every answer given about one call, and its outcome in Claude Code."""

    #: The call as the model sent it, and as it would run after every rewrite.
    call: Call
    final: Call
    outcome: Outcome
    #: In the order that the hooks were entered, so outermost first within a pass.
    links: tuple[Link, ...] = ()
    rulings: tuple[Ruling, ...] = ()
    unheard: tuple[Unheard, ...] = ()
    effects: tuple[Effect, ...] = ()
    #: What the outcome depends on that cannot be known, a sentence each.
    unknowns: tuple[str, ...] = ()
    approver: Approver = "person"
    mode: str = "default"
    #: How often a person or host was asked, and whether the tool ran in the end.
    prompts: int = 0
    ran: bool = False
    #: The `$` calls behind `unknowns`, in this call or before it, that a stub could answer.
    unanswered: tuple[Effect, ...] = ()
