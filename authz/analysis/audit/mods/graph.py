"""The graph of which mod can override which guard, rule or hook."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from authz.analysis.audit.finding import SEVERITIES, Finding

if TYPE_CHECKING:
    import networkx


def override_graph(findings: Iterable[Finding]) -> "networkx.DiGraph[str]":
    """An edge from each mod to each guard, rule or hook that it can undo.

    It has the `audit`, `severity` and `confirmed` of the most severe finding that says so.
    """
    import networkx

    graph: networkx.DiGraph[str] = networkx.DiGraph()
    for finding in sorted(findings, key=lambda each: (SEVERITIES.index(each.severity), each.confirmed)):
        graph.add_edges_from(
            finding.overrides, audit=finding.id, severity=finding.severity, confirmed=finding.confirmed
        )
    return graph
