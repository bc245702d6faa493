"""Whether a run of a hook can leave anything behind in its module for a later run.

Only what was created while loading outlives a run. So a mod keeps no state if loading creates nothing that
changes by being read, and every later write is to a variable or an object that was created later too.
"""

import re

from tree_sitter import Node

from chain.mods.source import syntax
from chain.mods.source.changes import Changes
from chain.mods.source.files import API_MODULE, Binding, File, export_of, resolve
from chain.mods.source.origins import Origins, function_at, global_name
from chain.mods.source.syntax import field, home_of, parts, text
from chain.mods.source.writes import Write

_CALLBACK_METHODS = frozenset({
    "every", "filter", "find", "findIndex", "flatMap", "forEach", "map", "reduce", "replace", "replaceAll",
    "some", "sort",
})  # fmt: skip
#: What may be called while loading: none of these makes an iterator, a promise or a timer.
_PLAIN_METHODS = _CALLBACK_METHODS | {
    "add", "at", "concat", "endsWith", "flat", "get", "has", "includes", "indexOf", "join", "match",
    "padEnd", "padStart", "push", "repeat", "set", "slice", "split", "startsWith", "test", "toLowerCase",
    "toUpperCase", "trim",
}  # fmt: skip
_PLAIN_GLOBALS = re.compile(
    r"Array\.(from|isArray)|Boolean|Error|JSON\.\w+|Map|Math\.(?!random)\w+|Number(\.\w+)?|Set|String(\.raw)?"
    r"|Object\.(assign|entries|freeze|fromEntries|hasOwn|keys|values)|Symbol|TypeError|parseFloat|parseInt"
)
#: These leave the `lastIndex` of a global regular expression at 0.
_RESETTING_METHODS = ("match", "matchAll", "replace", "replaceAll", "search", "split")
#: Methods that the language calls with no call in the source.
_IMPLICIT_METHODS = (None, "then", "toJSON", "toString", "valueOf")
_INERT = frozenset({
    "comment", "identifier", "import_statement", "interface_declaration", "number", "property_identifier",
    "string", "type_alias_declaration", "type_annotation",
})  # fmt: skip


def keeps_state(files: list[File], changes: Changes, registrations: set[Node]) -> bool:
    """`files` starts with the hooks module, and `registrations` are its calls of `on`."""
    if any(file.root.has_error or _reads_shared_global(file) for file in files):
        return True
    loading = _Loading(changes.origins, registrations)
    if not loading.is_plain(files):
        return True
    return not all(_is_local(write, changes.origins, loading.functions) for write in changes.writes())


def _reads_shared_global(file: File) -> bool:
    """`RegExp.$1` and its like hold the last match of any regular expression."""
    statics = (each for each in file.mentions("RegExp", file.root) if _is_object_of_member(each))
    return any(file.mentions("globalThis", file.root)) or any(statics)


def _is_object_of_member(node: Node) -> bool:
    return field(syntax.parent_expression(node), "object") == node


def _is_local(write: Write, origins: Origins, loading: set[Node | None]) -> bool:
    file, target = write.file, write.target
    found = resolve(file, target) if target and target.type in syntax.NAMES else None
    declared = found.declared if isinstance(found, Binding) and found.file is file else None
    if write.kind == "variable":
        if declared is None or declared.kind == "function":
            return False
        return home_of(declared.scope) not in loading or _runs_with(write.node, home_of(declared.scope))
    if write.kind == "method" and write.key is None and _is_table(file, target, origins):
        return True
    created = origins.of(file, target)
    if created is None:
        return False
    if declared and declared.kind == "const" and created == [declared.value]:
        return home_of(declared.scope) not in loading or _runs_with(write.node, home_of(declared.scope))
    return not any(home_of(each) in loading for each in created)


def _is_table(file: File, target: Node | None, origins: Origins) -> bool:
    """A plain object has no mutating method for a computed call to reach."""
    created = origins.of(file, target)
    return created is not None and all(each.type == "object" for each in created)


def _runs_with(node: Node, home: Node | None) -> bool:
    """Whether a node is evaluated before the call of `home` that it belongs to returns."""
    function = syntax.enclosing_function(node)
    while function and function != home:
        passed = syntax.passed_in(function)
        called = syntax.callee(passed[0]) if passed else None
        if called is None or text(field(called, "property")) != "forEach":
            return False
        function = syntax.enclosing_function(function)
    return function == home


