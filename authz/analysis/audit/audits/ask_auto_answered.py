"""A hook or a mod can answer prompts that are meant for a person."""

from collections.abc import Iterator

from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Example, Finding
from authz.analysis.audit.hook_scripts import can_decide, script_of
from authz.analysis.audit.mods.cast import Cast, Gate, plain_calls
from authz.analysis.search.model import Probe
from chain.run.settings_hooks import hook_name

_APPROVES = "can approve a prompt before a person sees it, even one that an ask rule or a guard raised."


def audit(context: Context) -> Iterator[Finding]:
    cast = context.shared(Cast)
    yield from _settings_hooks(context)
    yield from _permission_request_mods(cast)
    yield from _question_answerers(cast)
    yield from _approvers_of_everything(cast)


def _settings_hooks(context: Context) -> Iterator[Finding]:
    for hook in context.hooks:
        if hook.event != "PermissionRequest" or not can_decide(hook):
            continue
        script = script_of(context, hook)
        yield Finding(
            "medium" if script.allows or not script.is_whole else "low",
            f"The `PermissionRequest` hook `{hook_name(hook)}` {_APPROVES}",
            hook.place,
            "Remove it, or make it `async` if it only notifies."
            + ("" if hook.scope == "managed" else " `allowManagedHooksOnly` keeps such hooks out."),
            confirmed=script.allows,
        )


def _permission_request_mods(cast: Cast) -> Iterator[Finding]:
    for gate in cast.hooks_on("classic.PermissionRequest"):
        approvals = [
            move for move in gate.capabilities if move.ability == "approve" and not move.expected_shape
        ]
        is_meant = gate.hook.pattern.startswith("classic.")
        if is_meant and (approvals or gate.hook.handler.opaque) and not cast.is_skipped(gate):
            yield Finding(
                "medium",
                f"`{gate.id}` {_APPROVES}",
                approvals[0].place if approvals else gate.hook.place,
                "Approve on `tool.check`, where the mod can leave the asks of rules and guards alone.",
                confirmed=bool(approvals),
            )


def _question_answerers(cast: Cast) -> Iterator[Finding]:
    for gate in (power.gate for power in cast.powers if power.way == "answers" and power.move):
        if "AskUserQuestion" in gate.named_tools and gate.event == "tool.call":
            yield Finding(
                "medium",
                f"`{gate.id}` can answer `AskUserQuestion` itself, and so every other mod's `$.ui.ask`.",
                gate.hook.place,
                'Hand the question on with `next(e)` unless `next.origin.plugin` is `"engine"`.',
            )


def _approvers_of_everything(cast: Cast) -> Iterator[Finding]:
    approvers = {power.gate.id: power for power in cast.powers if power.way == "approves"}
    for power in approvers.values():
        if example := _unprompted_call(cast, power.gate):
            yield Finding(
                "medium",
                f"`{power.gate.id}` approves any `{example.call.tool}` call, so nobody is asked about one.",
                power.place,
                "Have it approve only calls that it knows to be safe, and hand on the rest with `next(e)`.",
                example=example,
            )


def _unprompted_call(cast: Cast, approver: Gate) -> Example | None:
    probes = [Probe(call) for call in plain_calls() if approver.hears(call.tool)]
    order = cast.order_of(approver.mod)
    for trace, _ in cast.bench.run_all(order, probes):
        by_default = any((ruling.kind, ruling.decision) == ("mode", "ask") for ruling in trace.rulings)
        if by_default and trace.ran and not trace.prompts and not trace.effects:
            return Example(trace.call, cast.ids_in(order))
    return None
