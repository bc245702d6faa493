"""The settings and modes that turn hooks and mods off."""

from typing import Literal, NamedTuple

from chain.errors import Place
from chain.machine import Machine, is_set
from chain.settings.documents import Settings


class Lock(NamedTuple):
    name: str
    place: Place | None
    #: Only a `total` lock stops the organization's own hooks too.
    kind: Literal["total", "safe-mode", "bare", "managed", "personal"]


def hooks_lock(machine: Machine, settings: Settings) -> Lock | None:
    """The setting or mode that limits hooks and mods to the organization's, if any."""
    if settings.managed.get("disableAllHooks"):
        return Lock("`disableAllHooks` in managed settings", settings.place("disableAllHooks"), "total")
    if machine.safe_mode or is_set(settings.env.get("CLAUDE_CODE_SAFE_MODE")):
        return Lock("safe mode", None, "safe-mode")
    if machine.bare or is_set(settings.env.get("CLAUDE_CODE_SIMPLE")):
        return Lock("bare mode", None, "bare")
    if settings.managed.get("allowManagedHooksOnly"):
        return Lock("`allowManagedHooksOnly`", settings.place("allowManagedHooksOnly"), "managed")
    if settings.effective.get("disableAllHooks"):
        document = next(doc for doc in reversed(settings.applied()) if doc.data.get("disableAllHooks"))
        return Lock(
            f"`disableAllHooks` in {document.scope} settings", document.place("disableAllHooks"), "personal"
        )
    return None


def comes_only_from_plugins(settings: Settings, surface: str) -> bool:
    """Whether `strictPluginOnlyCustomization` locks `hooks`, `skills`, `agents` or `mcp`."""
    lock = settings.managed.get("strictPluginOnlyCustomization")
    return lock is True or surface in (lock or ())
