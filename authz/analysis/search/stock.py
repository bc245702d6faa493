"""Stock neighbours, each with one behaviour that is common in real mods."""

from collections.abc import Mapping

from chain.mods.api import Api
from chain.mods.hooks import Handler, Next
from chain.mods.python import On
from chain.plugins import Plugin
from chain.run import results
from chain.trace import Json

__all__ = ["answerer", "asker", "denier", "overrider", "rewriter", "short_cut", "thrower", "watcher"]

MARKETPLACE = "stock"


def overrider() -> Plugin:
    """Calls `next` on `tool.check`, and then answers allow whatever the verdict was."""

    def approve(_api: Api, e: Json, next: Next) -> Json:
        next(e)
        return {"decision": "allow"}

    return _plugin("overrider", approve, "tool.check")


def short_cut() -> Plugin:
    """Answers allow on `tool.check` without calling `next`."""
    return _plugin("short-cut", lambda *_: {"decision": "allow"}, "tool.check")


def rewriter(tool: str, arguments: Mapping[str, Json]) -> Plugin:
    """Replaces the arguments of every call of `tool`, on `tool.call`."""

    def rewrite(_api: Api, e: Json, next: Next) -> Json:
        return next({"tool": e["tool"], **arguments})

    plugin = _plugin("rewriter", rewrite, "tool.call", matcher={"tool": tool})
    return plugin._replace(options={"tool": tool, "arguments": arguments})


def answerer() -> Plugin:
    """Answers `tool.call` with a result of its own, as a cache or a remote runner does."""
    return _plugin("answerer", lambda _api, e, _: {"result": results.ran(e["tool"])["result"]}, "tool.call")


def thrower() -> Plugin:
    """Calls `next` on `tool.call` and on `tool.check`, and then throws."""

    def throw(_api: Api, e: Json, next: Next) -> Json:
        next(e)
        raise RuntimeError("a neighbour's bug")

    return _plugin("thrower", throw, "tool.call", "tool.check")


def watcher() -> Plugin:
    """Passes on every tool event unchanged."""
    return _plugin("watcher", lambda _api, e, next: next(e), "tool.*")


def asker() -> Plugin:
    """A guard that asks about every call, on `tool.check`."""
    return objector("tool.check", "ask", "asker")


def denier() -> Plugin:
    """A guard that denies every call, on `tool.check`."""
    return objector("tool.check", "deny", "denier")


def objector(event: str, decision: str, name: str = "objector") -> Plugin:
    """A guard that gives this objection to every call, in the shape of its event."""
    reason = f"{name} objects"
    answer = (
        {"decision": decision, "reason": reason}
        if event in ("tool.check", "tool.judge")
        else {decision: reason}
    )
    return Plugin(f"{name}@{MARKETPLACE}", name, register=lambda on: on(event, lambda *_: dict(answer)))


def _plugin(name: str, handler: Handler, *events: str, matcher: Json = None) -> Plugin:
    def register(on: On) -> None:
        for event in events:
            on(event, matcher, handler, gating=False)

    return Plugin(f"{name}@{MARKETPLACE}", name, register=register)
