"""Control flow: the conditions and statements that come before an expression."""

from collections.abc import Iterator

from tree_sitter import Node

from chain.mods.source import syntax
from chain.mods.source.syntax import field, within

_EXITS = ("return_statement", "throw_statement", "continue_statement", "break_statement")
_TEST_FIELDS = {
    **dict.fromkeys(("if_statement", "ternary_expression", "while_statement"), "condition"),
    "switch_statement": "value",
    "for_in_statement": "right",
}


def conditions(node: Node) -> Iterator[Node]:
    """The tests in its function on which reaching `node` depends. A `catch` clause counts as one."""
    inner = node
    for outer in syntax.ancestors(node):
        if outer.type in syntax.FUNCTIONS:
            return
        if guard := _guard(outer, node):
            yield guard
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
        if outer.type in syntax.FUNCTIONS or _guard(outer, earlier):
            return False
        if within(later, outer):
            handled = outer.type == "try_statement" and within(later, field(outer, "handler"))
            return inner.end_byte <= later.start_byte and not handled
        if outer.type in _EXITS:
            return False
        inner = outer
    return False


def may_be_jumped_over(earlier: Node, later: Node) -> bool:
    """Whether an error before `earlier`, caught or held back by `finally`, can still lead to `later`."""
    for outer in syntax.ancestors(earlier):
        if within(later, outer) and outer.type != "try_statement":
            break
        body = field(outer, "body") if outer.type == "try_statement" else None
        if body and within(earlier, body) and not within(later, body):
            first = syntax.parts(body)[0]
            if not within(earlier, first):
                return True
    return False


def _guard(outer: Node, inner: Node) -> Node | None:
    """The test or `catch` clause by which `outer` decides whether `inner` is evaluated."""
    if (test := _test_of(outer)) and not within(inner, test):
        return test
    return outer if outer.type == "catch_clause" else None


def _test_of(node: Node) -> Node | None:
    if node.type in _TEST_FIELDS:
        return field(node, _TEST_FIELDS[node.type])
    return field(node, "left") if syntax.is_logical(node) else None


def _early_exits(statement: Node) -> Iterator[Node]:
    for inner in syntax.statements_in(statement):
        if (test := _test_of(inner)) and any(each.type in _EXITS for each in syntax.statements_in(inner)):
            yield test
