"""Strict JSON, and where each value is in its text.

Parsing is left to `json`. Positions are worked out only for the containers that someone asks about.
"""

import json
import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from typing import NamedTuple, NoReturn

from chain.trace import Json

#: The keys and indexes that lead to a value.
JsonPath = tuple[str | int, ...]

_BETWEEN = re.compile(r"[ \t\r\n,:]*")
_CONSTANT = re.compile(r'"(?:[^"\\]|\\.)*"|(NaN|-?Infinity)')
# JavaScript has only floats, and Python refuses an integer of thousands of digits.
_DECODER = json.JSONDecoder(parse_int=lambda digits: int(digits) if len(digits) < 300 else float(digits))


class Span(NamedTuple):
    """A value from `start` to `end`. `key_start` is where its key starts, or `start` if it has none."""

    key: str | int
    key_start: int
    start: int
    end: int


def parse(text: str) -> Json:
    """The value of `text`, as JavaScript's `JSON.parse` reads it. Raises JSONDecodeError."""

    def refuse(constant: str) -> NoReturn:
        at = next(found.start() for found in _CONSTANT.finditer(text) if found[1])
        raise json.JSONDecodeError(f"{constant} is not JSON", text, at)

    try:
        return json.loads(text, parse_constant=refuse, parse_int=_DECODER.parse_int)
    except RecursionError:
        raise json.JSONDecodeError("Nested too deeply", text, 0) from None


def lookup(value: Json, *path: str | int) -> Json:
    """The value at `path`, or None if any step is missing or of another type."""
    for key in path:
        if isinstance(value, Mapping):
            value = value.get(key)
        elif isinstance(value, list) and isinstance(key, int) and key < len(value):
            value = value[key]
        else:
            return None
    return value


def dotted(path: JsonPath) -> str:
    """A path as people write it: `permissions.deny[0]`, `enabledPlugins["a@b"]`."""
    steps = (
        f".{key}"
        if isinstance(key, str) and key.isidentifier()
        else f"[{json.dumps(key, ensure_ascii=False)}]"
        for key in path
    )
    return "".join(steps).removeprefix(".")


class JsonText:
    """Finds values in a text that is valid JSON."""

    __slots__ = ("_by_key", "_line_starts", "text")

    def __init__(self, text: str) -> None:
        self.text = text
        self._by_key: dict[int, dict[str | int, Span]] = {}
        self._line_starts: list[int] = []

    @property
    def top(self) -> Span:
        start = self._skip(0)
        return Span("", start, start, len(self.text.rstrip()))

    def members(self, container: Span) -> Iterator[Span]:
        """What an object or array holds, in order, repeated keys included."""
        opener = self.text[container.start : container.start + 1]
        if opener not in ("{", "["):
            return
        key_start, index = self._skip(container.start + 1), 0
        while self.text[key_start] not in "}]":
            key, start = index, key_start
            if opener == "{":
                key, colon = _DECODER.raw_decode(self.text, key_start)
                start = self._skip(colon)
            end = _DECODER.raw_decode(self.text, start)[1]
            yield Span(key, key_start, start, end)
            key_start, index = self._skip(end), index + 1

    def trail(self, path: JsonPath) -> list[Span]:
        """The top value, then each value along `path` as far as it exists. A repeated key's last counts."""
        spans = [self.top]
        for key in path:
            if (start := spans[-1].start) not in self._by_key:
                self._by_key[start] = {member.key: member for member in self.members(spans[-1])}
            if key not in self._by_key[start]:
                break
            spans.append(self._by_key[start][key])
        return spans

    def position(self, offset: int) -> tuple[int, int]:
        """The line and column of an offset, counted from 1."""
        if not self._line_starts:
            self._line_starts = [0, *(found.end() for found in re.finditer(r"\r\n?|\n", self.text))]
        line = bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1

    def _skip(self, offset: int) -> int:
        between = _BETWEEN.match(self.text, offset)
        return between.end() if between else offset
