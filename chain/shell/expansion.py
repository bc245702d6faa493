"""Turns words into the arguments that a program gets: braces, `~`, variables, substitutions, splitting.

Patterns are left as written. They are matched where an argument proves to be a path.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from chain.shell.braces import expand_braces
from chain.shell.catalog import read_data
from chain.shell.context import Context
from chain.shell.disk import Quoted, is_pattern
from chain.shell.scope import CWD, POSITIONAL
from chain.shell.syntax import Arithmetic, Array, Parameter, Part, Substitution, Text, Word
from chain.shell.unknowns import MARK, SECRET, Origins

if TYPE_CHECKING:
    from chain.shell.interpreter import Interpreter

_TILDE = re.compile(r"(\w+=)?~([\w.+-]*)(?=[/:]|$)")
_EXPANDS = re.compile(r"[{~*?\[(]")
_ARITHMETIC_TARGET = re.compile(
    r"\b([A-Za-z_]\w*+) *+(?:[-+*/%&|^]?=(?!=)|\+\+|--)|(?:\+\+|--)([A-Za-z_]\w*)"
)
_SUBSCRIPTED_CODE = re.compile(r"\w\[[^\[\]]*(?:\$\(|`)")
#: Trimming tries every prefix, so longer values count as unknown.
_MAX_TRIMMED = 512


class Expander:
    __slots__ = ("_shell",)

    def __init__(self, shell: "Interpreter") -> None:
        self._shell = shell

    def fields(self, words: Iterable[Word], context: Context) -> list[str]:
        fields: list[str] = []
        for word in words:
            only = word.parts[0] if len(word.parts) == 1 else None
            if type(only) is Text and not only.quoted and "{" not in only.value and "~" not in only.value:
                fields.append(only.value)
            elif _is_quoted(word):
                # In text that is read a second time, the quotes may be around a pattern's matches.
                reread = context.via or self._shell.active
                fields.append(word.text if reread else Quoted(word.text))
            else:
                for parts in expand_braces(word.parts, self._shell.unknowns.new("number")):
                    self._shell.spend(len(parts))
                    fields += self._split(self._pieces(parts, context))
        return fields

    def text(self, parts: tuple[Part, ...], context: Context) -> str:
        """One string, as in an assignment or a here-document."""
        return "".join(" " if text is None else text for text, _ in self._pieces(parts, context))

    def elements(self, name: str) -> tuple[str, ...]:
        """A variable's value, with a placeholder if it is inherited or has several."""
        shell = self._shell
        choices = shell.scope.choices(name)
        if len(choices) > 1:
            shell.spend(len(choices))
            return (shell.unknowns.computed(name, *(text for each in choices for text in each or ())),)
        if choices[0] is not None:
            return choices[0]
        secret = re.search(read_data("paths.toml")["secret_variables"], name)
        return (shell.unknowns.new(name, Origins(frozenset({SECRET} if secret else ()))),)

    def value(self, name: str) -> str:
        return "".join(self.elements(name)[:1])

    def evaluate(self, expression: str) -> str:
        """Arithmetic is not worked out, but the variables that it sets are no longer known."""
        number = self._shell.unknowns.new("number")
        for assigned, stepped in _ARITHMETIC_TARGET.findall(expression):
            self._shell.scope.set(assigned or stepped, (number,))
        if re.fullmatch(r"-?(0|[1-9][0-9]*)", expression.strip()):
            return expression.strip()
        return f"-{number}" if re.fullmatch(rf"0? ?- ?[\w{MARK}]+", expression.strip()) else number

    def check_subscripts(self, text: str) -> None:
        """Bash runs the `$(...)` in `a[$(...)]` whenever it takes that text for a number or a name."""
        if "[" in text and _SUBSCRIPTED_CODE.search(text):
            self._shell.gap("an array subscript holds a command")

    def _pieces(self, parts: tuple[Part, ...], context: Context) -> Iterator[tuple[str | None, bool]]:
        """Each piece of text and whether it is to be split. None parts the elements of an array."""
        for index, part in enumerate(parts):
            if isinstance(part, Text):
                text = part.value if index or part.quoted else self._tilde(part.value, len(parts) == 1)
                yield text, False
            elif isinstance(part, Parameter):
                for position, element in enumerate(self._parameter(part, context)):
                    self._shell.spend(len(element) + 1)
                    if position:
                        yield None, False
                    yield element, not part.quoted
            elif isinstance(part, Substitution):
                yield self._shell.substitute(part, context), not part.quoted
            elif isinstance(part, Arithmetic):
                yield self.evaluate(self.text(part.parts, context)), False
            elif isinstance(part, Array):
                yield self._shell.unknowns.computed("array", *self.fields(part.words, context)), False

    def _split(self, pieces: Iterable[tuple[str | None, bool]]) -> Iterator[str]:
        field: list[str] = []
        for text, splits in pieces:
            chunks = ["", ""] if text is None else self._chunks(text) if splits else [text]
            for index, chunk in enumerate(chunks):
                if index and field:
                    yield "".join(field)
                    field = []
                if chunk or (text is not None and not splits):
                    field.append(chunk)
        if field:
            yield "".join(field)

    def _chunks(self, text: str) -> list[str]:
        separators = self.value("IFS")
        if MARK in separators or (MARK in text and any(map(str.isdigit, separators))):
            return [self._shell.unknowns.computed("fields", text)]
        return re.split(f"[{re.escape(separators)}]", text) if separators else [text]

    def _tilde(self, text: str, whole: bool) -> str:
        found = _TILDE.match(text) if "~" in text else None
        if not found or not (whole or found.end() < len(text)):
            return text
        user, home = found[2], self._shell.disk.home
        if variable := {"": "HOME", "+": CWD, "-": "OLDPWD"}.get(user):
            folder = self.value(variable)
        elif user == posixpath.basename(home):
            folder = home
        else:
            folder = "/root" if user == "root" else f"{posixpath.dirname(home).rstrip('/') or '/home'}/{user}"
        return (found[1] or "") + folder + text[found.end() :]

    def _parameter(self, parameter: Parameter, context: Context) -> tuple[str, ...]:
        shell, name, operator = self._shell, parameter.name, parameter.operator
        shell.descend()
        operand = self.text(parameter.parts, context)
        shell.depth -= 1
        if name in ("@", "*") or (operator == "[" and operand in ("@]", "*]")):
            elements = self.elements(POSITIONAL if name in ("@", "*") else name)
            if operator in ("", "["):
                joins = parameter.quoted and "*" in (name, operand[:1])
                return (self.value("IFS")[:1].join(elements),) if joins else elements
            return (shell.unknowns.computed(name, *elements, operand),)
        if operator == "[" and re.fullmatch(r"[0-9]{1,9}\]", operand):
            return (self._element(name, int(operand[:-1])),)
        if name.isascii() and name.isdigit() and int(name[:9]) > 0:
            value = self._element(POSITIONAL, int(name[:9]) - 1)
        else:
            value = self.value(CWD if name == "PWD" else name)
        if "@P" in parameter.source:
            shell.gap("a variable is expanded as a prompt, which can run commands")
        is_set = bool(value) or self.elements(name) == ("",)
        result = (
            None if parameter.source.startswith("${#") else _operate(value, operator, operand, is_set=is_set)
        )
        if result is None:
            result = shell.unknowns.computed(name, *self.elements(name), operand)
        if operator in ("=", ":="):
            shell.scope.set(name, (result,))
        return (result,)

    def _element(self, name: str, index: int) -> str:
        elements = self.elements(name)
        # An unknown or a pattern may stand for any number of elements.
        vague = [each for each in elements[:index] if MARK in each]
        self._shell.spend(min(index, len(elements)))
        return vague[0] if vague and index >= len(elements) else "".join(elements[index : index + 1])


