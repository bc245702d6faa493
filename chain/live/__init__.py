"""Runs the real Claude Code: scenario -> machine on disk -> scripted session -> observation."""
