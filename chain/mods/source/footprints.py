"""What each hook reads and writes of the state that outlives it. Both sets err on the large side."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from functools import cache, reduce
from itertools import dropwhile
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
_INPUT_HANDLER = re.compile(r"on[A-Z]\w*\s*(=\s*\{|:)\s*(async\s*)?(\([^()]*\)\s*=>|\w+\s*(=>|\}|$))")
_ELEMENT = re.compile(r"h|(?:.*\.)?[A-Z]\w*")
_COPIES = re.compile(
    r"Array\.from|Object\.(?:entries|keys|values)|.*\.(?:concat|filter|flatMap|map|slice|split)"
)
_CALLS = ("call_expression", "new_expression")
_MEMBERS = ("member_expression", "subscript_expression")


def footprints_of(files: list[File], *, with_inputs: bool = True) -> dict[Place, Footprint]:
    """By the place of each `on(...)`. `files` starts with the hooks module. Empty if they do not parse.

    `with_inputs` includes what runs only when the person acts on something drawn, such as `onPress`.
    """
    if any(file.root.has_error for file in files):
        return {}
    registrations = Registrations(files[0], Tracker()).found
    reader = _Reader(files, registrations, with_inputs)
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


class _Piece(NamedTuple):
    """What one piece of code does itself, without the code that it names."""

    calls: list[_Code]
    writes: list[Write]
    #: What each name refers to, with the key taken from it, and whether any mention reads it.
    names: dict[tuple[Binding | File | None, str | None], bool]


class _Reader:
    def __init__(self, files: list[File], registrations: list[Registration], with_inputs: bool) -> None:
        self._skipped = set() if with_inputs else _input_handlers(files)
        self._registering = {each.call for each in registrations}
        self._is_shared, self._piece = cache(_is_shared), cache(self._read)
        self._leads_to, self._aliases_of = cache(self._find_leads), cache(self._find_aliases)
        calls = [(file, node) for file in files for node in _nodes_under(file.root) if node.type in _CALLS]
        self._called = {call: _called(call) for _, call in calls}
        #: The calls in which each name stands as the function, as its method, or as an argument.
        self._calls_by_name: dict[str, list[_Code]] = defaultdict(list)
        for file, call in calls:
            called = self._called[call]
            imported = file.imported.get(called)
            given = (text(each) for each in syntax.arguments(call) if each.type in syntax.NAMES)
            for name in {"", imported.name if imported else called.rpartition(".")[2], *given}:
                self._calls_by_name[name] += [] if call in self._registering else [(file, call)]
        api_calls = {call for call, called in self._called.items() if _API_WRITE.fullmatch(called)}
        self._writes: dict[Node, list[Write]] = defaultdict(list)
        #: For each variable, the keys under which something is put in it, and the code that gives that.
        self._stored: dict[Binding, list[tuple[str | None, _Code]]] = defaultdict(list)
        for write in (write for file in files for write in writes_in(file, api_calls)):
            self._writes[write.node].append(write)
            if (root := _root_of(write.target)) and isinstance(found := resolve(write.file, root), Binding):
                values = syntax.arguments(write.node) or filter(None, [field(write.node, "right")])
                self._stored[found] += [(_key_at(found, root), (write.file, each)) for each in values]

    def footprint(self, hook: Registration) -> Footprint:
        handlers = [(each.file, each.node) for each in (hook.handler, hook.catch) if each]
        file, node = handlers[0]
        body = field(node, "body")
        statements = syntax.parts(body) if body and body.type == "statement_block" else [node]
        late = dropwhile(self._is_always_answered, ((file, each) for each in statements))
        called = (self._called[call] for piece in self._reach(handlers)[0] for _, call in piece.calls)
        return Footprint(
            frozenset(self._reach(handlers, for_reading=True)[1]),
            self._written_by(handlers),
            self._written_by([*late, *handlers[1:]]),
            frozenset(TIMER if _TIMER.match(each) else each.partition(".")[2] for each in called),
        )

    def _is_always_answered(self, statement: _Code) -> bool:
        calls = self._piece(statement).calls
        # More waits than calls means a wait for a promise from elsewhere.
        is_self_contained = text(statement[1]).count("await") <= len(calls)
        return is_self_contained and all(_ALWAYS_ANSWERED.search(self._called[call]) for _, call in calls)

    def _read(self, code: _Code) -> _Piece:
        file, piece = code[0], _Piece([], [], {})
        for node in _nodes_under(code[1], self._skipped):
            piece.writes.extend(self._writes.get(node, ()))
            if node.type in _CALLS:
                piece.calls.append((file, node))
            elif node.type in syntax.NAMES and (
                (found := resolve(file, node)) or text(node) == _GLOBALS.owner
            ):
                name = found, _key_at(found, node) if isinstance(found, Binding) else None
                piece.names[name] = piece.names.get(name) or not _is_not_read(node)
        return piece

    def _written_by(self, start: list[_Code]) -> frozenset[Slot]:
        pieces, everything = self._reach(start)
        slots = {
            slot for piece in pieces for call in piece.calls for slot in self._written_through_api(*call)
        }
        changed = {each for piece in pieces for write in piece.writes for each in self._changed_by(write)}
        if None in changed:
            return frozenset(slots | everything)
        slots.update(each for each in changed if isinstance(each, Slot))
        # An object may go by other names too.
        names = [each for each in changed if each and not isinstance(each, Slot)]
        _, aliases = self._reach(names, through_callers=True)
        return frozenset(slots.union(slot for slot in aliases if overlaps([slot], everything)))

    def _changed_by(self, write: Write) -> Iterator[Slot | _Code | None]:
        """A variable, or the name through which an object is changed. None could be any."""
        if write.target and _is_new(write.target):
            return
        if (root := _root_of(write.target)) is None:
            yield None
        elif isinstance(found := resolve(write.file, root), Binding) and (
            write.kind == "variable" or (root == write.target and _is_fresh(found))
        ):
            yield from [_slot(found, write.key if write.kind == "property" else None)] * self._is_shared(
                found
            )
        else:
            yield write.file, root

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
    ) -> tuple[list[_Piece], set[Slot]]:
        """The code that this may run or take objects from, and the shared variables that it names."""
        # The flag marks an argument that a function holds on to.
        pending, slots, seen = [(code, False) for code in start], set[Slot](), set[object]()
        for code, is_kept in pending:
            for (found, key), is_read in self._piece(code).names.items():
                if (found, key, is_kept) in seen or (
                    for_reading and not (is_read or self._writes_any(found))
                ):
                    continue
                seen.add((found, key, is_kept))
                if found is None:
                    slots.add(_GLOBALS)
                elif isinstance(found, File):
                    pending += [((each, each.root), False) for each in (found, *found.links.values())]
                else:
                    is_shared = self._is_shared(found)
                    slots.update([_slot(found, key)] * (is_shared or is_kept))
                    pending += [(each, False) for each in self._leads_to(found, key)]
                    if found.declared.kind == "parameter" and (through_callers or is_shared or is_kept):
                        pending += [(each, is_shared or is_kept) for each in self._aliases_of(found)]
        return [self._piece(code) for code in {code for code, _ in pending}], slots

    def _writes_any(self, found: Binding | File | None) -> bool:
        """A function whose result is only shown may still carry a value from one variable to another."""
        if not (isinstance(found, Binding) and (value := found.declared.value)):
            return False
        return value.type in syntax.FUNCTIONS and bool(self._written_by([(found.file, value)]))

    def _find_leads(self, found: Binding, key: str | None) -> list[_Code]:
        """The code that gives a variable an object or a function."""
        file, declared = found
        values = [declared.value] if declared.value else []
        if declared.kind == "other":
            classes = (
                each for each in _nodes_under(declared.scope) if each.type.endswith("class_declaration")
            )
            values += (each for each in classes if text(field(each, "name")) == declared.name)
        stored = (code for at, code in self._stored.get(found, ()) if at == key or None in (at, key))
        return [code for code in (*((file, each) for each in values), *stored) if not _is_primitive(code[1])]

    def _find_aliases(self, parameter: Binding) -> list[_Code]:
        """The arguments that a parameter may hold. Those of a callback come from what it is handed to."""
        function = parameter.declared.scope
        if passed := syntax.passed_in(function):
            is_hook = passed[0] in self._registering or self._called[passed[0]].startswith("on(")
            return [] if is_hook else [(parameter.file, syntax.callee(passed[0]) or passed[0])]
        name = text(field(function, "name") or field(syntax.parent_expression(function), "name"))
        found = []
        # A function with no name of its own may be called under any.
        for file, call in self._calls_by_name["" if name == "constructor" else name]:
            given = syntax.arguments(call)
            is_handed_on = name in map(text, given)
            found += [(file, each) for each in ([syntax.callee(call) or call] if is_handed_on else given)]
        return found


def _nodes_under(node: Node, skipped: Container[Node] = ()) -> Iterator[Node]:
    return syntax.nodes_under(node, lambda each: each.type == "type_annotation" or each in skipped)


def _input_handlers(files: list[File]) -> set[Node]:
    """The props that only the person sets off. A component of the mod's own may call one as it is drawn."""
    props = {node for file in files for node in _nodes_under(file.root) if _is_input_handler(node)}
    calls = (node for file in files for node in _nodes_under(file.root, props) if node.type in _CALLS)
    called = {_called(call).rpartition(".")[2] for call in calls}
    return {prop for prop in props if text(syntax.parts(prop)[0]) not in called}


