"""Follows `on` from `register` to each hook, under the rules by which Claude Code reads a module."""

from collections.abc import Container
from typing import NamedTuple

from tree_sitter import Node

from chain.mods.source import events, syntax
from chain.mods.source.files import File, Found, export_of, resolve
from chain.mods.source.matchers import read_matcher
from chain.mods.source.model import Refusal
from chain.mods.source.syntax import field, text
from chain.trace import Json

_STRAIGHT_THROUGH = frozenset(
    {
        "await_expression",
        "call_expression",
        "expression_statement",
        "member_expression",
        "return_statement",
        "statement_block",
        "unary_expression",
    }
)
_DISCARDS = frozenset(
    {"await_expression", "binary_expression", "sequence_expression", "ternary_expression", "unary_expression"}
)
TOP_FUNCTION = "a function declared at the top of the file, or imported from one of the mod's own"


class Function(NamedTuple):
    file: File
    node: Node
    name: str | None = None


class Registration(NamedTuple):
    file: File
    call: Node
    pattern: str
    matcher: Json
    handler: Function | None
    catch: Function | None
    conditional: bool


def top_function(file: File, mention: Node | None) -> Function | None:
    """The function that a name refers to, if Claude Code would follow that name."""
    found = resolve(file, mention) if mention and mention.type == "identifier" else None
    if isinstance(found, Found) and found.function:
        return Function(found.file, found.function, text(mention))
    return None


def uses_of_parameter(
    function: Function, name: str, refusals: list[Refusal], hooks: Container[Node] = ()
) -> list[Node]:
    """Where a function uses a parameter that Claude Code tracks. Only `hooks` may declare its name again."""
    file, node, _ = function
    uses = []
    for mention in file.mentions(name, node.child_by_field_name("body") or node):
        declared = file.scopes.declaration_of(mention)
        if declared is None or declared.scope == node:
            uses.append(mention)
        elif declared.scope not in hooks:
            refusals.append(
                Refusal(
                    f"`{name}` is declared again inside the function that receives it", file.place(mention)
                )
            )
    return uses


class Registrations:
    """The `on(...)` calls that `register` can reach, in order."""

    def __init__(self, entry: File) -> None:
        self.found: list[Registration] = []
        self.refusals: list[Refusal] = []
        self._followed: set[tuple[Node, int]] = set()
        self._matcherless: set[str] = set()
        register = export_of(entry, "register")
        if isinstance(register, Found) and register.file is entry and register.function:
            self._follow(Function(entry, register.function), 0, conditional=False)
        else:
            self._refuse(entry, entry.root, "it does not declare and export a function named `register`")

    def _refuse(self, file: File, node: Node, reason: str) -> None:
        self.refusals.append(Refusal(reason, file.place(node)))

    def _follow(self, function: Function, position: int, *, conditional: bool) -> None:
        file, node, _ = function
        parameters = syntax.parameters(node)
        if position >= len(parameters) or (node, position) in self._followed:
            return
        self._followed.add((node, position))
        if not (name := syntax.plain_name(parameters[position])):
            self._refuse(file, parameters[position], "the parameter that receives `on` is not a plain name")
            return
        for use in uses_of_parameter(function, name, self.refusals):
            perhaps = conditional or _is_conditional(use, node)
            if call := syntax.call_of(use):
                self._register(function, call, conditional=perhaps)
            elif (passed := syntax.passed_in(use)) and (
                helper := top_function(file, syntax.callee(passed[0]))
            ):
                self._follow(helper, passed[1], conditional=perhaps)
            else:
                self._refuse(file, use, f"`{name}` may only be called, or passed to {TOP_FUNCTION}")

    def _register(self, owner: Function, call: Node, *, conditional: bool) -> None:
        file, given = owner.file, syntax.arguments(call)
        if len(given) not in (2, 3):
            return self._refuse(file, call, "`on` takes an event, perhaps a matcher, and a hook")
        if (pattern := syntax.string_value(given[0])) is None:
            return self._refuse(file, given[0], "the event's name is not a string literal")
        if not events.is_pattern(pattern):
            self._refuse(file, given[0], f"`{pattern}` is not an event")
        if len(given) == 2:
            if pattern in self._matcherless:
                self._refuse(file, call, f"`{pattern}` is registered twice without a matcher")
            self._matcherless.add(pattern)
        handler = self._handler(file, given[-1])
        if handler and _is_generator(handler.node) != (pattern in events.STREAMING_EVENTS):
            streams = " and ".join(f"`{event}`" for event in events.STREAMING_EVENTS)
            self._refuse(file, given[-1], f"hooks on {streams}, and no others, are async generators")
        matcher = read_matcher(file, given[1]) if len(given) == 3 else None
        self.found.append(
            Registration(file, call, pattern, matcher, handler, self._catch(owner, call), conditional)
        )
        return None

    def _catch(self, owner: Function, call: Node) -> Function | None:
        catch, whole = None, call
        member = syntax.member_of(call)
        if (
            member
            and member[1] == "catch"
            and (caught := syntax.call_of(member[0]))
            and syntax.arguments(caught)
        ):
            catch, whole = self._handler(owner.file, syntax.arguments(caught)[0]), caught
        if _is_kept(whole, owner.node):
            self._refuse(
                owner.file, call, "the value of `on(...)` is kept; it takes one `.catch` and nothing else"
            )
        return catch

    def _handler(self, file: File, node: Node) -> Function | None:
        handler = Function(file, node) if node.type in syntax.FUNCTIONS else top_function(file, node)
        if handler is None:
            self._refuse(file, node, f"a hook is a function written in place, or the name of {TOP_FUNCTION}")
        return handler


def _is_generator(function: Node) -> bool:
    return function.type.startswith("generator_")


def _is_kept(value: Node, owner: Node) -> bool:
    user = syntax.holder(value)
    while user.type in _DISCARDS:
        user = syntax.holder(user)
    if user.type in ("return_statement", "arrow_function"):
        return syntax.enclosing_function(value) != owner
    return user.type != "expression_statement"


def _is_conditional(use: Node, function: Node) -> bool:
    body = field(function, "body")
    for outer in syntax.ancestors(use):
        if outer == function:
            break
        if outer.type not in _STRAIGHT_THROUGH and outer.type != "arguments":
            return True
    earlier = [statement for statement in syntax.parts(body) if statement.end_byte <= use.start_byte]
    return any(statement.type == "if_statement" and syntax.returns_in(statement) for statement in earlier)
