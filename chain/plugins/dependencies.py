"""Plugins' `dependencies`: which are met, and the order that they impose."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from chain.plugins.plugin import Plugin


class _Dependency(NamedTuple):
    name: str
    #: None if a plugin of that name from anywhere will do.
    marketplace: str | None
    versions: str | None

    def is_met_by(self, plugin: Plugin) -> bool:
        kinds = (None, plugin.marketplace)
        return plugin.id.rpartition("@")[0] == self.name and (
            self.marketplace in kinds or plugin.marketplace == "inline"
        )


def unmet(plugins: Sequence[Plugin]) -> Iterator[tuple[Plugin, str]]:
    """The plugins disabled by an unmet dependency, directly or through another plugin, and why."""
    enabled = list(plugins)
    while failing := [(plugin, why) for plugin in enabled if (why := _why_unmet(plugin, enabled))]:
        yield from failing
        lost = {plugin.id for plugin, _ in failing}
        enabled = [plugin for plugin in enabled if plugin.id not in lost]


def dependency_edges(plugins: Sequence[Plugin]) -> list[tuple[int, int]]:
    """The index of each plugin, paired with that of each one that it depends on."""
    return [
        (first, second)
        for first, plugin in enumerate(plugins)
        for needed in _dependencies(plugin)
        for second, other in enumerate(plugins)
        if first != second and needed.is_met_by(other)
    ]


def _dependencies(plugin: Plugin) -> Iterator[_Dependency]:
    default_marketplace = None if plugin.marketplace in ("inline", "skills-dir") else plugin.marketplace
    for item in plugin.manifest.get("dependencies", ()):
        if isinstance(item, str):
            name, marketplace, *_ = [*item.split("@"), ""]
            yield _Dependency(
                name, marketplace if marketplace[:1] not in ("", "^") else default_marketplace, None
            )
        else:
            yield _Dependency(item["name"], item.get("marketplace", default_marketplace), item.get("version"))


def _why_unmet(plugin: Plugin, enabled: Sequence[Plugin]) -> str | None:
    for needed in _dependencies(plugin):
        if needed.marketplace == "builtin":
            continue
        if (other := next(filter(needed.is_met_by, enabled), None)) is None:
            return f"it depends on `{needed.name}`, which is not enabled"
        versions = needed.versions if needed.marketplace == other.marketplace else None
        if versions and not _satisfies(other, versions):
            found = other.manifest.get("version")
            return f"it needs `{needed.name}` at `{needed.versions}`, and finds `{found}`"
    return None


def _satisfies(plugin: Plugin, versions: str) -> bool:
    import nodesemver  # type: ignore[import-untyped]

    try:
        return bool(nodesemver.satisfies(plugin.manifest.get("version", ""), versions, loose=True))
    except (ValueError, TypeError):
        return False
