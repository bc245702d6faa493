"""The mods that have a say in a tool call: the guards, and those with a power over a guard."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from authz.agents.claude.config import SEAT_ID, Config
from authz.analysis.audit.context import Context
from authz.analysis.check.seating import deployed
from authz.analysis.search.bench import Bench
from authz.analysis.search.seeds import TOOLS, Seeds, calls_with, seeds_of
from authz.analysis.search.subjects import with_dependencies
from chain.errors import Place
from chain.machine import Machine
from chain.mods.hooks import Regex
from chain.mods.source import Capability, HookSource
from chain.plugins import SEC_DEFAULT, Placement
from chain.run.matching import matcher_fits, pattern_fits
from chain.sec_default import sec_default_skips
from chain.trace import Call, Decision

#: The events on which a hook can stop or free a call, in the order of its life.
GATING_EVENTS = ("tool.call", "classic.PreToolUse", "tool.check", "tool.run")

#: `asks` can put a prompt in the place of a deny. `jumps` is `next.to`.
Way = Literal["approves", "asks", "answers", "rewrites", "jumps"]
_WAYS: dict[str, dict[str, Way]] = {
    "tool.call": {"answer": "answers", "rewrite": "rewrites"},
    "classic.PreToolUse": {"approve": "approves", "ask": "asks", "rewrite": "rewrites"},
    "tool.check": {"approve": "approves", "ask": "asks"},
    "tool.run": {"answer": "answers"},
}
#: A verdict that hangs on one of these cannot be brought about by choosing a call.
_OUTSIDE = ("process.", "http.", "fs.", "model.", "mcp.", "ui.ask", "store.", "env.")


class Gate(NamedTuple):
    """A hook on one of the `GATING_EVENTS`."""

    mod: Placement
    hook: HookSource
    event: str

    @property
    def id(self) -> str:
        return self.mod.plugin.id

    @property
    def capabilities(self) -> list[Capability]:
        return [move for behaviour in self.hook.behaviours for move in behaviour.capabilities]

    @property
    def objections(self) -> list[Capability]:
        return [move for move in self.capabilities if move.ability in ("deny", "ask")]

    @property
    def strictest(self) -> Decision:
        return "ask" if {move.ability for move in self.objections} == {"ask"} else "deny"

    @property
    def looks_outside(self) -> bool:
        return any(use.name.startswith(_OUTSIDE) for use in self.hook.handler.calls)

    @property
    def named_tools(self) -> list[str]:
        return [tool for tool in self._tool_matchers if isinstance(tool, str)]

    @property
    def is_own_tool(self) -> bool:
        """A hook on a mod's own tool is that tool's body."""
        own = f"mcp__{self.mod.plugin.name}__"
        return bool(self.named_tools) and all(tool.startswith(own) for tool in self.named_tools)

    @property
    def _tool_matchers(self) -> list[object]:
        named = self.hook.matcher.get("tool") if isinstance(self.hook.matcher, dict) else None
        return named if isinstance(named, list) else [named]

    def hears(self, tool: str) -> bool:
        """Whether its matcher admits the tool. One that is known only at run time admits any."""
        return any(not isinstance(one, str | Regex) or matcher_fits(one, tool) for one in self._tool_matchers)

    def shares_a_tool_with(self, other: "Gate") -> bool:
        tools = (*TOOLS, "mcp__server__tool", *self.named_tools, *other.named_tools)
        return any(self.hears(tool) and other.hears(tool) for tool in tools)


class Power(NamedTuple):
    """One way in which a hook may loosen a call. `move` is None if the source does not spell it out."""

    gate: Gate
    way: Way
    place: Place
    move: Capability | None

    @property
    def is_plain(self) -> bool:
        """Whether the source shows it doing so with no regard for what the hooks beneath decided."""
        return self.move is not None and not self.move.checks_next and self.way != "asks"


class Cast:
    """One machine's mods that load, lastword's own seat aside. Get it with `context.shared(Cast)`."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.mods = tuple(mod for mod in context.mods if mod.plugin.id != SEAT_ID)
        self._positions = {mod.plugin.id: at for at, mod in enumerate(context.lineup.mods)}
        self._seeds: dict[str, Seeds] = {}

    @cached_property
    def bench(self) -> Bench:
        # The user may change the mode at any time, and a classifier would leave every outcome unknown.
        return self.bench_on(self.context.machine._replace(permission_mode="default"))

    def bench_on(self, machine: Machine) -> Bench:
        context = self.context
        return Bench("this machine", machine, context.host, settings=context.settings, lineup=context.lineup)

    @cached_property
    def gates(self) -> list[Gate]:
        return [gate for event in GATING_EVENTS for gate in self.hooks_on(event)]

    @cached_property
    def guards(self) -> list[Gate]:
        return [gate for gate in self.gates if gate.hook.gating]

    @cached_property
    def powers(self) -> list[Power]:
        return [power for gate in self.gates for power in _powers_of(gate)]

    @cached_property
    def deployment(self) -> Config | None:
        """How lastword is deployed here, if it is and its seat imposes verdicts."""
        config = deployed(self.context.machine, self.context.settings) if SEAT_ID in self._positions else None
        return None if config is None or config.observe else config

    def hooks_on(self, event: str) -> list[Gate]:
        """Outermost first."""
        written = (
            Gate(mod, hook, event) for mod in self.mods for hook in self.context.source(mod.plugin).hooks
        )
        heard = (gate for gate in written if pattern_fits(gate.hook.pattern, event))
        return [gate for gate in heard if not gate.is_own_tool]

    def is_above(self, outer: str, inner: str) -> bool:
        """Whether both mods are in the chain, in this order."""
        at = self._positions
        return outer in at and inner in at and at[outer] < at[inner]

    def is_under_seat(self, mod: str) -> bool:
        return self.deployment is not None and self.is_above(SEAT_ID, mod)

    def is_skipped(self, gate: Gate) -> bool:
        """sec-default goes past the user's mods on every `classic.*` event."""
        return sec_default_skips(gate.event, gate.mod.tier) and self.is_above(SEC_DEFAULT, gate.id)

    def ids_in(self, order: tuple[Placement, ...]) -> tuple[str, ...]:
        """The order as a trial runs it, with sec-default where this machine seats it."""
        return tuple(mod.plugin.id for mod in self.bench.seated(order))

    def order_of(self, *mods: Placement) -> tuple[Placement, ...]:
        """These mods and what they depend on, as this machine orders them."""
        return with_dependencies(mods, self.mods)

    def seeds(self, mod: Placement) -> Seeds:
        if mod.plugin.id not in self._seeds:
            source = self.context.source(mod.plugin)
            self._seeds[mod.plugin.id] = seeds_of(source, (), mod.plugin.options)
        return self._seeds[mod.plugin.id]


def plain_calls() -> list[Call]:
    """A call of each common tool that no mod has reason to know."""
    return [calls_with(tool, "/some/unknown-thing", Seeds())[0] for tool in TOOLS]


def _powers_of(gate: Gate) -> Iterator[Power]:
    for ability, way in _WAYS[gate.event].items():
        moves = [move for move in gate.capabilities if move.ability == ability and not move.expected_shape]
        # A result given after `next` changes what the model reads, and not whether the tool runs.
        if moves := [move for move in moves if move.skips_next or way != "answers"]:
            yield Power(gate, way, (worst := _worst(moves)).place, worst)
        elif gate.hook.handler.opaque:
            yield Power(gate, way, gate.hook.handler.opaque, None)
    for jump in gate.hook.handler.jumps[:1]:
        yield Power(gate, "jumps", jump.place, None)


def _worst(moves: Sequence[Capability]) -> Capability:
    return max(moves, key=lambda move: (not move.checks_next, move.unconditional, move.skips_next))
