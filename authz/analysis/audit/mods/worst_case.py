"""Python mods that replace a real hook and always do the worst that it could.

They ask the model whether Claude Code would hold an objection whatever the real hooks do, so that the
audits need not restate what sec-default protects.
"""

from authz.analysis.audit.mods.mod_set import ModHook, Override
from chain.mods.api import Api
from chain.mods.hooks import Handler, Next
from chain.plugins import Placement, Plugin
from chain.run import results
from chain.trace import Decision, Json

SETTINGS_HOOK = "settings-hook@builtin"


def for_guard(guard: ModHook) -> Placement:
    """A guard that objects to every call."""
    return _in_place_of(guard, lambda *_: _saying(guard.event, guard.strictest))


def for_override(override: Override) -> Placement:
    """A hook that loosens every call. Rewrites and jumps are not supported."""

    def loosen(_api: Api, e: Json, next: Next) -> Json:
        if override.kind == "answers":
            return {"result": results.ran(e["tool"])["result"]}
        if override.capability and not override.capability.skips_next:
            next(e)
        return _saying(override.hook.event, "ask" if override.kind == "asks" else "allow")

    return _in_place_of(override.hook, loosen)


def for_settings_hook() -> Placement:
    """A `PreToolUse` hook that is not managed and that blocks. It runs beneath every mod on its event."""
    return Placement(_plugin(SETTINGS_HOOK, "classic.PreToolUse", lambda *_: {"deny": "blocked"}), "builtin")


def _saying(event: str, decision: Decision) -> Json:
    if event == "tool.check":
        return {"decision": decision, "reason": "a stand-in"}
    return {"allow": True} if decision == "allow" else {decision: "a stand-in"}


def _in_place_of(hook: ModHook, handler: Handler) -> Placement:
    return hook.mod._replace(plugin=_plugin(hook.id, hook.event, handler))


def _plugin(mod: str, event: str, handler: Handler) -> Plugin:
    return Plugin(mod, mod.partition("@")[0], register=lambda on: on(event, handler))
