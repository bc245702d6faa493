"""Settings, as Claude Code reads them. Only the types are here; `layers.load_settings` reads the files."""

from chain.settings.documents import Document, Problem, Rule, Scope, Settings, SettingsHook

__all__ = ["Document", "Problem", "Rule", "Scope", "Settings", "SettingsHook"]
