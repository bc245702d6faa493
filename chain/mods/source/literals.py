"""The strings and regular expressions written in a mod, which hint at the calls that it looks for."""

from typing import NamedTuple

from chain.mods.hooks import Regex
from chain.mods.source import syntax
from chain.mods.source.matchers import regex_of
from chain.mods.source.model import ModSource

_NOT_VALUES = ("import_statement", "type_annotation", "type_alias_declaration", "interface_declaration")


class Literals(NamedTuple):
    strings: tuple[str, ...]
    #: With those made by `RegExp("...")`.
    regexes: tuple[Regex, ...]


def literals_in(source: ModSource) -> Literals:
    """In the order written. This walks every node, which reading a mod does not."""
    strings: dict[str, None] = {}
    regexes: dict[Regex, None] = {}
    waiting = [syntax.parse(name, written.encode()) for name, written in reversed(list(source.files.items()))]
    while waiting:
        node = waiting.pop()
        if node.type == "regex":
            regexes[regex_of(node)] = None
        elif (string := syntax.string_value(node)) is not None:
            strings[string] = None
        elif node.type not in _NOT_VALUES:
            if (
                node.type in ("new_expression", "call_expression")
                and syntax.text(node.named_children[0]) == "RegExp"
            ):
                pattern, flags, *_ = [*map(syntax.string_value, syntax.arguments(node)), None, None]
                regexes.update({Regex(pattern, flags or ""): None} if pattern else {})
            waiting += reversed(node.named_children)
    return Literals(tuple(strings), tuple(regexes))
