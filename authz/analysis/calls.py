"""Reads tool calls from users' input, and formats them for output."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import BinaryIO

from chain.errors import InputError, Place
from chain.tools import SUMMARY_FIELDS, TOOLS
from chain.trace import Call, Json

MAX_LINE_BYTES = 64 * 2**20
_HINT = 'Give one call a line, in UTF-8, like {"tool": "Bash", "input": {"command": "ls"}}.'


def bash(command: str) -> Call:
    """A call of the Bash tool."""
    return Call("Bash", {"command": command})


def read_calls(path: str) -> Iterable[Call]:
    """The calls in a JSON Lines file, all checked before any is used. `-` streams standard input."""
    if path == "-":
        return _calls_in(sys.stdin.buffer, "<stdin>")
    with open(path, "rb") as file:
        return list(_calls_in(file, path))


def _calls_in(file: BinaryIO, name: str) -> Iterator[Call]:
    found = False
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), b""), 1):
        place = Place(name, number)
        if len(line) == MAX_LINE_BYTES:
            raise InputError(f"the line is over {MAX_LINE_BYTES >> 20} MiB", hint=_HINT, place=place)
        try:
            text = line.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise InputError("the line is not UTF-8 text", hint=_HINT, place=place) from None
        if text.strip():
            found = True
            yield call_from(parse_json(text, place), place)
    if not found:
        raise InputError("there are no calls in it", hint=_HINT, place=Place(name))


def parse_json(text: str, place: Place) -> Json:
    """One line of JSON, or an error that points into it."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        at = place._replace(column=error.pos + 1) if place.line else place
        raise InputError(f"not JSON: {error.msg}", hint=_HINT, place=at) from None
    except (RecursionError, ValueError):
        raise InputError("the JSON is nested too deeply or has too long a number", place=place) from None


def call_from(value: Json, place: Place) -> Call:
    """A call from `{"tool", "input"}`. Other keys are the writer's own notes."""
    if not isinstance(value, Mapping) or not isinstance(value.get("tool"), str) or not value["tool"]:
        raise InputError("a call needs a `tool` name", hint=_HINT, place=place)
    if not isinstance(value.get("input"), Mapping):
        raise InputError("a call needs an `input` object", hint=_HINT, place=place)
    return Call(value["tool"], value["input"])


def call_json(call: Call) -> dict[str, Json]:
    """The inverse of `call_from`."""
    return {"tool": call.tool, "input": dict(call.input)}


def describe(call: Call) -> str:
    """The tool and its main argument, like `Bash(git status)`."""
    main = next((call.input[key] for key in SUMMARY_FIELDS if isinstance(call.input.get(key), str)), None)
    return f"{call.tool}({json.dumps(call.input, ensure_ascii=False) if main is None else main})"


def as_example(call: Call) -> str:
    """The call as a policy's `@match` has it: in the short form, where that reads back the same."""
    main = TOOLS[call.tool].main if call.tool in TOOLS else None
    field, value = next(iter(call.input.items()), (main, ""))
    if len(call.input) == 1 and isinstance(value, str) and value.isprintable() and value == value.strip():
        if (call.tool, field) == ("Bash", main) and not re.match(r"[\[{]|[\w.-]+\(|$", value):
            return value
        if field == main:
            return f"{call.tool}({value})"
        if not main and re.fullmatch(r"(?:[A-Z]\w*|mcp__[\w.-]+) \w+", f"{call.tool} {field}"):
            return f"{call.tool}({field}={value})"
    return json.dumps(call_json(call))
