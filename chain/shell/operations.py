"""Traits that several programs share, like `publishes-package`, read from `data/operations.toml`."""

import re
from collections.abc import Collection
from functools import cache
from itertools import combinations
from typing import Any

from chain.shell.arguments import Arguments
from chain.shell.catalog import plain_name, read_data
from chain.shell.facts import MAX_DOUBTS, Doubt, Run

_HELP = ("--help", "-help", "-h")
#: No subcommand or list of tasks is longer, and the cut keeps matching cheap.
_MAX_WORDS = 32
_COMPUTED = re.compile(r"\$\{[^{}]*\}")

_Entry = dict[str, Any]


def with_operations(run: Run, arguments: Arguments, watched: frozenset[str]) -> Run:
    """Adds each watched trait that the run has, and a doubt for each that it may have."""
    name = plain_name(run.program)
    name, start = ("git", [name[4:]]) if name.startswith("git-") else (name, [])
    for trait, entry in _by_program().get(name, ()):
        if trait in watched:
            holds, why = _has_trait(entry, run, arguments, start)
            if why:
                run = run._replace(doubts=(*run.doubts, Doubt("traits", trait, why)))
            elif holds:
                run = run._replace(traits=run.traits | {trait})
    return run


def may_have(program: str, traits: Collection[str]) -> bool:
    """Whether some use of the program has one of these traits."""
    return any(trait in traits for trait, _ in _by_program().get(plain_name(program), ()))


@cache
def _by_program() -> dict[str, list[tuple[str, _Entry]]]:
    found: dict[str, list[tuple[str, _Entry]]] = {}
    for trait, entries in read_data("operations.toml").items():
        for names, entry in entries.items():
            for name in names.split():
                found.setdefault(name, []).append((trait, entry))
    return found


def _has_trait(entry: _Entry, run: Run, arguments: Arguments, start: list[str]) -> tuple[bool, str]:
    """Whether the trait holds, and why that is in doubt, if it is."""
    holds, why = _by_words(entry, run, arguments, start)
    options = [*run.flags, *run.options]
    if "option" in entry and any(re.fullmatch(entry["option"], option, re.DOTALL) for option in options):
        holds, why = True, ""
    if "line" in entry and re.search(entry["line"], " ".join((run.program, *run.words[1:]))):
        holds, why = True, ""
    if not (holds or why):
        return False, ""
    harmless = _help_or_dry_run(entry, run, arguments)
    if harmless is None:
        return holds, why
    before = arguments.options[harmless - 1]
    is_adjacent = before.position + 1 == arguments.options[harmless].position
    if entry.get("greedy") and is_adjacent and not before.flag.spellings and before.value is None:
        return False, _takes_value(before.written)
    return False, ""


def _by_words(entry: _Entry, run: Run, arguments: Arguments, start: list[str]) -> tuple[bool, str]:
    positions = arguments.positional[:_MAX_WORDS]
    if positions and arguments.program.flags_end is not None:
        positions += range(positions[-1] + 1, len(run.words) - 1)[:_MAX_WORDS]
    patterns, is_exception = "|".join(entry.get("only") or entry.get("except", ())), "except" in entry

    def holds_without(dropped: tuple[int, ...]) -> bool:
        words = [*start, *(run.words[at + 1].replace(" ", "_") for at in positions if at not in dropped)]
        if len(arguments.positional) > _MAX_WORDS:
            words.append("${more}")
        if not words:
            return "bare" in entry
        return bool(patterns and re.match(f"(?:{patterns})(?: |$)", " ".join(words))) != is_exception

    plain = holds_without(())
    if plain and not is_exception:
        return True, ""
    guessed = [at for at in positions if at in arguments.guessed]
    for count in range(1, min(len(guessed), MAX_DOUBTS) + 1):
        for dropped in combinations(guessed[:MAX_DOUBTS], count):
            if len(dropped) < len(positions) and holds_without(dropped) != plain:
                return plain, _takes_value(arguments.guessed[dropped[0]])
    if not plain and patterns:
        if guessed[: MAX_DOUBTS + 1] == positions[: MAX_DOUBTS + 1] and len(guessed) > MAX_DOUBTS:
            return False, _takes_value(arguments.guessed[guessed[0]])
        is_computed = not start and positions and _COMPUTED.search(run.words[positions[0] + 1])
        if is_computed and (arguments.outer or not arguments.program.key):
            return False, "the subcommand is known only at run time"
    return plain, ""


def _help_or_dry_run(entry: _Entry, run: Run, arguments: Arguments) -> int | None:
    """The index of the option that makes this use ask for help or a dry run. The last one counts."""
    found = None
    for index, option in enumerate(arguments.options):
        name = option.flag.name
        text = name if option.value is None else f"{name}={option.value}"
        if text in _HELP and run.words[option.position + 1] in _HELP:
            return index
        if "dry_run" in entry and re.fullmatch(entry["dry_run"], text):
            # As in npm's `--dry-run false`.
            is_followed = option.position + 1 in arguments.guessed
            found = None if is_followed and "false" in arguments.operands else index
        elif "dry" in name:
            found = None
    return found


def _takes_value(option: str) -> str:
    return f"it is not known whether `{option[:60]}` takes a value"
