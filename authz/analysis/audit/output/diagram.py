"""The layout of the chain's diagram: a column of boxes, and an arrow for each override."""

from collections.abc import Iterable
from typing import NamedTuple

import networkx

from authz.analysis.audit.finding import Finding
from authz.analysis.audit.report import Report
from authz.analysis.terminal import plain

BOX_LEFT, BOX_WIDTH, BOX_HEIGHT = 110, 380, 34
_STEP, _TOP, _LANE = 50, 14, 16
_MAX_LABEL = 44


class Box(NamedTuple):
    label: str
    #: A tier, or `settings` for a rule or a hook. `first` is whether it starts its kind.
    kind: str
    first: bool
    note: str
    top: int


class Arrow(NamedTuple):
    path: str
    severity: str
    confirmed: bool
    note: str


class Diagram(NamedTuple):
    boxes: list[Box]
    arrows: list[Arrow]
    #: The line that a call travels down, from the first box to the engine's.
    spine: tuple[int, int]
    width: int
    height: int


def override_graph(findings: Iterable[Finding]) -> "networkx.DiGraph[str]":
    """An edge from each mod to each guard, rule or hook that it can undo.

    It has the `audit`, `severity` and `confirmed` of the most severe finding that says so.
    """
    graph: networkx.DiGraph[str] = networkx.DiGraph()
    for finding in sorted(findings, key=lambda each: (-each.rank, each.confirmed)):
        graph.add_edges_from(
            finding.overrides, audit=finding.id, severity=finding.severity, confirmed=finding.confirmed
        )
    return graph


def draw(report: Report) -> Diagram:
    graph = override_graph(report.findings)
    rows: dict[str, tuple[str, str]] = {mod.id: (mod.tier, mod.why) for mod in report.chain}
    rows["Claude Code: rules, hooks and the tool"] = ("core", "The innermost answer")
    engine = len(rows) - 1
    rows |= {node: ("settings", "A rule or a hook") for node in graph if node not in rows}
    kinds = [kind for kind, _ in rows.values()]
    boxes = [
        Box(plain(name, _MAX_LABEL), kind, row == kinds.index(kind), f"{name}: {note}", _TOP + row * _STEP)
        for row, (name, (kind, note)) in enumerate(rows.items())
    ]
    middles = {name: box.top + BOX_HEIGHT // 2 for name, box in zip(rows, boxes, strict=True)}
    # One lane for each overrider, the innermost nearest, so that its arrows share a trunk.
    winners = [name for name in reversed(rows) if name in graph and graph.out_degree(name)]
    edge = BOX_LEFT + BOX_WIDTH
    arrows = []
    for lane, winner in enumerate(winners):
        for _, loser, finding in graph.out_edges(winner, data=True):
            trunk = edge + 36 + lane * _LANE
            path = f"M{edge},{middles[winner] + 7} H{trunk} V{middles[loser] - 5} H{edge + 3}"
            note = f"{winner} can override {loser} ({finding['audit']})"
            arrows.append(Arrow(path, finding["severity"], finding["confirmed"], note))
    spine = (_TOP, boxes[engine].top)
    return Diagram(boxes, arrows, spine, edge + 50 + len(winners) * _LANE, _TOP + len(boxes) * _STEP)
