"""Settings, as Claude Code reads them."""

from chain.jsontext import lookup
from chain.settings.layers import load_settings
from chain.settings.model import Document, Problem, Rule, Scope, Settings, SettingsHook

__all__ = ["Document", "Problem", "Rule", "Scope", "Settings", "SettingsHook", "load_settings", "lookup"]
