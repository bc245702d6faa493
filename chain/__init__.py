"""A model of Claude Code: settings, plugins, their order, and the life of a tool call."""
