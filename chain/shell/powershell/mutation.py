"""What a list or a hash table holds after it is changed in place."""

import re

from chain.shell.powershell.state import State, Value, charge
from chain.shell.unknowns import MARK

_ADDING = ("add", "addrange", "enqueue", "push", "insert", "insertrange")
_METHODS = (*_ADDING, "remove", "removeat", "pop", "dequeue", "clear", "reverse", "sort")


def after_method(state: State, value: Value, name: str, arguments: list[Value]) -> Value:
    if name not in _METHODS:
        return value
    if len(value) != 1 or value[0] not in state.tables:
        return _list_after(state, value, name, arguments)
    if name == "add" and len(arguments) == 2:
        return with_entry(state, value[0], "".join(arguments[0]).lower(), arguments[1])
    if name == "remove" and arguments:
        return with_entry(state, value[0], "".join(arguments[0]).lower(), None)
    return state.new_table({}) if name == "clear" else value


def with_entry(state: State, handle: str, key: str, value: Value | None) -> Value:
    """The table with the entry set, or without it if `value` is None."""
    table = state.tables[handle]
    charge(state.shell, len(table))
    if value is not None:
        return state.new_table({**table, key: value})
    if MARK in key:
        return state.computed([handle])
    return state.new_table({each: held for each, held in table.items() if each != key})


def with_item(items: Value, index: str, value: Value) -> Value:
    """Where the place is not known, the old item stays too."""
    if (at := _position(items, index)) is None:
        return items + value
    return (*items[:at], *value, *items[at + 1 :])


def _list_after(state: State, items: Value, name: str, arguments: list[Value]) -> Value:
    """Where the places are not known, no item leaves."""
    last = arguments[-1] if arguments else ()
    at = _position(items, "".join(arguments[0]) if arguments else "0")
    if name in _ADDING:
        if name == "push":
            return last + items
        return (*items[:at], *last, *items[at:]) if "insert" in name and at is not None else items + last
    if name == "remove" and len(last) == 1 and last[0] in items and _position(items, "0") == 0:
        at = items.index(last[0])
    elif name == "remove" or at is None:
        if any(item.startswith("-") for item in items):  # Such as `--dry-run`.
            state.shell.gap("a list of options is changed in a way that is not followed")
        return items
    match name:
        case "clear":
            return ()
        case "reverse":
            return items[::-1]
        case "sort":
            return tuple(sorted(items, key=str.lower))
    return (*items[:at], *items[at + 1 :])


def _position(items: Value, index: str) -> int | None:
    """A pattern or an unknown item may stand for many."""
    is_known = re.fullmatch(r"[0-9]{1,9}", index) and not re.search(f"[*{MARK}]", "".join(items))
    return int(index) if is_known else None
