"""A tool's nested input, by path: `message.to` is each address in `{"message": {"to": [...]}}`."""

import json
from collections.abc import Iterable, Iterator, Mapping

from chain.errors import InputError
from chain.trace import Json

MAX_VALUES = 100_000
_LOWER = "lower:"


def as_text(value: Json) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def leaves(fields: Mapping[str, Json]) -> Iterator[tuple[str, str]]:
    """Each plain value as text, with its path. The members of a list share the list's path."""
    pending = list(fields.items())
    for path, value in pending:
        if isinstance(value, Mapping):
            pending += [(f"{path}.{key}", each) for key, each in value.items()]
        elif isinstance(value, list | tuple):
            pending += [(path, each) for each in value]
        else:
            yield path, as_text(value)
        if len(pending) > MAX_VALUES:
            raise InputError(f"its input has more than {MAX_VALUES:,} values")


def named_tags(fields: Mapping[str, Json], names: Iterable[str]) -> dict[str, str]:
    """The tags among `names` that the input has: `to.0.email`, or `lower:` and a path for lower case.

    Cedar cannot join texts, so a name that a policy computes is another tag's value.
    """
    found: dict[str, str] = {}
    for name in (pending := list(names)):
        path = name.removeprefix(_LOWER)
        # A field with a dot in its name must not hide the nested value.
        for value in _at(fields, path.split(".")) or _at(fields, [path]):
            if name not in found:
                found[name] = as_text(value).lower() if name.startswith(_LOWER) else as_text(value)
                pending.append(found[name])
    return found


def _at(value: Json, path: list[str]) -> list[Json]:
    """The one value there, or none."""
    for part in path:
        if isinstance(value, Mapping) and part in value:
            value = value[part]
        elif isinstance(value, list) and part.isdecimal() and len(part) < 10 and int(part) < len(value):
            value = value[int(part)]
        else:
            return []
    return [value]
