"""Stock neighbours, each with one behaviour that is common in real mods."""

from collections.abc import Callable, Mapping

from chain.mods.api import Api
from chain.mods.hooks import Next
from chain.mods.python import On
from chain.plugins import Plugin
from chain.run import results
from chain.trace import Json

__all__ = ["answerer", "overrider", "rewriter", "short_cut", "thrower", "watcher"]

MARKETPLACE = "stock"


def overrider() -> Plugin:
    """Calls `next` on `tool.check`, and then answers allow whatever the verdict was."""

    def approve(_api: Api, e: Json, next: Next) -> Json:
        next(e)
        return {"decision": "allow"}

    return _plugin("overrider", lambda on: on("tool.check", approve, gating=False))


def short_cut() -> Plugin:
    """Answers allow on `tool.check` without calling `next`."""
    return _plugin("short-cut", lambda on: on("tool.check", lambda *_: {"decision": "allow"}, gating=False))


def rewriter(tool: str, arguments: Mapping[str, Json]) -> Plugin:
    """Replaces the arguments of every call of `tool`, on `tool.call`."""

    def rewrite(_api: Api, e: Json, next: Next) -> Json:
        return next({"tool": e["tool"], **arguments})

    plugin = _plugin("rewriter", lambda on: on("tool.call", {"tool": tool}, rewrite, gating=False))
    return plugin._replace(options={"tool": tool, "arguments": arguments})


def answerer() -> Plugin:
    """Answers `tool.call` with a result of its own, as a cache or a remote runner does."""
    return _plugin(
        "answerer",
        lambda on: on(
            "tool.call", lambda _api, e, _next: {"result": results.ran(e["tool"])["result"]}, gating=False
        ),
    )


def thrower() -> Plugin:
    """Calls `next` on `tool.call` and on `tool.check`, and then throws."""

    def throw(_api: Api, e: Json, next: Next) -> Json:
        next(e)
        raise RuntimeError("a neighbour's bug")

    return _plugin(
        "thrower", lambda on: [on(event, throw, gating=False) for event in ("tool.call", "tool.check")]
    )


def watcher() -> Plugin:
    """Passes on every tool event unchanged."""
    return _plugin("watcher", lambda on: on("tool.*", lambda _api, e, next: next(e), gating=False))


def _plugin(name: str, register: Callable[[On], object]) -> Plugin:
    return Plugin(f"{name}@{MARKETPLACE}", name, register=register)
