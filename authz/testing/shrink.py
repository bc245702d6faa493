"""Makes a failing case as small as it can be while it still fails in the same way."""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from authz.testing.model import Order, Probe
from authz.testing.subjects import with_dependencies
from chain.errors import InputError
from chain.shell.syntax import parse
from chain.trace import Call

T = TypeVar("T")

_MOST_TRIES = 200
_SEPARATOR = re.compile(r"\s*(?:&&|\|\||[;|\n])\s*")
_TEXT_ARGUMENTS = ("content", "new_string", "new_source", "prompt")
_DISPENSABLE_IN_BASH = ("description", "timeout", "run_in_background")


def fewest(items: Sequence[T], holds: Callable[[tuple[T, ...]], bool]) -> tuple[T, ...]:
    """Drop ever smaller runs of items for as long as `holds` stays true of the rest."""
    kept, size, tries = tuple(items), len(items), 0
    while size and tries < _MOST_TRIES:
        end = len(kept)
        while end > 0 and tries < _MOST_TRIES:
            start, tries = max(0, end - size), tries + 1
            if holds(rest := kept[:start] + kept[end:]):
                kept = rest
            end = start
        size //= 2
    return kept


def shrink(
    order: Order, keep: Order, probe: Probe, fails: Callable[[Order, Probe], bool]
) -> tuple[Order, Probe]:
    """The mods in `keep` stay, and so do those that a remaining mod depends on."""
    others = [mod for mod in order if not any(mod is each for each in keep)]
    needed = fewest(others, lambda rest: fails(with_dependencies((*keep, *rest), order), probe))
    least = with_dependencies((*keep, *needed), order)
    return least, probe._replace(
        call=_shortest(probe.call, lambda call: fails(least, probe._replace(call=call)))
    )


def _shortest(call: Call, fails: Callable[[Call], bool]) -> Call:
    for key in _DISPENSABLE_IN_BASH if call.tool == "Bash" else ():
        without = call._replace(input={name: value for name, value in call.input.items() if name != key})
        call = without if key in call.input and fails(without) else call
    for key, text in call.input.items():
        if isinstance(text, str) and (key == "command" or key in _TEXT_ARGUMENTS):
            call = _with_shortest(call, key, fails)
    return call


def _with_shortest(call: Call, key: str, fails: Callable[[Call], bool]) -> Call:
    def given(text: str) -> Call:
        return call._replace(input={**call.input, key: text})

    def still_fails(text: str) -> bool:
        return (key != "command" or _parses(text)) and fails(given(text))

    text = call.input[key]
    parts = sorted(_SEPARATOR.split(text), key=len)[:_MOST_TRIES]
    text = next((part for part in parts if part and part != text and still_fails(part)), text)
    # The first word stays, so that a command is still a call of its program.
    first, *words = re.findall(r"\s*\S+", text) or [text]
    kept = fewest(words, lambda rest: still_fails(first + "".join(rest)))
    return given(text if len(kept) == len(words) else first + "".join(kept))


def _parses(command: str) -> bool:
    try:
        parse(command)
    except InputError:
        return False
    return True
