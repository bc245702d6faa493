"""What is known about programs, read from `data/programs/`. data/README.md gives the format."""

import os
import re
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from importlib import import_module
from typing import Any, NamedTuple

_DATA = os.path.join(os.path.dirname(__file__), "data")
#: Operands of these roles end the program's own flags.
FINAL_ROLES = ("subcommand", "command", "line", "template", "arguments")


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


class Program:
    """One table of the data."""

    def __init__(self, key: str, table: Mapping[str, Any]) -> None:
        #: The name of its table, like `git push`. Empty for a program that the data does not list.
        self.key = key
        #: The flags that its subcommands take too.
        self.shared = _flags(table.get("shared", ""))
        self.flags = self.shared | _flags(table.get("flags", ""))
        self.roles = roles = _words(table, "operands")
        self.traits = frozenset(_words(table, "traits"))
        self.style = frozenset(_words(table, "style"))
        self.cases = tuple(map(_case, table.get("when", ())))
        self.handlers = _words(table, "handler")
        #: How many operands may come before the one that ends its flags. None if no operand does.
        self.flags_end = next((index for index, role in enumerate(roles) if role in FINAL_ROLES), None)
        #: Its last operands are a command.
        self.wraps = roles[-1:] in (("command",), ("line",), ("template",))
        #: Its first operand is a subcommand.
        self.is_group = roles == ("subcommand",) or "subcommands" in table or bool(key and not table)
        #: The program whose subcommands' tables serve for this one as well.
        self.extends: str = table.get("extends", "")
        spellings = (entry.split("|") for entry in _words(table, "subcommands"))
        #: The full name for each other spelling of a subcommand.
        self.spellings = {word: words[-1] for words in spellings for word in words[:-1]}
        #: By kind of target: where it looks for one, and where it finds the one that it saves for later.
        self.targets: Mapping[str, str] = table.get("targets", {})
        self.switches: Mapping[str, str] = table.get("switches", {})


@cache
def read_data(name: str) -> dict[str, Any]:
    import tomllib

    with open(os.path.join(_DATA, name), "rb") as file:
        return tomllib.load(file)


@cache
def index(folder: str = "programs") -> dict[str, tuple[str, str]]:
    """Each name that the data covers, with the key and the text of its table. Only those used are parsed."""
    found: dict[str, tuple[str, str]] = {}
    for name in sorted(os.listdir(os.path.join(_DATA, folder))):
        if name.endswith(".toml"):
            with open(os.path.join(_DATA, folder, name), encoding="utf-8") as file:
                tables = ("\n" + file.read()).split("\n[")[1:]
            for table in tables:
                header, _, text = table.partition("]\n")
                key = header.strip("'")
                found[key] = entry = (key, text)
                if text.startswith("also"):
                    for other in text.partition("'")[2].lstrip("'").partition("'")[0].split():
                        found[other.replace("+", " ")] = entry
    for name in [name for name in found if " " in name]:
        while (name := name.rpartition(" ")[0]) and name not in found:
            found[name] = (name, "")
    return found


@cache
def target_variables() -> frozenset[str]:
    """Every variable on which some target depends."""
    texts = (text for _, text in index().values() if "targets" in text)
    named = {name for text in texts for name in re.findall(r"\$([A-Z_]+)", text)}
    return frozenset(named.union(read_data("paths.toml")["target_variables"].split()))


@lru_cache(maxsize=1024)
def plain_name(name: str) -> str:
    """A program's name in lower case, without a version or a Windows extension."""
    return name.lower().removesuffix(".exe").removesuffix(".cmd").partition("@")[0].rstrip("0123456789.")


@lru_cache(maxsize=1024)
def program_named(name: str) -> Program:
    """Knows `/bin/RM`, `python3.12`, `rimraf@5`, `mkfs.ext4` and `git-push` by their plain names."""
    known = index()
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


@lru_cache(maxsize=1024)
def actions_of(name: str) -> dict[str, Any] | None:
    """The program's table in `data/actions/`, if it has one."""
    import tomllib

    known = index("actions")
    found = known.get(name) or known.get(plain_name(name))
    return tomllib.loads(found[1]) if found else None


@cache
def function_named(package: str, name: str) -> Callable[..., Any]:
    """The function that the data names as `module.function`. Only the modules in use are imported."""
    module, _, function = name.rpartition(".")
    found: Callable[..., Any] = getattr(import_module(f"chain.shell.{package}.{module}"), function)
    return found


def subcommand_of(program: Program, word: str) -> Program | None:
    """The subcommand's own table, if it has one."""
    for key in (program.key, program.extends):
        for spelling in (word, program.spellings.get(word)):
            if key and spelling and (name := f"{key} {spelling}") in index():
                return _program(name)
    return None


@cache
def _program(name: str) -> Program:
    import tomllib

    key, text = index()[name]
    return Program(key, tomllib.loads(text))


def _flags(entries: str) -> dict[str, Flag]:
    return {spelling: flag for flag in map(_flag, entries.split()) for spelling in flag.spellings}


def _flag(entry: str) -> Flag:
    names, *values = entry.removesuffix("?").split("=")
    spellings = tuple(names.split("|"))
    return Flag(spellings[-1], spellings, tuple(role or "text" for role in values), entry.endswith("?"))


def _case(table: Mapping[str, str]) -> Case:
    some, every, none, traits = (frozenset(_words(table, key)) for key in ("any", "all", "none", "traits"))
    matching, valued = table.get("matching", ""), table.get("valued", "")
    return Case(some, every, none, matching, valued, _words(table, "operands"), traits)


def _words(table: Mapping[str, str], key: str) -> tuple[str, ...]:
    return tuple(table.get(key, "").split())


UNLISTED = Program("", {})
