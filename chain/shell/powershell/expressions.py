"""The values of expressions, and assignments to variables and to the entries of hash tables."""

from abc import abstractmethod

from chain.shell.powershell import dotnet, mutation, operators
from chain.shell.powershell.heap import Items, Value, charge
from chain.shell.powershell.state import MAX_ITEMS, State
from chain.shell.powershell.syntax.tree import (
    Access,
    Assignment,
    Binary,
    Block,
    Branches,
    Group,
    Maybe,
    Member,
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

_TO_PATH = ("[io.fileinfo]", "[io.directoryinfo]")
#: Each member of an access, with the value that it gives. The first is the target.
_Steps = list[tuple[str, Value]]
_SHORT_CIRCUITS = frozenset({"-and", "-or", "??"})


class Expressions(State):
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

    def held(self, node: Node) -> Value:
        """The value as it is kept in a variable or a table."""
        return self._kept(self.value(node), is_list=self._is_list(node))

    def _kept(self, value: Value, *, is_list: bool) -> Value:
        is_new = not isinstance(value, Items) and (is_list or len(self.handles(value)) > 1)
        return self.new_list(value) if is_new else value

    def _value(self, node: Node) -> Value:
        match node:
            case Text(text):
                return (text,)
            case Variable(name):
                return self.get(name)
            case Template(parts):
                return operators.concatenate(self, [self.value(part) for part in parts])
            case Group(items, is_bracketed=True):
                return [self.value(each) for each in items][-1]
            case Group(items):
                return tuple(item for each in items for item in self.value(each))
            case Table(entries):
                return self.new_table([{"".join(self.value(k)).lower(): self.held(v) for k, v in entries}])
            case Block():
                return self.new_block(node)
            case Type(name):
                return (f"[{name}]",)
            case Unary(operator, operand):
                return self._unary(operator, operand)
            case Binary(operands, between):
                is_certain = _SHORT_CIRCUITS.isdisjoint(between)
                values = [
                    self.value(each if is_certain or at == 0 else Maybe(Group((each,))))
                    for at, each in enumerate(operands)
                ]
                return operators.fold(self, values, between, [self._is_list(each) for each in operands])
            case Access(target, members):
                return self._access(target, members)[-1][1]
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
        if operator[0] == "[":
            return operators.converted(self, operator, value)
        return value if operator == "," else self.computed(value)

    def _access(self, target: Node, members: tuple[Member, ...]) -> _Steps:
        owner = target.name if isinstance(target, Type) else None
        value = () if owner else self.value(target)
        steps = [("", value)]
        for at, member in enumerate(members):
            name = " ".join(self.value(member.name)).lower()
            charge(self.shell, len(value))
            if member.is_index and at == 0 and name in ("0", "-1") and self._is_list(target):
                value = value[int(name) :][:1]
            elif member.arguments is None:
                value = self.current(dotnet.attribute(self, owner, value, name, is_index=member.is_index))
            else:
                arguments = [self.value(argument) for argument in member.arguments]
                if owner == "array" and name in mutation.STATIC_METHODS:
                    self._call_static(name, member.arguments, arguments)
                elif not owner and name in mutation.METHODS:
                    self._call(target, steps, name, arguments)
                elif name == "copyto" and arguments and isinstance(into := arguments[0], Items):
                    self.change_list(into.handle, into, self.computed(into, value))
                value = dotnet.method(self, owner, value, name, arguments)
            owner = None
            steps.append((name, value))
        return steps

    def _call_static(self, name: str, nodes: tuple[Node, ...], arguments: list[Value]) -> None:
        """Follows what a method of `[array]` does to its arguments."""
        for at, (node, items) in enumerate(zip(nodes, arguments, strict=True)):
            if "copy" in name and at != (2 if nodes[3:] else 1):
                continue
            if isinstance(items, Items):
                self.change_list(items.handle, *mutation.array_after(self, items, name, arguments))
            elif "copy" in name:
                self._replace(node, [("", items)], [self.computed(*arguments)])

    def _call(self, target: Node, steps: _Steps, name: str, arguments: list[Value]) -> None:
        """Follows what the method does to the list or the table."""
        value = steps[-1][1]
        if isinstance(value, Items):
            after = mutation.list_after(self, value, name, arguments)
            # An array refuses these methods, but what is taken for one may be a list.
            self.change_list(value.handle, *([] if value.kind in ("arraylist", "list") else [value]), *after)
        elif value and all(item in self.tables for item in value):
            mutation.change_tables(
                self, value, lambda old: [mutation.table_after(self, old, name, arguments)]
            )
        # Text has some of the other methods too, and they leave it as it is.
        elif name == "remove" and arguments[1:]:
            return
        elif name in mutation.ADDING or (len(value) != 1 and name != "clear"):
            after = mutation.list_after(self, value, name, arguments)
            self._replace(target, steps, after if name in mutation.ADDING else [value, *after])

    def _replace(self, target: Node, steps: _Steps, choices: list[Value]) -> None:
        """An object that is not followed has changed, so the entry or the variable that leads to it does."""
        for at in reversed(range(len(steps) - 1)):
            holder, key = steps[at][1], steps[at + 1][0]
            if not self.tables.keys().isdisjoint(holder):
                self._set_entry(holder, key, choices)
                return
            choices = [self.computed(holder, *choices)]
            if isinstance(holder, Items):
                self.change_list(holder.handle, holder, *choices)
                return
        if isinstance(target, Variable):
            self._store(target, choices)

    def _set_entry(self, tables: Value, key: str, choices: list[Value]) -> None:
        mutation.change_tables(self, tables, lambda old: [mutation.with_entry(old, key, v) for v in choices])

    def assign(self, node: Assignment) -> Value:
        source = node.value
        match source:
            case Pipeline((Stage(Branches() as ternary, ()),)):
                source = ternary
        choices = self.branches(source) if isinstance(source, Branches) else [self.value(source)]
        target, casts = node.target, []
        while isinstance(target, Unary):
            casts.append(target.operator)
            target = target.operand
        is_list = self._is_list(source if node.operator == "=" else target)
        if node.operator != "=":
            before = self.value(target)
            is_list |= isinstance(before, Items)
            choices = [
                operators.apply(self, node.operator[:-1], before, each, is_list=is_list) for each in choices
            ]
        choices = [self._kept(each, is_list=is_list) for each in choices]
        for cast in reversed(casts):
            choices = [operators.converted(self, cast, each) for each in choices]
        if "psdefaultparametervalues" in node.source.lower() and "encoding" not in node.source.lower():
            self.shell.gap("it changes the default parameters of cmdlets")
        self._store(target, choices)
        return ()

    def _store(self, target: Node, choices: list[Value]) -> None:
        match target:
            case Variable(name) if name.lower() != "null":
                self.set(name, *choices)
            case Group(items):
                for at, item in enumerate(items):
                    end = None if at == len(items) - 1 else at + 1
                    self._store(item, [value[at:end] if value[1:] else tuple(value) for value in choices])
            case Unary(_, operand) | Pipeline((Stage(Variable() | Access() as operand),)):
                self._store(operand, choices)
            case Access(root, members) if members[-1].arguments is None:
                self._store_member(root, members, choices)
            case _:
                self.value(target)

    def _store_member(self, root: Node, members: tuple[Member, ...], choices: list[Value]) -> None:
        steps = self._access(root, members[:-1])
        holder, key = steps[-1][1], " ".join(self.value(members[-1].name)).lower()
        is_index = members[-1].is_index
        if not (is_index and isinstance(holder, Items)) and not self.tables.keys().isdisjoint(holder):
            self._set_entry(holder, key, choices)
        elif not is_index:
            self._replace(root, steps, [self.computed(holder, *choices)])
        else:
            after = [each for value in choices for each in mutation.with_item(self, holder, key, value)]
            if isinstance(holder, Items):
                self.change_list(holder.handle, *after)
            else:
                self._replace(root, steps, after)

    def _is_list(self, node: object) -> bool:
        match node:
            case Pipeline((stage,)):
                return self._is_list(stage.action)
            case Group(items):
                return node.is_list or len(items) != 1 or self._is_list(items[0])
            case Binary(operands):
                return self._is_list(operands[0])
            case Variable(name):
                choices = self.shell.scope.choices(self.key(name))
                return name.lower() == "args" or any(self.is_list(each or ()) for each in choices)
            case Unary(operator):
                return operator in (",", "[array]") or operator.endswith("[]]")
        return False
