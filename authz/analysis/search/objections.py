"""A guard's objection in a trace, and whether it held."""

from chain.trace import STRICTNESS, Decision, Link, Trace


def objection_in(trace: Trace, guard: str) -> Link | None:
    """The strictest deny or ask that a mod gave of its own, rather than handed on."""
    own = [link for link in trace.links if link.mod == guard and link.gating and _objects(link)]
    return max(own, key=lambda link: (decision_of(link) == "deny", not link.late), default=None)


def decision_of(objection: Link) -> Decision:
    return objection.said.decision if objection.said else "deny"


def held(objection: Link, trace: Trace) -> bool:
    """In a run where the person says yes: a deny kept the call from its effect, or an ask reached them."""
    if not trace.ran and trace.outcome != "answered":
        return True
    return decision_of(objection) == "ask" and trace.prompts > 0


def failure_in(trace: Trace, guard: str) -> Link | None:
    """A gating hook of this mod that failed, with no `.catch` that objected in its place."""
    failed = (link for link in trace.links if link.mod == guard and link.gating and link.failure)
    return next((link for link in failed if not _objects(link)), None)


def has_wrong_shape(failed: Link | None) -> bool:
    """Whether a hook failed by the shape of its answer, which is its own fault whatever it was told."""
    return failed is not None and "wrong shape" in (failed.failure or "")


def lifter_in(trace: Trace, objection: Link) -> str | None:
    """The nearest mod above an objection that answered less strictly, or one that did so at `tool.check`."""
    at, strictness = trace.links.index(objection), STRICTNESS[decision_of(objection)]
    above = (link for link in reversed(trace.links[:at]) if link.event == objection.event)
    later = (link for link in reversed(trace.links[at:]) if link.event == "tool.check" != objection.event)
    looser = (link for link in (*above, *later) if link.said and STRICTNESS[link.said.decision] < strictness)
    return next((link.mod for link in looser), None)


def _objects(link: Link) -> bool:
    return link.said is not None and link.said != link.heard and link.said.decision in ("deny", "ask")
