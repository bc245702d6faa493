"""A hook's uses of `next.to`, which Claude Code honours only on the hook's own `next`."""

from collections.abc import Container, Iterator

from tree_sitter import Node

from chain.mods.source import syntax
from chain.mods.source.scopes import bound_names
from chain.mods.source.summary import Use
from chain.mods.source.syntax import field
from chain.mods.source.tracking import Function, Tracker

_TIERS = ("user", "append", "builtin", "core")


def jumps_of(hook: Function, tracker: Tracker, hooks: Container[Node]) -> Iterator[Use]:
    parameters = syntax.parameters(hook.node)
    name = syntax.plain_name(parameters[2]) if len(parameters) > 2 else None
    for use in tracker.uses(hook, name, hooks) if name else ():
        member = syntax.member_of(use)
        if member and member[1] == "to":
            given = syntax.arguments(call) if (call := syntax.call_of(member[0])) else []
            if len(given) == 2 and (tier := syntax.string_value(given[1])) in _TIERS:
                yield Use(str(tier), hook.file.place(use))
            else:
                tracker.refuse(
                    hook.file, use, f"`next.to` takes the event and a literal tier: {', '.join(_TIERS)}"
                )
        elif _could_hide_a_jump(use):
            tracker.refuse(
                hook.file, use, f"`{name}` is renamed or taken apart in a way that could hide `next.to`"
            )


def _could_hide_a_jump(use: Node) -> bool:
    user = syntax.parent_expression(use)
    if user.type == "variable_declarator":
        return any(steps[:1] in ((), ("to",), (None,)) for _, steps in bound_names(field(user, "name")))
    if user.type == "assignment_expression":
        return (target := field(user, "left")) is not None and target.type == "identifier" and target != use
    return user.type == "subscript_expression" and field(user, "object") == use
