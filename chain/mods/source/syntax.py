"""JavaScript and TypeScript syntax trees, and helpers for their nodes."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import pairwise

import tree_sitter_typescript
from tree_sitter import Language, Node, Parser

FUNCTIONS = frozenset({
    "arrow_function", "function_declaration", "function_expression", "generator_function",
    "generator_function_declaration", "method_definition",
})  # fmt: skip
_WRAPPERS = frozenset({
    "as_expression", "non_null_expression", "parenthesized_expression", "satisfies_expression",
    "type_assertion",
})  # fmt: skip
_PARTS_OF_TYPES = frozenset({
    "call_expression", "formal_parameters", "member_expression", "optional_parameter", "required_parameter",
})  # fmt: skip
NAMES = frozenset({"identifier", "shorthand_property_identifier", "shorthand_property_identifier_pattern"})
_ESCAPE = re.compile(r"\\(?:u\{([0-9a-fA-F]{1,5})\}|u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(\r\n|.))", re.DOTALL)
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": "", "\r\n": ""}


def parse(name: str, data: bytes) -> Node:
    """The tree of a file. `<T>value` is a cast in plain TypeScript, and JSX anywhere else."""
    return Parser(_grammar(jsx=not name.endswith((".ts", ".mts", ".cts")))).parse(data).root_node


@cache
def _grammar(*, jsx: bool) -> Language:
    return Language(
        tree_sitter_typescript.language_tsx() if jsx else tree_sitter_typescript.language_typescript()
    )


def text(node: Node | None) -> str:
    return (node.text or b"").decode() if node is not None else ""


def parts(node: Node | None) -> list[Node]:
    """The named children, without comments."""
    return [child for child in node.named_children if child.type != "comment"] if node else []


def bare(node: Node) -> Node:
    """An expression without the brackets and type casts around it."""
    while node.type in _WRAPPERS and (inside := parts(node)):
        node = inside[-1 if node.type == "type_assertion" else 0]
    return node


def field(node: Node, name: str) -> Node | None:
    child = node.child_by_field_name(name)
    return bare(child) if child and child.type in _WRAPPERS else child


def parent_expression(node: Node) -> Node:
    """The node that uses an expression, past brackets and type casts."""
    parent = node.parent or node
    while parent.type in _WRAPPERS and parent.parent:
        parent = parent.parent
    return parent


def ancestors(node: Node) -> Iterator[Node]:
    while parent := node.parent:
        yield parent
        node = parent


def enclosing_function(node: Node, kinds: frozenset[str] = FUNCTIONS) -> Node | None:
    return next((outer for outer in ancestors(node) if outer.type in kinds), None)


def within(inner: Node, outer: Node | None) -> bool:
    return outer is not None and outer.start_byte <= inner.start_byte and inner.end_byte <= outer.end_byte


def has_token(node: Node, token: str) -> bool:
    return token in [child.type for child in node.children]


def arguments(call: Node) -> list[Node]:
    given = call.child_by_field_name("arguments")
    return [bare(argument) for argument in parts(given)] if given and given.type == "arguments" else []


def callee(call: Node) -> Node | None:
    """What a call calls. The grammar reads `await f<T>(x)` as a call of `await f`."""
    called = field(call, "function")
    return bare(parts(called)[0]) if called and called.type == "await_expression" else called


def call_of(node: Node) -> Node | None:
    """The call whose function is `node`."""
    user = parent_expression(node)
    outer = user.parent if user.type == "await_expression" else None
    if outer and outer.child_by_field_name("function") == user:
        user = outer
    is_call = user.type == "call_expression" and has_token(user, "arguments")
    return user if is_call and callee(user) == node else None


def passed_in(node: Node) -> tuple[Node, int] | None:
    """The call that has `node` as an argument, and its position there."""
    user = parent_expression(node)
    if user.type == "arguments" and user.parent and user.parent.type == "call_expression":
        return user.parent, arguments(user.parent).index(node)
    return None


def member_of(node: Node) -> tuple[Node, str] | None:
    """The expression `node.name` that reads a member of `node`, and that name."""
    user = parent_expression(node)
    if user.type == "member_expression" and field(user, "object") == node:
        return user, text(field(user, "property"))
    return None


def key_read(member: Node) -> str | None:
    """The key of `object.key` or `object["key"]`, unless it is computed."""
    name = field(member, "property")
    return text(name) if name else string_value(field(member, "index"))


def is_target(node: Node) -> bool:
    """Whether a name or a member is declared or assigned where it stands."""
    user = parent_expression(node)
    if user.type.endswith(("assignment_expression", "assignment_pattern", "for_in_statement")):
        return field(user, "left") == node
    if user.type in ("variable_declarator", "required_parameter", "optional_parameter"):
        return field(user, "value") != node
    is_lone_parameter = user.type == "arrow_function" and field(user, "parameter") == node
    return is_lone_parameter or user.type == "update_expression" or user.type.endswith("_pattern")


def is_assigned(node: Node) -> bool:
    """Whether a variable or a member is written where it stands, other than by its declaration."""
    if not is_target(node):
        return False
    user = parent_expression(node)
    while user.type.endswith("_pattern"):
        user = parent_expression(user)
    if user.type == "for_in_statement":
        return not field(user, "kind")
    return user.type.endswith(("assignment_expression", "update_expression"))


def method_call(node: Node, name: str) -> Node | None:
    """The call `node.name(...)`."""
    member = member_of(node)
    return call_of(member[0]) if member and member[1] == name else None


def is_logical(node: Node) -> bool:
    """Whether it is `a && b`, `a || b` or `a ?? b`, whose value is one of its operands."""
    return node.type == "binary_expression" and text(field(node, "operator")) in ("&&", "||", "??")


def home_of(node: Node) -> Node | None:
    """The function that a node is, or lies in."""
    return node if node.type in FUNCTIONS else enclosing_function(node)


def nodes_under(root: Node, skips: Callable[[Node], bool]) -> Iterator[Node]:
    """The named nodes in the order written, but for those that it `skips` and what is in them."""
    pending = [root]
    while pending:
        if not skips(node := pending.pop()):
            yield node
            pending += reversed(node.named_children)


def is_optional(node: Node) -> bool:
    return has_token(node, "optional_chain") or has_token(node, "?.")


def is_accessor(method: Node) -> bool:
    return has_token(method, "get") or has_token(method, "set")


def has_holes(array: Node) -> bool:
    kinds = [child.type for child in array.children if child.type != "comment"]
    return any(first in "[," and second == "," for first, second in pairwise(kinds))


def parameters(function: Node) -> list[Node]:
    if lone := function.child_by_field_name("parameter"):
        return [lone]
    return [
        each for each in parts(function.child_by_field_name("parameters")) if text(pattern_of(each)) != "this"
    ]


def pattern_of(parameter: Node) -> Node:
    return parameter.child_by_field_name("pattern") or parameter


def plain_name(parameter: Node) -> str | None:
    """A parameter's name, unless it is a pattern or a rest, or has a default."""
    pattern = pattern_of(parameter)
    return text(pattern) if pattern.type == "identifier" and not field(parameter, "value") else None


