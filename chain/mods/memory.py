"""`$.store` and `$.state`: values with versions, kept for one session."""

from collections.abc import Mapping

from chain.mods.hooks import RejectedError
from chain.trace import Json


class Memory:
    """Each method takes the calling mod's name and the event's input, and gives the event's result."""

    def __init__(self) -> None:
        self._stores: dict[str, dict[str, tuple[Json, int]]] = {}
        self._state: dict[tuple[str, ...], tuple[Json, int]] = {}
        self._writes = 0

    def store_get(self, mod: str, e: Mapping[str, Json]) -> Json:
        held = _versioned(self._store(mod).get(str(e.get("key"))))
        if not e.get("isVersioned"):
            del held["version"]
        return held

    def store_set(self, mod: str, e: Mapping[str, Json]) -> Json:
        store, key = self._store(mod), str(e.get("key"))
        if is_set := _is_current(store.get(key), e):
            self._writes += 1
            store[key] = (e.get("value"), self._writes)
        return {"value": {"isSet": is_set, "version": _version(store.get(key))}} if "ifVersion" in e else {}

    def store_delete(self, mod: str, e: Mapping[str, Json]) -> Json:
        store, key = self._store(mod), str(e.get("key"))
        if is_gone := _is_current(store.get(key), e):
            store.pop(key, None)
        return (
            {"value": {"isDeleted": is_gone, "version": _version(store.get(key))}} if "ifVersion" in e else {}
        )

    def store_keys(self, mod: str, e: Mapping[str, Json]) -> Json:
        return {"value": list(self._store(mod))}

    def state_get(self, mod: str, e: Mapping[str, Json]) -> Json:
        return {"value": _versioned(self._state.get(_address(e)))}

    def state_set(self, mod: str, e: Mapping[str, Json]) -> Json:
        if e.get("plugin") != mod:
            raise RejectedError(f"$.state.set: denied: only `{e.get('plugin')}` may write its state")
        held = self._state.get(address := _address(e))
        if is_set := _is_current(held, e):
            held = self._state[address] = (e.get("value"), _version(held) + 1)
        return {"value": {"isSet": is_set, "version": _version(held)}}

    def clear_state(self) -> None:
        self._state.clear()

    def stored(self, mod: str) -> dict[str, Json]:
        return {key: value for key, (value, _) in self._store(mod).items()}

    def restore(self, mod: str, values: Mapping[str, Json]) -> None:
        """Make the mod's store hold just these. A value that is there already keeps its version."""
        held = self._store(mod)
        kept = {key: held[key] for key, value in values.items() if key in held and held[key][0] == value}
        self._stores[mod] = {key: kept.get(key, (value, 1)) for key, value in values.items()}

    def previous(self, e: Mapping[str, Json]) -> dict[str, Json]:
        """What a `state.set` event says of the value that it would replace."""
        return {"previous": held[0]} if (held := self._state.get(_address(e))) else {}

    def _store(self, mod: str) -> dict[str, tuple[Json, int]]:
        return self._stores.setdefault(mod, {})


def _address(e: Mapping[str, Json]) -> tuple[str, ...]:
    return tuple(str(e.get(part, "")) for part in ("plugin", "key", "id"))


def _version(held: tuple[Json, int] | None) -> int:
    return held[1] if held else 0


def _versioned(held: tuple[Json, int] | None) -> dict[str, Json]:
    return {"value": held[0], "version": held[1]} if held else {"version": 0}


def _is_current(held: tuple[Json, int] | None, e: Mapping[str, Json]) -> bool:
    return "ifVersion" not in e or bool(e["ifVersion"] == _version(held))
