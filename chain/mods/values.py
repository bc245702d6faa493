"""Values that pass between mods."""

from collections.abc import Mapping

from chain.trace import Json


def copied(value: Json) -> Json:
    """A copy that shares nothing with `value`. Raises TypeError if it is not JSON data."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, dict | Mapping):
        return {key: copied(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [copied(item) for item in value]
    raise TypeError(f"a {type(value).__name__} is not JSON data")
