"""The values of expressions, and assignments to variables and to the entries of hash tables."""

import re
from abc import abstractmethod

from chain.shell.powershell import dotnet, operators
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


class Expressions(State):
    #: The variables that were given a list, to which `+` appends.
    _lists: frozenset[str] = frozenset()
    #: The hash tables that more than one variable holds.
    _shared: frozenset[str] = frozenset()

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
                if name in ("add", "addrange") and at == 0 and isinstance(node.target, Variable):
                    self._add(node.target.name, value, arguments)
                value = dotnet.method(self, owner, value, name, arguments)
            owner = None
        return value

    def _add(self, name: str, value: Value, arguments: list[Value]) -> None:
        if len(arguments) == 2 and value[:1] and value[0] in self.tables:
            self.set(
                name, self.new_table({**self.tables[value[0]], "".join(arguments[0]).lower(): arguments[1]})
            )
        elif arguments:
            self.set(name, value + arguments[-1])

    def assign(self, node: Assignment) -> None:
        source = node.value
        match source:
            case Pipeline((Stage(Branches() as ternary, ()),)):
                source = ternary
            case Pipeline((Stage(Variable(other)),)):
                self._shared |= self.tables.keys() & set(self.get(other))
        choices = self.branches(source) if isinstance(source, Branches) else [self.value(source)]
        target = node.target
        while isinstance(target, Unary):
            target = target.operand
        if node.operator != "=":
            before, is_list = self.value(target), self._is_list(target)
            choices = [
                operators.apply(self, node.operator[:-1], before, each, is_list=is_list) for each in choices
            ]
        elif isinstance(target, Variable):
            key = {self.key(target.name)}
            if self._is_list(source) != (key <= self._lists):
                self._lists ^= key
        if "psdefaultparametervalues" in node.source.lower() and "encoding" not in node.source.lower():
            self.shell.gap("it changes the default parameters of cmdlets")
        self._store(target, choices)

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
                    table = self.tables[before[0]]
                    if before[0] in self._shared:
                        self.shell.gap("a hash table that two variables hold is changed")
                    charge(self.shell, len(table))
                    self.set(name, *(self.new_table({**table, keys[0]: value}) for value in choices))
                elif members[0].is_index and len(keys) == 1:
                    self.set(name, *(_with_item(before, keys[0], value) for value in choices))
                else:
                    self.set(name, self.computed(before, *choices))
            case _:
                self.value(target)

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
                return operator in (",", "[array]") or operator.endswith("[]]")
        return False


def _with_item(items: Value, index: str, value: Value) -> Value:
    """Where the place is not known, the old item stays too."""
    if re.fullmatch(r"[0-9]{1,9}", index) and not re.search(f"[*{MARK}]", "".join(items)):
        return (*items[: int(index)], *value, *items[int(index) + 1 :])
    return items + value
