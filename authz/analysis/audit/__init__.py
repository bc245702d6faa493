"""Audits of a machine's settings and mods. Each is a module in `audits`, named for its id."""
