"""How Claude Code judges a shell command. It goes by spelling, and so does this model of it."""
