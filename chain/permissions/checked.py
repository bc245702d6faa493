"""The verdict that the engine hands to the `tool.check` chain."""

from typing import NamedTuple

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
    #: The setting whose own check asked, if one did.
    setting: str | None = None
