"""One search for a target, through a program's options, variables and files."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from chain.errors import InputError
from chain.shell.disk import is_pattern, normalised
from chain.shell.environment import Unknown
from chain.shell.invocation import Invocation
from chain.shell.scope import SAVED
from chain.shell.unknowns import MARK

T = TypeVar("T")

_MAX_OUTCOMES = 32


class UnknownTargetError(Exception):
    """The target cannot be known. The message says why, and quotes no value."""


class Store(NamedTuple):
    """Where a program keeps a choice between commands, and how to read it from there."""

    place: Callable[["Lookup"], str]
    read: Callable[["Lookup", str], str | None]


class Outcome(NamedTuple):
    values: tuple[str, ...]
    #: Why there may be other values too.
    unknown: str = ""


class Lookup:
    """Finders are plain code. Where the shell's state leaves a choice, they are run once for each."""

    def __init__(self, call: Invocation) -> None:
        self.call, self.arguments = call, call.arguments
        self._choices: list[int] = []
        self._counts: list[int] = []

    def outcomes(self, find: Callable[["Lookup"], Iterable[str]]) -> list[Outcome]:
        found: list[Outcome] = []
        self._choices = []
        while len(found) < _MAX_OUTCOMES:
            self.call.shell.step()
            self._counts = []
            values, why = [], ""
            try:
                for value in find(self):
                    values.append(self.known(value))
            except UnknownTargetError as error:
                why = self.call.shell.unknowns.shown(str(error))
            except OSError as error:
                why = f"{error.filename} cannot be read"
            found.append(Outcome(tuple(dict.fromkeys(values)), why))
            while self._choices and self._choices[-1] + 1 == self._counts[len(self._choices) - 1]:
                self._choices.pop()
            if not self._choices:
                return list(dict.fromkeys(found))
            self._choices[-1] += 1
        return [Outcome((), "it depends on too many earlier commands")]

    def choose(self, options: Sequence[T]) -> T:
        if len(options) == 1:
            return options[0]
        self._counts.append(len(options))
        if len(self._choices) < len(self._counts):
            self._choices.append(0)
        return options[self._choices[len(self._counts) - 1]]

    def known(self, text: str) -> str:
        if MARK in text:
            raise UnknownTargetError("it is known only at run time")
        return text

    def option(self, name: str) -> str | None:
        """The last value given to an option."""
        values = self.arguments.values(name)
        return self.known(values[-1]) if values else None

    def variable(self, name: str) -> str | None:
        value = self.choose(self.call.shell.environment.values(name))
        if isinstance(value, Unknown):
            raise UnknownTargetError(value.why)
        return value

    def home(self) -> str:
        return self.variable("HOME") or self.call.shell.disk.home

    def path(self, path: str = ".") -> str:
        """The absolute path, from the folder in which the program works."""
        shell = self.call.shell
        path = normalised(shell.disk.joined(self.call.folder or shell.cwd, path))
        if MARK in path or (is_pattern(path) and not shell.disk.exists(path)):
            raise UnknownTargetError(f"the path {path} is known only at run time")
        return path

    def exists(self, path: str) -> bool:
        return self.call.shell.disk.exists(path)

    def text(self, path: str) -> str | None:
        """A file's text, or None if there is no such file."""
        disk = self.call.shell.disk
        if self.call.context.remote:
            raise UnknownTargetError("the program runs on another machine")
        if disk.is_changed(path):
            raise UnknownTargetError(f"the command changes {path} first")
        if path not in disk.texts:
            try:
                content = disk.files.read(path) if disk.files and path != "/dev/null" else None
                disk.texts[path] = None if content is None else content.decode("utf-8-sig")
            except (OSError, InputError, UnicodeDecodeError):
                raise UnknownTargetError(f"{path} cannot be read") from None
        self.call.shell.spend(len(disk.texts[path] or "") // 1000)
        return disk.texts[path]

    def json(self, path: str) -> dict[str, Any]:
        try:
            data = json.loads((self.text(path) or "").strip() or "{}")
        except (ValueError, RecursionError):
            raise damaged(path) from None
        return checked(data, dict, path)

    def switched(self, kind: str, place: str) -> str | None:
        """What an earlier part of the command saved, if anything."""
        for name in (entry(kind, ""), entry(kind, place)):
            if value := self.choose(self.call.shell.scope.choices(name)):
                if len(value) > 1 or MARK in value[0]:
                    raise UnknownTargetError(value[1] if len(value) > 1 else "it is changed in a loop")
                return value[0]
        return None

    def saved(self, kind: str, store: Store) -> str | None:
        place = store.place(self)
        value = self.switched(kind, place)
        return store.read(self, place) if value is None else value


def entry(kind: str, place: str) -> str:
    """The scope's entry for a saved choice: the value, or "" and why it is unknown. No place means any."""
    return f"{SAVED}{kind} {place}"


def damaged(path: str, line: int | None = None) -> UnknownTargetError:
    return UnknownTargetError(f"{path} is damaged" + (f" at line {line}" if line else ""))


def checked(value: object, kind: type[T], path: str) -> T:
    """A part of a file, which must be of that type. One that is missing counts as empty."""
    if value is None:
        return kind()
    if not isinstance(value, kind):
        raise damaged(path)
    return value


def ini_section(lookup: Lookup, path: str, section: str) -> dict[str, str | None]:
    import configparser

    parser = configparser.RawConfigParser(strict=False, allow_no_value=True)
    try:
        parser.read_file((lookup.text(path) or "").splitlines())
    except configparser.Error:
        raise damaged(path) from None
    return dict(parser.items(section)) if parser.has_section(section) else {}


def present(*values: str | None) -> Iterator[str]:
    return filter(None, values)
