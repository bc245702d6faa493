"""The real Claude Code as a judge: scenario -> machine on disk -> scripted session -> observation."""
