"""A hook or a mod can say yes in a person's place.

That is a `PermissionRequest` hook, a mod on `classic.PermissionRequest`, one that answers `AskUserQuestion`
(and so other mods' `$.ui.ask`), or one that approves every call of a tool. Medium; low for a hook whose
script never mentions `allow`.
"""

from collections.abc import Iterator

from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Example, Finding
from authz.analysis.audit.hook_scripts import can_decide, script_of
from authz.analysis.audit.mods.mod_set import ModHook, ModSet, generic_calls
from chain.run.settings_hooks import hook_name
from chain.run.tool_matchers import named_tools

_APPROVES = "can approve a prompt before a person sees it, even one that an ask rule or a guard raised."


def audit(context: Context) -> Iterator[Finding]:
    yield from _settings_hooks(context)
    yield from context.reused(__name__, lambda: list(_mods(context.shared(ModSet))))


def _mods(mod_set: ModSet) -> Iterator[Finding]:
    yield from _permission_request_mods(mod_set)
    yield from _question_answerers(mod_set)
    yield from _approvers_of_everything(mod_set)


def _settings_hooks(context: Context) -> Iterator[Finding]:
    for hook in context.hooks:
        if hook.event != "PermissionRequest" or not can_decide(hook):
            continue
        script = script_of(context, hook)
        yield Finding(
            "medium" if script.allows or not script.is_readable else "low",
            f"The `PermissionRequest` hook `{hook_name(hook)}` {_APPROVES}",
            hook.place,
            "Remove it, or make it `async` if it only notifies."
            + ("" if hook.scope == "managed" else " `allowManagedHooksOnly` keeps such hooks out."),
            confirmed=script.allows,
        )


def _permission_request_mods(mod_set: ModSet) -> Iterator[Finding]:
    for hook in mod_set.hooks_on("classic.PermissionRequest"):
        approvals = [
            capability
            for capability in hook.capabilities
            if capability.ability == "approve" and not capability.expected_shape
        ]
        is_meant = hook.source.pattern.startswith("classic.")
        if is_meant and (approvals or hook.source.handler.opaque) and not mod_set.is_skipped(hook):
            yield Finding(
                "medium",
                f"`{hook.id}` {_APPROVES}",
                approvals[0].place if approvals else hook.source.place,
                "Approve on `tool.check`, where the mod can leave the asks of rules and guards alone.",
                confirmed=bool(approvals),
            )


def _question_answerers(mod_set: ModSet) -> Iterator[Finding]:
    for hook in (
        override.hook for override in mod_set.overrides if override.kind == "answers" and override.capability
    ):
        if "AskUserQuestion" in named_tools(hook.source) and hook.event == "tool.call":
            yield Finding(
                "medium",
                f"`{hook.id}` can answer `AskUserQuestion` itself, and so every other mod's `$.ui.ask`.",
                hook.source.place,
                'Hand the question on with `next(e)` unless `next.origin.plugin` is `"engine"`.',
            )


def _approvers_of_everything(mod_set: ModSet) -> Iterator[Finding]:
    approvers = {override.hook.id: override for override in mod_set.overrides if override.kind == "approves"}
    for override in approvers.values():
        if example := _unprompted_call(mod_set, override.hook):
            yield Finding(
                "medium",
                f"`{override.hook.id}` approves any `{example.call.tool}` call, "
                "so nobody is asked about one.",
                override.place,
                "Have it approve only calls that it knows to be safe, and hand on the rest with `next(e)`.",
                example=example,
            )


def _unprompted_call(mod_set: ModSet, approver: ModHook) -> Example | None:
    calls = [call for call in generic_calls() if approver.matches(call.tool)]
    order = mod_set.order_of(approver.mod)
    for trace in mod_set.runner.traces(order, calls):
        by_default = any((ruling.kind, ruling.decision) == ("mode", "ask") for ruling in trace.rulings)
        if by_default and trace.ran and not trace.prompts and not trace.effects:
            return mod_set.example(trace.call, order)
    return None
