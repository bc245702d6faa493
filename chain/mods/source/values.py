"""The values that the reader gives to expressions, and the calls in which it finds them."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from tree_sitter import Node

from chain.errors import Place
from chain.mods.source.files import File


class Frame:
    """One call of a function: its arguments, the frame that it was written in, and the call."""

    __slots__ = ("caller", "file", "function", "given", "outer")

    def __init__(
        self,
        file: File,
        function: Node | None = None,
        given: "tuple[Site | Values, ...]" = (),
        outer: "Frame | None" = None,
        caller: "Site | None" = None,
    ) -> None:
        self.file, self.function, self.given, self.outer, self.caller = file, function, given, outer, caller


class Site(NamedTuple):
    """An expression, in one call of the function that holds it."""

    node: Node
    frame: Frame

    def at(self, node: Node) -> "Site":
        return Site(node, self.frame)

    @property
    def place(self) -> Place:
        return self.frame.file.place(self.node)


class Value(NamedTuple):
    """`event` is the hook's `e` and `next-result` what `next` returned, or the part at `path`.

    `pending` stands for the values of an expression that depends on itself, until they are known.
    """

    kind: Literal[
        "event",
        "next",
        "next-result",
        "constant",
        "scalar",
        "object",
        "list",
        "function",
        "file",
        "pending",
        "unknown",
    ]
    site: Site
    constant: str | bool | None = None
    path: tuple[str | None, ...] = ()
    #: The expressions that it passed through, outermost first. Their conditions are its conditions.
    route: tuple[Site, ...] = ()


Values = list[Value]


class Fields(NamedTuple):
    """An object's own keys, and whatever else was spread into it."""

    own: Mapping[str, Values]
    spread: Values


def call_frame(function: Value, given: tuple[Site | Values, ...], caller: Site) -> Frame:
    written = function.site
    return Frame(written.frame.file, written.node, given, written.frame, caller)


def frames_of(site: Site) -> Iterator[Frame]:
    """The calls under way at an expression, innermost first."""
    frame: Frame | None = site.frame
    while frame:
        yield frame
        frame = frame.caller.frame if frame.caller else None
