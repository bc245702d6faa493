"""The values and names written in a mod, which hint at the calls that it looks for."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from tree_sitter import Node

from chain.errors import Place
from chain.mods.hooks import Regex
from chain.mods.source import syntax
from chain.mods.source.matchers import regex_of
from chain.mods.source.scopes import bound_names
from chain.mods.source.summary import ModSource

_NOT_VALUES = ("import_statement", "type_annotation", "type_alias_declaration", "interface_declaration")
_CALLS = ("new_expression", "call_expression")


class Literals(NamedTuple):
    """Each kind in the order written."""

    strings: tuple[str, ...] = ()
    #: With those made by `RegExp("...")`.
    regexes: tuple[Regex, ...] = ()
    #: The fixed parts of each template that has a substitution.
    templates: tuple[tuple[str, ...], ...] = ()
    numbers: tuple[int, ...] = ()
    #: The keys of its objects, which may be a table of commands.
    keys: tuple[str, ...] = ()
    #: The properties that it reads and does not call, among them a tool's arguments.
    properties: tuple[str, ...] = ()


def literals_in(source: ModSource) -> Literals:
    """This walks every node, which reading a mod does not."""
    nodes = [
        node
        for name, code in source.files.items()
        for node in _value_nodes(syntax.parse(name, code.encode()))
    ]

    def of_type(*types: str) -> list[Node]:
        return [node for node in nodes if node.type in types]

    strings = map(syntax.string_value, of_type("string", "template_string"))
    numbers = (syntax.text(node).replace("_", "") for node in of_type("number"))
    keys = (syntax.key_name(syntax.field(pair, "key")) for pair in of_type("pair"))
    called = set(map(syntax.callee, of_type("call_expression")))
    members = (syntax.field(node, "property") for node in of_type("member_expression") if node not in called)
    unpacked = (
        step for node in of_type("object_pattern") for _, steps in bound_names(node) for step in steps
    )
    return Literals(
        strings=tuple(filter(None, dict.fromkeys(strings))),
        regexes=tuple(filter(None, dict.fromkeys(map(_regex, of_type("regex", *_CALLS))))),
        templates=tuple(parts for parts in map(_fixed_parts, of_type("template_string")) if len(parts) > 1),
        numbers=tuple(dict.fromkeys(int(text) for text in numbers if text.isdecimal() and len(text) < 10)),
        keys=tuple(filter(None, dict.fromkeys(keys))),
        properties=tuple(filter(None, dict.fromkeys((*map(syntax.text, members), *unpacked)))),
    )


class TableEntry(NamedTuple):
    """A string, a pattern or a comparison, and where it stands."""

    #: The outermost array or object that holds it, and its item there. Outside any, both are itself.
    table: Node
    row: Node
    text: str
    place: Place


def table_entries(source: ModSource, root: str) -> dict[str, list[TableEntry]]:
    """Strings and patterns by their value, and comparisons by the site that a watched mod reports."""
    found: dict[str, list[TableEntry]] = {}
    for name, code in source.files.items():
        for node in _value_nodes(syntax.parse(name, code.encode())):
            regex = _regex(node) if node.type in ("regex", *_CALLS) else None
            key = text = regex.source if regex else syntax.string_value(node)
            if node.type == "binary_expression":
                key, text = f"{name}:{node.start_byte}-{node.end_byte}", syntax.text(node)
            if key and text:
                place = Place(f"{root}/{name}", node.start_point.row + 1)
                found.setdefault(key, []).append(TableEntry(*_table_around(node), text, place))
    return found


def _table_around(node: Node) -> tuple[Node, Node]:
    """An object with methods may be a whole mod, so only an array counts from inside a function's body."""
    found, kinds = (node, node), {"array", "object"}
    for inner, outer in pairwise((node, *syntax.ancestors(node))):
        if outer.type == "statement_block":
            kinds = {"array"}
        elif outer.type in kinds:
            found = outer, inner
    return found


def _value_nodes(root: Node) -> Iterator[Node]:
    return syntax.nodes_under(root, lambda node: node.type in _NOT_VALUES or _is_message(node))


def _is_message(node: Node) -> bool:
    """A verdict's `reason` is prose for the model, and nothing that the mod looks for."""
    return node.type == "pair" and syntax.key_name(syntax.field(node, "key")) == "reason"


def _regex(node: Node) -> Regex | None:
    if node.type == "regex":
        return regex_of(node)
    if syntax.text(node.named_children[0]) != "RegExp":
        return None
    pattern, flags, *_ = [*map(syntax.string_value, syntax.arguments(node)), None, None]
    return Regex(pattern, flags or "") if pattern else None


def _fixed_parts(template: Node) -> tuple[str, ...]:
    parts = [""]
    for child in syntax.parts(template):
        if child.type == "template_substitution":
            parts.append("")
        else:
            parts[-1] += syntax.text(child)
    return tuple(map(syntax.unescaped, parts))
