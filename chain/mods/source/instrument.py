"""Rewrites a mod's source so that it reports its comparisons and marks to `js/watch.js`."""

import json
from collections.abc import Iterator, Mapping

from tree_sitter import Node

from chain.mods.source import syntax
from chain.mods.source.summary import Mark

_COMPARISONS = frozenset({"===", "!==", "==", "!=", "<", "<=", ">", ">=", "in"})
_NOTHING = ("null", "undefined")
_NOT_RUN = ("import_statement", "type_annotation", "type_alias_declaration", "enum_declaration")

#: The text to put before a node, and after it.
_Wrapping = tuple[str, str]


def instrumented(name: str, code: str, marks: Mapping[Mark, int]) -> str:
    """Every expression is still evaluated once, in the same order, and on the same line."""
    data = code.encode()
    root = syntax.parse(name, data)
    if root.has_error:
        return code
    numbers: dict[tuple[int, int], list[str]] = {}
    for mark, number in marks.items():
        if mark.file == name:
            numbers.setdefault((mark.start, mark.end), []).append(f"{number}, {json.dumps(mark.truth)}")
    return b"".join(_Rewriter(name, data, numbers).pieces(root)).decode()


class _Rewriter:
    def __init__(self, name: str, data: bytes, marks: dict[tuple[int, int], list[str]]) -> None:
        self._name, self._data, self._marks = name, data, marks
        self._wrappings: dict[Node, _Wrapping] = {}
        self._replacements: dict[Node, str] = {}

    def pieces(self, root: Node) -> Iterator[bytes]:
        at = 0
        # Text stands for what closes a node, with the offset at which it goes.
        pending: list[Node | tuple[int, str]] = [root]
        while pending:
            item = pending.pop()
            offset, text = item if isinstance(item, tuple) else (item.start_byte, self._enter(item, pending))
            if text:
                yield self._data[at:offset] + text.encode()
                at = item.end_byte if isinstance(item, Node) and item in self._replacements else offset
        yield self._data[at:]

    def _enter(self, node: Node, pending: list[Node | tuple[int, str]]) -> str:
        if node in self._replacements:
            return self._replacements[node]
        wrappings = [self._wrappings.pop(node, None)]
        wrappings += ((f" __watch.mark({each}, (", "))") for each in self._marks.pop(node.byte_range, ()))
        wrappings.append(self._wrapping(node))
        found = [each for each in wrappings if each]
        if found:
            pending.append((node.end_byte, "".join(after for _, after in reversed(found))))
        if node.type not in _NOT_RUN:
            pending += reversed(node.children)
        return "".join(before for before, _ in found)

    def _wrapping(self, node: Node) -> _Wrapping | None:
        """How the node itself is wrapped. What must change inside it is noted for later."""
        match node.type:
            case "binary_expression" if _is_comparison(node):
                _, operator, _ = _operands(node)
                self._replacements[operator] = ","
                return f" __watch.compare({self._site(node)}, {syntax.text(operator)!r}, ", ")"
            case "switch_statement" if value := syntax.field(node, "value"):
                labels = (syntax.field(each, "value") for each in syntax.parts(syntax.field(node, "body")))
                cases = [syntax.text(each) for each in labels if each and each.type in ("string", "number")]
                self._wrappings[value] = f"__watch.choose({self._site(node)}, [{', '.join(cases)}], (", "))"
            case "subscript_expression":
                table, key = syntax.field(node, "object"), syntax.field(node, "index")
                # A name can be read twice, where any other expression may have an effect.
                if table and table.type == "identifier" and key and key.type not in ("string", "number"):
                    self._wrappings[key] = f"__watch.key({self._site(node)}, {syntax.text(table)}, (", "))"
            case "member_expression" if node.text == b"JSON.parse":
                self._replacements[node.children[0]] = "__watch"
        return None

    def _site(self, node: Node) -> str:
        return json.dumps(f"{self._name}:{node.start_byte}-{node.end_byte}")


def _operands(node: Node) -> list[Node]:
    return [child for child in node.children if child.type != "comment"]


def _is_comparison(node: Node) -> bool:
    """Tests of a value's type or presence say nothing of what the mod looks for."""
    left, operator, right = _operands(node)
    return operator.type in _COMPARISONS and not any(
        side.type in (*_NOTHING, "private_property_identifier") or syntax.has_token(side, "typeof")
        for side in (left, right)
    )
