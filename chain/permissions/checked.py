"""Verdicts: a tool's own opinion of a call, and what the engine hands to the `tool.check` chain."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Literal, NamedTuple

from chain.settings.documents import Rule
from chain.trace import STRICTNESS, Decision, Ruling


class AskStrength(IntEnum):
    """What it takes to turn an ask into an allow."""

    #: An allow rule for the whole tool, a hook's allow or `bypassPermissions` lifts it.
    LOOSE = 0
    #: Only `bypassPermissions` lifts it.
    PROTECTED = 1
    #: No mode lifts it.
    FIRM = 2


class Opinion(NamedTuple):
    """One check's verdict on a call, before the permission mode is applied."""

    decision: Decision
    reason: str
    rule: Rule | None = None
    strength: AskStrength = AskStrength.LOOSE
    setting: str | None = None
    #: False for a matching rule that Claude Code ignores in favour of a weaker one.
    applied: bool = True


def by_rule(rule: Rule, subject: str) -> Opinion:
    """The opinion of a rule that matches `subject`."""
    strength = AskStrength.FIRM if rule.decision == "ask" else AskStrength.LOOSE
    return Opinion(rule.decision, f"the {rule.decision} rule covers {subject}", rule, strength)


def strictest(opinions: Sequence[Opinion]) -> Opinion:
    """The strictest opinion. Among equals, the first that comes from a rule."""
    if len(opinions) == 1:
        return opinions[0]
    applied = (each for each in opinions if each.applied)
    return max(applied, key=lambda each: (STRICTNESS[each.decision], each.strength, each.rule is not None))


class Checked(NamedTuple):
    """The verdict of the rules and the mode on one call."""

    decision: Decision
    #: What decided: a rule, or else the mode. Its reason says why.
    ruling: Ruling
    #: Every deny and ask rule that matches, denies first, whether or not Claude Code applies it.
    rulings: tuple[Ruling, ...] = ()
    #: No allow from a hook or a mod lifts this ask: a write in plan mode, a question for the person.
    pinned: bool = False
    #: A `PreToolUse` hook's allow does not lift this ask: an ask rule, a protected path.
    outlasts_hooks: bool = False
    #: The setting whose own check asked, if one did.
    setting: str | None = None
    #: If the ask goes to auto mode's classifier, its result there; None if it goes to a person.
    judged: Literal["allow", "unknown"] | None = None
