"""Finds the assignments and mutations of a variable after its declaration."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from tree_sitter import Node

from chain.mods.source import syntax
from chain.mods.source.files import File
from chain.mods.source.scopes import Declaration
from chain.mods.source.syntax import field, text
from chain.mods.source.tracking import helper_receiving

_ADDING_METHODS = ("add", "push", "set", "unshift")


class Mutation(NamedTuple):
    """`x = v` gives a value; `x.key = v` makes an object, `x.push(v)` a list, `x[k] = v` anything."""

    kind: Literal["value", "object", "list", "unknown"]
    file: File
    #: The value, the assignment or the call.
    node: Node
    key: str | None = None


def mutations_of(
    file: File, declared: Declaration, seen: set[Declaration] | None = None
) -> Iterator[Mutation]:
    """Includes mutations by the helpers that the variable is passed to."""
    seen = {declared} if seen is None else seen
    for use in file.uses(declared):
        target, key = syntax.member_of(use) or (use, None)
        user, passed = syntax.parent_expression(target), syntax.passed_in(use)
        if key and _is_assigned(target):
            yield Mutation("object", file, user, key)
        elif _is_assigned(target):
            yield Mutation("value", file, field(user, "right") or user)
        elif key in _ADDING_METHODS and (call := syntax.call_of(target)):
            yield Mutation("list", file, call)
        elif user.type == "subscript_expression" and _is_assigned(user) and field(user, "object") == use:
            yield Mutation("unknown", file, user)
        elif passed and passed[1] == 0 and text(syntax.callee(passed[0])) == "Object.assign":
            yield from (Mutation("value", file, given) for given in syntax.arguments(passed[0])[1:])
        elif given := helper_receiving(file, use):
            helper, position = given
            for parameter in helper.file.scopes.declared_in(helper.node).values():
                if parameter.position == position and not parameter.steps and parameter not in seen:
                    seen.add(parameter)
                    yield from (
                        each for each in mutations_of(helper.file, parameter, seen) if each.kind != "value"
                    )


def _is_assigned(node: Node) -> bool:
    user = syntax.parent_expression(node)
    return user.type.endswith("assignment_expression") and field(user, "left") == node
