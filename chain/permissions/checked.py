"""The verdict that the engine hands to the `tool.check` chain."""

from typing import Literal, NamedTuple

from chain.trace import Decision, Ruling


class Checked(NamedTuple):
    """What the rules and the mode make of one call."""

    decision: Decision
    #: What decided: a rule, or else the mode. Its reason says why.
    ruling: Ruling
    #: Every deny and ask rule that matches, denies first.
    rulings: tuple[Ruling, ...] = ()
    #: No allow from a hook or a mod lifts this ask: a write in plan mode, a question for the person.
    pinned: bool = False
    #: A `PreToolUse` hook's allow does not lift this ask: an ask rule, a protected path.
    outlasts_hooks: bool = False
    #: The setting whose own check asked, if one did.
    setting: str | None = None
    #: If the ask goes to auto mode's classifier, what comes of it there; None if it goes to a person.
    judged: Literal["allow", "unknown"] | None = None
