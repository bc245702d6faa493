"""The live path: a folder for each coding agent, and what they share."""

CLAUDE = "claude"
NAMES = (CLAUDE, "pi", "codex")
#: The agents whose hook cannot put a question to the person, so that an ask is a deny.
CANNOT_ASK = ("codex",)
