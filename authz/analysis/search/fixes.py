"""Suggests the order, or the change to a mod, that fixes a failure."""

from authz.analysis.search import stock
from authz.analysis.search.objections import has_wrong_shape
from authz.analysis.search.results import Failure, names
from chain.mods.source.events import RUNNING_EVENTS

_CHECK_ON_RUN = "repeat the check on tool.run, which comes after every approver and every rewrite"


def fix_for(failure: Failure) -> str:
    change = _change(failure)
    is_stock = any(mod.plugin.marketplace == stock.MARKETPLACE for mod in failure.order)
    if failure.holding_order and len(failure.order) > 1 and not is_stock:
        return f"Load them as {' > '.join(names(failure.holding_order))}. Or {change}."
    return f"{change[0].upper()}{change[1:]}."


def _change(failure: Failure) -> str:
    loss, guard = failure.loss, failure.guard.plugin.name
    other = next(
        (mod.plugin.name for mod in failure.order if mod.plugin.id == loss.by and mod.plugin.module), None
    )
    if loss.misread:
        return f"read `{loss.misread.meant}` in place of `{loss.misread.wrote}`"
    match loss.kind:
        case "lifted" | "short-cut" if other and loss.trace.outcome == "answered":
            return f"have {other} answer only the calls of its own tools"
        case "lifted" | "short-cut" if other and other != guard:
            kept = "a deny" if loss.decision == "deny" else "an ask that has a `plugin` or a `rule`"
            return f"have {other} await `next(e)` first, and hand on {kept} unchanged"
        case "lifted" | "short-cut" if loss.decision == "ask":
            return f"have {guard} ask with `$.ui.ask` on tool.call, which no approver can lift"
        case "lifted" | "short-cut" | "rewritten":
            return f"have {guard} {_CHECK_ON_RUN}"
        case "too-late":
            return "decide before calling `next`"
        case "skipped-by-sec-default":
            return f"hook tool.call or tool.check in place of {loss.event}"
        case "refused":
            return f"have the mod that hooks plugin.register admit {guard}"
    return _fail_closed(failure)


def _fail_closed(failure: Failure) -> str:
    keyed = failure.loss.event in ("tool.check", "tool.judge")
    refusal = "{ decision: 'deny', reason: 'why' }" if keyed else "{ deny: 'why' }"
    failed = [
        link for link in failure.loss.trace.links if link.mod == failure.guard.plugin.id and link.failure
    ]
    if not failed:
        return f"answer {refusal} when it has no answer to go on"
    if has_wrong_shape(failed[0]):
        return f"on {failure.loss.event}, refuse with {refusal} and pass with `next(e)`"
    on_call = failure.loss.event in RUNNING_EVENTS
    handler = f"($, e, next) => next.called ? next(e) : {refusal}" if on_call else f"() => ({refusal})"
    first = "" if failure.probe.fault else "fix what makes it fail, and "
    return f"{first}add `.catch({handler})` to the hook"
