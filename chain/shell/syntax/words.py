"""Reads words: quotes, escapes and expansions."""

import re
from abc import ABC, abstractmethod
from typing import Literal, NoReturn, Self

from chain.shell.escapes import unescape
from chain.shell.syntax.errors import MAX_DEPTH, MAX_PIECES, ShellLimitError, ShellSyntaxError, check_depth
from chain.shell.syntax.tree import Arithmetic, Array, Parameter, Part, Script, Substitution, Text, Word

_BLANKS = re.compile(r"(?>[ \t]+|\\\n)*+(?:#[^\n]*)?")
_BLANK_STARTS = frozenset(" \t\\#")
_PLAIN_WORD = re.compile(r"""[^ \t\n|&;()<>'"\\$`]++(?![('"\\$`]|[<>]\()""")
_UNQUOTED = re.compile(r"""[^ \t\n|&;()<>'"\\$`]+""")
_ENCLOSED = re.compile(r"""[^()\[\]}<>'"\\$`]+|.""", re.S)
_IN_QUOTES = re.compile(r'[^"\\$`]+|.', re.S)
_ANSI_C = re.compile(r"\$'((?>[^'\\]|\\.)*+)'", re.S)
_BACKTICKS = re.compile(r"`((?>[^`\\]|\\.)*+)`", re.S)
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*|[0-9@*#?$!-]")
_BRACED = re.compile(r"\$\{([#!](?=[\w@*]))?(\w+|[@*#?$!-])(:?[-=+?]|##?|%%?|//?|[:\[^,@*]|(?=\}))")
_ARRAY_NAME = re.compile(r"\w+\+?=")
_CONTINUED_NAME = re.compile(r"(?:\\\n)+\w")
_OPENERS = {")": "(", "]": "["}


class Size:
    """How much has been read, by inner readers too."""

    commands = 0
    pieces = 0


class WordReader(ABC):
    """A cursor over the text. Words hold commands, so the grammar supplies those."""

    def __init__(self, text: str, depth: int, size: Size) -> None:
        self.text = text
        self.at = 0
        self.depth = depth
        self.size = size
        #: Where `((` proved to open two subshells, so that no nest of them is tried twice.
        self._not_arithmetic: set[int] = set()

    @abstractmethod
    def whole_script(self) -> Script: ...

    @abstractmethod
    def substituted_script(self) -> Script:
        """The commands up to the `)` that ends a substitution, which is consumed."""

    def fail(self, problem: str) -> NoReturn:
        line = self.text.count("\n", 0, self.at) + 1
        raise ShellSyntaxError(f"{problem} on line {line}", hint="Correct the command's syntax.")

    def unexpected(self) -> NoReturn:
        token = self.text[self.at : self.at + 20].split()
        self.fail(f"unexpected `{token[0]}`" if token else "unexpected end")

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            check_depth(self.depth)

    def count_piece(self, count: int = 1) -> None:
        self.size.pieces += count
        if self.size.pieces > MAX_PIECES:
            raise ShellLimitError(f"holds more than {MAX_PIECES:,} words, quotations and expansions")

    def take(self, token: str) -> bool:
        found = self.text.startswith(token, self.at)
        if found:
            self.at += len(token)
        return found

    def scan(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.at):
            self.at = found.end()
        return found

    def skip_blanks(self) -> None:
        """Moves past blanks and a comment, up to the end of the line."""
        if self.text[self.at : self.at + 1] in _BLANK_STARTS:
            self.at = (_BLANKS.match(self.text, self.at) or self.unexpected()).end()

    def inner(self, text: str) -> Self:
        """A reader for text that the shell scans a second time."""
        check_depth(self.depth + 1)
        return type(self)(text, self.depth + 1, self.size)

    def word(self) -> Word | None:
        text, start = self.text, self.at
        self.count_piece()
        if plain := _PLAIN_WORD.match(text, start):
            self.at = plain.end()
            return Word(plain[0], (Text(plain[0], False),))
        parts: list[Part] = []
        while char := text[self.at : self.at + 1]:
            self.count_piece()
            if run := self.scan(_UNQUOTED):
                parts.append(Text(run[0], False))
            elif char == "(" and len(parts) == 1 and self.starts_array(start):
                parts.append(self.array())
            elif (
                char == "("
                and parts
                and text[self.at - 1] in "?*+@!"
                and text[self.at + 1 : self.at + 2] != ")"
            ):
                self.at += 1
                parts += [Text("(", False), *self.enclosed(")", quoted=False), Text(")", False)]
            elif not self._special(parts, quoted=False):
                break
        return Word(text[start : self.at], tuple(parts)) if parts else None

    def starts_array(self, start: int) -> bool:
        return _ARRAY_NAME.fullmatch(self.text, start, self.at) is not None

    def required_word(self) -> Word:
        self.skip_blanks()
        return self.word() or self.unexpected()

    def array(self) -> Array:
        start = self.at
        words: list[Word] = []
        self.at += 1
        self.descend()
        while True:
            self.count_piece()
            self.skip_blanks()
            if self.take(")"):
                self.depth -= 1
                return Array(self.text[start : self.at], tuple(words))
            if not self.take("\n"):
                words.append(self.required_word())

    def enclosed(self, closer: str, *, quoted: bool) -> tuple[Part, ...]:
        """The parts up to the bracket that closes the one just read, which is consumed."""
        self.descend()
        parts: list[Part] = []
        opener, unclosed = _OPENERS.get(closer), 1
        while True:
            self.count_piece()
            char = self.text[self.at : self.at + 1] or self.fail(f"no closing `{closer}`")
            unclosed += (char == opener) - (char == closer)
            if not unclosed:
                self.at += 1
                self.depth -= 1
                return tuple(parts)
            if not self._special(parts, quoted=quoted) and (run := self.scan(_ENCLOSED)):
                parts.append(Text(run[0], quoted))

    def arithmetic(self) -> Arithmetic | None:
        """Reads `((...))`. If the parentheses are those of two subshells, reads nothing."""
        start = self.at
        if start in self._not_arithmetic or not self.take("(("):
            return None
        parts = self.enclosed(")", quoted=True)
        if self.take(")"):
            return Arithmetic(self.text[start : self.at], parts)
        if "<<" in self.text[start : self.at]:  # Bash would take the document's lines for commands.
            self.fail("a here-document inside `((`")
        self._not_arithmetic.add(start)
        self.at = start
        return None

    def interpolated(self, closer: str = "") -> tuple[Part, ...]:
        """The inside of double quotes or, with no closer, all the text as a here-document."""
        parts: list[Part] = []
        while (char := self.text[self.at : self.at + 1]) != closer:
            self.count_piece()
            if char == "$":
                parts.append(self._dollar(quoted=True))
            elif char == "`":
                parts.append(self._backticks(quoted=True, escapable=closer))
            elif char == "\\" and (escaped := self.text[self.at + 1 : self.at + 2]) in {*"$`\\\n", *closer}:
                self.at += 2
                parts.append(Text(escaped.strip("\n"), True))
            elif run := self.scan(_IN_QUOTES):
                parts.append(Text(run[0], True))
            else:
                self.fail('no closing `"`')
        self.at += len(closer)
        return tuple(parts) or (Text("", True),)

    def _special(self, parts: list[Part], *, quoted: bool) -> bool:
        """Adds the quotation, escape or expansion at the cursor, if there is one."""
        pair = self.text[self.at : self.at + 2]
        if pair[0] == "'":
            end = self.text.find("'", self.at + 1)
            if end < 0:
                self.fail("no closing `'`")
            inside, self.at = self.text[self.at + 1 : end], end + 1
            # In arithmetic and in "${...}", single quotes hide a closing bracket but no expansion.
            parts += self.inner(f"'{inside}'").interpolated() if quoted else [Text(inside, True)]
        elif self.take('"') or self.take('$"'):
            parts += self.interpolated('"')
        elif pair == "$'":
            found = self.scan(_ANSI_C) or self.fail("no closing `'`")
            inside = unescape(found[1]).partition("\0")[0]
            parts += self.inner(inside).interpolated() if quoted else [Text(inside, True)]
        elif pair[0] == "\\":
            self.at += len(pair)
            if pair != "\\\n":
                parts.append(Text(pair[-1], True))
        elif pair[0] == "$":
            parts.append(self._dollar(quoted=quoted))
        elif pair[0] == "`":
            parts.append(self._backticks(quoted=quoted))
        elif pair in ("<(", ">(") and not quoted:
            parts.append(self._substitution("<(" if pair == "<(" else ">(", quoted=True))
        else:
            return False
        return True

    def _dollar(self, *, quoted: bool) -> Part:
        text, start = self.text, self.at
        self.at += 1
        if name := self.scan(_NAME):
            if _CONTINUED_NAME.match(text, self.at):
                self.fail("a line continuation inside a variable's name")
            if name[0] == "$" and text.startswith(("(", "{"), self.at):  # Bash reads it both ways.
                self.fail("a bracket after `$$`")
            return Parameter(text[start : self.at], name[0], quoted)
        if text.startswith("\\\n", self.at):
            self.fail("a line continuation after `$`")
        if self.take("["):
            parts = self.enclosed("]", quoted=True)
            return Arithmetic(text[start : self.at], parts)
        if arithmetic := self.arithmetic():
            return Arithmetic(text[start : self.at], arithmetic.parts)
        if not text.startswith(("(", "{"), self.at):
            return Text("$", quoted)
        self.at = start
        if text.startswith("$(", start):
            return self._substitution("$(", quoted=quoted)
        prefix, variable, operator = (self.scan(_BRACED) or self.fail("a bad `${` substitution")).groups("")
        parts = self.enclosed("}", quoted=quoted or operator in ("[", ":"))
        return Parameter(text[start : self.at], variable, quoted, prefix or operator, parts)

    def _substitution(self, kind: Literal["$(", "<(", ">("], *, quoted: bool) -> Substitution:
        start = self.at
        self.at += 2
        body = self.substituted_script()
        return Substitution(self.text[start : self.at], kind, body, quoted)

    def _backticks(self, *, quoted: bool, escapable: str = "") -> Substitution:
        found = self.scan(_BACKTICKS) or self.fail("no closing backtick")
        inside = re.sub(rf"\\([$`\\{escapable}])|\\\n", r"\1", found[1])
        return Substitution(found[0], "`", self.inner(inside).whole_script(), quoted)