def _is_quoted(word: Word) -> bool:
    """Whether quotes keep the shell from expanding any of it."""
    return all(type(part) is Text and (part.quoted or not _EXPANDS.search(part.value)) for part in word.parts)


def _operate(value: str, operator: str, operand: str, *, is_set: bool) -> str | None:
    """The result of `${name<operator><operand>}`, if it can be told."""
    if operator in ("", "?", ":?"):
        return value
    missing = not (value if ":" in operator else is_set)
    if operator in ("-", ":-", "=", ":="):
        return operand if missing else value
    if operator in ("+", ":+"):
        return "" if missing else operand
    if MARK in value + operand or is_pattern(value) or len(value) + len(operand) > _MAX_TRIMMED:
        return None
    if operator in ("#", "##", "%", "%%"):
        return _trim(value, operator, operand)
    old, _, new = operand.partition("/")
    if operator in ("/", "//") and re.fullmatch(r"[\w .,-]+", old) and "&" not in new:
        return value.replace(old, new, 1 if operator == "/" else -1)
    return None


def _trim(value: str, operator: str, pattern: str) -> str:
    cuts = range(len(value) + 1)
    for cut in cuts if operator in ("#", "%%") else reversed(cuts):
        head, tail = value[:cut], value[cut:]
        if fnmatchcase(head if "#" in operator else tail, pattern):
            return tail if "#" in operator else head
    return value
