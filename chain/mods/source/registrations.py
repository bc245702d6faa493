"""Follows `on` from `register` to each hook, under the rules by which Claude Code reads a module."""

from itertools import takewhile
from typing import NamedTuple

from tree_sitter import Node

from chain.mods.source import events, syntax
from chain.mods.source.files import Binding, File, export_of
from chain.mods.source.matchers import read_matcher
from chain.mods.source.syntax import field
from chain.mods.source.tracking import TOP_FUNCTION, Function, Tracker, helper_receiving, top_function
from chain.trace import Json

_UNCONDITIONAL_NODES = frozenset({
    "arguments", "await_expression", "call_expression", "expression_statement", "member_expression",
    "return_statement", "statement_block", "unary_expression",
})  # fmt: skip
_DISCARDS = frozenset(
    {"await_expression", "binary_expression", "sequence_expression", "ternary_expression", "unary_expression"}
)


class Registration(NamedTuple):
    file: File
    call: Node
    pattern: str
    matcher: Json
    handler: Function | None
    catch: Function | None
    conditional: bool


class Registrations:
    """The `on(...)` calls that `register` can reach, in order."""

    def __init__(self, entry: File, tracker: Tracker) -> None:
        self.found: list[Registration] = []
        self._tracker, self._refuse = tracker, tracker.refuse
        self._followed: set[tuple[Node, int]] = set()
        self._hooked_once: set[str] = set()
        register = export_of(entry, "register")
        if isinstance(register, Binding) and register.file is entry and register.function:
            self._follow(Function(entry, register.function), 0, conditional=False)
        else:
            self._refuse(entry, entry.root, "it does not declare and export a function named `register`")

    def _follow(self, function: Function, position: int, *, conditional: bool) -> None:
        if (function.node, position) in self._followed:
            return
        self._followed.add((function.node, position))
        certain_until = _first_early_return(function.node)
        for use in self._tracker.received(function, position, "on"):
            is_conditional = (
                conditional or use.start_byte >= certain_until or _is_in_branch(use, function.node)
            )
            if (call := syntax.call_of(use)) and not syntax.is_optional(call):
                self._register(function, call, conditional=is_conditional)
            elif helper := helper_receiving(function.file, use):
                self._follow(*helper, conditional=is_conditional)
            else:
                self._refuse(function.file, use, f"`on` may only be called, or passed to {TOP_FUNCTION}")

    def _register(self, owner: Function, call: Node, *, conditional: bool) -> None:
        file, given = owner.file, syntax.arguments(call)
        pattern = syntax.string_value(given[0]) if len(given) in (2, 3) else None
        if pattern is None:
            self._refuse(
                file, call, "`on` takes an event's name as a string literal, perhaps a matcher, and a hook"
            )
            return
        if not events.is_pattern(pattern):
            advice = f"; did you mean `{meant}`?" if (meant := events.meant_by(pattern)) else ""
            reason = f"`{pattern}` is not an event{advice}"
            self._refuse(file, given[0], reason, may_be_new_event=events.may_be_new(pattern))
        if len(given) == 2 or events.is_glob(pattern):
            if pattern in self._hooked_once:
                how = "" if events.is_glob(pattern) else " without a matcher"
                self._refuse(file, call, f"`{pattern}` is registered twice{how}")
            self._hooked_once.add(pattern)
        matcher = read_matcher(file, given[1]) if len(given) == 3 else None
        if pattern == "telemetry.log" and not (isinstance(matcher, dict) and "to" in matcher):
            self._refuse(file, call, 'a telemetry hook names its stream, as `{ to: "collector" }`')
        handler, catch = self._handler(file, given[-1], pattern), self._catch(owner, call, pattern)
        self.found.append(Registration(file, call, pattern, matcher, handler, catch, conditional))

    def _catch(self, owner: Function, call: Node, pattern: str) -> Function | None:
        catch, whole = None, call
        if (caught := syntax.method_call(call, "catch")) and syntax.arguments(caught):
            catch, whole = self._handler(owner.file, syntax.arguments(caught)[0], pattern), caught
        if _is_kept(whole, owner.node):
            self._refuse(
                owner.file, call, "the value of `on(...)` is kept; it takes one `.catch` and nothing else"
            )
        return catch

    def _handler(self, file: File, node: Node, pattern: str) -> Function | None:
        handler = Function(file, node) if node.type in syntax.FUNCTIONS else top_function(file, node)
        if handler is None:
            self._refuse(file, node, f"a hook is a function written in place, or the name of {TOP_FUNCTION}")
            return None
        if handler.node.type.startswith("generator_") != (pattern in events.STREAMING_EVENTS):
            streams = " and ".join(f"`{event}`" for event in events.STREAMING_EVENTS)
            self._refuse(file, node, f"hooks on {streams}, and no others, are async generators")
        for parameter in filter(_has_default, syntax.parameters(handler.node)):
            self._refuse(handler.file, parameter, "a hook's parameter has a default value")
        return handler


def _has_default(parameter: Node) -> bool:
    inside = syntax.parts(syntax.pattern_of(parameter))
    return bool(field(parameter, "value")) or any(part.type == "object_assignment_pattern" for part in inside)


def _is_kept(value: Node, owner: Node) -> bool:
    user = syntax.parent_expression(value)
    while user.type in _DISCARDS:
        user = syntax.parent_expression(user)
    if user.type in ("return_statement", "arrow_function"):
        return syntax.enclosing_function(value) != owner
    return user.type != "expression_statement"


def _is_in_branch(use: Node, function: Node) -> bool:
    inside = takewhile(lambda outer: outer != function, syntax.ancestors(use))
    return any(outer.type not in _UNCONDITIONAL_NODES for outer in inside)


def _first_early_return(function: Node) -> int:
    """The end of the first `if` that may return, or else of the function."""
    branches = (each for each in syntax.parts(field(function, "body")) if each.type == "if_statement")
    return next(filter(syntax.returns_in, branches), function).end_byte
