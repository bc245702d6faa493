"""Reads tool calls and other steps from users' input, and formats them for output."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import BinaryIO

from authz.secrets import masked
from chain.errors import InputError, Place
from chain.steps import Finished, Prompt, Step, Wait
from chain.tools import SUMMARY_FIELDS, TOOLS
from chain.trace import Call, Json

MAX_LINE_BYTES = 64 * 2**20
_YEAR_MS = 366 * 86_400_000
_HINT = 'Give one call a line, in UTF-8, like {"tool": "Bash", "input": {"command": "ls"}}.'


def bash(command: str) -> Call:
    """A call of the Bash tool."""
    return Call("Bash", {"command": command})


def read_steps(path: str) -> Iterable[Step]:
    """The steps in a JSON Lines file, all checked before any is used. `-` streams standard input."""
    if path == "-":
        return _steps_in(sys.stdin.buffer, "<stdin>")
    with open(path, "rb") as file:
        return list(_steps_in(file, path))


def _steps_in(file: BinaryIO, name: str) -> Iterator[Step]:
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
            step = step_from(parse_json(text, place), place)
            found = found or isinstance(step, Call | Finished)
            yield step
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


def step_from(value: Json, place: Place) -> Step:
    """A call, which may have `subagent` and `returns` or `fails`; or `{"prompt"}`; or `{"wait_ms"}`."""

    def text(key: str) -> str | None:
        if key not in value:
            return None
        if isinstance(found := value[key], str) and found.strip():
            return found
        raise InputError(f"`{key}` must be text, and not empty", place=place)

    if isinstance(value, Mapping) and not value.keys() & {"tool", "input"}:
        if {"prompt", "wait_ms"} <= value.keys():
            raise InputError("a step has both `prompt` and `wait_ms`", hint="Make it two steps.", place=place)
        if prompt := text("prompt"):
            return Prompt(prompt)
        if "wait_ms" in value:
            if type(ms := value["wait_ms"]) not in (int, float) or not 0 <= ms <= _YEAR_MS:
                raise InputError("`wait_ms` must be a number of milliseconds, up to a year's", place=place)
            return Wait(ms)
    call = call_from(value, place)._replace(agent=text("subagent"))
    if {"returns", "fails"} <= value.keys():
        raise InputError("a call has both `returns` and `fails`", hint="Keep one.", place=place)
    is_finished = value.keys() & {"returns", "fails"}
    return Finished(call, value.get("returns"), text("fails")) if is_finished else call


def step_json(step: Step) -> dict[str, Json]:
    """The inverse of `step_from`."""
    if isinstance(step, Prompt):
        return {"prompt": step.text}
    if isinstance(step, Wait):
        return {"wait_ms": step.ms}
    if isinstance(step, Finished):
        ending = {"returns": step.returns} if step.fails is None else {"fails": step.fails}
        return step_json(step.call) | ending
    return call_json(step) | ({"subagent": step.agent} if step.agent else {})


def call_json(call: Call) -> dict[str, Json]:
    """The inverse of `call_from`."""
    return {"tool": call.tool, "input": dict(call.input)}


def describe(step: Step) -> str:
    """A call's tool and main argument, like `Bash(git status)`, or another step in a few words."""
    if isinstance(step, Prompt):
        return f"> {step.text}"
    if isinstance(step, Wait):
        return f"{step.ms / 1000:,.10g} s pass"
    if isinstance(step, Finished):
        if step.fails is not None:
            return f"{describe(step.call)}, which fails with `{step.fails}`"
        return describe(step.call) + (f", which gives `{step.returns}`" if step.returns else "")
    return _describe_call(step) + (" by a subagent" if step.agent else "")


def _describe_call(call: Call) -> str:
    call = masked(call)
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
