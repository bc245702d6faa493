"""One call asks the person for two confirmations."""

from collections.abc import Iterator

from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Example, Finding, Related
from authz.analysis.audit.mods.cast import Cast, Gate
from authz.analysis.search.answers import alarms
from authz.analysis.search.model import Order, Probe
from authz.analysis.search.seeds import likely_calls
from chain.trace import Effect, Trace

_ASK = "ui.ask"
_MOST_CALLS, _MOST_ASKED = 40, 3


def audit(context: Context) -> Iterator[Finding]:
    cast = context.shared(Cast)
    askers = {
        gate.id: (gate, use.place)
        for gate in cast.gates
        for use in gate.hook.handler.calls
        if use.name == _ASK
    }
    # An approver may take the second prompt away.
    approvers = [power.gate.mod for power in cast.powers if power.way == "approves"]
    order = cast.order_of(*(gate.mod for gate, _ in askers.values()), *approvers)
    for gate, place in askers.values():
        if trace := _asked_twice(cast, gate, order):
            others = [effect.mod for effect in _questions(trace) if effect.mod != gate.id]
            second = f"`{others[0]}`" if others else "Claude Code" if trace.prompts else "the same mod"
            yield Finding(
                "low",
                f"`{gate.id}` asks the person about a call, and {second} asks about it too. "
                "People learn to say yes to prompts that repeat.",
                place,
                'Answer `{ decision: "ask", reason }` on `tool.check`, so that there is one prompt.',
                related=tuple(
                    Related(askers[mod][1], "this asks too") for mod in others[:1] if mod in askers
                ),
                example=Example(trace.call, cast.ids_in(order)),
            )


def _asked_twice(cast: Cast, asker: Gate, order: Order) -> Trace | None:
    """Find calls that the mod asks about, then try each answer that it offers, with its neighbours."""
    probes = [Probe(call) for call in likely_calls(cast.seeds(asker.mod))[:_MOST_CALLS]]
    runs = cast.bench.run_all(cast.order_of(asker.mod), probes)
    asked = [trace for trace, _ in runs if _questions(trace)]
    for alone in asked[:_MOST_ASKED]:
        for answer in alarms(_questions(alone), ()):
            trace = cast.bench.run(order, Probe(alone.call, answers=(answer._replace(mod=None),))).trace
            askers = [question.mod for question in _questions(trace)]
            if asker.id in askers and len(askers) + trace.prompts > 1:
                return trace
    return None


def _questions(trace: Trace) -> list[Effect]:
    return [effect for effect in trace.effects if effect.name == _ASK]
