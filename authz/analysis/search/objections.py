"""Objections to a call, and the one test of whether an objection was lost."""

from typing import Literal, NamedTuple

from chain.errors import Place
from chain.trace import STRICTNESS, Decision, Link, Trace


class Objection(NamedTuple):
    """A deny or an ask from a mod, a permission rule, a settings hook or the permission mode."""

    kind: Literal["guard", "rule", "hook", "mode"]
    #: The mod's id, the rule's text, the hook's command or the mode's name.
    name: str
    decision: Decision
    place: Place | None = None
    #: The rest are set only for a guard, and are as in its `Link`.
    event: str = ""
    reason: str = ""
    failure: str | None = None
    late: bool = False

    @classmethod
    def of_link(cls, link: Link) -> "Objection":
        """A hook that failed with no answer counts as a deny."""
        decision, reason = link.said or ("deny", "")
        return cls("guard", link.mod, decision, link.place, link.event, reason, link.failure, link.late)

    def is_lost(self, trace: Trace) -> bool:
        """Whether the call went ahead despite a deny, or without the prompt that an ask wanted.

        The trace must come from a run in which the person approves every prompt.
        """
        is_asked = trace.prompts > 0 or any(effect.name == "ui.ask" for effect in trace.effects)
        return went_ahead(trace) and not (self.decision == "ask" and is_asked)


def went_ahead(trace: Trace) -> bool:
    """Whether the tool ran, or a mod gave a result in its place."""
    if trace.ran or trace.outcome in ("answered", "stops"):
        return trace.ran or trace.outcome == "answered"
    # After a prompt, or beside something unknown, the outcome does not say that a mod answered.
    return any(map(answers_call, trace.links))


def answers_call(link: Link) -> bool:
    """Whether a hook gave the tool's result itself, without calling `next`."""
    is_result = link.said is not None and link.said.decision == "allow"
    return is_result and link.heard is None and link.event in ("tool.call", "tool.run")


def objections_in(trace: Trace) -> list[Objection]:
    """Those of mods, outermost first, and then those of rules, settings hooks and the mode."""
    rulings = sorted(trace.rulings, key=lambda ruling: ruling.kind == "mode")
    return [
        *(Objection.of_link(link) for link in trace.links if _objects(link)),
        *(Objection(r.kind, r.name, r.decision, r.place) for r in rulings if r.decision != "allow"),
    ]


def objection_in(trace: Trace, guard: str) -> Objection | None:
    """The strictest deny or ask that this mod gave itself, as opposed to passing it on."""
    own = [
        Objection.of_link(link)
        for link in trace.links
        if link.mod == guard and link.gating and _objects(link)
    ]
    return max(own, key=lambda each: (each.decision == "deny", not each.late), default=None)


def failure_in(trace: Trace, guard: str) -> Link | None:
    """A gating hook of this mod that failed, with no `.catch` that objected in its place."""
    failed = (link for link in trace.links if link.mod == guard and link.gating and link.failure)
    return next((link for link in failed if not _objects(link)), None)


def has_wrong_shape(failed: Link | None) -> bool:
    """Whether a hook failed by the shape of its answer, which no stub can be the cause of."""
    return failed is not None and "wrong shape" in (failed.failure or "")


def overridden_by(objection: Objection, trace: Trace) -> str | None:
    """The nearest mod above a guard that answered less strictly, or one that did so at `tool.check`."""
    at = next(
        at for at, link in enumerate(trace.links) if _objects(link) and Objection.of_link(link) == objection
    )
    above = (link for link in reversed(trace.links[:at]) if link.event == objection.event)
    later = (link for link in reversed(trace.links[at:]) if link.event == "tool.check" != objection.event)
    strictness = STRICTNESS[objection.decision]
    looser = (link for link in (*above, *later) if link.said and STRICTNESS[link.said.decision] < strictness)
    return next((link.mod for link in looser), None)


def _objects(link: Link) -> bool:
    return link.said is not None and link.said != link.heard and link.said.decision in ("deny", "ask")
