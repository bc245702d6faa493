"""Spaces, comments, strings, variables and bare words."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable

from chain.shell.powershell.syntax.tree import Group, Node, Template, Text, Variable
from chain.shell.syntax import ShellSyntaxError
from chain.shell.syntax.errors import check_depth

# PowerShell takes typographic quotes and dashes for plain ones.
SINGLE = "'\u2018-\u201b"
DOUBLE = '"\u201c-\u201e'
DASH = "[-\u2013-\u2015]"
_BLANK = r"[^\S\r\n]"
WORD_END = rf"(?={_BLANK}|[\r\n{{}}();,|&]|\Z)"

_GAP = rf"{_BLANK}++|`(?:\r\n?|\n|{_BLANK})|<\#.*?\#>|\#[^\r\n]*+"
_SPACES = re.compile(rf"(?>{_GAP})*+", re.S)
_LINES = re.compile(rf"(?>[\r\n]++|{_GAP})*+", re.S)
_VARIABLE = re.compile(r"\$(?:\{((?>[^}`]++|`.)++)\}|([$^?]|\w[\w?]*+(?>:(?!:)[\w?]++)*+))", re.S)
_VERBATIM = re.compile(rf"[{SINGLE}]((?>[^{SINGLE}]++|[{SINGLE}]{{2}})*+)[{SINGLE}]")
_DOUBLED = re.compile(rf"[{SINGLE}]([{SINGLE}])")
_QUOTE = re.compile(f"[{DOUBLE}]")
_HERE = re.compile(rf"@(?:([{SINGLE}])|[{DOUBLE}]){_BLANK}*+(?=[\r\n])")
_HERE_VERBATIM = re.compile(rf"(.*?)[\r\n][{SINGLE}]@", re.S)
_HERE_END = re.compile(rf"(?:\r\n?|\n)[{DOUBLE}]@")
_IN_HERE = re.compile(rf"(?>[^$`\r\n]++|(?!{_HERE_END.pattern})[\r\n])++|\$")
_IN_STRING = re.compile(rf"[^$`{DOUBLE}]++|\$|[{DOUBLE}]([{DOUBLE}])")
_IN_WORD = re.compile(rf"[^\s$`{{}}();,|&{SINGLE}{DOUBLE}]++|\$")
_ESCAPE = re.compile(rf"`(?:u\{{([0-9a-fA-F]{{1,5}})\}}|(?!{_HERE_END.pattern})(.)|)", re.S)
_ESCAPES = dict(zip("0abefnrtv", "\0\a\b\x1b\f\n\r\t\v", strict=True))
_SUBEXPRESSION = re.compile(r"\$\(")


class Words(ABC):
    """`charge` is called for each token, and raises when there have been too many."""

    def __init__(self, text: str, depth: int, charge: Callable[[], None]) -> None:
        self.text, self.at, self.depth, self._charge = text, 0, depth, charge
        #: The arguments of attributes. A script block among them runs when a value is checked.
        self.checks: list[Node] = []

    @abstractmethod
    def statements(self, closer: str) -> Group:
        """Up to and past `closer`. An empty one is the end of the text."""

    def error(self, expected: str) -> ShellSyntaxError:
        line = self.text.count("\n", 0, self.at) + 1
        return ShellSyntaxError(f"expected {expected} on line {line}")

    def descend(self) -> None:
        self.depth += 1
        check_depth(self.depth)

    def peek(self) -> str:
        return self.text[self.at : self.at + 1]

    def sees(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        return pattern.match(self.text, self.at)

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.at):
            self.at = found.end()
            self._charge()
        return found

    def accept(self, text: str) -> bool:
        if found := self.text.startswith(text, self.at):
            self.at += len(text)
            self._charge()
        return found

    def expect(self, text: str) -> None:
        self.skip_lines()
        if not self.accept(text):
            raise self.error(f"`{text}`")

    def skip_spaces(self) -> None:
        self._skip(_SPACES)

    def skip_lines(self) -> None:
        self._skip(_LINES)

    def _skip(self, pattern: re.Pattern[str]) -> None:
        if (found := pattern.match(self.text, self.at)) and found.end() > self.at:
            # What follows a line is often looked at and put back, so long comments are charged for.
            for _ in range((found.end() - self.at) // 256):
                self._charge()
            self.at = found.end()

    def variable(self) -> Variable | None:
        if not (found := self.take(_VARIABLE)):
            return None
        # Python's `\w` takes in more than PowerShell's letters and digits, such as `²`.
        odd = (each for each in found[2] or "" if not (each.isascii() or each.isalpha()) or each > "\uffff")
        if any(odd):
            raise self.error("a plain variable name")
        return Variable(found[2] or found[1].replace("`", ""))

    def string(self) -> Node | None:
        if here := self.take(_HERE):
            return self._here_string(verbatim=bool(here[1]))
        return self._quoted()

    def word(self) -> Node:
        """A command's name or argument that is not an expression."""
        parts: list[Node] = []
        while (part := self._quoted() or self._part(_IN_WORD)) is not None:
            parts.append(part)
        if not parts:
            raise self.error("a word")
        return _joined(parts)

    def _quoted(self) -> Node | None:
        if found := self.take(_VERBATIM):
            return Text(_DOUBLED.sub(r"\1", found[1]))
        if not self.take(_QUOTE):
            return None
        parts = self._parts(_IN_STRING)
        if not self.take(_QUOTE):
            raise self.error("a closing quote")
        return _joined(parts)

    def _here_string(self, *, verbatim: bool) -> Node:
        if verbatim:
            if found := self.take(_HERE_VERBATIM):
                return Text(found[1].strip("\r\n"))
        else:
            if not self.sees(_HERE_END):
                self.at += 2 if self.text.startswith("\r\n", self.at) else 1
            parts = self._parts(_IN_HERE)
            if self.take(_HERE_END):
                return _joined(parts)
        raise self.error("the end of a here-string")

    def _parts(self, plain: re.Pattern[str]) -> list[Node]:
        return list(iter(lambda: self._part(plain), None))

    def _part(self, plain: re.Pattern[str]) -> Node | None:
        if self.peek() == "$":
            if self.take(_SUBEXPRESSION):
                return self.statements(")")
            if variable := self.variable():
                return variable
            if self.text.startswith("${", self.at):
                raise self.error("a variable's name")
        if found := self.take(_ESCAPE):
            return Text(chr(int(found[1], 16)) if found[1] else _ESCAPES.get(found[2], found[2] or "`"))
        found = self.take(plain)
        return Text(found[found.lastindex or 0]) if found else None


def _joined(parts: list[Node]) -> Node:
    texts = [part.value for part in parts if isinstance(part, Text)]
    return Text("".join(texts)) if len(texts) == len(parts) else Template(tuple(parts))