def string_value(node: Node | None) -> str | None:
    """The value of a string, or of a template with nothing substituted."""
    if node and node.type in ("string", "template_string") and not has_token(node, "template_substitution"):
        return unescaped(text(node)[1:-1])
    return None


def unescaped(written: str) -> str:
    def character(found: re.Match[str]) -> str:
        code = found[1] or found[2] or found[3]
        return chr(int(code, 16)) if code else _ESCAPED.get(found[4], found[4])

    if "\\" not in written:
        return written
    return _ESCAPE.sub(character, written).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def key_name(key: Node | None) -> str | None:
    """The name of an object's key, unless it is computed."""
    if key is None or key.type == "computed_property_name":
        return None
    return string_value(key) if key.type == "string" else text(key)


def tokens(word: str, scope: Node, data: bytes) -> Iterator[Node]:
    """The leaves under `scope` that spell `word`. Searching the text is far quicker than walking the tree."""
    wanted = word.encode()
    start = data.find(wanted, scope.start_byte, scope.end_byte)
    while start >= 0:
        end = start + len(wanted)
        if not (data[end : end + 1].isalnum() or data[start - 1 : start].isalnum()):
            leaf = scope.descendant_for_byte_range(start, end)
            if leaf and leaf.byte_range == (start, end):
                yield leaf
        start = data.find(wanted, end, scope.end_byte)


def in_type(node: Node) -> bool:
    outer = node.parent
    while outer and outer.type in _PARTS_OF_TYPES:
        outer = outer.parent
    if outer is None:
        return False
    if (kind := outer.type) in ("as_expression", "satisfies_expression"):
        return not within(node, outer.children[0])
    return (kind.startswith("type_") or kind.endswith(("_type", "_signature"))) and kind != "type_assertion"


def first_error(node: Node) -> Node:
    while not node.is_error and (faulty := next((child for child in node.children if child.has_error), None)):
        node = faulty
    return node


def statements_in(node: Node) -> Iterator[Node]:
    """The statements under a node, at any depth, but for those of the functions in it."""
    pending = [node]
    while pending:
        current = pending.pop()
        if current.type.endswith(("_statement", "_block", "_clause")) or current.type.startswith(
            ("switch_", "program")
        ):
            yield current
            pending += reversed(current.named_children)


def returns_in(node: Node) -> list[Node]:
    return [statement for statement in statements_in(node) if statement.type == "return_statement"]


def results_of(function: Node) -> list[Node]:
    """The expressions that a function returns."""
    body = field(function, "body")
    if body is None or body.type != "statement_block":
        return [body] if body else []
    return [given for each in returns_in(body) for given in parts(each)]
