"""Validates values in Claude Code's files against the shapes that it requires.

These are checked on every run, where pydantic's start-up would cost more than all the reading.
"""

import json
from collections.abc import Callable, Iterable, Mapping
from types import MappingProxyType
from typing import NamedTuple

from chain.jsontext import JsonPath, dotted
from chain.trace import Json


class Predicate(NamedTuple):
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


Shape = Predicate | ListOf | MapOf | Fields | Tagged


class ShapeError(NamedTuple):
    path: JsonPath
    problem: str

    def __str__(self) -> str:
        return f"`{dotted(self.path)}` {self.problem}" if self.path else f"it {self.problem}"


def one_of(*values: str) -> Predicate:
    return Predicate(" or ".join(map(json.dumps, values)), lambda value: value in values)


def either(expected: str, *shapes: Shape) -> Predicate:
    return Predicate(expected, lambda value: any(shape_error(shape, value) is None for shape in shapes))


def is_number(value: Json) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


ANY = Predicate("anything", lambda _: True)
STRING = Predicate("a string", lambda value: isinstance(value, str))
BOOLEAN = Predicate("true or false", lambda value: isinstance(value, bool))
NUMBER = Predicate("a number", is_number)
POSITIVE = Predicate("a number above 0", lambda value: is_number(value) and value > 0)
COUNT = Predicate("a whole number above 0", lambda value: POSITIVE.fits(value) and value % 1 == 0)
STRINGS = ListOf(STRING)
OBJECT = Fields()
OPTION_VALUE = either("a string, number, boolean or list of strings", STRING, NUMBER, BOOLEAN, STRINGS)


def quoted(value: Json) -> str:
    """A value for a message: short ones as written, others by their type."""
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    text = json.dumps(value, ensure_ascii=False)
    return f"`{text}`" if len(text) <= 60 else f"`{text[:57]}...`"


def shape_error(shape: Shape, value: Json, path: JsonPath = ()) -> ShapeError | None:
    """The first way in which `value` does not have `shape`, if any."""
    if isinstance(shape, Predicate):
        return None if shape.fits(value) else _mismatch(shape.expected, value, path)
    if isinstance(shape, ListOf):
        if not isinstance(value, list):
            return _mismatch("a list", value, path)
        return _first_error(((index, shape.item) for index in range(len(value))), value, path)
    if not isinstance(value, dict):
        return _mismatch("an object", value, path)
    if isinstance(shape, MapOf):
        return _first_error(((key, shape.value) for key in value), value, path)
    if isinstance(shape, Tagged):
        tag = Fields(required={shape.tag: one_of(*shape.variants)})
        return shape_error(tag, value, path) or shape_error(shape.variants[value[shape.tag]], value, path)
    if missing := [key for key in shape.required if key not in value]:
        return ShapeError(path, f"lacks `{missing[0]}`")
    known = {**shape.optional, **shape.required}
    return _first_error(((key, known[key]) for key in value if key in known), value, path)


def _mismatch(expected: str, value: Json, path: JsonPath) -> ShapeError:
    return ShapeError(path, f"must be {expected}, not {quoted(value)}")


def _first_error(parts: Iterable[tuple[str | int, Shape]], value: Json, path: JsonPath) -> ShapeError | None:
    return next(filter(None, (shape_error(shape, value[key], (*path, key)) for key, shape in parts)), None)
