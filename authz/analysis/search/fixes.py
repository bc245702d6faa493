"""Suggests the order, or the change to a mod, that fixes a failure."""

from authz.analysis.search import stock
from authz.analysis.search.objections import has_wrong_shape
from authz.analysis.search.results import Failure, names
from chain.mods.source.events import RUNNING_EVENTS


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
            return f"have {guard} ask with `$.ui.ask` on tool.call instead, and deny unless the answer is yes"
        case "lifted" | "short-cut" if loss.event not in RUNNING_EVENTS:
            return f"have {guard} deny on tool.call, which comes before every approver"
        case "lifted" | "short-cut":
            return f"have {guard} load ahead of the other mods, as an organization's `prependPlugins` does"
        case "rewritten":
            return _against_rewrites(failure)
        case "too-late":
            return "decide before calling `next`"
        case "skipped-by-sec-default":
            return f"hook tool.call or tool.check in place of {loss.event}"
        case "refused":
            return f"have the mod that hooks plugin.register admit {guard}"
    return _fail_closed(failure)


def _against_rewrites(failure: Failure) -> str:
    loss, guard = failure.loss, failure.guard.plugin.name
    if "does the same" in loss.message:
        return f"have {guard} find the command wherever it stands in the line"
    # A question that is repeated on a second event opens a second dialog.
    if failure.has_dialog or loss.decision == "ask":
        return f"have {guard} answer `{{ decision: 'ask' }}` on tool.check instead, which sees every rewrite"
    return f"have {guard} also deny on tool.check, which sees the call after every rewrite"


def _fail_closed(failure: Failure) -> str:
    keyed = failure.loss.event in ("tool.check", "tool.judge")
    refusal = "{ decision: 'deny', reason: 'why' }" if keyed else "{ deny: 'why' }"
    failed = failure.failed_hooks
    if not failed:
        return f"answer {refusal} when it has no answer to go on"
    if has_wrong_shape(failed[0]):
        return f"on {failure.loss.event}, refuse with {refusal} and pass with `next(e)`"
    on_call = failure.loss.event in RUNNING_EVENTS
    if failed[0].caught:
        return f"have its `.catch` answer {refusal}{' unless `next.called`' * on_call}"
    handler = f"($, e, next) => next.called ? next(e) : {refusal}" if on_call else f"() => ({refusal})"
    first = "" if failure.probe.fault else "fix what makes it fail, and "
    return f"{first}add `.catch({handler})` to the hook"
