"""What a handler does after `next`: whether it reads the result, and what its answer can depend on."""

from tree_sitter import Node

from chain.mods.source import syntax
from chain.mods.source.files import Binding, File, resolve
from chain.mods.source.scopes import bound_names
from chain.mods.source.syntax import field, parts, text
from chain.mods.source.tracking import Function

_OUTCOME = ("isError", "deny")
_ADDERS = ("push", "unshift", "add", "set")
_LOOPS = ("for_statement", "for_in_statement", "while_statement", "do_statement")
_LITERALS = ("number", "regex", "string")


def judges_result(handler: Function) -> bool:
    """False if it would have answered the same before the tool ran, like one that only logs the result."""
    if (passes := _calls_of_next(handler)) is None:
        return True
    file, function = handler.file, handler.node
    api = syntax.plain_name(syntax.parameters(function)[0]) or ""
    awaited, start = _awaited(passes, function)
    uses = list(file.mentions(api, function))
    calls = filter(None, (_store_call(use, name) for use in uses for name in ("set", "delete")))
    # A write that has `next` in its arguments starts before it.
    writes = [call for call in calls if call.end_byte > start]
    later = (use for use in uses if use.start_byte >= start)
    judged = (use for use in later if not _reads_what_was_stored_before(use, writes, function))
    return not all(_is_unjudged(file, each, api) for each in (*awaited, *judged))


def _reads_what_was_stored_before(api: Node, writes: list[Node], handler: Node) -> bool:
    """Whether it starts a `$.store.get` of a key that the hook cannot have set since `next`."""
    read = _store_call(api, "get")
    if not read or syntax.enclosing_function(read) != handler:
        return False
    repeats = any(each.type in _LOOPS for each in syntax.ancestors(read))
    earlier = [_key_of(write) for write in writes if repeats or write.end_byte <= read.end_byte]
    return not earlier or (None not in (key := _key_of(read), *earlier) and key not in earlier)


def _store_call(api: Node, name: str) -> Node | None:
    member = syntax.member_of(api)
    return syntax.method_call(member[0], name) if member and member[1] == "store" else None


def _key_of(call: Node) -> str | None:
    return syntax.string_value(next(iter(syntax.arguments(call)), None))


def reads_state_late(handler: Function) -> bool:
    """Whether after `next` it reads something that the mod's other hooks may have changed meanwhile."""
    if (passes := _calls_of_next(handler)) is None:
        return True
    _, start = _awaited(passes, handler.node)
    pending = [handler.node]
    while pending:
        node = pending.pop()
        pending += (child for child in node.named_children if child.end_byte > start)
        if node.start_byte >= start and _is_state(handler, node):
            return True
    return False


def _awaited(passes: list[Node], function: Node) -> tuple[list[Node], int]:
    """The calls of `next` that the handler goes on from, and where the first of them ends."""
    awaited = [call for call in passes if not _is_returned(call)]
    return awaited, min((call.end_byte for call in awaited), default=function.end_byte)


def _is_state(handler: Function, node: Node) -> bool:
    if node.type == "member_expression":
        return text(node).endswith((".store.get", ".state.get"))
    found = resolve(handler.file, node) if node.type in syntax.NAMES else None
    if not isinstance(found, Binding) or found.function:
        return False
    declared = found.declared
    is_constant = declared.kind == "const" and declared.value and declared.value.type in _LITERALS
    return not is_constant and not (
        found.file is handler.file and syntax.within(declared.scope, handler.node)
    )


def _is_unjudged(file: File, value: Node, api: str) -> bool:
    """Whether a value ends only in `$` calls whose result is dropped, in a reason, or in the answer whole."""
    if _is_returned(value):
        return True
    for outer in syntax.ancestors(value):
        if outer.type == "variable_declarator":
            declared = [file.scopes.declaration_of(name) for name, _ in bound_names(parts(outer)[0])]
            uses = [
                use for each in declared if each for use in file.uses(each) if not syntax.within(use, outer)
            ]
            return all(each and each.kind == "const" for each in declared) and all(
                use.start_byte > outer.start_byte and _is_unjudged(file, use, api) for use in uses
            )
        if outer.type == "expression_statement":
            return _only_reports(parts(outer)[0], value, api) or _only_keeps(file, parts(outer)[0])
        if (
            outer.type == "assignment_expression"
            and outer.parent
            and outer.parent.type == "expression_statement"
        ):
            return _only_keeps(file, outer)
        if outer.type == "object" and _is_returned(outer):
            return _is_spread_or_text(value, outer)
        if outer.type.endswith(("_statement", "assignment_expression")) or outer.type in syntax.FUNCTIONS:
            return False
    return False


