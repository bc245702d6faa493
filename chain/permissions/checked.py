"""Verdicts: a tool's own opinion of a call, and what the engine hands to the `tool.check` chain."""

from collections.abc import Iterable
from enum import IntEnum
from typing import Literal, NamedTuple

from chain.settings.documents import Rule
from chain.trace import STRICTNESS, Decision, Ruling


class Hold(IntEnum):
    """How much an ask withstands."""

    #: An allow rule for the whole tool, a hook's allow or `bypassPermissions` lifts it.
    LOOSE = 0
    #: Only `bypassPermissions` lifts it.
    PROTECTED = 1
    #: No mode lifts it.
    FIRM = 2


class Opinion(NamedTuple):
    """What one check makes of a call, before the mode has its say."""

    decision: Decision
    reason: str
    rule: Rule | None = None
    hold: Hold = Hold.LOOSE
    setting: str | None = None
    #: False for a rule that matches, and that Claude Code passes over for a weaker one.
    heeded: bool = True


def by_rule(rule: Rule, subject: str) -> Opinion:
    """The opinion of a rule that matches `subject`."""
    hold = Hold.FIRM if rule.decision == "ask" else Hold.LOOSE
    return Opinion(rule.decision, f"the {rule.decision} rule covers {subject}", rule, hold)


def strictest(opinions: Iterable[Opinion]) -> Opinion:
    """The strictest opinion; of equals, the first that a rule stands behind."""
    heeded = (each for each in opinions if each.heeded)
    return max(heeded, key=lambda each: (STRICTNESS[each.decision], each.hold, each.rule is not None))


class Checked(NamedTuple):
    """What the rules and the mode make of one call."""

    decision: Decision
    #: What decided: a rule, or else the mode. Its reason says why.
    ruling: Ruling
    #: Every deny and ask rule that matches, denies first, whether or not Claude Code heeds it.
    rulings: tuple[Ruling, ...] = ()
    #: No allow from a hook or a mod lifts this ask: a write in plan mode, a question for the person.
    pinned: bool = False
    #: A `PreToolUse` hook's allow does not lift this ask: an ask rule, a protected path.
    outlasts_hooks: bool = False
    #: The setting whose own check asked, if one did.
    setting: str | None = None
    #: If the ask goes to auto mode's classifier, what comes of it there; None if it goes to a person.
    judged: Literal["allow", "unknown"] | None = None
