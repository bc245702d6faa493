"""Makes a failing case as small as it can be while it still fails in the same way."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from authz.analysis.search.loaded_mod import with_dependencies
from authz.analysis.search.results import Order, Probe
from chain.errors import InputError
from chain.shell.syntax import parse
from chain.steps import Finished, Prompt, Step, Steps
from chain.trace import Call

T = TypeVar("T")
_Texts = tuple[str, ...]

_MOST_SHORTENED = 8
_MOST_TRIES, _LONGEST_TEXT = 200, 20_000
#: A command, with the operator that joins it to the one before.
_COMMAND = re.compile(r"[\s;&|]*[^\n;&|]*[^\s;&|]")
_FIRST_WORD = re.compile(r"[\s;&|]*\S+")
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


def fewest_steps(steps: Steps, holds: Callable[[Steps], bool]) -> Steps:
    """Drop steps, then what a call returns, then the words of each prompt."""
    steps = fewest(steps, holds)
    for at, step in enumerate(steps[:_MOST_SHORTENED]):

        def holds_with(new: Step, at: int = at) -> bool:
            return holds((*steps[:at], new, *steps[at + 1 :]))  # noqa: B023

        if isinstance(step, Finished) and holds_with(step.call):
            step = step.call
        elif isinstance(step, Prompt):
            words = fewest(step.text.split(), lambda rest: bool(rest) and holds_with(Prompt(" ".join(rest))))
            step = Prompt(" ".join(words)) if len(words) < len(step.text.split()) else step
        steps = (*steps[:at], step, *steps[at + 1 :])
    return steps


def shrink(
    order: Order, keep: Order, probe: Probe, fails: Callable[[Order, Probe], bool]
) -> tuple[Order, Probe]:
    """The mods in `keep` stay, and so do those that a remaining mod depends on."""
    others = [mod for mod in order if not any(mod is each for each in keep)]
    needed = fewest(others, lambda rest: fails(with_dependencies((*keep, *rest), order), probe))
    least = with_dependencies((*keep, *needed), order)
    probe = probe._replace(
        answers=fewest(probe.answers, lambda rest: fails(least, probe._replace(answers=rest)))
    )
    probe = probe._replace(
        before=fewest_steps(probe.before, lambda rest: fails(least, probe._replace(before=rest)))
    )
    return least, probe._replace(
        call=shortest(probe.call, lambda call: fails(least, probe._replace(call=call)))
    )


def shortest(call: Call, fails: Callable[[Call], bool]) -> Call:
    """The call with as few arguments, commands and words as still fail."""
    for key in _DISPENSABLE_IN_BASH if call.tool == "Bash" else ():
        without = call._replace(input={name: value for name, value in call.input.items() if name != key})
        call = without if key in call.input and fails(without) else call
    for key, text in call.input.items():
        if (
            isinstance(text, str)
            and len(text) <= _LONGEST_TEXT
            and (key == "command" or key in _TEXT_ARGUMENTS)
        ):
            call = _with_shortest(call, key, fails)
    return call


def _with_shortest(call: Call, key: str, fails: Callable[[Call], bool]) -> Call:
    def given(text: str) -> Call:
        return call._replace(input={**call.input, key: text})

    def still_fails(text: str) -> bool:
        return (key != "command" or _parses(text)) and fails(given(text))

    commands = fewest(
        _COMMAND.findall(call.input[key]), lambda rest: bool(rest) and still_fails(_joined(rest))
    )
    for at, command in enumerate(commands):
        # The first word stays, so that each command is still a call of its program.
        head = found[0] if (found := _FIRST_WORD.match(command)) else command
        before, after = (*commands[:at], head), commands[at + 1 :]
        words = fewest(
            re.findall(r"\s*\S+", command[len(head) :]), partial(_between, still_fails, before, after)
        )
        commands = (*commands[:at], head + "".join(words), *after)
    return given(_joined(commands)) if still_fails(_joined(commands)) else call


def _between(holds: Callable[[str], bool], before: _Texts, after: _Texts, words: _Texts) -> bool:
    return holds(_joined((*before, *words, *after)))


def _joined(parts: _Texts) -> str:
    return "".join(parts).lstrip(" \n;&|")


def _parses(command: str) -> bool:
    try:
        parse(command)
    except InputError:
        return False
    return True
