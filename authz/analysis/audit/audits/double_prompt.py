"""One call asks the person twice.

A mod asks with `$.ui.ask`, and Claude Code or a mod asks again. Low.
"""

from collections.abc import Iterator

from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Finding, Related
from authz.analysis.audit.mods.mod_set import ModHook, ModSet
from authz.analysis.search.results import Order, Probe
from authz.analysis.search.seeds import likely_calls
from authz.analysis.search.stubs import choices_in
from chain.mods.stubs import Stub
from chain.trace import Effect, Trace

_ASK = "ui.ask"
_MOST_CALLS, _MOST_ASKED = 40, 3


def audit(context: Context) -> list[Finding]:
    return context.reused(__name__, lambda: list(_of_mods(context.shared(ModSet))))


def _of_mods(mod_set: ModSet) -> Iterator[Finding]:
    askers = {
        hook.id: (hook, use.place)
        for hook in mod_set.hooks
        for use in hook.source.handler.calls
        if use.name == _ASK
    }
    # An approver may take the second prompt away.
    approvers = [override.hook.mod for override in mod_set.overrides if override.kind == "approves"]
    order = mod_set.order_of(*(hook.mod for hook, _ in askers.values()), *approvers)
    for hook, place in askers.values():
        if trace := _asked_twice(mod_set, hook, order):
            others = [effect.mod for effect in _questions(trace) if effect.mod != hook.id]
            second = f"`{others[0]}`" if others else "Claude Code" if trace.prompts else "the same mod"
            yield Finding(
                "low",
                f"`{hook.id}` asks the person about a call, and {second} asks about it too. "
                "People learn to say yes to prompts that repeat.",
                place,
                'Answer `{ decision: "ask", reason }` on `tool.check`, so that there is one prompt.',
                related=tuple(
                    Related(askers[mod][1], "this asks too") for mod in others[:1] if mod in askers
                ),
                example=mod_set.example(trace.call, order),
            )


def _asked_twice(mod_set: ModSet, asker: ModHook, order: Order) -> Trace | None:
    """Find calls that the mod asks about, then try each answer that it offers, with its neighbours."""
    calls = likely_calls(mod_set.seeds(asker.mod))[:_MOST_CALLS]
    asked = list(filter(_questions, mod_set.runner.traces(mod_set.order_of(asker.mod), calls)))
    for alone in asked[:_MOST_ASKED]:
        for answer in choices_in(_questions(alone)[-1]):
            trace = mod_set.runner.run(order, Probe(alone.call, answers=(Stub(_ASK, value=answer),))).trace
            askers = [question.mod for question in _questions(trace)]
            if asker.id in askers and len(askers) + trace.prompts > 1:
                return trace
    return None


def _questions(trace: Trace) -> list[Effect]:
    return [effect for effect in trace.effects if effect.name == _ASK]
