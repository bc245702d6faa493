"""A machine's mods by their part in a tool call: guards, and hooks that may override a guard."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from authz.agents.config import SEAT_ID
from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Example
from authz.analysis.search.loaded_mod import with_dependencies
from authz.analysis.search.orders import ids
from authz.analysis.search.results import Order
from authz.analysis.search.runner import ChainRunner
from authz.analysis.search.seeds import TOOLS, Seeds, calls_with, seeds_of
from chain.errors import Place
from chain.machine import Machine
from chain.mods.source import Capability, HookSource
from chain.plugins import SEC_DEFAULT, Placement
from chain.run.matching import pattern_fits
from chain.run.tool_matchers import matches_tool, named_tools
from chain.sec_default import sec_default_skips
from chain.trace import Call, Decision

#: The events on which a hook can stop or allow a call, in the order in which they fire.
GATING_EVENTS = ("tool.call", "classic.PreToolUse", "tool.check", "tool.run")

#: `asks` can put a prompt in the place of a deny. `jumps` is `next.to`.
OverrideKind = Literal["approves", "asks", "answers", "rewrites", "jumps"]
_KINDS: dict[str, dict[str, OverrideKind]] = {
    "tool.call": {"answer": "answers", "rewrite": "rewrites"},
    "classic.PreToolUse": {"approve": "approves", "ask": "asks", "rewrite": "rewrites"},
    "tool.check": {"approve": "approves", "ask": "asks"},
    "tool.run": {"answer": "answers"},
}
#: A verdict that depends on one of these `$` calls cannot be triggered by the tool's input alone.
_OUTSIDE = ("process.", "http.", "fs.", "model.", "mcp.", "ui.ask", "store.", "env.")


class ModHook(NamedTuple):
    """A hook on one of the `GATING_EVENTS`."""

    mod: Placement
    source: HookSource
    event: str

    @property
    def id(self) -> str:
        return self.mod.plugin.id

    @property
    def capabilities(self) -> list[Capability]:
        return [each for behaviour in self.source.behaviours for each in behaviour.capabilities]

    @property
    def objections(self) -> list[Capability]:
        return [each for each in self.capabilities if each.ability in ("deny", "ask")]

    @property
    def strictest(self) -> Decision:
        return "ask" if {capability.ability for capability in self.objections} == {"ask"} else "deny"

    @property
    def depends_on_outside(self) -> bool:
        return any(use.name.startswith(_OUTSIDE) for use in self.source.handler.calls)

    @property
    def is_own_tool(self) -> bool:
        """A hook on a mod's own tool implements that tool, and guards nothing."""
        named = named_tools(self.source)
        return bool(named) and all(tool.startswith(f"mcp__{self.mod.plugin.name}__") for tool in named)

    def matches(self, tool: str) -> bool:
        return matches_tool(self.source, tool)


class Override(NamedTuple):
    """One way in which a hook may loosen a call. `capability` is None if the source does not spell it out."""

    hook: ModHook
    kind: OverrideKind
    place: Place
    capability: Capability | None

    @property
    def ignores_objections(self) -> bool:
        """Whether the source shows it doing so with no regard for what the hooks beneath decided."""
        return self.capability is not None and not self.capability.checks_next and self.kind != "asks"

    @property
    def may_skip_next(self) -> bool:
        return self.capability is None or self.capability.skips_next


class ModSet:
    """One machine's mods that load, lastword's own seat aside. Get it with `context.shared(ModSet)`."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.mods = tuple(mod for mod in context.mods if mod.plugin.id != SEAT_ID)
        self._positions = {mod.plugin.id: at for at, mod in enumerate(context.lineup.mods)}

    @cached_property
    def runner(self) -> ChainRunner:
        # The user may change the mode at any time, and a classifier would leave every outcome unknown.
        return self.runner_on(self.context.machine._replace(permission_mode="default"))

    def runner_on(self, machine: Machine) -> ChainRunner:
        context = self.context
        return ChainRunner(
            "this machine", machine, context.host, settings=context.settings, lineup=context.lineup
        )

    @cached_property
    def hooks(self) -> list[ModHook]:
        return [hook for event in GATING_EVENTS for hook in self.hooks_on(event)]

    @cached_property
    def guards(self) -> list[ModHook]:
        return [hook for hook in self.hooks if hook.source.gating]

    @cached_property
    def overrides(self) -> list[Override]:
        return [override for hook in self.hooks for override in _overrides_of(hook)]

    def hooks_on(self, event: str) -> list[ModHook]:
        """Outermost first."""
        written = (
            ModHook(mod, each, event) for mod in self.mods for each in self.context.source(mod.plugin).hooks
        )
        heard = (hook for hook in written if pattern_fits(hook.source.pattern, event))
        return [hook for hook in heard if not hook.is_own_tool]

    def is_above(self, outer: str, inner: str) -> bool:
        """Whether both mods are in the chain, in this order."""
        at = self._positions
        return outer in at and inner in at and at[outer] < at[inner]

    def is_under_seat(self, mod: str) -> bool:
        """Whether lastword enforces here, and hears this mod."""
        return self.context.is_enforced and self.is_above(SEAT_ID, mod)

    def is_skipped(self, hook: ModHook) -> bool:
        """Whether sec-default skips this hook."""
        return sec_default_skips(hook.event, hook.mod.tier) and self.is_above(SEC_DEFAULT, hook.id)

    def example(self, call: Call, order: Order) -> Example:
        """The order is shown as it was run, with sec-default where this machine seats it."""
        return Example(call, ids(self.runner.with_sec_default(order)))

    def order_of(self, *mods: Placement) -> Order:
        """These mods and what they depend on, as this machine orders them."""
        return with_dependencies(mods, self.mods)

    def seeds(self, mod: Placement) -> Seeds:
        context, plugin = self.context, mod.plugin
        return context.reused(
            ("seeds", plugin.id), lambda: seeds_of(context.source(plugin), (), plugin.options)
        )


def generic_calls() -> list[Call]:
    """A call of each common tool that no mod is likely to treat specially."""
    return [calls_with(tool, "/some/unknown-thing", Seeds())[0] for tool in TOOLS]


def _overrides_of(hook: ModHook) -> Iterator[Override]:
    for ability, kind in _KINDS[hook.event].items():
        capabilities = [
            each for each in hook.capabilities if each.ability == ability and not each.expected_shape
        ]
        # A result given after `next` changes what the model reads, and not whether the tool runs.
        if capabilities := [each for each in capabilities if each.skips_next or kind != "answers"]:
            yield Override(hook, kind, (worst := _worst(capabilities)).place, worst)
        elif hook.source.handler.opaque:
            yield Override(hook, kind, hook.source.handler.opaque, None)
    for jump in hook.source.handler.jumps[:1]:
        yield Override(hook, "jumps", jump.place, None)


def _worst(capabilities: Sequence[Capability]) -> Capability:
    return max(
        capabilities,
        key=lambda capability: (not capability.checks_next, capability.unconditional, capability.skips_next),
    )
