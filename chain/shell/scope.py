"""The shell's variables, with every value that each may have, and undo for subshells and branches."""

from collections.abc import Callable, Mapping, Sequence, Set
from itertools import product
from math import prod
from typing import TypeVar

#: The elements of an array. A plain variable has one. None stands for whatever the shell inherited.
Value = tuple[str, ...] | None
Choices = tuple[Value, ...]
Changes = dict[str, Choices]


class Elements(tuple[str, ...]):
    """The value of an array, which zsh tells from text even if it has one element."""

    __slots__ = ()


class AnyElement(Elements):
    """One element of an array, tried as the one that a subscript picks."""

    __slots__ = ()


#: Kept as variables, under names that no variable can have.
CWD = "working folder"
FOLDER_STACK = "folder stack"
POSITIONAL = "@"
#: The entry for each of zsh's options that changes how words expand.
OPTIONS = {
    name: f"option {name}"
    for name in ("shwordsplit", "ksharrays", "rcexpandparam", "extendedglob", "globdots")
}

#: Entries whose names start with this stand for something in a file, so they outlast a subshell.
SAVED = "saved "

_INHERITED: Choices = (None,)
_FEW = 6
_T = TypeVar("_T")


def export_of(name: str) -> str:
    """The entry that is set if `name` is passed on to other programs."""
    return f"export {name}"


def combinations(choices: Changes, limit: int) -> list[dict[str, Value]]:
    """Each combination of the values. With more than `limit`, one variable is varied at a time."""
    if len(choices) < limit and prod(map(len, choices.values())) <= limit:
        return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]
    return [{name: value} for name, values in choices.items() for value in values]


class Scope:
    """Each change is logged, so going back costs only as much as was changed."""

    __slots__ = ("_choices", "_log", "_merge", "_spend", "undecided")

    def __init__(
        self, values: dict[str, str], spend: Callable[[int], None], merge: Callable[[str, Choices], Choices]
    ) -> None:
        self._spend, self._merge = spend, merge
        self._choices: Changes = {name: ((value,),) for name, value in values.items()}
        self._log: list[tuple[str, Choices]] = []
        #: The names that have more than one possible value.
        self.undecided: set[str] = set()

    def choices(self, name: str) -> Choices:
        return self._choices.get(name, _INHERITED)

    def assigned(self, names: Sequence[str]) -> Sequence[str]:
        """Those of the names that may have a value of the command's."""
        return [name for name in names if name in self._choices]

    def set(self, name: str, *choices: Value) -> None:
        self._spend(len(choices))
        self._log.append((name, self._choices.get(name, _INHERITED)))
        self._put(name, choices)

    def mark(self) -> int:
        return len(self._log)

    def undo(self, mark: int) -> Changes:
        """Goes back to the mark, and returns what had changed since."""
        latest: Changes = {}
        while len(self._log) > mark:
            name, before = self._log.pop()
            latest.setdefault(name, self._choices[name])
            self._put(name, before)
        return {name: choices for name, choices in latest.items() if choices != self._choices[name]}

    def leave(self, mark: int) -> None:
        """Ends a subshell that began at the mark."""
        if len(self._log) > mark:
            for name, choices in self.undo(mark).items():
                if name.startswith(SAVED):
                    self.set(name, *choices)

    def trying(self, values: Mapping[str, Value], action: Callable[[], _T]) -> tuple[_T, Changes]:
        """The action's result and its changes when the variables have these values. All is then undone."""
        mark = self.mark()
        for name, value in values.items():
            self.set(name, value)
        chosen = self.mark()
        result, changes = action(), self.undo(chosen)
        self.undo(mark)
        return result, changes

    def copy_from(self, other: "Scope") -> None:
        self._spend(len(other._choices))
        self._choices, self.undecided = dict(other._choices), set(other.undecided)

    def join(self, branches: Sequence[Changes]) -> None:
        """Merges the branches: each variable may have its value from any of them."""
        gathered: dict[str, list[Choices]] = {}
        for changes in branches:
            for name, choices in changes.items():
                gathered.setdefault(name, []).append(choices)
        for name, each in gathered.items():
            if len(each) < len(branches):
                each.insert(0, self.choices(name))
            self._unite(name, each)

    def _unite(self, name: str, each: list[Choices]) -> None:
        values = tuple(dict.fromkeys(value for choices in each for value in choices))
        # A long list stays whole. Only values that multiply are merged.
        multiplies = len(values) > _FEW and len(values) > max(map(len, each)) + len(each)
        self.set(name, *(self._merge(name, values) if multiplies else values))

    def since(self, mark: int) -> Changes:
        """What has changed since the mark."""
        self._spend(len(self._log) - mark)
        return {name: self._choices[name] for name, _ in self._log[mark:]}

    def changed(self, mark: int) -> Set[str]:
        return {name for name, _ in self._log[mark:]}

    def new_since(self, mark: int) -> Set[str]:
        """The names that had no value of the command's at the mark."""
        first = dict(reversed(self._log[mark:]))
        return {name for name, before in first.items() if before == _INHERITED}

    def widen(self, mark: int, names: Set[str]) -> None:
        """Lets each of the names have any value that it has had since the mark."""
        values: dict[str, list[Choices]] = {name: [] for name in names}
        for name, before in self._log[mark:]:
            if name in values:
                values[name].append(before)
        for name, earlier in values.items():
            self._unite(name, [*earlier, self.choices(name)])

    def _put(self, name: str, choices: Choices) -> None:
        self._choices[name] = choices
        if len(choices) > 1:
            self.undecided.add(name)
        else:
            self.undecided.discard(name)
