"""Traces an expression back to the expressions that may have created its object."""

from collections.abc import Iterable, Iterator

from tree_sitter import Node

from chain.mods.source import syntax
from chain.mods.source.files import Binding, File, resolve
from chain.mods.source.syntax import field, parts, text

_LITERALS = frozenset({"array", "object", "regex"})
_PRIMITIVES = frozenset({"false", "null", "number", "string", "template_string", "true", "undefined"})
_NEW_OBJECTS = frozenset({"Array", "Date", "Error", "Map", "RegExp", "Set", "URL", "URLSearchParams"})
_COPYING_FUNCTIONS = frozenset({
    "Array.from", "JSON.parse", "Object.create", "Object.entries", "Object.fromEntries", "Object.keys",
    "Object.values", "structuredClone",
})  # fmt: skip
_COPYING_METHODS = frozenset({
    "concat", "exec", "filter", "flat", "flatMap", "map", "match", "slice", "split", "toReversed", "toSorted",
})  # fmt: skip
_MAX_EXPRESSIONS = 200

_Found = tuple[File, Node | None]


class Origins:
    def __init__(self, files: Iterable[File], api_calls: set[Node]) -> None:
        self._files, self._api_calls = list(files), api_calls
        self._definitions: dict[str, list[tuple[File, Node]]] = {}
        self._known: dict[tuple[Node | None, int | None], list[Node] | None] = {}

    def of(self, file: File, expression: Node | None) -> list[Node] | None:
        """None if it could be any object."""
        return self._trace(file, expression, None)

    def through_fields(
        self, file: File, expression: Node | None, open_objects: set[Node]
    ) -> list[Node] | None:
        """Also follows `x.key` to what the mod stores under that key, unless `x` is one of `open_objects`."""
        return self._trace(file, expression, open_objects)

    def is_built_in(self, method: str) -> bool:
        """Whether no object or class of the mod has a member by this name."""
        return not self._defining(method)

    def _trace(
        self, file: File, expression: Node | None, open_objects: set[Node] | None
    ) -> list[Node] | None:
        question = expression, None if open_objects is None else len(open_objects)
        if question in self._known:
            return self._known[question]
        self._known[question] = None
        created: list[Node] = []
        pending: list[_Found] = [(file, expression)]
        for inside, written in pending:
            if written is None or len(pending) > _MAX_EXPRESSIONS:
                return None
            if self._creates(inside, node := syntax.bare(written)):
                created.append(node)
            elif node.type == "member_expression" and open_objects is not None:
                pending += [each for each in self._stored(inside, node, open_objects) if each not in pending]
            elif node.type not in _PRIMITIVES:
                pending += [each for each in self._sources(inside, node) if each not in pending]
        self._known[question] = created
        return created

    def _defining(self, key: str) -> list[tuple[File, Node]]:
        if key not in self._definitions:
            self._definitions[key] = [
                (file, leaf)
                for file in self._files
                for leaf in syntax.tokens(key, file.root, file.data)
                if _defines_member(leaf)
            ]
        return self._definitions[key]

    def _stored(self, file: File, member: Node, open_objects: set[Node]) -> Iterator[_Found]:
        owner = field(member, "object")
        owners = [] if text(owner) == "this" else self._trace(file, owner, open_objects)
        definitions = self._defining(text(field(member, "property")))
        if (
            owners is None
            or not definitions
            or any(each in open_objects or _is_open(each) for each in owners)
        ):
            yield file, None
        for inside, leaf in definitions:
            user = syntax.parent_expression(leaf)
            if leaf.type == "shorthand_property_identifier":
                yield inside, leaf
            elif user.type == "member_expression":
                assignment = syntax.parent_expression(user)
                yield inside, field(assignment, "right") if assignment.type.endswith("_expression") else None
            else:
                yield inside, field(user, "value")

    def _creates(self, file: File, node: Node) -> bool:
        if node.type == "new_expression":
            return global_name(file, field(node, "constructor")) in _NEW_OBJECTS
        if node.type == "this":
            return _is_new_instance(file, node)
        called = syntax.callee(node) if node.type == "call_expression" else None
        if called is None:
            return node.type in _LITERALS
        method = text(field(called, "property"))
        return (
            node in self._api_calls
            or (method in _COPYING_METHODS and self.is_built_in(method))
            or global_name(file, called) in _COPYING_FUNCTIONS
        )

    def _sources(self, file: File, node: Node) -> Iterator[_Found]:
        if node.type in syntax.NAMES and isinstance(found := resolve(file, node), Binding):
            yield from _values_of(found)
        elif node.type == "await_expression":
            yield file, parts(node)[0]
        elif node.type.endswith("assignment_expression"):
            sides = ("right",) if node.type == "assignment_expression" else ("left", "right")
            yield from ((file, field(node, side)) for side in sides)
        elif node.type == "ternary_expression":
            yield from ((file, field(node, side)) for side in ("consequence", "alternative"))
        elif node.type == "binary_expression":
            yield from ((file, field(node, side)) for side in ("left", "right"))
        elif node.type == "call_expression" and (helper := function_at(file, syntax.callee(node))):
            yield from ((helper[0], each) for each in syntax.results_of(helper[1]))
        else:
            yield file, None


