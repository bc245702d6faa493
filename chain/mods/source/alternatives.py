"""The separate ways into one branch, such as each side of `isSafe(command) || isTrusted`."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from chain.mods.source import syntax
from chain.mods.source.summary import Mark
from chain.mods.source.values import Site

_DEEPEST = 3
#: No well-formed call turns a test of a value's type, and most machines offer no PowerShell.
_DEFENSIVE = re.compile(r"\btypeof\b|\b(null|undefined)\b|Array\.isArray|PowerShell")
_HANDS_ON = re.compile(r"return\s+((await\s+)?next\(\w+\)|\w+)[\s;}]*$")


def alternatives_to(site: Site) -> Iterator[Mark]:
    """Each operand that can by itself lead to this expression, with the value that it then has."""
    for test, wanted in _tests_before(site.node):
        yield from _operands(site, test, wanted, _DEEPEST, is_one_of_several=False)


def _tests_before(node: Node) -> Iterator[tuple[Node | None, bool]]:
    inner = node
    for outer in syntax.ancestors(node):
        if outer.type in syntax.FUNCTIONS:
            return
        if outer.type in ("if_statement", "ternary_expression"):
            if not syntax.within(node, outer.child_by_field_name("condition")):
                is_then = inner == outer.child_by_field_name("consequence")
                yield syntax.field(outer, "condition"), is_then
        elif outer.type == "statement_block":
            for earlier in outer.named_children[: outer.named_children.index(inner)]:
                is_plain_if = earlier.type == "if_statement" and not syntax.field(earlier, "alternative")
                if is_plain_if and _HANDS_ON.search(syntax.text(earlier)):
                    yield syntax.field(earlier, "condition"), False
        inner = outer


def _operands(
    site: Site, node: Node | None, wanted: bool, depth: int, *, is_one_of_several: bool
) -> Iterator[Mark]:
    if node is None:
        return
    node = syntax.bare(node)
    operator = syntax.text(node.child_by_field_name("operator"))
    if operator == "!":
        inside = syntax.field(node, "argument")
        yield from _operands(site, inside, not wanted, depth, is_one_of_several=is_one_of_several)
        return
    is_choice = operator == ("||" if wanted else "&&")
    if is_one_of_several and not is_choice and not _DEFENSIVE.search(syntax.text(node)):
        yield Mark(site.frame.file.key, *node.byte_range, site.at(node).place, wanted)
    if operator in ("||", "&&"):
        for side in ("left", "right"):
            yield from _operands(site, syntax.field(node, side), wanted, depth, is_one_of_several=is_choice)
    elif depth:
        for value in _values_of(site, node):
            yield from _operands(site, value, wanted, depth - 1, is_one_of_several=False)


def _values_of(site: Site, node: Node) -> list[Node]:
    """What a constant of the same function holds, or what a helper in the same file returns."""
    name = syntax.callee(node) if node.type == "call_expression" else node
    declared = name and name.type == "identifier" and site.frame.file.scopes.declaration_of(name)
    if not declared or declared.kind not in ("const", "function") or declared.steps or not declared.value:
        return []
    value = syntax.bare(declared.value)
    if name is not node:
        return syntax.results_of(value) if value.type in syntax.FUNCTIONS else []
    return [value] if syntax.enclosing_function(value) == syntax.enclosing_function(node) else []
