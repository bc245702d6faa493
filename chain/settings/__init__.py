"""Settings, as Claude Code reads them."""

from chain.settings.layers import load_settings
from chain.settings.model import Document, Problem, Rule, Scope, Settings, SettingsHook
from chain.jsontext import lookup

__all__ = ["Document", "Problem", "Rule", "Scope", "Settings", "SettingsHook", "load_settings", "lookup"]
