"""Rehearsals. The engine shows a `tool.call` pass only once it is over, when the tool has run.

In a rehearsal the seat sends the call through the mods, stops it beneath them and reads the pass.
"""

from collections.abc import Container, Iterator

from authz.agents.claude.open_call import OpenCall
from authz.agents.claude.passes import Pass
from authz.agents.claude.roster import Roster
from authz.agents.claude.wording import REHEARSAL
from chain.trace import Link


def is_due(call: OpenCall, suspects: Container[str], *, strict: bool) -> bool:
    """Whether a guard hears this call, and under the default whether one that has gone wrong does."""
    return any(hook.gating and (strict or mod.id in suspects) for mod, hook in call.hooks_on("tool.call"))


def passes_a_guard(call: OpenCall) -> bool:
    """Whether a mod may have rewritten the input after a guard judged it."""
    guards: set[str] = set()
    for mod, hook in call.hooks_on("tool.call"):
        if guards - {mod.name} and ("rewrite" in hook.abilities or hook.handler.opaque):
            return call.final != call.sent
        if hook.gating:
            guards.add(mod.name)
    return False


def links_that_count(rehearsed: Pass, roster: Roster) -> Iterator[Link]:
    """Leave out what a mod made of the rehearsal's false error, which the real pass will not give it."""
    failed_after = {roster.id_of(entry.name) for entry in rehearsed.entries if entry.outcome == "kept"}
    for link in rehearsed.links(roster):
        moves = (move for hook in rehearsed.hooks_of(roster, link.mod) for move in hook.handler.capabilities)
        rescued_after = link.failure and link.said and link.heard and any(move.late for move in moves)
        repeats = link.said and REHEARSAL in link.said.reason
        if not (link.mod in failed_after or rescued_after or repeats):
            yield link
