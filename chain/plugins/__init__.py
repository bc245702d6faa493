"""Plugins and the order of their mods. Only the types are here; `lineup.line_up` finds them."""

from chain.plugins.plugin import Excluded, Lineup, Placement, Plugin
from chain.sec_default import SEC_DEFAULT

__all__ = ["SEC_DEFAULT", "Excluded", "Lineup", "Placement", "Plugin"]
