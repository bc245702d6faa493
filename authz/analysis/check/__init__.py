"""What becomes of a call: in Claude Code alone, by the votes, and with lastword deployed."""
