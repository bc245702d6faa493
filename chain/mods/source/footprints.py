"""What each hook reads and writes of the state that outlives it. Both sets err on the large side."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, reduce
from operator import or_
from typing import NamedTuple

from tree_sitter import Node

from chain.errors import Place
from chain.mods.source import syntax
from chain.mods.source.files import API_MODULE, Binding, File, resolve
from chain.mods.source.registrations import Registration, Registrations
from chain.mods.source.syntax import field, text
from chain.mods.source.tracking import Tracker
from chain.mods.source.writes import Write, writes_in


class Slot(NamedTuple):
    """A variable, or a noun of `$` such as `store`, and one key of it. None is any key."""

    owner: str
    key: str | None = None


#: The mod's set of hooks, which `session.start` may add to, and its slash commands.
HOOKS, COMMANDS = Slot("on"), Slot("command")
TIMER = "timer"
_GLOBALS = Slot("globalThis")


class Footprint(NamedTuple):
    #: Only variables: what a hook reads through `$` is seen as it runs.
    reads: frozenset[Slot]
    writes: frozenset[Slot]
    #: What it may write from its first `$` call that needs a stub on.
    late_writes: frozenset[Slot]
    #: The `$` calls that it may make, and TIMER if it may set one.
    calls: frozenset[str] = frozenset()


_Code = tuple[File, Node]

_API_WRITE = re.compile(
    r"[\w$]+\.(?:(store|state|env)\.(?:set|delete)|(fs)\.(?:write|remove|rename|copy)|(command)\.register)"
)
_ONLY_SHOWS = re.compile(r"(?:await |void )?[\w$]+\.ui\.(?:log|notice|status|toast)\(")
#: lastword answers these calls by itself, unless an earlier unknown has reached them.
_ALWAYS_ANSWERED = re.compile(r"\.(?:command\.register|clock\.now|session\.(?:cwd|id|root)|ui\.log)$")
_TIMER = re.compile(r"(?:setTimeout|setInterval|.*\.clock\.(?:after|every))$")
_CALLBACK_METHODS = re.compile(
    r"\.(?:catch|every|filter|find\w*|flatMap|forEach|map|reduce|replace\w*|some|sort)$"
)
_PRIMITIVES = frozenset(
    {"false", "null", "number", "regex", "string", "template_string", "true", "unary_expression", "undefined"}
)
_CALLS = ("call_expression", "new_expression")
_MEMBERS = ("member_expression", "subscript_expression")


def footprints_of(files: list[File]) -> dict[Place, Footprint]:
    """By the place of each `on(...)`. `files` starts with the hooks module. Empty if they do not parse."""
    if any(file.root.has_error for file in files):
        return {}
    registrations = Registrations(files[0], Tracker()).found
    reader = _Reader(files, registrations)
    found = {each.file.place(each.call): reader.footprint(each) for each in registrations if each.handler}
    timed = [each for each in found.values() if TIMER in each.calls]

    def with_timers(writes: frozenset[Slot]) -> frozenset[Slot]:
        """A timer may carry a value on at any moment."""
        for _ in timed:
            writes = writes.union(*(each.writes for each in timed if overlaps(each.reads, writes)))
        return writes

    return {
        place: each._replace(writes=with_timers(each.writes), late_writes=with_timers(each.late_writes))
        for place, each in found.items()
    }


def joined(footprints: list[Footprint | None]) -> Footprint | None:
    """That of a hook which could be any of these."""
    known = list(filter(None, footprints))
    if not known or len(known) < len(footprints):
        return None
    return Footprint(*(reduce(or_, sets) for sets in zip(*known, strict=True)))


def overlaps(some: Iterable[Slot], others: Iterable[Slot]) -> bool:
    return any(
        a.owner == b.owner and (a.key == b.key or None in (a.key, b.key)) for a in some for b in others
    )


class _Reader:
    def __init__(self, files: list[File], registrations: list[Registration]) -> None:
        self._files = files
        self._registering = {each.call for each in registrations}
        self._nodes = cache(_nodes_under)
        self._is_shared = cache(_is_shared)
        every = [(file, node) for file in files for node in self._nodes(file.root)]
        self._calls = [(file, node) for file, node in every if node.type in _CALLS]
        api_calls = {call for _, call in self._calls if _API_WRITE.fullmatch(_called(call))}
        self._writes = [write for file in files for write in writes_in(file, api_calls)]
        #: For each variable, the keys under which something is put in it, and the code that gives that.
        self._stored: dict[Binding, list[tuple[str | None, _Code]]] = defaultdict(list)
        for write in self._writes:
            if (root := _root_of(write.target)) and isinstance(found := resolve(write.file, root), Binding):
                values = syntax.arguments(write.node) or filter(None, [field(write.node, "right")])
                self._stored[found] += [(_key_at(found, root), (write.file, each)) for each in values]

    def footprint(self, hook: Registration) -> Footprint:
        handlers = [(each.file, each.node) for each in (hook.handler, hook.catch) if each]
        _, reads = self._reach(handlers, for_reading=True)
        file, node = handlers[0]
        body = field(node, "body")
        late = syntax.parts(body) if body and body.type == "statement_block" else [node]
        while late and not self._may_go_unanswered((file, late[0])):
            late.pop(0)
        later = [*((file, statement) for statement in late), *handlers[1:]]
        called = (_called(call) for _, call in self._calls_in(self._reach(handlers)[0]))
        calls = frozenset(TIMER if _TIMER.match(each) else each.partition(".")[2] for each in called)
        return Footprint(frozenset(reads), self._written_by(handlers), self._written_by(later), calls)

    def _may_go_unanswered(self, statement: _Code) -> bool:
        calls = self._calls_in(self._reach([statement])[0])
        return any(not _ALWAYS_ANSWERED.search(_called(call)) for _, call in calls)

    def _calls_in(self, code: list[_Code]) -> Iterator[_Code]:
        return (call for call in self._calls if _is_in(call, code))

    def _written_by(self, start: list[_Code]) -> frozenset[Slot]:
        code, everything = self._reach(start)
        slots = {slot for call in self._calls_in(code) for slot in self._written_through_api(*call)}
        for write in self._writes:
            if _is_in((write.file, write.node), code):
                slots |= self._changed_by(write, everything)
        return frozenset(slots)

    def _changed_by(self, write: Write, everything: set[Slot]) -> set[Slot]:
        file, target = write.file, write.target
        if target is None or (root := _root_of(target)) is None:
            return everything
        if isinstance(found := resolve(file, root), Binding) and (
            write.kind == "variable" or (root == target and _is_fresh(found))
        ):
            return {_slot(found, root)} if self._is_shared(found) else set()
        # The object may go by other names too.
        _, names = self._reach([(file, root)], through_callers=True)
        return {slot for slot in names if overlaps([slot], everything)}

    def _written_through_api(self, file: File, call: Node) -> Iterator[Slot]:
        if call in self._registering:
            yield HOOKS
        spelled = _API_WRITE.fullmatch(called := _called(call))
        is_update = file.imported.get(called) == (API_MODULE, "update")
        if spelled or is_update or (called.endswith(".update") and called[:-7] in file.imported):
            noun = spelled[spelled.lastindex or 0] if spelled else "state"
            given = syntax.arguments(call)[0 if spelled else 1 :]
            has_keys = noun not in ("fs", "command") and given
            yield Slot(noun, _constant_key(file, given[0]) if has_keys else None)

    def _reach(
        self, start: list[_Code], *, for_reading: bool = False, through_callers: bool = False
    ) -> tuple[list[_Code], set[Slot]]:
        """The code that this may run or take objects from, and the shared variables that it names."""
        code, slots, seen = list(start), set[Slot](), set[object]()
        #: Arguments that a function holds on to.
        kept: set[Node] = set()
        for file, node in code:
            for name in self._nodes(node):
                if name.type not in syntax.NAMES or (for_reading and _is_not_read(name)):
                    continue
                found = resolve(file, name)
                if (
                    mark := (
                        found or text(name),
                        isinstance(found, Binding) and _key_at(found, name),
                        node in kept,
                    )
                ) in seen:
                    continue
                seen.add(mark)
                if isinstance(found, File):
                    code += [(each, each.root) for each in (found, *found.links.values())]
                elif found:
                    if self._is_shared(found) or node in kept:
                        slots.add(_slot(found, name))
                    code += self._sources_of(found, _key_at(found, name))
                    if found.declared.kind == "parameter" and (through_callers or self._is_shared(found)):
                        code += (given := list(self._passed_to(found)))
                        kept.update(each for _, each in given if self._is_shared(found))
                elif text(name) == _GLOBALS.owner:
                    slots.add(_GLOBALS)
        return code, slots

    def _sources_of(self, found: Binding, key: str | None) -> Iterator[_Code]:
        file, declared = found
        if declared.kind == "other":
            classes = (
                each for each in self._nodes(declared.scope) if each.type.endswith("class_declaration")
            )
            yield from ((file, each) for each in classes if text(field(each, "name")) == declared.name)
        stored = (code for at, code in self._stored.get(found, ()) if at == key or None in (at, key))
        for code in (*([(file, declared.value)] if declared.value else ()), *stored):
            if not _is_primitive(code[1]):
                yield code

    def _passed_to(self, parameter: Binding) -> Iterator[_Code]:
        """The arguments that a parameter may hold. Those of a callback come from what it is handed to."""
        function = parameter.declared.scope
        if passed := syntax.passed_in(function):
            if passed[0] not in self._registering and not _called(passed[0]).startswith("on("):
                yield parameter.file, syntax.callee(passed[0]) or passed[0]
            return
        name = text(field(function, "name") or field(syntax.parent_expression(function), "name"))
        for file, call in self._calls:
            called, given = syntax.callee(call), syntax.arguments(call)
            # A method, or a function that is handed on, may be called under any name.
            if name in map(text, given) and call not in self._registering:
                yield file, called or call
            found = resolve(file, called) if called and called.type in syntax.NAMES else None
            is_this = isinstance(found, Binding) and found.declared.value == function
            if is_this or name in ("", "constructor") or _called(call).endswith(f".{name}"):
                yield from ((file, each) for each in given if call not in self._registering)


def _nodes_under(node: Node) -> list[Node]:
    nodes = [node]
    for each in nodes:
        nodes += (child for child in each.named_children if child.type != "type_annotation")
    return nodes


def _is_in(part: _Code, code: Iterable[_Code]) -> bool:
    return any(file is part[0] and syntax.within(part[1], node) for file, node in code)


def _called(call: Node) -> str:
    return "".join(text(syntax.callee(call)).split())


def _root_of(target: Node | None) -> Node | None:
    while target and target.type in _MEMBERS:
        target = field(target, "object")
    return target if target and target.type in syntax.NAMES else None


def _slot(found: Binding, name: Node) -> Slot:
    file, declared = found
    return Slot(f"{file.key}:{declared.scope.start_byte}:{declared.name}", _key_at(found, name))


def _key_at(found: Binding, name: Node) -> str | None:
    """The fields of a constant object are told apart, unless it has methods, which may reach any."""
    value = found.declared.value
    if not (_is_fresh(found) and value and value.type == "object"):
        return None
    if any(part.type != "pair" or "this" in text(part) for part in syntax.parts(value)):
        return None
    member = syntax.member_of(name)
    return member[1] if member else None


def _is_fresh(found: Binding) -> bool:
    """Whether a constant holds an object that was made for it."""
    kind, _, _, value, steps, _ = found.declared
    if kind != "const" or steps or value is None:
        return False
    return value.type in ("array", "object") or text(field(value, "constructor")) in ("Map", "Set")


def _is_primitive(value: Node) -> bool:
    """Whether it can hold no object and no code."""
    is_computed = value.type == "binary_expression" and text(field(value, "operator")) not in (
        "&&",
        "||",
        "??",
    )
    return value.type in _PRIMITIVES or is_computed


def _is_shared(found: Binding) -> bool:
    """Whether a variable can change, and be seen by a later run."""
    file, (kind, _, scope, value, _, _) = found
    if kind == "const" and value and _is_primitive(value):
        return False
    home = scope if scope.type in syntax.FUNCTIONS else syntax.enclosing_function(scope)
    return home is None or any(_outlives(use, home) for use in file.uses(found.declared))


def _outlives(use: Node, home: Node) -> bool:
    function = syntax.enclosing_function(use)
    while function and function != home:
        if not ((passed := syntax.passed_in(function)) and _CALLBACK_METHODS.search(_called(passed[0]))):
            return True
        # `on(...).catch(handler)` is no promise's `catch`.
        if _called(passed[0]).startswith("on("):
            return True
        function = syntax.enclosing_function(function)
    return False


def _is_not_read(name: Node) -> bool:
    """Whether a statement only writes to this name, or only shows it to the person."""
    node = name
    while (user := syntax.parent_expression(node)).type in _MEMBERS and field(user, "object") == node:
        node = user
    call = syntax.call_of(node)
    adds = call and text(field(node, "property")) in ("add", "push", "set")
    is_write = adds or (syntax.is_assigned(node) and not user.type.endswith("_pattern"))
    if is_write and syntax.parent_expression(user).type == "expression_statement":
        return True
    statement = next((each for each in syntax.ancestors(name) if each.type.endswith("statement")), None)
    return bool(_ONLY_SHOWS.match(text(statement)))


def _constant_key(file: File, node: Node | None, depth: int = 8) -> str | None:
    """The key that a string, a `{ key }` reference or an atom of one stands for."""
    if node is None or not depth:
        return None
    if node.type in syntax.NAMES:
        found = resolve(file, node)
        if isinstance(found, Binding) and found.declared.kind == "const" and not found.declared.steps:
            return _constant_key(found.file, found.declared.value, depth - 1)
        return None
    if node.type == "call_expression" and file.imported.get(_called(node)) == (API_MODULE, "atom"):
        return _constant_key(file, next(iter(syntax.arguments(node)), None), depth - 1)
    if node.type == "object" and all(part.type == "pair" for part in syntax.parts(node)):
        values = {syntax.key_name(field(part, "key")): field(part, "value") for part in syntax.parts(node)}
        return _constant_key(file, values.get("key"), depth - 1)
    return syntax.string_value(node)
