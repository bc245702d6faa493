"""Operators. Only those that build text and lists are computed."""

import re
from collections.abc import Sequence
from itertools import product

from chain.shell.powershell.heap import Entries, Items, Value, charge
from chain.shell.powershell.state import MAX_ITEMS, State
from chain.shell.unknowns import DECODED, MARK, Origins

_PRECEDENCE = {"..": 6, "-f": 5, "*": 4, "/": 4, "%": 4, "+": 3, "-": 3, "??": 1, "-and": 0, "-or": 0}
_FIELD = re.compile(r"\{(\d{1,3})\}")
_COLLECTION = re.compile(r"[.[](array|arraylist|list|stack|queue|hashset)[][]|\b(\w++\[\])\]$")
_MAX_SPELLINGS = 64


def fold(state: State, operands: Sequence[Value], operators: Sequence[str], lists: Sequence[bool]) -> Value:
    """`lists` says of each operand whether it is written as a list."""
    values, waiting = [(operands[0], lists[0])], list[str]()

    def reduce(level: int) -> None:
        while waiting and _PRECEDENCE.get(waiting[-1], 2) >= level:
            (right, _), (left, is_list) = values.pop(), values.pop()
            values.append((apply(state, waiting.pop(), left, right, is_list=is_list), is_list))

    for operator, operand, is_list in zip(operators, operands[1:], lists[1:], strict=True):
        reduce(_PRECEDENCE.get(operator, 2))
        waiting.append(operator)
        values.append((operand, is_list))
    reduce(0)
    return values[0][0]


def apply(state: State, operator: str, left: Value, right: Value, *, is_list: bool = False) -> Value:
    state.shell.spend(sum(map(len, left + right)))
    is_plain = MARK not in "".join(left + right)
    if operator == "+":
        is_list |= isinstance(left, Items)
        if not is_list and left and right and left[0] in state.tables and right[0] in state.tables:
            pairs = product(_versions(state, left), _versions(state, right))
            return state.new_table(one | other for one, other in pairs)
        if is_list or len(left) != 1:
            return left + right
        if not left[0].isdigit():
            return concatenate(state, [left, right])
    elif operator == "??":
        return left + right if not left or MARK in left[0] else left
    elif operator == "-f" and len(left) == 1:
        state.shell.spend(left[0].count("{") * max(map(len, right), default=0))
        text = _FIELD.sub(lambda found: "".join(right[int(found[1]) :][:1]), left[0])
        return (re.sub(r"\{\d[^{}]{0,40}\}", state.computed(right)[0], text),)
    elif operator == "-join" and len(right) == 1:
        state.shell.spend(len(left) * len(right[0]))
        return (right[0].join(left),)
    elif operator == "-split" and is_plain and right in ((" ",), (",",), (";",)):
        return tuple(part for item in left for part in item.split(right[0]))
    elif operator == "-as":
        return converted(state, "".join(right), left)
    elif operator == "-bxor":
        return decoded(state, left)
    return state.computed(left, right)


def _versions(state: State, value: Value) -> list[Entries]:
    tables = (each for each in state.handles(value) if each in state.tables)
    return [entries for each in tables for entries in state.versions(each)]


def concatenate(state: State, parts: Sequence[Value]) -> Value:
    """A part with several items may be a list or a choice, so it is tried whole and item by item."""
    count = 1
    for part in parts:
        count = min(count * max(len(part), 1), MAX_ITEMS + 1)
    if count > max(_MAX_SPELLINGS, *map(len, parts)):
        parts = [state.computed(part) if part[1:] else part for part in parts]
        count = 1
    charge(state.shell, count)
    state.shell.spend(count * sum(max(map(len, part), default=0) for part in parts))
    whole = "".join(" ".join(map(state.text, part)) for part in parts)
    if count == 1:
        return (whole,)
    return (whole, *("".join(map(state.text, each)) for each in product(*(part or ("",) for part in parts))))


def converted(state: State, cast: str, value: Value) -> Value:
    """The value as another type, which for a list or a table may be a copy."""
    if cast == "[string]":
        return concatenate(state, [value]) if value[1:] else tuple(value)
    if cast.endswith("pscustomobject]") and not isinstance(value, Items):
        return state.copied(value)
    if not (found := _COLLECTION.search(cast)):
        return value
    kind = found[1] or found[2].replace("object[]", "array")
    return value if isinstance(value, Items) and value.kind == kind else state.new_list(value, kind)


def decoded(state: State, source: Value) -> Value:
    return state.computed(source, [state.shell.unknowns.new("decoded", Origins(frozenset({DECODED})))])
