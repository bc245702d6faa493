"""What a list or a hash table may hold after it is changed in place."""

import re
from collections.abc import Callable

from chain.shell.powershell.heap import Entries, Items, Value
from chain.shell.powershell.state import MAX_CHOICES, State
from chain.shell.unknowns import MARK

ADDING = ("add", "addrange", "enqueue", "push")
METHODS = (
    *ADDING,
    "insert",
    "insertrange",
    "remove",
    "removeat",
    "pop",
    "dequeue",
    "clear",
    "reverse",
    "sort",
)
#: The key for all the entries of a table that is not followed.
_UNKNOWN = MARK
#: An item that is no option, number or pattern.
_NAME = re.compile(r"[A-Za-z][\w./-]*", re.ASCII)
#: Those of `[array]`, which change their arguments.
STATIC_METHODS = ("reverse", "sort", "copy", "constrainedcopy", "clear", "fill", "resize")


def change_tables(state: State, value: Value, changed: Callable[[Entries], list[Entries]]) -> None:
    """Where the value has several objects, each table may also stay as it is."""
    handles = state.handles(tuple(value))
    for handle in filter(state.tables.__contains__, handles):
        old = state.versions(handle)
        new = [each for entries in old for each in changed(entries)]
        new += old if handles[1:] else []
        # Once it is not followed, it stays so.
        if len(old) > MAX_CHOICES or any(_UNKNOWN in each for each in old):
            new = [_unknown_entries(state, *new)]
        state.change_table(handle, new)


def with_entry(table: Entries, key: str, value: Value) -> Entries:
    """A key that is known only at run time may be another each time."""
    return {**table, key: tuple(dict.fromkeys(table[key] + value)) if MARK in key and key in table else value}


def table_after(state: State, table: Entries, name: str, arguments: list[Value]) -> Entries:
    if name in ("add", "insert") and arguments[1:]:
        key = "".join(arguments[-2]).lower()
        return table if key in table and MARK not in key else with_entry(table, key, arguments[-1])
    if name == "remove" and arguments and MARK not in (key := "".join(arguments[0]).lower()):
        return {each: held for each, held in table.items() if each != key}
    if name in ("remove", "removeat"):
        return _unknown_entries(state, table)
    return {} if name == "clear" else table


def list_after(state: State, items: Value, name: str, arguments: list[Value]) -> list[Value]:
    last = arguments[-1] if arguments else ()
    at = _position(items, "".join(arguments[0])) if arguments else None
    if name in ADDING:
        return [last + items if name == "push" else items + last]
    if name == "clear":
        return [()]
    if name == "reverse" and not arguments:
        return [items[::-1]]
    if "insert" in name:
        return _unordered(state, items + last) if at is None else [items[:at] + last + items[at:]]
    if name == "sort" and not arguments:
        return _sorted(state, items)
    if name == "remove":
        if len(last) == 1 and last[0] not in items and _is_plain(items + last):
            return [items]
        at = _position(items, str(items.index(last[0]))) if len(last) == 1 and last[0] in items else None
    if name not in ("remove", "removeat"):
        return _unordered(state, items)
    if at is not None and _is_plain(items[at : at + 1]):
        return [items[:at] + items[at + 1 :]]
    if len(items) < MAX_CHOICES and all(map(_NAME.fullmatch, items)):
        return [items, *(items[:each] + items[each + 1 :] for each in range(len(items)))]
    return _unordered(state, items)


def with_item(state: State, items: Value, index: str, value: Value) -> list[Value]:
    at = _position(items, index)
    if re.fullmatch(r"-[1-9][0-9]{0,8}", index) and _is_plain(items[int(index) :]):
        at = len(items) - len(items[int(index) :]) if -int(index) <= len(items) else None
    if at is None or at == len(items) or not _is_plain(items[at : at + 1]):
        return _unordered(state, items + value)
    return [items[:at] + value + items[at + 1 :]]


def array_after(state: State, items: Items, name: str, arguments: list[Value]) -> list[Value]:
    if name == "reverse" and not arguments[1:]:
        return [items[::-1] if "list" not in items.kind else items]  # A list is copied into an array first.
    if name == "sort" and not arguments[1:]:
        return _sorted(state, items)
    return _unordered(state, items) if name in ("reverse", "sort") else [items, state.computed(*arguments)]


def _sorted(state: State, items: Value) -> list[Value]:
    """The old order stays possible, since `[array]::Sort` may be given a copy."""
    if all(map(_NAME.fullmatch, items)):
        return [items, tuple(sorted(items, key=str.lower))]
    return _unordered(state, items)


def _unordered(state: State, items: Value) -> list[Value]:
    """Some of the items, in an order that is not known. One that is gone may have been `--dry-run`."""
    return [items, state.computed(items)] if items[1:] else [items]


def _unknown_entries(state: State, *tables: Entries) -> Entries:
    return {_UNKNOWN: state.computed(*(value for table in tables for value in table.values()))}


def _position(items: Value, index: str) -> int | None:
    is_known = re.fullmatch(r"[0-9]{1,9}", index) and int(index) <= len(items)
    return int(index) if is_known and _is_plain(items[: int(index)]) else None


def _is_plain(items: Value) -> bool:
    """A pattern or an unknown item may stand for many."""
    return not re.search(f"[*{MARK}]", "".join(items))
