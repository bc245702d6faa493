"""Which declaration a name in a file refers to."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple

from tree_sitter import Node

from chain.mods.source import syntax
from chain.mods.source.syntax import field, parts, text

#: A step into a value: a key or an index, or None for any of its elements.
Steps = tuple[str | None, ...]

_BLOCKS = frozenset({"program", "statement_block", "switch_body", "for_statement"})
_SCOPES = _BLOCKS | syntax.FUNCTIONS | {"for_in_statement", "catch_clause"}


class Declaration(NamedTuple):
    """A name is `value` followed by `steps`, or a function's parameter at `position` followed by them."""

    kind: Literal["const", "let", "function", "parameter", "other"]
    name: str
    scope: Node
    value: Node | None = None
    steps: Steps = ()
    position: int = 0


class Scopes:
    """The declarations of one file, gathered a scope at a time as they are asked for."""

    def __init__(self, root: Node, data: bytes) -> None:
        self._root = root
        self._has_var = any(not word.is_named for word in syntax.tokens("var", root, data))
        self._resolved: dict[Node, Declaration | None] = {}
        self._tables: dict[Node, dict[str, Declaration]] = {}

    def declared_in(self, scope: Node) -> dict[str, Declaration]:
        if scope not in self._tables:
            table = {found.name: found for found in _declarations(scope)}
            self._tables[scope] = _hoisted(scope, table) if self._has_var else table
        return self._tables[scope]

    def declaration_of(self, mention: Node) -> Declaration | None:
        """None for an import or a global."""
        if mention not in self._resolved:
            self._resolved[mention] = self._innermost(self._root, mention)
        return self._resolved[mention]

    def refers_to(self, mention: Node, declared: Declaration) -> bool:
        """For a mention of its name inside the declaration's scope."""
        if mention not in self._resolved:
            self._resolved[mention] = self._innermost(declared.scope, mention)
        return self._resolved[mention] == declared

    def _innermost(self, scope: Node, mention: Node) -> Declaration | None:
        name, found = text(mention), None
        # A node finds its parent by starting from the root, so the way down is far shorter than the way up.
        outer: Node | None = scope
        while outer and outer != mention:
            if outer.type in _SCOPES:
                found = self.declared_in(outer).get(name, found)
            outer = outer.child_with_descendant(mention)
        return found


def bound_names(pattern: Node | None, steps: Steps = ()) -> Iterator[tuple[Node, Steps]]:
    """Each name that a pattern binds, and the way to its value. A rest stands for the whole."""
    if pattern is None:
        return
    match pattern.type:
        case "identifier":
            yield pattern, steps
        case "shorthand_property_identifier_pattern":
            yield pattern, (*steps, text(pattern))
        case "pair_pattern":
            yield from bound_names(field(pattern, "value"), (*steps, syntax.key_name(field(pattern, "key"))))
        case "assignment_pattern" | "object_assignment_pattern":
            yield from bound_names(field(pattern, "left"), steps)
        case "object_pattern" | "rest_pattern":
            for part in parts(pattern):
                yield from bound_names(part, steps)
        case "array_pattern":
            has_holes = syntax.has_holes(pattern)
            for at, part in enumerate(parts(pattern)):
                yield from bound_names(
                    part, (*steps, None if has_holes or part.type == "rest_pattern" else str(at))
                )


def _declarations(scope: Node) -> Iterator[Declaration]:
    if scope.type in syntax.FUNCTIONS:
        for position, parameter in enumerate(syntax.parameters(scope)):
            for name, steps in bound_names(syntax.pattern_of(parameter)):
                yield Declaration("parameter", text(name), scope, field(parameter, "value"), steps, position)
    elif scope.type == "catch_clause":
        for name, _ in bound_names(field(scope, "parameter")):
            yield Declaration("other", text(name), scope)
    elif scope.type == "for_in_statement":
        source = field(scope, "right") if syntax.has_token(scope, "of") else None
        for name, steps in bound_names(field(scope, "left") if field(scope, "kind") else None, (None,)):
            yield Declaration("const" if source else "other", text(name), scope, source, steps)
    else:
        blocks = scope.named_children if scope.type == "switch_body" else [scope]
        for statement in (each for block in blocks for each in block.named_children):
            exported = field(statement, "declaration") if statement.type == "export_statement" else None
            yield from declared_by(exported or statement, scope)


def _hoisted(scope: Node, own: dict[str, Declaration]) -> dict[str, Declaration]:
    """A `var` belongs to its whole function. Declared in a block or twice, its value is not followed."""
    names: list[str] = []
    for statement in syntax.statements_in(scope):
        for each in statement.named_children:
            if each.type == "variable_declaration":
                names += [found.name for found in declared_by(each, scope)]
        if text(field(statement, "kind")) == "var":
            names += [text(name) for name, _ in bound_names(field(statement, "left"))]
    if scope.parent and scope.parent.type not in syntax.FUNCTIONS:
        return {name: found for name, found in own.items() if name not in names}
    unfollowed = (name for name, count in Counter(names).items() if count > 1 or name not in own)
    return own | {name: Declaration("other", name, scope) for name in unfollowed}


def declared_by(statement: Node, scope: Node) -> Iterator[Declaration]:
    if statement.type in ("lexical_declaration", "variable_declaration"):
        kind: Literal["const", "let"] = "const" if statement.children[0].type == "const" else "let"
        for declarator in parts(statement):
            for name, steps in bound_names(field(declarator, "name")):
                yield Declaration(kind, text(name), scope, field(declarator, "value"), steps)
    elif statement.type in ("function_declaration", "generator_function_declaration"):
        yield Declaration("function", text(field(statement, "name")), scope, statement)
    elif statement.type in ("class_declaration", "abstract_class_declaration", "enum_declaration"):
        yield Declaration("other", text(field(statement, "name")), scope)
