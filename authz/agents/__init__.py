"""The live path: a folder for each coding agent, and what they share."""

CLAUDE = "claude"
NAMES = (CLAUDE, "pi", "codex")
