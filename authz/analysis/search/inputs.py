"""The values in a probe that a search may change: the call's arguments, and the answers to `$` calls."""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from authz.analysis.search.results import Probe
from authz.analysis.search.seeds import Seeds, plain_call
from chain.tools import BUILT_IN
from chain.trace import Json

_MCP_TOOL = re.compile(r"mcp__[\w-]+__[\w-]+")
_MOST_ITEMS = 8


class Input(NamedTuple):
    """One value, and how to put another in its place."""

    #: Such as `command`, `tool` or `$.process.run`.
    name: str
    value: Json
    replaced: Callable[[Json], Probe | None]

    @property
    def is_answer(self) -> bool:
        return self.name.startswith("$.")


def arguments_of(probe: Probe, seeds: Seeds) -> Iterator[Input]:
    call = probe.call

    def with_tool(tool: Json) -> Probe | None:
        if tool in BUILT_IN or (isinstance(tool, str) and _MCP_TOOL.fullmatch(tool)):
            return probe._replace(call=plain_call(tool, seeds)._replace(agent=call.agent))
        return None

    def with_argument(key: str, value: Json) -> Probe | None:
        is_valid = call.tool not in BUILT_IN or (type(value) is type(call.input[key]) and value != "")
        return probe._replace(call=call._replace(input={**call.input, key: value})) if is_valid else None

    yield from (Input(key, value, partial(with_argument, key)) for key, value in call.input.items())
    yield Input("tool", call.tool, with_tool)


def texts_before(probe: Probe) -> Iterator[Input]:
    """The prompts, commands' arguments, outputs and errors of the first earlier steps."""

    def with_text(at: int, field: str, start: str, text: Json) -> Probe | None:
        if not isinstance(text, str) or not (start + text).strip():
            return None
        step = probe.before[at]._replace(**{field: start + text})  # type: ignore[arg-type]
        return probe._replace(before=(*probe.before[:at], step, *probe.before[at + 1 :]))

    for at, step in enumerate(probe.before[:2]):
        for field in ("text", "returns", "fails"):
            if isinstance(text := getattr(step, field, None), str):
                start = f"{text.partition(' ')[0]} " if field == "text" and text.startswith("/") else ""
                yield Input(f"earlier {field}", text[len(start) :], partial(with_text, at, field, start))


def answers_of(probe: Probe, mod: str) -> Iterator[Input]:
    """Each part of the answers that one mod gets, and of any JSON in them."""

    def with_value(at: int, value: Json) -> Probe:
        answers = list(probe.answers)
        answers[at] = answers[at]._replace(value=value)
        return probe._replace(answers=tuple(answers))

    for at, stub in enumerate(probe.answers):
        if stub.mod == mod and stub.reject is None:
            name, put = f"$.{stub.call}{stub.when or ''}", partial(with_value, at)
            yield from _parts(name, stub.value, put, is_parsed=False)


def parsed(text: str) -> Json:
    """The object or list that a text holds, or None."""
    try:
        return json.loads(text) if text.startswith(("{", "[")) else None
    except (ValueError, RecursionError):
        return None


def _parts(
    name: str, value: Json, put: Callable[[Json], Probe | None], *, is_parsed: bool
) -> Iterator[Input]:
    def put_part(key: Json, new: Json) -> Probe | None:
        changed = value.copy()
        changed[key] = new
        return put(changed)

    def put_alike(new: Json) -> Probe | None:
        """The engine gives each field of an answer one type, where JSON may hold anything."""
        if isinstance(value, str):
            return put(new if isinstance(new, str) else json.dumps(new))
        return put(new) if type(new) is type(value) else None

    if isinstance(value, dict | list):
        for key in list(value if isinstance(value, dict) else range(len(value)))[:_MOST_ITEMS]:
            yield from _parts(name, value[key], partial(put_part, key), is_parsed=is_parsed)
        return
    if isinstance(value, str) and not is_parsed and (inside := parsed(value)) is not None:
        yield from _parts(name, inside, put_alike, is_parsed=True)
    yield Input(name, value, put if is_parsed else put_alike)