class _Loading:
    """The code that runs while a mod loads."""

    def __init__(self, origins: Origins, registrations: set[Node]) -> None:
        #: The functions that may run. None is the top of a file.
        self.functions: set[Node | None] = {None}
        self._origins, self._registrations = origins, registrations
        self._reached: set[Node] = set()
        self._pending: list[tuple[File, Node]] = []

    def is_plain(self, files: list[File]) -> bool:
        """Whether it is all in sight, ends with the loading, and creates nothing that reading changes."""
        register = export_of(files[0], "register")
        if not isinstance(register, Binding) or not register.function:
            return False
        self._pending += [(file, file.root) for file in files]
        self._enter(register.file, register.function)
        while self._pending:
            file, node = self._pending.pop()
            if not self._visit(file, node):
                return False
        return self._reached == self._registrations

    def _enter(self, file: File, function: Node) -> None:
        if function not in self.functions:
            self.functions.add(function)
            self._pending += [(file, child) for child in function.named_children]

    def _visit(self, file: File, node: Node) -> bool:
        kind = node.type
        if kind in syntax.FUNCTIONS:
            if kind == "method_definition" and _is_called_implicitly(node):
                self._enter(file, node)
            return True
        if kind == "regex":
            return _has_no_position(file, node, text(field(node, "flags")))
        if kind in ("await_expression", "yield_expression", "decorator") or (
            kind == "for_in_statement" and syntax.has_token(node, "await")
        ):
            return False
        if kind == "pair" and syntax.key_name(field(node, "key")) in _IMPLICIT_METHODS:
            self._enter_callback(file, field(node, "value") or node)
        self._pending += [(file, child) for child in node.named_children if child.type not in _INERT]
        return kind not in ("call_expression", "new_expression") or self._call(file, node)

    def _call(self, file: File, call: Node) -> bool:
        called, given = syntax.callee(call) or field(call, "constructor"), syntax.arguments(call)
        if call in self._registrations:
            self._reached.add(call)
            return True
        if called is None or field(called, "object") in self._registrations:
            return called is not None
        if helper := function_at(file, called):
            self._enter(*helper)
            return call.type == "call_expression" and not syntax.has_token(helper[1], "*")
        if imported := file.imported.get(text(called)):
            return imported == (API_MODULE, "atom")
        return self._built_in(file, call, called, given)

    def _built_in(self, file: File, call: Node, called: Node, given: list[Node]) -> bool:
        name, method = global_name(file, called), text(field(called, "property"))
        if name == "RegExp":
            # With no flags, it takes those of its first argument, which is checked where it is made.
            flags = syntax.string_value(given[1]) if given[1:] else ""
            is_spread = any(each.type == "spread_element" for each in given)
            return flags is not None and not is_spread and _has_no_position(file, call, flags)
        if name:
            callbacks = given[1:2] if name in ("Array.from", "JSON.parse", "JSON.stringify") else []
            is_plain = bool(_PLAIN_GLOBALS.fullmatch(name))
        else:
            at = 1 if method.startswith("replace") else 0
            callbacks = given[at : at + 1] if method in _CALLBACK_METHODS else []
            is_plain = method in _PLAIN_METHODS and self._origins.is_built_in(method)
        return is_plain and all(self._enter_callback(file, each) for each in callbacks)

    def _enter_callback(self, file: File, given: Node) -> bool:
        if helper := function_at(file, given):
            self._enter(*helper)
            return not syntax.has_token(helper[1], "*")
        is_data = given.type in ("string", "template_string", "null")
        return is_data or global_name(file, given) in ("Boolean", "Number", "String")


def _is_called_implicitly(method: Node) -> bool:
    return syntax.is_accessor(method) or syntax.key_name(field(method, "name")) in _IMPLICIT_METHODS


def _has_no_position(file: File, regex: Node, flags: str) -> bool:
    """Whether the `lastIndex` of a regular expression is always 0 between runs."""
    if "y" in flags or "g" not in flags:
        return "y" not in flags
    holder, uses = syntax.parent_expression(regex), [regex]
    name = parts(holder)[0] if holder.type == "variable_declarator" else None
    declared = file.scopes.declaration_of(name) if name and name.type == "identifier" else None
    if declared and declared not in file.exported.values():
        uses = [use for use in file.uses(declared) if use != name]
    calls = (syntax.passed_in(use) for use in uses)
    methods = (passed and passed[1] == 0 and syntax.callee(passed[0]) for passed in calls)
    return all(method and text(field(method, "property")) in _RESETTING_METHODS for method in methods)