def _is_returned(value: Node) -> bool:
    """Whether it is what a `return` gives, perhaps as one branch of a condition."""
    user = syntax.parent_expression(value)
    if user.type == "await_expression" or (
        user.type == "ternary_expression" and field(user, "condition") != value
    ):
        return _is_returned(user)
    return user.type == "return_statement" or (user.type == "arrow_function" and field(user, "body") == value)


def _only_reports(statement: Node, value: Node, api: str) -> bool:
    """Whether the statement is the value alone, or a call on `$`."""
    while statement.type in ("await_expression", "unary_expression"):
        statement = syntax.bare(parts(statement)[0])
    called = syntax.callee(statement) if statement.type == "call_expression" else None
    return statement == value or text(called).startswith(f"{api}.")


def _only_keeps(file: File, statement: Node) -> bool:
    """Whether the statement puts something in a variable that only other hooks look at."""
    name = field(statement, "left") if statement.type == "assignment_expression" else None
    called = syntax.callee(statement) if statement.type == "call_expression" else None
    if called and called.type == "member_expression" and text(field(called, "property")) in _ADDERS:
        name = field(called, "object")
    if not (name and name.type == "identifier" and (declared := file.scopes.declaration_of(name))):
        return False
    own = syntax.enclosing_function(statement)

    def is_elsewhere(use: Node) -> bool:
        functions = [each for each in syntax.ancestors(use) if each.type in syntax.FUNCTIONS]
        return own not in functions and any(
            each.parent and each.parent.type == "arguments" for each in functions
        )

    others = (use for use in file.uses(declared) if use != name)
    return all(is_elsewhere(use) or _is_declared_by(use) for use in others)


def _is_declared_by(name: Node) -> bool:
    return bool(name.parent and name.parent.type == "variable_declarator" and parts(name.parent)[0] == name)


def _is_spread_or_text(value: Node, answer: Node) -> bool:
    entry = next(each for each in parts(answer) if syntax.within(value, each))
    if entry.type == "spread_element":
        return syntax.bare(parts(entry)[0]) == value
    given = field(entry, "value") if entry.type == "pair" else None
    while given and given.type == "binary_expression" and text(field(given, "operator")) == "+":
        given = field(given, "left")
    return given is not None and given.type in ("string", "template_string")


def reads_result(handler: Function) -> bool:
    """False if it only hands the result on, or looks at whether that is an error or a deny."""
    passes = _calls_of_next(handler)
    return passes is None or not all(_is_unread(handler.file, call) for call in passes)


def _is_unread(file: File, value: Node) -> bool:
    user = syntax.parent_expression(value)
    if user.type == "await_expression":
        return _is_unread(file, user)
    if user.type == "variable_declarator" and (name := parts(user)[0]).type == "identifier":
        declared = file.scopes.declaration_of(name)
        uses = [use for use in file.uses(declared) if use != name] if declared else [name]
        return all(use.start_byte >= user.end_byte and _is_unread(file, use) for use in uses)
    member = syntax.member_of(value)
    return (
        _is_returned(value) or user.type == "expression_statement" or bool(member and member[1] in _OUTCOME)
    )


def _calls_of_next(handler: Function) -> list[Node] | None:
    """None unless `next` is only called, and only by the handler's own body."""
    function = handler.node
    names = [syntax.plain_name(each) for each in syntax.parameters(function)]
    if len(names) != 3 or not (names[0] and names[2]):
        return None
    uses = handler.file.mentions(names[2], field(function, "body") or function)
    calls = [syntax.call_of(use) for use in uses]
    own = [call for call in calls if call and syntax.enclosing_function(call) == function]
    return own if len(own) == len(calls) else None
