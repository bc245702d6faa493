"""The table of options with which a program still only reads."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path


@cache
def _entries() -> Mapping[str, str]:
    text = Path(__file__).with_name("read_only_options.txt").read_text(encoding="utf-8")
    entries = re.findall(r"^([^#\s][^:]*):(.*(?:\n .*)*)", text, re.MULTILINE)
    return {name: options for names, options in entries for name in names.split(", ")}


@cache
def _options_of(name: str) -> Mapping[str, str]:
    """Each option, with the mark for its value: `=`, `#` or none."""
    return {each.rstrip("=#"): each[-1] if each[-1] in "=#" else "" for each in _entries()[name].split()}


def listed_name(argv: Sequence[str]) -> str | None:
    """The table's name for this command, which may take in subcommands."""
    return next((name for count in (3, 2, 1) if (name := " ".join(argv[:count])) in _entries()), None)


def operands(name: str, arguments: Sequence[str]) -> list[str] | None:
    """The arguments that are neither options nor their values. None if an option is not in the table."""
    known, rest = _options_of(name), iter(arguments)
    found: list[str] = []
    for word in rest:
        if word == "--":
            return [*found, *rest]
        if not re.match(r"-[\w-]", word):
            found += [word, *rest] if name == "xargs" else [word]
            continue
        option, equals, value = word.partition("=")
        if (mark := known.get(option)) is None:
            if not _is_cluster(name, word, known):
                return None
        elif mark:
            value = value if equals else next(rest, "--missing")
            if not (value.isdecimal() if mark == "#" else equals or _is_value(option, value)):
                return None
        elif equals:
            return None
    return found


def _is_cluster(name: str, word: str, known: Mapping[str, str]) -> bool:
    if name.startswith("git ") and word[1:].isdecimal():
        return True
    if name in ("grep", "egrep", "fgrep", "rg") and known.get(word[:2]) and word[2:].isdecimal():
        return True
    return all(known.get(f"-{letter}") == "" for letter in word[1:])


def _is_value(option: str, value: str) -> bool:
    return not re.match(r"-[\w-]", value) or (option == "--sort" and value[1].isalpha())
