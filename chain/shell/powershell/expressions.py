"""The values of expressions, and assignments to variables and to the entries of hash tables."""

from abc import abstractmethod

from chain.shell.powershell import dotnet, mutation, operators
from chain.shell.powershell.state import MAX_ITEMS, State, Value, charge
from chain.shell.powershell.syntax.tree import (
    Access,
    Assignment,
    Binary,
    Block,
    Branches,
    Group,
    Node,
    Pipeline,
    Stage,
    Table,
    Template,
    Text,
    Type,
    Unary,
    Variable,
)
from chain.shell.syntax import ShellLimitError
from chain.shell.unknowns import MARK

_TO_PATH = ("[io.fileinfo]", "[io.directoryinfo]")
_NESTED = "a list or a hash table is changed that another hash table holds"


class Expressions(State):
    #: The variables that were given a list, to which `+` appends.
    _lists: frozenset[str] = frozenset()
    _assigned: frozenset[str] = frozenset()
    #: The variables whose list another variable may hold too.
    _shared: frozenset[str] = frozenset()
    #: The variables whose list or table is also an entry of a table.
    _nested: frozenset[str] = frozenset()

    @abstractmethod
    def statement(self, node: Node) -> Value: ...

    @abstractmethod
    def branches(self, node: Branches) -> list[Value]:
        """The value of each branch."""

    def value(self, node: Node) -> Value:
        charge(self.shell, 2)
        found = self._value(node)
        if len(found) > MAX_ITEMS:
            raise ShellLimitError(f"has a list of more than {MAX_ITEMS:,} items")
        self.shell.spend(sum(map(len, found)) // 8)
        if len(found) > 8:
            charge(self.shell, len(found) // 8)
        return found

    def _value(self, node: Node) -> Value:
        match node:
            case Text(text):
                return (text,)
            case Variable(name):
                return self.get(name)
            case Template(parts):
                return operators.concatenate(self, [self.value(part) for part in parts])
            case Group(items):
                return tuple(item for each in items for item in self.value(each))
            case Table(entries):
                held = filter(None, (_variable_in(value) for _, value in entries))
                self._nested |= {self.key(each.name) for each in held if self._is_mutable(each)}
                return self.new_table({"".join(self.value(k)).lower(): self.value(v) for k, v in entries})
            case Block():
                return self.new_block(node)
            case Type(name):
                return (f"[{name}]",)
            case Unary(operator, operand):
                return self._unary(operator, operand)
            case Binary(operands, between):
                values = [self.value(operand) for operand in operands]
                return operators.fold(self, values, between, [self._is_list(each) for each in operands])
            case Access():
                return self._access(node)
        return self.statement(node)

    def _unary(self, operator: str, operand: Node) -> Value:
        value = self.value(operand)
        if operator in ("++", "--") and isinstance(operand, Variable):
            self.set(operand.name, (self.shell.unknowns.new("number"),))
            return ()
        if operator == "[void]":
            return ()
        if operator in ("[char]", "[char[]]"):
            return operators.decoded(self, value)
        if operator in _TO_PATH:
            return tuple(map(self.paths.of, value))
        if operator == "[string]":
            return operators.as_text(self, value)
        if operator == "-join":
            return ("".join(value),)
        if operator == "-" and isinstance(operand, Text):
            return (f"-{operand.value}",)
        return value if operator[0] in "[," else self.computed(value)

    def _access(self, node: Access) -> Value:
        owner = node.target.name if isinstance(node.target, Type) else None
        value = () if owner else self.value(node.target)
        for at, member in enumerate(node.members):
            name = " ".join(self.value(member.name)).lower()
            charge(self.shell, len(value))
            if member.is_index and at == 0 and name in ("0", "-1") and self._is_list(node.target):
                value = value[int(name) :][:1]
            elif member.arguments is None:
                value = dotnet.attribute(self, owner, value, name, is_index=member.is_index)
            else:
                arguments = [self.value(argument) for argument in member.arguments]
                if owner == "array" and name in ("reverse", "sort") and arguments:
                    if arguments[1:]:
                        self.shell.gap("a part of a list is put in another order")
                    self._apply_method(member.arguments[0], arguments[0], name, [])
                else:
                    self._apply_method(node.target, value, name, arguments, is_nested=at > 0)
                value = dotnet.method(self, owner, value, name, arguments)
            owner = None
        return value

    def _apply_method(
        self, node: Node, value: Value, name: str, arguments: list[Value], *, is_nested: bool = False
    ) -> None:
        """Follows what the method does to the variable's list or table."""
        if not (variable := _variable_in(node)):
            return
        # Text has these methods too, and they leave it as it is.
        if name in ("insert", "remove") and not self._is_mutable(variable):
            return
        if (after := mutation.after_method(self, value, name, arguments)) == value:
            return
        if is_nested:
            self._change_within(variable.name, after)
            return
        if self.tables.keys().isdisjoint(after):
            self._lists |= {self.key(variable.name)}
        self._change(variable.name, after)

    def _change(self, name: str, *choices: Value) -> None:
        """The variable's list or table is changed in place, so whatever else holds it changes too."""
        key, before, scope = self.key(name), self.get(name), self.shell.scope
        if key in self._nested:
            self.shell.gap(_NESTED)
        is_table = len(before) == 1 and before[0] in self.tables
        others = self._assigned - {key} if is_table or key in self._shared else ()
        charge(self.shell, len(others) // 8)
        for other in sorted(others):
            old = scope.choices(other)
            if is_table:
                new = [_replaced(each, before[0], value) for each in old for value in choices]
            else:
                # An equal list may be another one.
                is_list = len(before) != 1 or other in self._lists
                new = [*old, *choices] if is_list and before in old else [*old]
            if set(new) != set(old):
                scope.set(other, *dict.fromkeys(new))
        self.set(name, *choices)

    def _change_within(self, name: str, *given: Value) -> None:
        """Something that the variable's object holds is changed."""
        before = self.get(name)
        held = [value for item in before for value in self.tables.get(item, {}).values()]
        if any(value in held for key in self._nested for value in self.shell.scope.choices(key)):
            self.shell.gap(_NESTED)
        self._change(name, self.computed(before, *given))

    def assign(self, node: Assignment) -> None:
        source = node.value
        match source:
            case Pipeline((Stage(Branches() as ternary, ()),)):
                source = ternary
        choices = self.branches(source) if isinstance(source, Branches) else [self.value(source)]
        target = node.target
        is_text = isinstance(target, Unary) and target.operator == "[string]"
        is_list = not is_text and (
            self._is_list(source) or (isinstance(target, Unary) and self._is_list(target))
        )
        while isinstance(target, Unary):
            target = target.operand
        if node.operator != "=":
            before, is_list = self.value(target), self._is_list(target)
            choices = [
                operators.apply(self, node.operator[:-1], before, each, is_list=is_list) for each in choices
            ]
        elif isinstance(target, Variable):
            self._note_assigned(self.key(target.name), _variable_in(source), is_list=is_list)
        if "psdefaultparametervalues" in node.source.lower() and "encoding" not in node.source.lower():
            self.shell.gap("it changes the default parameters of cmdlets")
        self._store(target, [operators.as_text(self, each) for each in choices] if is_text else choices)

    def _note_assigned(self, key: str, source: Variable | None, *, is_list: bool) -> None:
        charge(self.shell, len(self._assigned) // 64)
        self._assigned |= {key}
        self._nested -= {key}
        self._lists = self._lists | {key} if is_list else self._lists - {key}
        if source:
            self._shared |= {key, self.key(source.name)}

    def _store(self, target: Node, choices: list[Value]) -> None:
        match target:
            case Variable(name) if name.lower() != "null":
                self.set(name, *dict.fromkeys(choices))
            case Group(items):
                for at, item in enumerate(items):
                    end = None if at == len(items) - 1 else at + 1
                    self._store(item, [value[at:end] if value[1:] else value for value in choices])
            case Unary(_, operand) | Pipeline((Stage(Variable() as operand),)):
                self._store(operand, choices)
            case Access(Variable(name), members):
                before, keys = self.get(name), [" ".join(self.value(each.name)).lower() for each in members]
                if len(before) == len(keys) == 1 and before[0] in self.tables and MARK not in keys[0]:
                    self._change(name, *(mutation.with_entry(self, before[0], keys[0], v) for v in choices))
                elif members[0].is_index and len(keys) == 1:
                    self._change(name, *(mutation.with_item(before, keys[0], value) for value in choices))
                else:
                    self._change_within(name, *choices)
            case _:
                self.value(target)

    def _is_mutable(self, variable: Variable) -> bool:
        value = self.get(variable.name)
        return self._is_list(variable) or len(value) != 1 or not self.tables.keys().isdisjoint(value)

    def _is_list(self, node: object) -> bool:
        match node:
            case Pipeline((stage,)):
                return self._is_list(stage.action)
            case Group(items):
                return node.is_list or len(items) != 1 or self._is_list(items[0])
            case Binary(operands):
                return self._is_list(operands[0])
            case Variable(name):
                return self.key(name) in self._lists or name.lower() == "args"
            case Unary(operator):
                return (
                    operator in (",", "[array]") or operator.endswith(("[]]", "list]")) or "list[" in operator
                )
        return False


def _variable_in(node: Node) -> Variable | None:
    """The variable that the expression is, apart from brackets and casts."""
    match node:
        case Pipeline((Stage(inner),)) | Unary(_, inner):
            return _variable_in(inner) if isinstance(inner, Variable | Group | Unary) else None
        case Group((inner,)):
            return _variable_in(inner)
    return node if isinstance(node, Variable) else None


def _replaced(items: Value | None, handle: str, value: Value) -> Value | None:
    return items and tuple(new for item in items for new in (value if item == handle else (item,)))
