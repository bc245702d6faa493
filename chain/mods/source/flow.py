"""Control flow: the conditions and statements that come before an expression."""

from collections.abc import Iterator

from tree_sitter import Node

from chain.mods.source import syntax
from chain.mods.source.syntax import field, within

_EXITS = ("return_statement", "throw_statement", "continue_statement", "break_statement")
_BRANCHING = ("if_statement", "ternary_expression", "while_statement")


def conditions(node: Node) -> Iterator[Node]:
    """The tests in its function on which reaching `node` depends. A `catch` clause counts as one."""
    inner = node
    for outer in syntax.ancestors(node):
        if outer.type in syntax.FUNCTIONS:
            return
        if (test := _test_of(outer)) and not within(node, test):
            yield test
        elif outer.type == "catch_clause":
            yield outer
        elif outer.type == "statement_block":
            for earlier in outer.named_children:
                if earlier.start_byte >= inner.start_byte:
                    break
                yield from _early_exits(earlier)
        inner = outer


def always_precedes(earlier: Node, later: Node) -> bool:
    """Whether, in one function, `earlier` has been evaluated whenever `later` is."""
    inner = earlier
    for outer in syntax.ancestors(earlier):
        test = _test_of(outer)
        if (
            outer.type in syntax.FUNCTIONS
            or (test and not within(earlier, test))
            or outer.type == "catch_clause"
        ):
            return False
        if within(later, outer):
            handled = outer.type == "try_statement" and within(later, field(outer, "handler"))
            return inner.end_byte <= later.start_byte and not handled
        if outer.type in _EXITS:
            return False
        inner = outer
    return False


def _test_of(node: Node) -> Node | None:
    if node.type in _BRANCHING:
        return field(node, "condition")
    if node.type == "switch_statement":
        return field(node, "value")
    if node.type == "for_in_statement":
        return field(node, "right")
    if node.type == "binary_expression" and syntax.text(field(node, "operator")) in ("&&", "||", "??"):
        return field(node, "left")
    return None


def _early_exits(statement: Node) -> Iterator[Node]:
    for inner in syntax.statements_in(statement):
        if (test := _test_of(inner)) and any(each.type in _EXITS for each in syntax.statements_in(inner)):
            yield test
