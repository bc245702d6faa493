"""What a variable is given after its declaration."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from tree_sitter import Node

from chain.mods.source import syntax
from chain.mods.source.files import File
from chain.mods.source.scopes import Declaration
from chain.mods.source.syntax import field, text
from chain.mods.source.tracking import helper_given

_TAKE_AN_ELEMENT = ("add", "push", "set", "unshift")


class Change(NamedTuple):
    """A `value` as in `x = v`, a `key` as in `x.key = v`, an `element` as in `x.push(v)`, or `x[k] = v`."""

    kind: Literal["value", "key", "element", "computed"]
    file: File
    #: The value, the assignment or the call.
    node: Node
    key: str | None = None


def changes_to(file: File, declared: Declaration, seen: set[Declaration] | None = None) -> Iterator[Change]:
    """Those made by the helpers that it is passed to count as well."""
    seen = {declared} if seen is None else seen
    for use in file.uses(declared):
        target, key = syntax.member_of(use) or (use, None)
        user, passed = syntax.holder(target), syntax.passed_in(use)
        if user.type.endswith("assignment_expression") and field(user, "left") == target:
            yield (
                Change("key", file, user, key) if key else Change("value", file, field(user, "right") or user)
            )
        elif key in _TAKE_AN_ELEMENT and (call := syntax.call_of(target)):
            yield Change("element", file, call)
        elif user.type == "subscript_expression" and _is_assigned(user) and field(user, "object") == use:
            yield Change("computed", file, user)
        elif passed and passed[1] == 0 and text(syntax.callee(passed[0])) == "Object.assign":
            yield from (Change("value", file, given) for given in syntax.arguments(passed[0])[1:])
        elif given := helper_given(file, use):
            helper, position = given
            for parameter in helper.file.scopes.declared_in(helper.node).values():
                if parameter.position == position and not parameter.steps and parameter not in seen:
                    seen.add(parameter)
                    yield from (
                        each for each in changes_to(helper.file, parameter, seen) if each.kind != "value"
                    )


def _is_assigned(node: Node) -> bool:
    user = syntax.holder(node)
    return user.type.endswith("assignment_expression") and field(user, "left") == node
