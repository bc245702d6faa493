"""Finds every place where a mod changes a variable or an object.

A mod imports only its own files, and `$` copies what it is given. So whatever changes is changed by an
assignment in those files, or by one of a few built-in functions that they name.
"""

import re
from collections.abc import Container, Iterator
from typing import Literal, NamedTuple

from tree_sitter import Node

from chain.mods.source import syntax
from chain.mods.source.files import File
from chain.mods.source.syntax import field, parts, text

#: Methods that change the array, map, set or regular expression that they are called on.
_MUTATING_METHODS = frozenset({
    "add", "clear", "compile", "copyWithin", "delete", "fill", "getOrInsert", "getOrInsertComputed", "pop",
    "push", "reverse", "set", "shift", "sort", "splice", "unshift",
})  # fmt: skip
#: Functions of `Object` and `Error` that change their first argument.
_MUTATING_FUNCTIONS = frozenset(
    {"assign", "captureStackTrace", "defineProperties", "defineProperty", "setPrototypeOf"}
)
_INDIRECT_CALLS = frozenset({"apply", "bind", "call"})
_REFLECTION = frozenset({"Function", "Reflect", "__defineGetter__", "__defineSetter__", "eval"})
_WORDS = sorted({*_MUTATING_METHODS, *_MUTATING_FUNCTIONS, *_INDIRECT_CALLS, *_REFLECTION, "Object", "for"})
#: Searching the text is far quicker than walking the tree, and quickest for a pattern with a fixed start.
_OPERATORS = (
    re.compile(rb"=(?![=>])(?<![=!]=)"),
    re.compile(rb"\+\+"),
    re.compile(rb"--"),
    re.compile(rb"\\u"),
    re.compile(rb"\](?=[\s)!]*(?:\?\.)?\s*[(`</]|\s+as\b)"),
)
_DECLARATIONS = (re.compile(rb"const [\w$]+ ="), re.compile(rb"let [\w$]+ ="))


class Write(NamedTuple):
    """`target` is the variable that is assigned, or the object that changes. None could be any object."""

    kind: Literal["variable", "property", "method"]
    file: File
    node: Node
    target: Node | None
    #: The property or the method. None could be any.
    key: str | None = None


def writes_in(file: File, api_calls: Container[Node]) -> Iterator[Write]:
    for leaf in _candidates(file):
        if leaf is None:
            continue
        if not leaf.is_named:
            yield from _by_operator(file, leaf)
        elif leaf.type == "string_fragment" and leaf.parent and _takes_a_method(leaf.parent):
            yield Write("property", file, leaf, None)
        elif "identifier" in leaf.type and (write := _by_name(file, leaf)) and write.node not in api_calls:
            yield write


def _candidates(file: File) -> Iterator[Node | None]:
    declarations = {found.end() for pattern in _DECLARATIONS for found in pattern.finditer(file.data)}
    for pattern in _OPERATORS:
        spans = (found.span() for found in pattern.finditer(file.data) if found.end() not in declarations)
        yield from (file.root.descendant_for_byte_range(*span) for span in spans)
    for word in _WORDS:
        if word in file.source:
            yield from syntax.tokens(word, file.root, file.data)


def _takes_a_method(string: Node) -> bool:
    """`list["push"]`, other than to call it there."""
    user = syntax.parent_expression(string)
    is_key = user.type in ("subscript_expression", "computed_property_name", "pair_pattern")
    return is_key and syntax.string_value(string) in _WORDS and not syntax.call_of(user)


def _by_operator(file: File, token: Node) -> Iterator[Write]:
    node = token.parent or token
    if node.type.endswith("assignment_expression") or (
        node.type == "for_in_statement" and not field(node, "kind")
    ):
        yield from _assigned(file, node, field(node, "left"))
    elif node.type == "update_expression" or token.type == "delete":
        yield from _assigned(file, node, field(node, "argument"))
    elif node.type == "subscript_expression" and (call := syntax.call_of(node)):
        yield Write("method", file, call, field(node, "object"))


def _assigned(file: File, node: Node, target: Node | None) -> Iterator[Write]:
    if target is None:
        return
    if target.type in syntax.NAMES:
        yield Write("variable", file, node, target)
    elif target.type in ("member_expression", "subscript_expression"):
        key = syntax.key_read(target)
        yield Write("property", file, node, field(target, "object"), None if key == "__proto__" else key)
    elif inner := field(target, "left") or field(target, "value"):
        yield from _assigned(file, node, inner)
    else:
        for part in parts(target):
            yield from _assigned(file, node, syntax.bare(part))


def _by_name(file: File, leaf: Node) -> Write | None:
    name, user = text(leaf), leaf.parent or leaf
    anything = Write("property", file, leaf, None)
    if name in _REFLECTION or "\\" in name:
        return None if leaf.type == "type_identifier" else anything
    if name == "Object":
        return None if leaf.type != "identifier" or user.type == "member_expression" else anything
    is_member = user.type == "member_expression" and leaf.type == "property_identifier"
    call = syntax.call_of(user) if is_member else None
    if call is None:
        # Taken from its object, a method can be called on any other.
        is_taken = is_member or user.type.endswith("_pattern")
        if not is_taken or name in _INDIRECT_CALLS:
            return None
        return anything._replace(kind="method") if name in _MUTATING_METHODS else anything
    receiver = field(user, "object")
    if name in _MUTATING_METHODS:
        return Write("method", file, call, receiver, name)
    if name in _MUTATING_FUNCTIONS:
        return Write("property", file, call, next(iter(syntax.arguments(call)), None))
    is_computed = receiver is not None and receiver.type == "subscript_expression"
    return anything._replace(node=call) if is_computed else None