def global_name(file: File, node: Node | None) -> str | None:
    """`Set` or `Object.keys`, unless the mod declares that name itself."""
    root = field(node, "object") if node and node.type == "member_expression" else node
    is_global = root and root.type == "identifier" and resolve(file, root) is None
    return text(node) if is_global else None


def function_at(file: File, name: Node | None) -> tuple[File, Node] | None:
    """The function that is written there, or that a name always refers to, at any depth."""
    if name and name.type in syntax.FUNCTIONS:
        return file, name
    found = resolve(file, name) if name and name.type == "identifier" else None
    if not isinstance(found, Binding):
        return None
    kind, _, _, value, steps, _ = found.declared
    is_fixed = kind in ("const", "function") and not steps and value and value.type in syntax.FUNCTIONS
    return (found.file, value) if is_fixed and value else None


def _is_open(created: Node) -> bool:
    """Whether an object may start with keys that its source does not spell."""
    keys = (field(part, "key") or part for part in parts(created))
    return created.type != "object" or any(
        key.type in ("spread_element", "computed_property_name") for key in keys
    )


def _is_new_instance(file: File, this: Node) -> bool:
    """A parent class of the mod's own could return any object from its constructor."""
    function = syntax.enclosing_function(this, syntax.FUNCTIONS - {"arrow_function"})
    body = function.parent if function and text(field(function, "name")) == "constructor" else None
    if body is None or body.type != "class_body":
        return False
    clauses = (
        clause for part in parts(body.parent) if part.type == "class_heritage" for clause in parts(part)
    )
    return all(global_name(file, field(each, "value")) for each in clauses if each.type == "extends_clause")


def _defines_member(leaf: Node) -> bool:
    user = leaf.parent or leaf
    if user.type == "member_expression":
        return leaf.type == "property_identifier" and syntax.is_assigned(user)
    if leaf.type == "string_fragment":
        holder = syntax.parent_expression(user)
        is_index = holder.type == "subscript_expression" and syntax.is_assigned(holder)
        return is_index or (holder.type == "pair" and field(holder, "key") == user)
    is_key = leaf.type in (
        "property_identifier",
        "private_property_identifier",
        "shorthand_property_identifier",
    )
    return is_key and not user.type.endswith(("_signature", "_pattern"))


def _values_of(found: Binding) -> Iterator[_Found]:
    file, declared = found
    if declared.steps or declared.kind in ("other", "function") or not _is_plain(found):
        yield file, None
        return
    if declared.value:
        yield file, declared.value
    if declared.kind == "parameter":
        yield from ((file, given) for given in _arguments_for(file, declared.scope, declared.position))
    for use in file.uses(declared) if declared.kind != "const" else ():
        if syntax.is_assigned(use):
            user = syntax.parent_expression(use)
            yield file, field(user, "right") if user.type.endswith("assignment_expression") else None


def _is_plain(found: Binding) -> bool:
    _, name, scope, _, _, position = found.declared
    is_parameter = found.declared.kind == "parameter"
    return not is_parameter or text(syntax.pattern_of(syntax.parameters(scope)[position])) == name


def _arguments_for(file: File, function: Node, position: int) -> Iterator[Node | None]:
    for call in calls_of(file, function):
        given = syntax.arguments(call)[: position + 1] if call else []
        if call is None or any(each.type == "spread_element" for each in given):
            yield None
        yield from given[position:]


def calls_of(file: File, function: Node) -> Iterator[Node | None]:
    """None stands for a call that is not in sight."""
    is_declared = function.type == "function_declaration"
    holder = function if is_declared else syntax.parent_expression(function)
    is_named = is_declared or (holder.type == "variable_declarator" and not field(function, "name"))
    name = field(holder, "name") if is_named else None
    declared = file.scopes.declaration_of(name) if name else None
    if declared is None or declared.value != function or declared in file.exported.values():
        yield None
    else:
        yield from (syntax.call_of(use) for use in file.uses(declared) if use != name)
