"""The one reader of mod source: hooks, matchers, `$` calls and possible answers, with their places."""

from chain.mods.source.events import CALL_EVENTS
from chain.mods.source.reader import read_module, read_source
from chain.mods.source.summary import Behaviour, Capability, HookSource, ModSource

__all__ = ["CALL_EVENTS", "Behaviour", "Capability", "HookSource", "ModSource", "read_module", "read_source"]
