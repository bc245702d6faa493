"""The variables that programs get. Only those that are watched are ever looked up."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from chain.shell.catalog import target_variables
from chain.shell.facts import Doubt, Watch
from chain.shell.scope import SAVED, Scope, Value, export_of
from chain.shell.unknowns import MARK

# What a variable's `export_of` entry may hold. None means that it is exported if it was inherited.
_EXPORTED = ()
_WITHHELD = ("withheld",)
#: Followed by a value that a script on disk gave it, which is kept out of the command's words.
_SOURCED = "sourced"
#: Followed by the reason.
_UNKNOWN = "unknown"

_EXPORT_ALL = "export all"


class Unknown(NamedTuple):
    why: str


class Environment:
    def __init__(self, scope: Scope, home: str, env: Mapping[str, str], watch: Watch) -> None:
        self._scope, self._home, self._env, self.watch = scope, home, env, watch
        self.is_watched = bool(watch.variables or watch.targets)

    @cached_property
    def names(self) -> frozenset[str]:
        return self.watch.variables | target_variables() if self.watch.targets else self.watch.variables

    @cached_property
    def inherited(self) -> Mapping[str, str]:
        env = self.watch.environment() if self.watch.environment else self._env
        return {name: env[name] for name in self.names if name in env} | {"HOME": self._home}

    def values(self, name: str) -> list[str | Unknown | None]:
        """Each value that a program started now may get. None stands for unset."""
        states, values = self._scope.choices(export_of(name)), self._scope.choices(name)
        return list(dict.fromkeys(self._value(name, state, value) for state in states for value in values))

    def report(self, names: Iterable[str]) -> tuple[frozenset[str], tuple[Doubt, ...]]:
        """The variables that are certain, as `NAME=value`, and the others."""
        certain, doubts = [], []
        for name in sorted(names):
            values = self.values(name)
            if unknown := [value for value in values if isinstance(value, Unknown)]:
                doubts.append(Doubt("env", name, unknown[0].why))
            elif len(values) > 1:
                choices = tuple((value,) if isinstance(value, str) else () for value in values)
                doubts.append(Doubt("env", name, "it depends on which commands succeed", choices))
            elif values[0] is not None:
                certain.append(f"{name}={values[0]}")
        return frozenset(certain), tuple(doubts)

    def is_exported(self, name: str) -> bool:
        states = self._scope.choices(export_of(name))
        return any(state == _EXPORTED or (state is None and self._is_inherited(name)) for state in states)

    def export(self, name: str) -> None:
        states = self._scope.choices(export_of(name))
        kept = (state if state and state[0] in (_SOURCED, _UNKNOWN) else _EXPORTED for state in states)
        self._scope.set(export_of(name), *dict.fromkeys(kept))

    def export_all(self, on: bool) -> None:
        """As `set -a` and `set +a` do."""
        self._scope.set(_EXPORT_ALL, () if on else None)

    def assigned(self, name: str) -> None:
        """A value that the command gives replaces one that a script gave."""
        states = self._scope.choices(export_of(name))
        if () in self._scope.choices(_EXPORT_ALL):
            self._scope.set(export_of(name), _EXPORTED)
        elif any(state and state != _WITHHELD for state in states):
            kept = (_EXPORTED if state and state != _WITHHELD else state for state in states)
            self._scope.set(export_of(name), *dict.fromkeys(kept))

    def withhold(self, names: Iterable[str]) -> None:
        for name in names:
            self._scope.set(export_of(name), _WITHHELD)

    def forget(self, why: str) -> None:
        """From here on, any variable may have any value."""
        for name in self.names:
            self._scope.set(export_of(name), (_UNKNOWN, why))

    def adopt(self, other: "Environment") -> None:
        """Takes over the variables and the switched targets of a shell that followed a script."""
        for name in self.names:
            if (values := other.values(name)) != self.values(name):
                self._scope.set(export_of(name), *map(_state, values))
            elif (own := other._scope.choices(name)) != self._scope.choices(name) and name != "HOME":
                # It is set and not exported, and `export NAME` may follow.
                self._scope.set(name, *((MARK,) if value else value for value in own))
        for name in other._scope.changed(0):
            if name.startswith(SAVED):
                self._scope.set(name, *other._scope.choices(name))

    def _is_inherited(self, name: str) -> bool:
        return name in self.names and name in self.inherited

    def _value(self, name: str, state: Value, value: Value) -> str | Unknown | None:
        if state == _WITHHELD or (state is None and name not in self.inherited):
            return None
        if state and state[0] == _UNKNOWN:
            return Unknown(state[1])
        if not state and value is None:
            return self.inherited.get(name)
        text = (state or value or (None,))[-1]
        return Unknown(f"`{name}` is known only at run time") if text and MARK in text else text


def _state(value: str | Unknown | None) -> Value:
    if isinstance(value, Unknown):
        return (_UNKNOWN, value.why)
    return _WITHHELD if value is None else (_SOURCED, value)
