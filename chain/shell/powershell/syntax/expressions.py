"""Operators, members, lists, hash tables and types."""

import re
from abc import abstractmethod

from chain.shell.powershell.syntax.tree import (
    Access,
    Assignment,
    Binary,
    Block,
    Branches,
    Group,
    Member,
    Node,
    Table,
    Text,
    Type,
    Unary,
    Variable,
)
from chain.shell.powershell.syntax.words import DASH, DOUBLE, SINGLE, Words

NUMBER = re.compile(
    r"(?ai)(?:0x[0-9a-f]++|0b[01]++|(?:\d++(?:\.(?!\.)\d*+)?|\.\d++)(?:e[-+]?\d++)?)(?:u?[lsy]|[dnu])?(?:[kmgtp]b)?"
    r"(?=(?u:\s)|[{}();,|&!#%*+\-/<=>\]?:]|\.\.|\Z)"
)
_COMPARISON = "eq|ne|[gl][te]|(?:not)?(?:like|match|contains|in)|replace|split"
_BINARY = re.compile(
    rf"(?i){DASH}([ci]?(?:{_COMPARISON})|b?(?:and|x?or)|is(?:not)?|as|join|sh[lr]|f)(?![a-z])"
    rf"|(\.\.|(?:\?\?|[+/%]|\*(?!>)|{DASH})(?!=))"
)
_UNARY = re.compile(rf"(?i){DASH}(b?not|join|[ci]?split)(?![a-z])|(\+\+|{DASH}{{2}}|[!,+]|{DASH})")
_STEP = re.compile(rf"[ \t]*+(?:\+\+|{DASH}{{2}})")
_TYPE_NAME = re.compile(r"\[\s*+([\w.+`]++)")
_TYPE_PART = re.compile(r"[\w.+`,=\s]*+([\[\]])")
_OPERAND = re.compile(rf"[$(@\[{{!\d{SINGLE}{DOUBLE}]|[-+][\d$(]|-(?i:not|split|join)\b")
_MEMBER = re.compile(r"(?:\??\.(?!\.)|::)")
_TIGHT_MEMBER = re.compile(rf"(?:\??\.|::)(?=[\w$({SINGLE}{DOUBLE}])")
_INDEX = re.compile(r"\??\[")
_NAME = re.compile(r"\w++")
_GROUP = re.compile(r"[$@]\(")


def with_value(node: Node) -> Node:
    """An assignment has a value where one is wanted, as in `$a = $b = 1`."""
    if not isinstance(node, Assignment):
        return node
    target = node.target.operand if isinstance(node.target, Unary) else node.target
    return Group((node, target if isinstance(target, Variable) else Variable("_")), is_bracketed=True)


class Expressions(Words):
    @abstractmethod
    def statement(self) -> Node: ...

    @abstractmethod
    def block(self) -> Block: ...

    def expression(self, *, lists: bool = True) -> Node:
        """Without `lists`, a comma ends it, as between a method's arguments."""
        self.descend()
        operands, operators = [self._list() if lists else self._unary()], []
        while found := self.take(_BINARY):
            operators.append(f"-{found[1].lower()}" if found[1] else found[2])
            operands.append(self._list() if lists else self._unary())
        node = Binary(tuple(operands), tuple(operators)) if operators else operands[0]
        if self.peek() == "?" and not self.text.startswith("??", self.at) and self.accept("?"):
            chosen = self.expression(lists=lists)
            self.expect(":")
            node = Branches(Group((node,)), (chosen, self.expression(lists=lists)))
        self.depth -= 1
        return node

    def _list(self) -> Node:
        items = [self._unary()]
        while self.accept(","):
            items.append(self._unary())
        return Group(tuple(items)) if items[1:] else items[0]

    def _unary(self) -> Node:
        self.skip_lines()
        if found := self.take(_UNARY):
            return self._applied(f"-{found[1].lower()}" if found[1] else found[2])
        node: Node | None
        if self.peek() == "[":
            node, end = self.type(), self.at
            self.skip_spaces()
            if self.sees(_OPERAND):
                return self._applied(f"[{node.name}]")
            self.at = end
        elif found := self.take(NUMBER):
            node = Text(found[0])
        elif (node := self.primary()) is None:
            raise self.error("a value")
        node = self.members(node)
        if self.take(_STEP):
            node = Unary("++", node)
        self.skip_spaces()
        return node

    def _applied(self, operator: str) -> Node:
        self.descend()
        node = Unary(operator, self._unary())
        self.depth -= 1
        return node

    def type(self) -> Type:
        """A type, or an attribute, whose arguments are constants or checks on a value."""
        if not (name := self.take(_TYPE_NAME)):
            raise self.error("a type")
        if self.accept("("):
            self._attribute_arguments()
        brackets, start = 1, self.at
        while brackets:
            if not (found := self.take(_TYPE_PART)):
                raise self.error("`]`")
            brackets += 1 if found[1] == "[" else -1
        suffix = "[]" if self.text.endswith("[]]", start, self.at) else ""
        return Type(name[1].lower().removeprefix("system.") + suffix)

    def _attribute_arguments(self) -> None:
        self.skip_lines()
        while not self.accept(")"):
            if not (self.accept(",") or self.accept("=") or self.take(_NAME)):
                self.checks.append(self.expression(lists=False))
            self.skip_lines()

    def primary(self) -> Node | None:
        if self.accept("("):
            self.descend()
            self.skip_lines()
            inner = self.statement()
            self.expect(")")
            self.depth -= 1
            return Group((with_value(inner),), is_bracketed=True)
        if found := self.take(_GROUP):
            return self.statements(")")._replace(is_list=found[0] == "@(")
        if self.accept("@{"):
            return self._table()
        return self.block() if self.peek() == "{" else self.variable() or self.string()

    def members(self, target: Node, *, in_command: bool = False) -> Node:
        members = []
        while True:
            if self.take(_INDEX):
                members.append(Member(self.expression(), is_index=True))
                self.expect("]")
            elif self.take(_TIGHT_MEMBER if in_command else _MEMBER):
                self.skip_lines()
                members.append(Member(self._name(), self._arguments()))
            else:
                return Access(target, tuple(members)) if members else target

    def _name(self) -> Node:
        if found := self.take(_NAME):
            return Text(found[0])
        if (node := self.primary()) is None:
            raise self.error("a name")
        return node

    def _arguments(self) -> tuple[Node, ...] | None:
        if self.peek() == "{":
            return (self.block(),)
        if not self.accept("("):
            return None
        self.skip_lines()
        arguments: list[Node] = []
        while not self.accept(")"):
            if arguments:
                self.expect(",")
            arguments.append(self.expression(lists=False))
            self.skip_lines()
        return tuple(arguments)

    def _table(self) -> Table:
        self.descend()
        entries = []
        self.skip_lines()
        while not self.accept("}"):
            if not self.accept(";"):
                key = Text(found[0]) if (found := self.take(_NAME)) else self._unary()
                self.expect("=")
                self.skip_lines()
                entries.append((key, self.statement()))
            self.skip_lines()
        self.depth -= 1
        return Table(tuple(entries))