def _is_input_handler(node: Node) -> bool:
    """A prop of an element. A mod may itself call an `onSomething` in any other object."""
    if node.type not in ("jsx_attribute", "pair") or not _INPUT_HANDLER.match(text(node)):
        return False
    passed = node.parent and syntax.passed_in(node.parent)
    return node.type == "jsx_attribute" or bool(passed and _ELEMENT.fullmatch(_called(passed[0])))


def _called(call: Node) -> str:
    return "".join(text(syntax.callee(call)).split())


def _root_of(target: Node | None) -> Node | None:
    while target and target.type in _MEMBERS:
        target = field(target, "object")
    return target if target and target.type in syntax.NAMES else None


def _slot(found: Binding, key: str | None) -> Slot:
    file, declared = found
    return Slot(
        f"{file.key}:{declared.scope.start_byte}:{declared.name}", key if _has_own_fields(found) else None
    )


def _key_at(found: Binding, name: Node) -> str | None:
    member = syntax.member_of(name) if _has_own_fields(found) else None
    return member[1] if member else None


def _has_own_fields(found: Binding) -> bool:
    """The fields of a constant object are told apart, unless it has methods, which may reach any."""
    value = found.declared.value
    if not (_is_fresh(found) and value and value.type == "object"):
        return False
    return all(part.type == "pair" and "this" not in text(part) for part in syntax.parts(value))


def _is_fresh(found: Binding) -> bool:
    """Whether a constant holds an object that was made for it."""
    kind, _, _, value, steps, _ = found.declared
    return kind == "const" and not steps and value is not None and _is_new(value)


def _is_new(value: Node) -> bool:
    """Whether the expression makes an object, such as a copy to sort."""
    if value.type == "call_expression":
        return bool(_COPIES.fullmatch(_called(value)))
    return value.type in ("array", "object") or text(field(value, "constructor")) in ("Map", "Set")


def _is_primitive(value: Node) -> bool:
    """Whether it can hold no object and no code."""
    return value.type in _PRIMITIVES or (value.type == "binary_expression" and not syntax.is_logical(value))


def _is_shared(found: Binding) -> bool:
    """Whether a variable can change, and be seen by a later run."""
    file, (kind, _, scope, value, _, _) = found
    if kind == "const" and value and _is_primitive(value):
        return False
    home = syntax.home_of(scope)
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
    ends = ("statement", "assignment_expression")
    statement = next((each for each in syntax.ancestors(name) if each.type.endswith(ends)), None)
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
