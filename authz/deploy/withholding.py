"""Mods that withhold a part of `$` that the seat needs. The engine then takes it from the seat too."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from authz.agents.claude import seat_source
from authz.agents.config import SEAT_ID, Config
from chain.errors import Place
from chain.mods.host import Hooks, Host, ModLoadError
from chain.plugins import Placement
from chain.versions import Version

_NOUN = re.compile(r"\$\.(\w+)\.\w+\(")


class Withholder(NamedTuple):
    id: str
    nouns: Sequence[str]
    place: Place

    @property
    def message(self) -> str:
        return f"`{self.id}` withholds {self._names} from every mod, and the seat cannot work without that."

    @property
    def fix(self) -> str:
        return (
            f"Have it leave {self._names} in place, and keep out the mods that call it by a `load` policy "
            "or a `plugin.register` hook."
        )

    @property
    def _names(self) -> str:
        return ", ".join(f"`$.{noun}`" for noun in self.nouns)


def withholders(mods: Sequence[Placement], version: Version) -> list[Withholder]:
    """Only a prepended or appended mod may withhold. Each that hooks `engine.create` is run to see."""
    with Host() as host:
        return list(_find(mods, version, host))


def _find(mods: Sequence[Placement], version: Version, host: Host) -> Iterator[Withholder]:
    for plugin in (mod.plugin for mod in mods if mod.tier != "user" and mod.plugin.id != SEAT_ID):
        source = host.source(plugin)
        creating = [hook for hook in (source.hooks if source else ()) if hook.pattern == "engine.create"]
        try:
            loaded = host.load(plugin, version) if creating else None
        except ModLoadError:
            continue
        if isinstance(loaded, Hooks) and (nouns := sorted(_seat_nouns() & set(loaded.registry.withheld))):
            yield Withholder(plugin.id, nouns, creating[0].place)


def _seat_nouns() -> set[str]:
    # Of the calls that the seat makes for guards, it cannot do without `tool.check`.
    texts = (text for name, text in seat_source.modules([], Config()).items() if name != seat_source.DISPATCH)
    return {"tool", *(noun for text in texts for noun in _NOUN.findall(text))}
