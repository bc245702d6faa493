"""Finds hooks that read a tool's arguments from the wrong place in the event."""

from collections.abc import Iterator

from tree_sitter import Node

from chain.errors import Place
from chain.mods.source import syntax
from chain.mods.source.files import File
from chain.mods.source.scopes import Steps, bound_names
from chain.mods.source.summary import Misread
from chain.mods.source.syntax import field
from chain.mods.source.tracking import Function, helper_receiving
from chain.trace import Json

#: Where each event keeps a tool's arguments.
_ARGUMENT_PATHS: dict[str, Steps] = {
    **dict.fromkeys(("tool.call", "tool.run", "classic.PreToolUse"), ()),
    **dict.fromkeys(("tool.check", "tool.judge"), ("input",)),
    "classic.PermissionRequest": ("tool_input",),
}
#: The keys under which a mistaken hook may look for them.
ARGUMENT_HOLDERS = ("input", "tool_input", "args", "arguments", "params")
_LIKELY_PATHS: tuple[Steps, ...] = ((), *((key,) for key in ARGUMENT_HOLDERS))
_ARGUMENTS = frozenset({
    "command", "content", "file_path", "new_string", "notebook_path", "old_string", "path", "pattern",
    "prompt", "query", "subagent_type", "url",
})  # fmt: skip
_MAX_DEPTH = 12

_Read = tuple[Steps, Place]


def misreads(pattern: str, handler: Function) -> tuple[Misread, ...]:
    parameters = syntax.parameters(handler.node)
    if pattern not in _ARGUMENT_PATHS or len(parameters) < 2:
        return ()
    return _find_misreads(
        pattern, list(_Reads().through(handler.file, syntax.pattern_of(parameters[1]), (), 0)), "e."
    )


def reads_event(handler: Function) -> bool:
    """Whether a handler does more with its event than hand it to `next`."""
    file, node, _ = handler
    names = [syntax.plain_name(each) for each in syntax.parameters(node)]
    if None in names or any(file.mentions("arguments", node)):
        return True
    e, next = [*names, None, None, None][1:3]
    calls = [syntax.passed_in(use) for use in file.mentions(e, field(node, "body") or node)] if e else []
    return any(not call or syntax.text(syntax.callee(call[0])) != next for call in calls)


def matcher_misreads(pattern: str, matcher: Json, place: Place) -> tuple[Misread, ...]:
    if pattern not in _ARGUMENT_PATHS or not isinstance(matcher, dict):
        return ()
    nested = [(key, inner) for key, value in matcher.items() if isinstance(value, dict) for inner in value]
    return _find_misreads(pattern, [(steps, place) for steps in (*((key,) for key in matcher), *nested)], "")


def _find_misreads(pattern: str, reads: list[_Read], prefix: str) -> tuple[Misread, ...]:
    """A hook that also reads the right path is allowing for either shape, and is not mistaken."""
    right_path, everything = _ARGUMENT_PATHS[pattern], {steps for steps, _ in reads}
    found: dict[Steps, Misread] = {}
    for steps, place in reads:
        meant = (*right_path, *steps[-1:])
        if steps and steps[-1] in _ARGUMENTS and steps[:-1] in _LIKELY_PATHS and meant not in everything:
            spelled = [prefix + ".".join(map(str, path)) for path in (steps, meant)]
            found.setdefault(steps, Misread(spelled[0], spelled[1], place))
    return tuple(found.values())


class _Reads:
    """The paths read from `e`, through other names for its parts and through helpers."""

    def __init__(self) -> None:
        self._seen: set[tuple[Node, Steps]] = set()

    def through(self, file: File, pattern: Node | None, start: Steps, depth: int) -> Iterator[_Read]:
        for name, steps in bound_names(pattern, start):
            yield steps, file.place(name)
            declared = file.scopes.declaration_of(name)
            if declared and len(steps) < 2 and depth < _MAX_DEPTH and (name, steps) not in self._seen:
                self._seen.add((name, steps))
                for use in file.uses(declared):
                    yield from self._from(file, use, steps, depth + 1) if use != name else ()

    def _from(self, file: File, node: Node, steps: Steps, depth: int) -> Iterator[_Read]:
        start = node
        while len(steps) < 2:
            user = syntax.parent_expression(node)
            if member := syntax.member_of(node):
                node, steps = member[0], (*steps, member[1])
            elif user.type == "subscript_expression" and field(user, "object") == node:
                node, steps = user, (*steps, syntax.string_value(field(user, "index")))
            elif user.type == "binary_expression" and syntax.text(field(user, "operator")) in ("??", "||"):
                # `e.input ?? e` is either, so what is read from it is read from both.
                node = user
            else:
                break
            yield steps, file.place(start)
        user = syntax.parent_expression(node)
        if user.type == "variable_declarator" and field(user, "value") == node:
            yield from self.through(file, field(user, "name"), steps, depth)
        elif given := helper_receiving(file, node):
            helper, position = given
            for parameter in syntax.parameters(helper.node)[position : position + 1]:
                yield from self.through(helper.file, syntax.pattern_of(parameter), steps, depth)
