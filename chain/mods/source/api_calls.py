"""Follows `$` through a hook and its helpers, under the rules by which Claude Code reads a module."""

from collections.abc import Container

from tree_sitter import Node

from chain.mods.source import syntax
from chain.mods.source.files import API_MODULE, File
from chain.mods.source.summary import Use
from chain.mods.source.syntax import field, text
from chain.mods.source.tracking import TOP_FUNCTION, Function, Tracker, helper_receiving

#: The `$` calls made by the functions that Claude Code's own module exports.
_LIBRARY_CALLS = {"read": ("state.get",), "update": ("state.get", "state.set")}

#: A function, the position at which it receives `$`, and whether an import lies between it and the hook.
_Receiver = tuple[Function, int, bool]


class ApiCalls:
    """The `$` calls of a module's hooks. Each helper is read once, however many hooks reach it."""

    def __init__(self, tracker: Tracker, hooks: Container[Node]) -> None:
        self.variables: dict[str, set[str]] = {"env.get": set(), "env.set": set()}
        #: Each `$.noun.method(...)` found so far.
        self.nodes: set[Node] = set()
        self._tracker, self._hooks = tracker, hooks
        self._read: dict[_Receiver, tuple[list[Use], list[_Receiver]]] = {}

    def of(self, hook: Function) -> list[Use]:
        pending: list[_Receiver] = [(hook._replace(name=None), 0, False)]
        seen, uses = set(pending), []
        for receiver in pending:
            if receiver not in self._read:
                self._read[receiver] = self._scan(receiver)
            own, helpers = self._read[receiver]
            uses += own
            pending += [helper for helper in dict.fromkeys(helpers) if helper not in seen]
            seen.update(helpers)
        return uses

    def while_creating(self, hook: Function) -> list[Use]:
        """An `engine.create` hook has no `$` yet, and calls through what its `next` gave."""
        file, body = hook.file, field(hook.node, "body")
        uses = []
        for declared in file.scopes.declared_in(body).values() if body else ():
            if declared.value and declared.value.type == "await_expression" and not declared.steps:
                spelled = [(use, call) for use in file.uses(declared) if (call := _direct_call(use))]
                uses += [Use(call[0], file.place(use)) for use, call in spelled]
        return uses

    def _scan(self, receiver: _Receiver) -> tuple[list[Use], list[_Receiver]]:
        function, position, imported = receiver
        file = function.file
        uses: list[Use] = []
        helpers: list[_Receiver] = []
        for use in self._tracker.received(function, position, "$", self._hooks):
            if given := helper_receiving(file, use):
                helper, crossed = given[0], imported or given[0].file is not file
                if crossed and syntax.parent_expression(helper.node).type == "variable_declarator":
                    self._tracker.refuse(
                        file, use, f"past an import, `$` goes only to a declared `function {helper.name}`"
                    )
                helpers.append((*given, crossed))
            else:
                uses += [Use(called, file.place(use), function.name) for called in self._called(file, use)]
        return uses, helpers

    def _called(self, file: File, use: Node) -> tuple[str, ...]:
        if passed := syntax.passed_in(use):
            return self._library_calls(file, passed[0])
        noun = syntax.member_of(use)
        own = syntax.member_of(noun[0]) if noun and noun[1] == "plugin" else None
        if own and not syntax.is_optional(own[0]):
            return ()
        if not (spelled := _direct_call(use)):
            self._tracker.refuse(file, use, "`$` is used other than as `$.noun.method(...)`")
            return ()
        name, call = spelled
        self.nodes.add(call)
        first = next(iter(syntax.arguments(call)), None)
        if name in self.variables and (variable := syntax.string_value(first)) is not None:
            self.variables[name].add(variable)
        elif name in self.variables:
            self._tracker.refuse(file, call, f"`$.{name}` takes the variable's name as a string literal")
        elif name in _LIBRARY_CALLS["update"]:
            self._check_state(file, first)
        return (name,)

    def _library_calls(self, file: File, call: Node) -> tuple[str, ...]:
        imported_name = file.imported.get(text(syntax.callee(call)))
        if not imported_name or imported_name.specifier != API_MODULE:
            self._tracker.refuse(file, call, f"`$` may be passed, with no spread, only to {TOP_FUNCTION}")
            return ()
        self._check_state(file, next(iter(syntax.arguments(call)[1:]), None))
        return _LIBRARY_CALLS.get(imported_name.name, ())

    def _check_state(self, file: File, reference: Node | None) -> None:
        if reference and not _names_fixed_state(file, reference):
            reason = (
                "a reference to state spells its `plugin` and `key`, in place or in a `const` of this file"
            )
            self._tracker.refuse(file, reference, reason)


def _names_fixed_state(file: File, reference: Node) -> bool:
    if reference.type == "identifier":
        declared = file.scopes.declaration_of(reference)
        return declared is not None and declared.kind != "parameter"
    pairs = syntax.parts(reference) if reference.type == "object" else []
    values = [
        field(pair, "value") for pair in pairs if syntax.key_name(field(pair, "key")) in ("plugin", "key")
    ]
    return not any(value and value.type in ("member_expression", "call_expression") for value in values)


def _direct_call(use: Node) -> tuple[str, Node] | None:
    """The name and the call, if `use` begins `use.noun.method(...)`."""
    noun = syntax.member_of(use)
    verb = syntax.member_of(noun[0]) if noun else None
    call = syntax.call_of(verb[0]) if verb else None
    if not (noun and verb and call) or any(map(syntax.is_optional, (noun[0], verb[0], call))):
        return None
    return f"{noun[1]}.{verb[1]}", call
