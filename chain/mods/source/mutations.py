"""The assignments and mutations of a variable that the evaluator follows. `changes` finds all others."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from tree_sitter import Node

from chain.mods.source import syntax
from chain.mods.source.files import File
from chain.mods.source.scopes import Declaration, bound_names
from chain.mods.source.syntax import field, text
from chain.mods.source.tracking import helper_receiving

_ADDING_METHODS = ("add", "push", "set")
_STORING_OPERATORS = ("", "??=", "||=", "&&=")
_OBJECTING_KEYS = (None, "ask", "decision", "deny")


class Mutation(NamedTuple):
    """`x = v` gives a value, `x.key = v` an object, `x.push(v)` a list, and `x[k] = v` anything.

    A `scalar` stands for the keys that `{ a, ...x }` leaves out of `x`.
    """

    kind: Literal["value", "object", "list", "scalar", "unknown"]
    file: File
    #: The value, the assignment or the call.
    node: Node
    write: Node
    key: str | None = None


def mutations_of(
    file: File, declared: Declaration, seen: set[Declaration] | None = None
) -> Iterator[Mutation]:
    """Includes mutations by the helpers that the variable is passed to."""
    seen = {declared} if seen is None else seen
    for use in file.uses(declared):
        user = syntax.parent_expression(use)
        if user.type == "call_expression":
            continue
        if user.type != "arguments" and syntax.is_target(use):
            yield from _assigned(file, use, user)
        elif user.type in ("member_expression", "subscript_expression"):
            yield from _through_member(file, user) if field(user, "object") == use else ()
        elif user.type != "arguments" or not (passed := syntax.passed_in(use)):
            continue
        elif passed[1] == 0 and text(syntax.callee(passed[0])) == "Object.assign":
            yield from (Mutation("value", file, each, passed[0]) for each in syntax.arguments(passed[0])[1:])
        elif given := helper_receiving(file, use):
            helper, position = given
            for parameter in helper.file.scopes.declared_in(helper.node).values():
                if parameter.position == position and not parameter.steps and parameter not in seen:
                    seen.add(parameter)
                    changes = mutations_of(helper.file, parameter, seen)
                    yield from (each for each in changes if each.kind in ("object", "list"))


def _stored_by(user: Node) -> Node | None:
    stores = (
        user.type.endswith("assignment_expression") and text(field(user, "operator")) in _STORING_OPERATORS
    )
    return field(user, "right") if stores else None


def _assigned(file: File, use: Node, user: Node) -> Iterator[Mutation]:
    if value := _stored_by(user):
        yield Mutation("value", file, value, user)
    elif syntax.is_assigned(use):
        yield Mutation("unknown", file, user, user)
    else:
        yield from _unpacked(file, use)


def _unpacked(file: File, name: Node) -> Iterator[Mutation]:
    """What the defaults and rests of a pattern add to a name that it declares."""
    inner = name
    while (outer := inner.parent) and outer.type.endswith("_pattern"):
        if default := field(outer, "right"):
            yield Mutation("value" if inner == name else "unknown", file, default, outer)
        elif outer.type == "rest_pattern" and (whole := outer.parent):
            left_out = (steps[0] for _, steps in bound_names(whole) if steps)
            is_plain = whole.type == "object_pattern" and not any(key in _OBJECTING_KEYS for key in left_out)
            yield Mutation("scalar" if is_plain else "unknown", file, outer, outer)
        inner = outer


def _through_member(file: File, member: Node) -> Iterator[Mutation]:
    user, key = syntax.parent_expression(member), syntax.key_read(member)
    if _stored_by(user) and field(user, "left") == member:
        is_known = key not in (None, "__proto__", "then", "toJSON")
        yield Mutation("object" if is_known else "unknown", file, user, user, key)
    elif key in _ADDING_METHODS and (call := syntax.call_of(member)):
        yield Mutation("list", file, call, call)
