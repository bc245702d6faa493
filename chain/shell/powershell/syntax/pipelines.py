"""Commands, their arguments and redirections, pipelines and assignments."""

import re

from chain.shell.powershell.syntax.expressions import NUMBER, Expressions, with_value
from chain.shell.powershell.syntax.tree import (
    Assignment,
    Command,
    Group,
    Maybe,
    Node,
    Parameter,
    Pipeline,
    Redirect,
    Splat,
    Stage,
    Template,
    Text,
    Variable,
)
from chain.shell.powershell.syntax.words import DASH, DOUBLE, SINGLE, WORD_END

END = re.compile(r"[\r\n;)}|&]|\Z")
_EXPRESSION = re.compile(rf"[$(@\[{{!,+{SINGLE}{DOUBLE}]|{DASH}")
_INVOKER = re.compile(rf"&(?!&)|\.(?=[\s$({{{SINGLE}{DOUBLE}])")
#: PowerShell takes these for names, but ends the name elsewhere than a word would end.
_NO_NAME = re.compile(r"[\]<>:=@\[]|[1-6*]>")
_ASSIGN = re.compile(rf"(?:[+*/%]|{DASH}|\?\?)?=")
_CHAIN = re.compile(r"&&|\|\|")
_PIPE = re.compile(r"\|(?!\|)")
_REDIRECT = re.compile(r"[1-6*]?>(&[12])|[1-6*]?>>?")
_PARAMETER = re.compile(rf"{DASH}([^\W\d][\w-]*+|\?)(?:(:)|{WORD_END})")
#: In a parameter's name a backtick escapes nothing, so what follows it may end the command.
_FALSE_ESCAPE = re.compile(rf"{DASH}[\w?][^\s{{}}();,|&:{SINGLE}{DOUBLE}]*+(?<=`)(?![{SINGLE}{DOUBLE}])")
_SPLAT = re.compile(rf"@([\w:]++){WORD_END}")
_VERBATIM = re.compile(rf"{DASH}{{2}}%{WORD_END}")
_VERBATIM_WORD = re.compile(rf"[ \t]*+((?>[{DOUBLE}][^{DOUBLE}\r\n]*+[{DOUBLE}]?|&(?!&)|[^\s|&])++)")
_AFTER_VARIABLE = re.compile(rf"{WORD_END}|\[|\.[\w$({SINGLE}{DOUBLE}]")


class Pipelines(Expressions):
    def chain(self) -> Node:
        """Pipelines joined by `&&` and `||`."""
        first = self._pipeline()
        later: list[list[Node]] = []
        while found := self.take(_CHAIN):
            if found[0] == "||" or not later:
                later.append([])
            self.skip_lines()
            later[-1].append(self._pipeline())
        return Group((first, *(Maybe(Group(tuple(each))) for each in later))) if later else first

    def _pipeline(self) -> Node:
        start = self.at
        if self.sees(_EXPRESSION) or (self.sees(NUMBER) and not self.sees(_REDIRECT)):
            value = self.expression()
            if found := self.take(_ASSIGN):
                self.descend()
                self.skip_lines()
                assigned = with_value(self.statement())
                self.depth -= 1
                return Assignment(value, found[0], assigned, self.text[start : self.at])
            stages = [Stage(value, tuple(iter(self._redirect, None)))]
        else:
            stages = [self._command()]
        while True:
            end = self.at
            self.skip_lines()
            if not self.take(_PIPE):
                self.at = end
                return Pipeline(tuple(stages), self.text[start:end])
            self.skip_lines()
            stages.append(self._command())

    def _command(self) -> Stage:
        start = self.at
        if self.take(_INVOKER):
            self.skip_spaces()
            name = None if any(map(self.sees, (_NO_NAME, NUMBER, _INVOKER))) else self.argument()
        else:
            name = None if self.sees(_NO_NAME) or self.sees(_EXPRESSION) else self.word()
        if name is None:
            raise self.error("a command")
        arguments: list[Node | Parameter | Splat] = []
        redirects = []
        self.skip_spaces()
        while not self.sees(END):
            if redirect := self._redirect():
                redirects.append(redirect)
            elif self.take(_VERBATIM):
                arguments += (_verbatim(found[1]) for found in iter(lambda: self.take(_VERBATIM_WORD), None))
            elif found := self.take(_PARAMETER):
                arguments.append(Parameter(found[1], self._arguments_list() if found[2] else None))
            elif self.sees(_FALSE_ESCAPE):
                raise self.error("a parameter that does not end in a backtick")
            elif found := self.take(_SPLAT):
                arguments.append(Splat(found[1]))
            else:
                arguments.append(self._arguments_list())
            self.skip_spaces()
        return Stage(Command(name, tuple(arguments), self.text[start : self.at]), tuple(redirects))

    def _redirect(self) -> Redirect | None:
        if not (found := self.take(_REDIRECT)):
            return None
        self.skip_spaces()
        redirect = Redirect(found[0], Variable("null") if found[1] else self.argument())
        self.skip_spaces()
        return redirect

    def _arguments_list(self) -> Node:
        self.skip_spaces()
        items = [] if self.peek() == "," else [self.argument()]
        is_word = True
        self.skip_spaces()
        while self.accept(","):
            is_word &= not re.search(r"\s", self.text[self.at - 2 : self.at + 1])
            self.skip_lines()
            items.append(self.argument())
            self.skip_spaces()
        return Group(tuple(items), is_word=is_word) if items[1:] else items[0]

    def argument(self) -> Node:
        start = self.at
        if self.peek() == "<":
            raise self.error("an argument, not `<`,")
        node = self.primary()
        if node is None or (isinstance(node, Variable) and not self.sees(_AFTER_VARIABLE)):
            self.at = start
            return self.word()
        return self.members(node, in_command=True)


def _verbatim(word: str) -> Node:
    """After `--%`, only `%NAME%` is expanded."""
    parts = re.split(r"%(\w+)%", word.replace('"', ""), maxsplit=16)
    return Template(tuple(Variable(f"env:{part}") if at % 2 else Text(part) for at, part in enumerate(parts)))
