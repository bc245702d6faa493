"""Follows `$` and `next.to` through a hook, under the rules by which Claude Code reads a module."""

from collections.abc import Iterable

from tree_sitter import Node

from chain.mods.source import syntax
from chain.mods.source.files import API_MODULE, File
from chain.mods.source.model import Refusal, Use
from chain.mods.source.registrations import (
    TOP_FUNCTION,
    Function,
    Registration,
    top_function,
    uses_of_parameter,
)
from chain.mods.source.syntax import field, text

_TIERS = ("user", "append", "builtin", "core")
#: The `$` calls made by the functions that Claude Code's own module exports.
_LIBRARY_CALLS = {"read": ("state.get",), "update": ("state.get", "state.set")}

#: A function, the position at which it receives `$`, and whether an import lies between it and the hook.
_Receiver = tuple[Function, int, bool]


class ApiCalls:
    """The `$` calls of a module's hooks. Each helper is read once, however many hooks reach it."""

    def __init__(self, registrations: Iterable[Registration]) -> None:
        self._hooks = {hook.node for each in registrations for hook in (each.handler, each.catch) if hook}
        self.refusals: list[Refusal] = []
        self.variables: dict[str, set[str]] = {"env.get": set(), "env.set": set()}
        self._read: dict[_Receiver, tuple[list[Use], list[_Receiver]]] = {}

    def of(self, hook: Function) -> tuple[Use, ...]:
        for parameter in syntax.parameters(hook.node):
            if field(parameter, "value"):
                self._refuse(hook.file, parameter, "a hook's parameter has a default value")
        waiting: list[_Receiver] = [(hook._replace(name=None), 0, False)]
        seen, uses = set(waiting), []
        for receiver in waiting:
            if receiver not in self._read:
                self._read[receiver] = self._scan(receiver)
            own, helpers = self._read[receiver]
            uses += own
            waiting += [helper for helper in dict.fromkeys(helpers) if helper not in seen]
            seen.update(helpers)
        return tuple(uses)

    def jumps_of(self, hook: Function) -> tuple[Use, ...]:
        """The tiers named by `next.to`, which Claude Code honours only on the hook's own `next`."""
        parameters, jumps = syntax.parameters(hook.node), []
        name = syntax.plain_name(parameters[2]) if len(parameters) > 2 else None
        for use in uses_of_parameter(hook, name, self.refusals, self._hooks) if name else ():
            user, member = syntax.holder(use), syntax.member_of(use)
            if member and member[1] == "to":
                given = syntax.arguments(call) if (call := syntax.call_of(member[0])) else []
                if len(given) == 2 and (tier := syntax.string_value(given[1])) in _TIERS:
                    jumps.append(Use(str(tier), hook.file.place(use)))
                else:
                    self._refuse(
                        hook.file,
                        use,
                        f"`next.to` takes the event and one of these, as a literal: {', '.join(_TIERS)}",
                    )
            elif (
                user.type == "variable_declarator"
                and (bound := field(user, "name"))
                and bound.type == "identifier"
            ):
                self._refuse(hook.file, use, f"`{name}` is bound to another name")
        return tuple(jumps)

    def _refuse(self, file: File, node: Node, reason: str) -> None:
        self.refusals.append(Refusal(reason, file.place(node)))

    def _scan(self, receiver: _Receiver) -> tuple[list[Use], list[_Receiver]]:
        function, position, imported = receiver
        file, parameters = function.file, syntax.parameters(function.node)
        uses: list[Use] = []
        helpers: list[_Receiver] = []
        if position >= len(parameters):
            return uses, helpers
        if not (name := syntax.plain_name(parameters[position])):
            self._refuse(file, parameters[position], "the parameter that receives `$` is not a plain name")
            return uses, helpers
        for use in uses_of_parameter(function, name, self.refusals, self._hooks):
            if not (passed := syntax.passed_in(use)):
                uses += [Use(called, file.place(use), function.name) for called in self._called(file, use)]
            elif helper := top_function(file, syntax.callee(passed[0])):
                crossed = imported or helper.file is not file
                if crossed and syntax.holder(helper.node).type == "variable_declarator":
                    self._refuse(
                        file,
                        use,
                        f"past an import, `$` goes only to a declared `function {helper.name}`",
                    )
                helpers.append((helper, passed[1], crossed))
            elif (
                borrowed := file.imported.get(text(syntax.callee(passed[0])))
            ) and borrowed.specifier == API_MODULE:
                uses += [
                    Use(called, file.place(use), function.name)
                    for called in _LIBRARY_CALLS.get(borrowed.name, ())
                ]
            else:
                self._refuse(file, use, f"`$` may be passed only to {TOP_FUNCTION}")
        return uses, helpers

    def _called(self, file: File, use: Node) -> list[str]:
        noun = syntax.member_of(use)
        verb = syntax.member_of(noun[0]) if noun else None
        if noun and verb and noun[1] == "plugin":
            return []
        call = syntax.call_of(verb[0]) if verb else None
        if not (noun and verb and call) or any(map(syntax.is_optional, (noun[0], verb[0], call))):
            self._refuse(file, use, "`$` is used other than as `$.noun.method(...)`")
            return []
        name = f"{noun[1]}.{verb[1]}"
        if name in self.variables:
            if (variable := syntax.string_value(next(iter(syntax.arguments(call)), None))) is None:
                self._refuse(file, call, f"`$.{name}` takes the variable's name as a string literal")
            else:
                self.variables[name].add(variable)
        return [name]
