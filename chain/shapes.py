"""The shapes that Claude Code demands of values in its files, and where a value departs from one.

These are checked on every run, where pydantic's start-up would cost more than all the reading.
"""

import json
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import NamedTuple

from chain.jsontext import JsonPath, dotted
from chain.trace import Json


class Kind(NamedTuple):
    expected: str
    fits: Callable[[Json], bool]


class ListOf(NamedTuple):
    item: "Shape"


class MapOf(NamedTuple):
    value: "Shape"


class Fields(NamedTuple):
    """An object. Keys that are not named may hold anything."""

    optional: Mapping[str, "Shape"] = MappingProxyType({})
    required: Mapping[str, "Shape"] = MappingProxyType({})


class Tagged(NamedTuple):
    """An object whose `tag` says which of the `variants` it is."""

    tag: str
    variants: Mapping[str, Fields]


Shape = Kind | ListOf | MapOf | Fields | Tagged


class Misfit(NamedTuple):
    path: JsonPath
    complaint: str

    def __str__(self) -> str:
        return f"`{dotted(self.path)}` {self.complaint}" if self.path else f"it {self.complaint}"


def one_of(*values: str) -> Kind:
    return Kind(" or ".join(map(json.dumps, values)), lambda value: value in values)


def either(expected: str, *shapes: Shape) -> Kind:
    return Kind(expected, lambda value: any(misfit(shape, value) is None for shape in shapes))


def is_number(value: Json) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


ANY = Kind("anything", lambda _: True)
STRING = Kind("a string", lambda value: isinstance(value, str))
BOOLEAN = Kind("true or false", lambda value: isinstance(value, bool))
NUMBER = Kind("a number", is_number)
POSITIVE = Kind("a number above 0", lambda value: is_number(value) and value > 0)
COUNT = Kind("a whole number above 0", lambda value: POSITIVE.fits(value) and value % 1 == 0)
STRINGS = ListOf(STRING)
OBJECT = Fields()


def quoted(value: Json) -> str:
    """A value for a message: short ones as written, others by their type."""
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    text = json.dumps(value, ensure_ascii=False)
    return f"`{text}`" if len(text) <= 60 else f"`{text[:57]}...`"


def misfit(shape: Shape, value: Json, path: JsonPath = ()) -> Misfit | None:
    """The first way in which `value` does not have `shape`, if any."""
    if isinstance(shape, Kind):
        return None if shape.fits(value) else Misfit(path, f"must be {shape.expected}, not {quoted(value)}")
    container, name = (list, "a list") if isinstance(shape, ListOf) else (dict, "an object")
    if not isinstance(value, container):
        return Misfit(path, f"must be {name}, not {quoted(value)}")
    inner = (misfit(part, item, (*path, key)) for key, part, item in _parts(shape, value))
    return _lacking(shape, value, path) or next(filter(None, inner), None)


def _lacking(shape: Shape, value: Json, path: JsonPath) -> Misfit | None:
    if isinstance(shape, Tagged):
        tag = Fields(required={shape.tag: one_of(*shape.variants)})
        return misfit(tag, value, path) or misfit(shape.variants[value[shape.tag]], value, path)
    required = shape.required if isinstance(shape, Fields) else ()
    return next((Misfit(path, f"lacks `{key}`") for key in required if key not in value), None)


def _parts(shape: Shape, value: Json) -> list[tuple[str | int, Shape, Json]]:
    if isinstance(shape, ListOf):
        return [(index, shape.item, item) for index, item in enumerate(value)]
    if isinstance(shape, MapOf):
        return [(key, shape.value, item) for key, item in value.items()]
    if isinstance(shape, Fields):
        known = {**shape.optional, **shape.required}
        return [(key, known[key], item) for key, item in value.items() if key in known]
    return []
