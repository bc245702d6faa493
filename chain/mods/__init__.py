"""Mods: the reader of their source, the host that runs them, and their `$`."""
