"""How settings combine."""

from collections.abc import Iterable, Mapping, Sequence

from chain.jsontext import JsonPath, lookup
from chain.settings.schema import ALLOWLISTS, LOCKS
from chain.trace import Json

_NOT_MERGED = ("fallbackModel", "modelPicker")
_ENTRIES_NOT_MERGED = ("extraKnownMarketplaces", "managedMcpServers")


def merge(layers: Iterable[Mapping[str, Json]]) -> dict[str, Json]:
    """Combine settings, weakest first. Objects merge, lists are joined, and a key keeps its first place."""
    merged: dict[str, Json] = {}
    for layer in layers:
        for key, value in layer.items():
            if key in _ENTRIES_NOT_MERGED and isinstance(value, dict) and isinstance(merged.get(key), dict):
                merged[key] = {**merged[key], **value}
            else:
                merged[key] = value if key in _NOT_MERGED else _merged(merged.get(key), value)
    return merged


def merge_sources(sources: list[dict[str, Json]]) -> dict[str, Json]:
    """Combine managed sources, weakest first, as `managedSourcesBehavior: "merge"` does."""
    merged = merge(sources)
    for source in sources:
        merged |= {key: source[key] for key in ALLOWLISTS & source.keys()}
    merged = with_strictest_locks(merged, sources)
    if lookup(merged, "permissions", "defaultMode") != lookup(sources[-1], "permissions", "defaultMode"):
        merged["permissions"] = {key: v for key, v in merged["permissions"].items() if key != "defaultMode"}
    return merged


def with_strictest_locks(merged: dict[str, Json], sources: Sequence[Mapping[str, Json]]) -> dict[str, Json]:
    """The merged settings, with each lock on that any source turns on."""
    for path, restrictive in {**LOCKS, ("disableAllHooks",): True}.items():
        if any(lookup(source, *path) == restrictive for source in sources):
            merged = _merged(merged, nested(path, restrictive))
    return merged


def nested(path: JsonPath, value: Json) -> Json:
    """The settings that hold only this value."""
    return {path[0]: nested(path[1:], value)} if path else value


def _merged(weak: Json, strong: Json) -> Json:
    if isinstance(weak, dict) and isinstance(strong, dict):
        return {**weak, **{key: _merged(weak.get(key), value) for key, value in strong.items()}}
    if isinstance(weak, list) and isinstance(strong, list):
        # JavaScript removes duplicate strings and numbers, but compares objects by identity.
        return list(
            {id(item) if isinstance(item, dict | list) else (item,): item for item in weak + strong}.values()
        )
    return strong
