"""Statements that start with a keyword, and script blocks."""

import re

from chain.shell.powershell.syntax.pipelines import END, Pipelines
from chain.shell.powershell.syntax.tree import (
    NOTHING,
    Block,
    Branches,
    Declaration,
    Function,
    Group,
    Loop,
    Maybe,
    Node,
    Try,
)
from chain.shell.powershell.syntax.words import DASH, WORD_END


def _keyword(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?ai:({words})){WORD_END}")


_KEYWORD = _keyword(
    "if|foreach|for|while|do|switch|try|trap|function|filter|return|throw|exit|break|continue"
    "|class|enum|using|data|configuration|workflow"
)
_SECTION = re.compile(r"(?ai)(?:begin|process|end|clean|dynamicparam)\s*+(?=\{)")
_ELSE = _keyword("elseif|else")
_HANDLER = re.compile(r"(?ai)(catch|finally)(?![\w-])")
_UNTIL = _keyword("while|until")
_IN = re.compile(r"(?ai)in\b")
_PARAM = re.compile(r"(?ai)param\s*+\(")
_LABEL = re.compile(r"(?i):\w++\s++(?=(?:for(?:each)?|while|do|switch)[\s({])")
_JUMP = re.compile(rf"(?a:\w++){WORD_END}")
_OPTION = re.compile(rf"{DASH}(\w++)")
_NAME = re.compile(r"[^\s{}();,|&]++")
_SEPARATOR = re.compile(r"[;\r\n]|&(?!&)")


class Parser(Pipelines):
    def script(self, closer: str = "") -> Block:
        start = self.at
        parameters = self._param_block()
        body = self.statements(closer)
        return Block(parameters, body, self.text[start : self.at - len(closer)])

    def block(self) -> Block:
        self.expect("{")
        return self.script("}")

    def statements(self, closer: str) -> Group:
        self.descend()
        items: list[Node] = []
        self.skip_lines()
        while not (self.accept(closer) if closer else self.at == len(self.text)):
            if self.take(_SECTION):
                items.append(self.block().body)
            elif not self.accept(";"):
                has_keyword = self.sees(_KEYWORD) or self.sees(_LABEL)
                items.append(self.statement())
                if has_keyword and self.text[self.at - 1] == "}":
                    self.skip_lines()
                    continue
                self.skip_spaces()
                if not self.take(_SEPARATOR) and self.peek() not in ("", closer):
                    raise self.error("the end of a statement")
            self.skip_lines()
        self.depth -= 1
        return Group(tuple(items))

    def statement(self) -> Node:
        self.take(_LABEL)
        if not (found := self.take(_KEYWORD)):
            return self.chain()
        self.descend()
        node = self._after_keyword(found[1].lower())
        self.depth -= 1
        return node

    def _after_keyword(self, keyword: str) -> Node:
        match keyword:
            case "if":
                return self._if()
            case "foreach":
                return self._foreach()
            case "for":
                self.expect("(")
                return self._loop(self.statements(")"), self.block())
            case "while":
                return self._loop(self._condition(), self.block())
            case "do":
                body = self.block()
                if not self._next(_UNTIL):
                    raise self.error("`while` or `until`")
                return self._loop(self._condition(), body)
            case "switch":
                return self._switch()
            case "try":
                return self._try()
            case "trap":
                return Maybe(self._handler())
            case "function" | "filter":
                return self._function()
            case "return" | "throw" | "exit" | "break" | "continue":
                self.skip_spaces()
                if self.sees(END) and self.peek() != "&":
                    return NOTHING
                if keyword not in ("break", "continue"):
                    return self.chain()
                if not self.take(_JUMP):
                    raise self.error("a label")
                return NOTHING
        raise self.error(f"a statement other than `{keyword}`")

    def _next(self, keyword: re.Pattern[str]) -> str | None:
        """The keyword that goes on with this statement, perhaps on a later line."""
        end = self.at
        self.skip_lines()
        if found := self.take(keyword):
            return found[1].lower()
        self.at = end
        return None

    def _condition(self) -> Group:
        self.expect("(")
        return self.statements(")")

    def _if(self) -> Node:
        conditions: list[Node] = []
        bodies: list[Node] = []
        keyword: str | None = "elseif"
        while keyword == "elseif":
            conditions.append(self._condition())
            bodies.append(self.block().body)
            keyword = self._next(_ELSE)
        return Branches(Group(tuple(conditions)), (*bodies, self.block().body if keyword else NOTHING))

    def _foreach(self) -> Node:
        self.expect("(")
        self.skip_lines()
        variable = self.variable()
        self.skip_lines()
        if not variable or not self.take(_IN):
            raise self.error("a variable and `in`")
        return Loop(variable.name, self.statements(")"), self.block())

    def _loop(self, head: Group, block: Block) -> Node:
        """The head runs before the body, and again after it."""
        return Loop(None, head, block._replace(body=Group((block.body, Branches(head, (NOTHING,))))))

    def _switch(self) -> Node:
        self.skip_lines()
        while found := self.take(_OPTION):
            if found[1][0] in "fF":
                raise self.error("a `switch` on a value")
            self.skip_lines()
        items = self._condition()
        self.expect("{")
        clauses: list[Node] = []
        self.skip_lines()
        while not self.accept("}"):
            if not self.accept(";"):
                clauses.append(Branches(Group((self.argument(),)), (self.block().body, NOTHING)))
            self.skip_lines()
        return Loop("_", items, Block((), Group(tuple(clauses)), "switch"))

    def _try(self) -> Node:
        body, handlers, last = self.block().body, [], NOTHING
        while keyword := self._next(_HANDLER):
            if keyword == "catch":
                handlers.append(self._handler())
            else:
                last = self.block().body
        return Group((Try(body, Group(tuple(handlers))), last))

    def _handler(self) -> Group:
        self._types()
        return self.block().body

    def _types(self) -> list[str]:
        names = []
        self.skip_lines()
        while self.peek() == "[":
            names.append(self.type().name)
            self.skip_spaces()
            self.accept(",")
            self.skip_lines()
        return names

    def _function(self) -> Node:
        self.skip_lines()
        if not (name := self.take(_NAME)):
            raise self.error("a function's name")
        self.skip_lines()
        parameters = self._declarations() if self.accept("(") else ()
        block = self.block()
        return Function(name[0].rpartition(":")[2], block._replace(parameters=parameters + block.parameters))

    def _param_block(self) -> tuple[Declaration, ...]:
        start, checks = self.at, len(self.checks)
        self._types()
        if self.take(_PARAM):
            return self._declarations()
        self.at = start
        del self.checks[checks:]
        return ()

    def _declarations(self) -> tuple[Declaration, ...]:
        found: list[Declaration] = []
        self.skip_lines()
        while not self.accept(")"):
            if found:
                self.expect(",")
            types = self._types()
            if not (variable := self.variable()):
                raise self.error("a parameter")
            self.skip_lines()
            default = self.expression(lists=False) if self.accept("=") else None
            found.append(Declaration(variable.name, default, "switch" in types))
            self.skip_lines()
        return tuple(found)
