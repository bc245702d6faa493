"""What is known about programs, read from `data/programs/`. docs/shell.md gives the format."""

import os
import re
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any, NamedTuple

_DATA = os.path.join(os.path.dirname(__file__), "data")
#: Operands of these roles end the program's own flags.
FINAL_ROLES = ("subcommand", "command", "line", "arguments")


class Flag(NamedTuple):
    #: The last of its spellings, which by custom is the long one.
    name: str
    spellings: tuple[str, ...] = ()
    #: The role of each value that it takes.
    values: tuple[str, ...] = ()
    #: Its value counts only when attached, as in `-i.bak`.
    optional: bool = False


class Case(NamedTuple):
    """Conditions on one use of a program, and what holds when all are met."""

    any: frozenset[str]
    all: frozenset[str]
    none: frozenset[str]
    #: A regular expression for the operands, joined by spaces.
    matching: str
    #: The same for its flags that have values, each written `--name=value`.
    valued: str
    roles: tuple[str, ...]
    traits: frozenset[str]


class Program(NamedTuple):
    #: The name of its table, like `git push`. Empty for a program that the data does not list.
    key: str = ""
    flags: Mapping[str, Flag] = {}
    roles: tuple[str, ...] = ()
    traits: frozenset[str] = frozenset()
    cases: tuple[Case, ...] = ()
    handlers: tuple[str, ...] = ()
    style: frozenset[str] = frozenset()
    #: How many operands may come before the one that ends its flags. None if no operand does.
    flags_end: int | None = None


UNLISTED = Program()


@cache
def read_data(name: str) -> dict[str, Any]:
    import tomllib

    with open(os.path.join(_DATA, name), "rb") as file:
        return tomllib.load(file)


@cache
def tables() -> dict[str, tuple[str, dict[str, Any]]]:
    """Each name that the data covers, with the key and the content of its table."""
    return {
        name.replace("+", " "): (key, table)
        for file in sorted(os.listdir(os.path.join(_DATA, "programs")))
        if file.endswith(".toml")
        for key, table in read_data(os.path.join("programs", file)).items()
        for name in (key, *table.get("also", "").split())
    }


@lru_cache(maxsize=1024)
def program_named(name: str) -> Program:
    """Knows `/bin/RM`, `python3.12`, `rimraf@5`, `mkfs.ext4` and `git-push` by their plain names."""
    known = tables()
    if name in known:
        return _program(name)
    name = name.rpartition("/")[2].lower().removesuffix(".exe").partition("@")[0]
    for candidate in (
        name,
        name.rstrip("0123456789."),
        re.sub(r"[._].*", "_*", name),
        re.sub("^git-", "git ", name),
    ):
        if candidate in known:
            return _program(candidate)
    return UNLISTED


def subcommand_of(program: Program, word: str) -> Program:
    name = f"{program.key} {word}"
    return _program(name) if name in tables() else UNLISTED


@cache
def _program(name: str) -> Program:
    key, table = tables()[name]
    roles = tuple(table.get("operands", "").split())
    flags = [_flag(entry) for entry in table.get("flags", "").split()]
    return Program(
        key=key,
        flags={spelling: flag for flag in flags for spelling in flag.spellings},
        roles=roles,
        traits=_words(table, "traits"),
        cases=tuple(map(_case, table.get("when", ()))),
        handlers=tuple(table.get("handler", "").split()),
        style=_words(table, "style"),
        flags_end=next((index for index, role in enumerate(roles) if role in FINAL_ROLES), None),
    )


def _flag(entry: str) -> Flag:
    names, *values = entry.removesuffix("?").split("=")
    spellings = tuple(names.split("|"))
    return Flag(spellings[-1], spellings, tuple(role or "text" for role in values), entry.endswith("?"))


def _case(table: dict[str, str]) -> Case:
    return Case(
        any=_words(table, "any"),
        all=_words(table, "all"),
        none=_words(table, "none"),
        matching=table.get("matching", ""),
        valued=table.get("valued", ""),
        roles=tuple(table.get("operands", "").split()),
        traits=_words(table, "traits"),
    )


def _words(table: dict[str, str], key: str) -> frozenset[str]:
    return frozenset(table.get(key, "").split())
