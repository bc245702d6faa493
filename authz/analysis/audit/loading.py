"""The mods that settings line up and that Claude Code then fails to load."""

from typing import TYPE_CHECKING

from authz.agents.claude.config import SEAT_ID
from chain.plugins import Excluded
from chain.run.session import Session

if TYPE_CHECKING:
    from authz.analysis.audit.context import Context


def refused_mods(context: "Context") -> tuple[Excluded, ...]:
    """Source shows some faults, with their line. The rest show only when the module runs."""
    refused, runnable = [], []
    for mod in context.lineup.mods:
        plugin = mod.plugin
        if plugin.module and (faults := context.source(plugin).refusals_on(context.machine.version)):
            refused.append(Excluded(plugin.id, faults[0].reason, "invalid", faults[0].place, plugin))
        elif plugin.id != SEAT_ID:
            # lastword's seat would ask its authorizer about each mod, and none runs here.
            runnable.append(mod)
    lineup = context.lineup._replace(mods=tuple(runnable), excluded=())
    with Session(context.machine, settings=context.settings, lineup=lineup, host=context.host) as session:
        # A mod that may well load is audited as if it did.
        return (*refused, *(each for each in session.lineup.excluded if each.cause != "unknown"))
