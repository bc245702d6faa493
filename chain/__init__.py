"""A model of Claude Code: settings, plugins, their order, and the steps of a tool call."""

import importlib

# Every command imports this package, so each name is loaded only when it is first used.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from chain.errors import InputError, Place
    from chain.machine import Machine
    from chain.mods.stubs import Stub, Stubs
    from chain.plugins import Placement, Plugin
    from chain.plugins.folder import read_plugin
    from chain.plugins.lineup import line_up
    from chain.run.session import Session
    from chain.settings.layers import load_settings
    from chain.trace import Call, Trace

_MODULES = {
    **dict.fromkeys(("InputError", "Place"), "errors"),
    "Machine": "machine",
    **dict.fromkeys(("Stub", "Stubs"), "mods.stubs"),
    **dict.fromkeys(("Placement", "Plugin"), "plugins"),
    "line_up": "plugins.lineup",
    "read_plugin": "plugins.folder",
    "Session": "run.session",
    "load_settings": "settings.layers",
    **dict.fromkeys(("Call", "Trace"), "trace"),
}
__all__ = [
    "Call", "InputError", "Machine", "Place", "Placement", "Plugin", "Session", "Stub", "Stubs", "Trace",
    "line_up", "load_settings", "read_plugin",
]  # fmt: skip


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
