"""How far Claude Code follows `on`, `$` and `next`: by plain names, into functions at the top of a file."""

from collections.abc import Container
from typing import NamedTuple

from tree_sitter import Node

from chain.mods.source import syntax
from chain.mods.source.files import Binding, File, resolve
from chain.mods.source.summary import Refusal

TOP_FUNCTION = "a function declared at the top of the file, or imported from one of the mod's own"


class Function(NamedTuple):
    file: File
    node: Node
    #: The name by which it was reached, if it is not written in place.
    name: str | None = None


def top_function(file: File, mention: Node | None) -> Function | None:
    """The function that a name refers to, if Claude Code would follow that name."""
    found = resolve(file, mention) if mention and mention.type == "identifier" else None
    if isinstance(found, Binding) and found.function:
        return Function(found.file, found.function, syntax.text(mention))
    return None


def helper_receiving(file: File, use: Node) -> tuple[Function, int] | None:
    """The function that `use` is an argument of, and at which position, if Claude Code can tell both."""
    passed = syntax.passed_in(use)
    if passed is None or any(given.type == "spread_element" for given in syntax.arguments(passed[0])):
        return None
    helper = top_function(file, syntax.callee(passed[0]))
    return (helper, passed[1]) if helper else None


class Tracker:
    """Finds the uses of a tracked parameter, and gathers the reasons to refuse the module."""

    def __init__(self) -> None:
        self.refusals: list[Refusal] = []

    def refuse(self, file: File, node: Node, reason: str, *, may_be_new_event: bool = False) -> None:
        self.refusals.append(Refusal(reason, file.place(node), may_be_new_event))

    def received(
        self, function: Function, position: int, what: str, hooks: Container[Node] = ()
    ) -> list[Node]:
        """The uses of the parameter that receives `on` or `$`."""
        file, node, _ = function
        parameters = syntax.parameters(node)
        for word in file.mentions("arguments", node):
            if syntax.enclosing_function(word, syntax.FUNCTIONS - {"arrow_function"}) == node:
                self.refuse(file, word, f"`arguments` is read in a function that receives `{what}`")
        if position >= len(parameters):
            return []
        if name := syntax.plain_name(parameters[position]):
            return self.uses(function, name, hooks)
        self.refuse(file, parameters[position], f"the parameter that receives `{what}` is not a plain name")
        return []

    def uses(self, function: Function, name: str, hooks: Container[Node] = ()) -> list[Node]:
        """The uses of a parameter. Inside its function, only `hooks` may declare that name again."""
        file, node, _ = function
        uses = []
        for mention in file.mentions(name, node.child_by_field_name("body") or node):
            declared = file.scopes.declaration_of(mention)
            if declared is None or declared.scope == node:
                uses.append(mention)
            elif declared.scope not in hooks:
                self.refuse(file, mention, f"`{name}` is declared again inside the function that receives it")
        return uses
