"""The syntax tree of a shell command. Words and commands keep the text that they were written in."""

from collections.abc import Iterator
from typing import Literal, NamedTuple


class Text(NamedTuple):
    """Characters that stand for themselves, with quotes and escapes removed."""

    value: str
    quoted: bool


class Parameter(NamedTuple):
    """`$name` or `${name...}`. `operator` is like `:-`, `[` for a subscript, or `#`/`!` before the name."""

    source: str
    name: str
    quoted: bool
    operator: str = ""
    parts: tuple["Part", ...] = ()
    #: Only in zsh: what stands before the name, each `[...]` after it, and an expansion in its place.
    flags: str = ""
    subscripts: tuple[tuple["Part", ...], ...] = ()
    inner: tuple["Part", ...] = ()


class Substitution(NamedTuple):
    source: str
    kind: Literal["$(", "`", "<(", ">("]
    body: "Script"
    quoted: bool


class Arithmetic(NamedTuple):
    source: str
    parts: tuple["Part", ...]


class Array(NamedTuple):
    """The `(a b)` of `name=(a b)`."""

    source: str
    words: tuple["Word", ...]


Part = Text | Parameter | Substitution | Arithmetic | Array


class Word(NamedTuple):
    source: str
    parts: tuple[Part, ...]

    @property
    def text(self) -> str:
        """The word without its quotes. Expansions stay as written."""
        return "".join(part.value if isinstance(part, Text) else part.source for part in self.parts)

    @property
    def unquoted(self) -> str:
        """The text in which patterns count, with `_` for each quotation and expansion."""
        return "".join([part.value if type(part) is Text and not part.quoted else "_" for part in self.parts])

    @property
    def is_literal(self) -> bool:
        """Whether it has no `$` or backtick expansion. Globs, braces and `~` may still apply."""
        return all(isinstance(part, Text) for part in self.parts)


class Assignment(NamedTuple):
    source: str
    name: str
    value: Word
    appends: bool = False
    subscript: Word | None = None


class Redirect:
    """`descriptor` is the `2` of `2>`, or empty. A here-document's `target` is its body."""

    __slots__ = ("descriptor", "operator", "source", "target")

    def __init__(self, source: str, descriptor: str, operator: str, target: Word) -> None:
        self.source = source
        self.descriptor = descriptor
        self.operator = operator
        self.target = target

    @property
    def is_here_document(self) -> bool:
        return self.operator in ("<<", "<<-")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Redirect) and all(
            getattr(self, name) == getattr(other, name) for name in self.__slots__
        )

    def __repr__(self) -> str:
        return f"Redirect({self.source!r}, target={self.target!r})"


class Simple(NamedTuple):
    """A program and its arguments. `words` is empty if it only assigns or redirects."""

    source: str
    assignments: tuple[Assignment, ...]
    words: tuple[Word, ...]
    redirects: tuple[Redirect, ...]


class Compound(NamedTuple):
    """A command made of others.

    `kind` is its opening token: `(`, `{`, `if`, `while`, `until`, `for`, `select`, `case`, `[[`, `((`,
    `coproc`, `function` or zsh's `()`. `name` is the variable of a loop or the name of a function; zsh allows
    several, joined by spaces. `words` are those that it expands itself. `bodies` are its conditions and
    branches, in the order written.
    """

    source: str
    kind: str
    name: str
    words: tuple[Word, ...]
    bodies: tuple["Script", ...]
    redirects: tuple[Redirect, ...]
    #: In a `case`, the words that select each body.
    patterns: tuple[tuple[Word, ...], ...] = ()


Command = Simple | Compound


class Pipeline(NamedTuple):
    """Commands joined by `|`. `then` is what follows it: `;` (a newline or the end too), `&`, `&&`, `||`."""

    source: str
    commands: tuple[Command, ...]
    then: str
    #: The `!` and `time` before it.
    prefixes: tuple[str, ...] = ()


Script = tuple[Pipeline, ...]


def walk(script: Script) -> Iterator[Command]:
    """Every command, at any depth, each before those inside its words and bodies."""
    for pipeline in script:
        for command in pipeline.commands:
            yield command
            for word in words_of(command):
                for substitution in substitutions_in(word.parts):
                    yield from walk(substitution.body)
            if isinstance(command, Compound):
                for body in command.bodies:
                    yield from walk(body)


def words_of(command: Command) -> Iterator[Word]:
    """Every word that the command itself expands, in assignments and redirections too."""
    if isinstance(command, Simple):
        for assignment in command.assignments:
            if assignment.subscript:
                yield assignment.subscript
            yield assignment.value
    yield from command.words
    for redirect in command.redirects:
        yield redirect.target


def substitutions_in(parts: tuple[Part, ...]) -> Iterator[Substitution]:
    """The outermost command and process substitutions."""
    for part in parts:
        if isinstance(part, Substitution):
            yield part
        elif isinstance(part, Array):
            for word in part.words:
                yield from substitutions_in(word.parts)
        elif not isinstance(part, Text):
            yield from substitutions_in(part.parts)
            if isinstance(part, Parameter):
                yield from substitutions_in(sum(part.subscripts, part.inner))
