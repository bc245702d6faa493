"""Works out the chain that Claude Code would load: the mods that the loader finds, in their order."""

from collections.abc import Sequence
from itertools import groupby, pairwise

from chain.machine import Machine
from chain.plugins.dependencies import dependency_edges
from chain.plugins.loader import what_loads
from chain.plugins.plugin import Lineup, Placement
from chain.plugins.tiers import Tiers
from chain.settings.documents import Settings


def line_up(machine: Machine, settings: Settings) -> Lineup:
    """The mods that Claude Code would load on this machine, and those that it would leave out."""
    lineup, rank = what_loads(machine, settings), Tiers(machine, settings).rank
    # Dependencies order only the mods whose places no list has fixed.
    equals = (list(group) for _, group in groupby(sorted(lineup.mods, key=rank), rank))
    return lineup._replace(mods=tuple(mod for group in equals for mod in _in_dependency_order(group)))


def _in_dependency_order(mods: Sequence[Placement]) -> Sequence[Placement]:
    """Each mod before those that it depends on, and otherwise as given. A cycle stays as given."""
    edges = dependency_edges([mod.plugin for mod in mods])
    if all(first < second for first, second in edges):
        return mods
    import networkx

    graph: networkx.DiGraph[int] = networkx.DiGraph(edges)
    graph.add_nodes_from(range(len(mods)))
    for cycle in list(networkx.strongly_connected_components(graph)):
        graph.remove_edges_from(list(graph.subgraph(cycle).edges))
        graph.add_edges_from(pairwise(sorted(cycle)))
    return [mods[index] for index in networkx.lexicographical_topological_sort(graph)]
