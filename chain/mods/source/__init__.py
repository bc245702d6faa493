"""The one reader of mod source: hooks, matchers, `$` calls and possible answers, with their places."""

from chain.mods.source.events import CALL_EVENTS
from chain.mods.source.model import Behaviour, HookSource, ModSource, Move
from chain.mods.source.reader import read_module, read_source

__all__ = ["CALL_EVENTS", "Behaviour", "HookSource", "ModSource", "Move", "read_module", "read_source"]
