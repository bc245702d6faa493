"""Claude Code's own verdict on a tool call, from its permission rules and mode."""

from chain.permissions.checked import Checked
from chain.permissions.engine import Permissions

__all__ = ["Checked", "Permissions"]
