"""Follows an object forwards from the expression that creates it, to every expression that may be it."""

from collections.abc import Container
from typing import NamedTuple

from tree_sitter import Node

from chain.mods.source import syntax
from chain.mods.source.files import Binding, File, resolve
from chain.mods.source.origins import calls_of, function_at, global_name
from chain.mods.source.scopes import Steps, bound_names
from chain.mods.source.syntax import field, text

_PASSING = frozenset({"await_expression", "sequence_expression", "ternary_expression"})
_READING = frozenset({
    "binary_expression", "do_statement", "expression_statement", "if_statement", "switch_statement",
    "unary_expression", "while_statement",
})  # fmt: skip
_READING_CALLS = frozenset({
    "Array.isArray", "Boolean", "JSON.stringify", "Object.hasOwn", "Object.keys", "String", "console.error",
    "console.log", "structuredClone",
})  # fmt: skip
_RETURNING_CALLS = frozenset({"Object.freeze", "Promise.all", "Promise.resolve"})
_PROMISE_METHODS = ("then", "catch", "finally")
_MAX_EXPRESSIONS, _MAX_NESTING = 500, 3


class Tracked(NamedTuple):
    """An object, the keys whose change matters, and the keys whose objects count as a part of it."""

    file: File
    node: Node
    #: None is every key.
    keys: frozenset[str] | None
    nested: frozenset[str] | None = frozenset()
    is_list: bool = False


class Aliases:
    """`escapes` says that the object goes where it is not followed, so other expressions may be it too."""

    def __init__(self, tracked: Tracked, copying_calls: Container[Node], hooks: Container[Node]) -> None:
        self.escapes = _has_method(tracked.node)
        #: A member of it is assigned or deleted in sight.
        self.is_written = False
        self._nested, self._copying_calls, self._hooks = tracked.nested, copying_calls, hooks
        #: Expressions, each with the keys that lead from its value to the object.
        self._found: dict[tuple[Node, Steps], None] = {}
        self._pending: list[tuple[File, Node, Steps]] = []
        self._add(tracked.file, tracked.node, ())
        while self._pending:
            self._follow(*self._pending.pop())

    def __contains__(self, node: object) -> bool:
        return (node, ()) in self._found

    def _add(self, file: File, node: Node, path: Steps) -> None:
        if len(path) > _MAX_NESTING or len(self._found) > _MAX_EXPRESSIONS:
            self.escapes = True
        elif (node, path) not in self._found:
            self._found[node, path] = None
            self._pending.append((file, node, path))

    def _follow(self, file: File, node: Node, path: Steps) -> None:
        user = syntax.parent_expression(node)
        if node.type == "shorthand_property_identifier":
            return self._add(file, user, (text(node), *path))
        match user.type:
            case kind if kind in _PASSING or syntax.is_logical(user):
                self._add(file, user, path)
            case "member_expression" | "subscript_expression":
                self._member(file, node, user, path)
            case "variable_declarator" | "assignment_expression" | "augmented_assignment_expression":
                self._assignment(file, node, user, path)
            case "pair" if user.parent:
                self._add(file, user.parent, (syntax.key_name(field(user, "key")), *path))
            case "array":
                self._add(file, user, (None, *path))
            case "spread_element" if user.parent and user.parent.type != "arguments":
                keys = (None,) if self._nested is None else self._nested
                for copied in [path] if path else [(key,) for key in keys]:
                    self._add(file, user.parent, copied)
            case "arguments" if passed := syntax.passed_in(node):
                self._argument(file, *passed, path)
            case "return_statement" | "arrow_function" if function := syntax.enclosing_function(node):
                self._returned(file, function, path)
            case "template_substitution" if user.parent:
                self.escapes |= syntax.parent_expression(user.parent).type == "call_expression"
            case kind:
                self.escapes |= kind not in _READING
        return None

    def _inside(self, path: Steps, key: str | None) -> Steps | None:
        """The path from a member to the object, if there is one."""
        if path:
            return path[1:] if None in (key, path[0]) or key == path[0] else None
        is_part = self._nested is None or key in self._nested or (key is None and bool(self._nested))
        return () if is_part else None

    def _member(self, file: File, node: Node, member: Node, path: Steps) -> None:
        if field(member, "object") != node:
            return
        key = syntax.key_read(member)
        if (call := syntax.call_of(member)) is None:
            self.is_written |= syntax.is_target(member) or syntax.has_token(
                syntax.parent_expression(member), "delete"
            )
            if (inner := self._inside(path, key)) is not None:
                self._add(file, member, inner)
        elif key in _PROMISE_METHODS:
            self._add(file, call, path)
            for callback in syntax.arguments(call)[:1] if key == "then" else ():
                self._enter(file, callback, 0, path)
        else:
            self.escapes = True

    def _assignment(self, file: File, node: Node, assignment: Node, path: Steps) -> None:
        target = field(assignment, "name") or field(assignment, "left")
        if target == node:
            return
        if assignment.type != "variable_declarator":
            self._add(file, assignment, path)
            self.escapes |= target is None or target.type != "identifier"
        self._bind(file, target, path)

    def _bind(self, file: File, pattern: Node | None, path: Steps) -> None:
        for name, steps in bound_names(pattern):
            inner: Steps | None = path
            for step in steps:
                inner = None if inner is None else self._inside(inner, step)
            if inner is None:
                continue
            found = resolve(file, name)
            if not isinstance(found, Binding) or found.declared in found.file.exported.values():
                self.escapes = True
                continue
            self.escapes |= bool(steps) and syntax.parent_expression(name).type == "rest_pattern"
            for use in found.file.uses(found.declared):
                if not syntax.is_target(use):
                    self._add(found.file, use, inner)

    def _argument(self, file: File, call: Node, position: int, path: Steps) -> None:
        called = syntax.callee(call)
        if call in self._copying_calls or (name := global_name(file, called)) in _READING_CALLS:
            return
        if name in _RETURNING_CALLS:
            self._add(file, call, path)
        elif any(given.type == "spread_element" for given in syntax.arguments(call)):
            self.escapes = True
        else:
            self._enter(file, called, position, path)

    def _enter(self, file: File, called: Node | None, position: int, path: Steps) -> None:
        helper = function_at(file, called)
        patterns = [syntax.pattern_of(each) for each in syntax.parameters(helper[1])] if helper else []
        if (
            helper is None
            or any(each.type == "rest_pattern" for each in patterns)
            or any(helper[0].mentions("arguments", helper[1]))
        ):
            self.escapes = True
        elif position < len(patterns):
            self._bind(helper[0], patterns[position], path)

    def _returned(self, file: File, function: Node, path: Steps) -> None:
        passed = syntax.passed_in(function)
        if passed and function in self._hooks:
            return
        called = syntax.callee(passed[0]) if passed else None
        if passed and called and text(field(called, "property")) in _PROMISE_METHODS:
            self._add(file, passed[0], path)
            return
        for call in calls_of(file, function):
            if call is None or syntax.has_token(function, "*"):
                self.escapes = True
            else:
                self._add(file, call, path)


def _has_method(node: Node) -> bool:
    """The language may call a method with no call in the source, and `this` is then the object."""
    values = (field(part, "value") or part for part in syntax.parts(node) if node.type == "object")
    return any(value.type in ("method_definition", "function_expression") for value in values)
