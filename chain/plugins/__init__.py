"""Which plugins Claude Code finds, and the order in which their mods run."""

from chain.plugins.folder import read_plugin
from chain.plugins.lineup import line_up
from chain.plugins.model import SEC_DEFAULT, Excluded, Lineup, Placement, Plugin

__all__ = ["SEC_DEFAULT", "Excluded", "Lineup", "Placement", "Plugin", "line_up", "read_plugin"]
