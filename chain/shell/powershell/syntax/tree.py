"""PowerShell's syntax, reduced to what decides which commands run and with which values."""

from typing import NamedTuple, TypeAlias


class Text(NamedTuple):
    value: str


class Template(NamedTuple):
    """A string or a bare word with variables or subexpressions in it."""

    parts: tuple["Node", ...]


class Variable(NamedTuple):
    name: str


class Type(NamedTuple):
    name: str


class Group(NamedTuple):
    """Statements or list items, whose values follow one another."""

    items: tuple["Node", ...]
    #: It is a list even with one item, as in `@(...)`.
    is_list: bool = False
    #: It is an argument like `a,b`, which a program gets as one word.
    is_word: bool = False
    #: It is in plain brackets, which do not copy a list as a statement's output does.
    is_bracketed: bool = False


class Table(NamedTuple):
    entries: tuple[tuple["Node", "Node"], ...]


class Declaration(NamedTuple):
    """A parameter of a function or a script block."""

    name: str
    default: "Node | None"
    is_switch: bool


class Block(NamedTuple):
    parameters: tuple[Declaration, ...]
    body: Group
    source: str


class Unary(NamedTuple):
    """The operator of a cast is its type, in brackets."""

    operator: str
    operand: "Node"


class Binary(NamedTuple):
    """Operands and the operators between them, with precedence not yet applied."""

    operands: tuple["Node", ...]
    operators: tuple[str, ...]


class Member(NamedTuple):
    """A property, a method or an index. Only a method has `arguments`."""

    name: "Node"
    arguments: tuple["Node", ...] | None = None
    is_index: bool = False


class Access(NamedTuple):
    target: "Node"
    members: tuple[Member, ...]


class Parameter(NamedTuple):
    """`-Name` or `-Name:value`."""

    name: str
    value: "Node | None"


class Splat(NamedTuple):
    name: str


class Command(NamedTuple):
    name: "Node"
    arguments: tuple["Node | Parameter | Splat", ...]
    source: str


class Redirect(NamedTuple):
    operator: str
    target: "Node"


class Stage(NamedTuple):
    action: "Node | Command"
    redirects: tuple[Redirect, ...]


class Pipeline(NamedTuple):
    stages: tuple[Stage, ...]
    source: str


class Assignment(NamedTuple):
    target: "Node"
    operator: str
    value: "Node"
    source: str


class Branches(NamedTuple):
    """Exactly one of the bodies runs."""

    conditions: Group
    bodies: tuple["Node", ...]


class Maybe(NamedTuple):
    """Statements of which none, the first few or all run."""

    body: Group


class Try(NamedTuple):
    body: Group
    handlers: Group


class Loop(NamedTuple):
    """With a `variable`, the body runs for each of the items. Without, it runs any number of times."""

    variable: str | None
    items: "Node"
    body: Block


class Function(NamedTuple):
    name: str
    block: Block


Node: TypeAlias = (
    Text | Template | Variable | Type | Group | Table | Block | Unary | Binary | Access
    | Pipeline | Assignment | Branches | Maybe | Try | Loop | Function
)  # fmt: skip

NOTHING = Group(())
