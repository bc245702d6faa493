"""The mods beneath the seat, as `plugin.register` announced them, with what their source says."""

from __future__ import annotations

from bisect import insort
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, get_args

from chain.errors import Place
from chain.mods.source import Behaviour, HookSource, ModSource
from chain.mods.source.summary import Computed
from chain.run.matching import matcher_fits, pattern_fits
from chain.trace import ORGANIZATION_TIERS, Json, Tier

if TYPE_CHECKING:
    from authz.agents.claude.messages import Registration, SavedMod

_TIERS: Sequence[Tier] = get_args(Tier)


class Member(NamedTuple):
    """One mod in the chain."""

    name: str
    id: str
    tier: Tier
    root: str
    module: str
    events: Sequence[str]
    calls: Sequence[str]
    is_organizations: bool
    #: The load of the seat that saw it join. None if it should be in the chain and is not.
    load: str | None


class Hooked(NamedTuple):
    """One hook of one mod."""

    mod: Member
    hook: HookSource


Reader = Callable[[Member], ModSource | None]


class Roster:
    """`load` names this load of the seat. With `managed`, sec-default sits above it."""

    def __init__(self, load: str, saved: Sequence[SavedMod], read: Reader, *, managed: bool) -> None:
        self._load, self._read, self._managed = load, read, managed
        self.members = {mod["name"]: _restored(mod) for mod in saved}
        self._sources: dict[str, ModSource | None] = {}
        self._by_event: dict[tuple[str, bool], list[Hooked]] = {}

    def register(self, e: Registration) -> None:
        """Note a plugin that may load. One that should and does not stays listed, as lost."""
        name, tier, modules, uses = e["name"], e["tier"], e["provides"]["modules"], e["uses"]
        if not modules:
            self.remove(name)
        elif uses["events"]:
            about = (
                e["provenance"],
                tier,
                e["root"],
                modules[0]["path"],
                (*uses["events"],),
                (*uses["calls"],),
            )
            is_new = name not in self.members
            mod = self.members[name] = Member(name, *about, self.is_organizations(tier), self._load)
            self._sources[name] = self._read(mod)
            if is_new:
                self._add_hooks(mod)
                return
        elif name in self.members:
            # A module that does not load arrives with no events.
            self.members[name] = self.members[name]._replace(load=None)
        self._by_event.clear()

    def remove(self, name: str) -> None:
        self.members.pop(name, None)
        self._by_event.clear()

    def forget_lost(self) -> None:
        """The person reloads plugins. A lost mod that is still wanted registers again."""
        for mod in [mod for mod in self.members.values() if mod.load != self._load]:
            self.remove(mod.name)

    def id_of(self, name: str) -> str:
        return self.members[name].id if name in self.members else name

    def name_of(self, mod_id: str) -> str:
        return next((mod.name for mod in self.members.values() if mod.id == mod_id), mod_id)

    def is_organizations(self, tier: Tier) -> bool:
        return self._managed and tier in ORGANIZATION_TIERS

    def source_of(self, mod: Member) -> ModSource | None:
        if mod.name not in self._sources:
            self._sources[mod.name] = self._read(mod)
        return self._sources[mod.name]

    def on(self, event: str, *, lost: bool = False) -> list[Hooked]:
        """The hooks on an event, outermost first; or those that would be, were they not `lost`."""
        if (event, lost) not in self._by_event:
            self._by_event[event, lost] = list(self._find(event, lost))
        return self._by_event[event, lost]

    def fitting(self, event: str, *inputs: Json, lost: bool = False) -> list[Hooked]:
        """Those whose matcher can fit one of these inputs of the event."""
        hooks = self.on(event, lost=lost)
        return [each for each in hooks if any(matcher_fits(each.hook.matcher, e) for e in inputs)]

    def _add_hooks(self, mod: Member) -> None:
        """Mods register one by one, so finding every hook afresh would take quadratic time."""
        hooks = self._hooks_of(mod)
        for (event, lost), known in self._by_event.items():
            for hook in hooks:
                if not lost and pattern_fits(hook.pattern, event):
                    insort(known, Hooked(mod, hook), key=lambda each: _TIERS.index(each.mod.tier))

    def _find(self, event: str, lost: bool) -> Iterator[Hooked]:
        for mod in sorted(self.members.values(), key=lambda mod: _TIERS.index(mod.tier)):
            if (mod.load != self._load) == lost:
                yield from (
                    Hooked(mod, hook) for hook in self._hooks_of(mod) if pattern_fits(hook.pattern, event)
                )

    def _hooks_of(self, mod: Member) -> list[HookSource]:
        source = self.source_of(mod)
        hooks = [hook._replace(matcher=widest(hook.matcher)) for hook in source.hooks] if source else []
        # Where the engine found a hook that the reader did not, it may be a guard of anything.
        place, known = Place(f"{mod.root}/{mod.module}"), {hook.pattern for hook in hooks}
        unread = [event for event in mod.events if event not in known]
        return hooks + [HookSource(event, None, event, place, Behaviour(opaque=place)) for event in unread]


def may_rewrite(hooked: Iterable[Hooked]) -> bool:
    return any("rewrite" in hook.abilities or hook.handler.opaque for _, hook in hooked)


def _restored(saved: SavedMod) -> Member:
    mod = Member(**saved)
    return mod._replace(events=tuple(mod.events), calls=tuple(mod.calls))


def widest(matcher: Json) -> Json:
    """A matcher without the parts that are known only as the mod runs. None fits everything."""
    if isinstance(matcher, Computed):
        return None
    if isinstance(matcher, list) and any(map(_is_computed, matcher)):
        return None
    if isinstance(matcher, Mapping):
        widened = {key: widest(part) for key, part in matcher.items()}
        return {key: part for key, part in widened.items() if part is not None or matcher[key] is None}
    return matcher


def _is_computed(matcher: Json) -> bool:
    return bool(widest(matcher) != matcher)
