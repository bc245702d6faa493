"""How Claude Code checks a shell command. It matches the command's text, and so does this model."""
