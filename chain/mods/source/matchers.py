"""A matcher as it is written, and as `claude plugin validate` lists it."""

import json
import re

from tree_sitter import Node

from chain.mods.hooks import Regex
from chain.mods.source import syntax
from chain.mods.source.files import File
from chain.mods.source.summary import Computed
from chain.mods.source.syntax import field, parts, text
from chain.trace import Json

#: The key that stands for a spread or a computed key.
REST = "..."
_MAX_DEPTH = 32
_NEEDS_NO_QUOTES = re.compile(r"[\w.:/@$*-]+", re.ASCII)


def read_matcher(file: File, node: Node) -> Json:
    """Constants at the top of the file are followed to a leaf or a nested part, but not to the whole."""
    return _read(file, node, 0) if node.type == "object" else Computed(text(node))


def label(pattern: str, matcher: Json) -> str:
    return pattern if matcher is None else pattern + _shown(matcher)


def regex_of(node: Node) -> Regex:
    return Regex(text(field(node, "pattern")), text(field(node, "flags")))


def _read(file: File, node: Node, depth: int) -> Json:
    if depth > _MAX_DEPTH:
        return Computed(text(node))
    if (string := syntax.string_value(node)) is not None:
        return string
    match node.type:
        case "regex":
            return regex_of(node)
        case "true" | "false" | "null":
            return json.loads(node.type)
        case "number" if re.fullmatch(r"(0|[1-9]\d{0,15})(\.\d+)?", text(node)):
            return json.loads(text(node))
        case "array":
            return [_read(file, syntax.bare(item), depth + 1) for item in parts(node)]
        case "object":
            return dict(_entry(file, part, depth + 1) for part in parts(node))
        case "identifier" | "shorthand_property_identifier":
            if value := _constant(file, node):
                return _read(file, value, depth + 1)
    return Computed(text(node))


def _constant(file: File, name: Node) -> Node | None:
    """The value of a `const` at the top of the file. A list or object that is used elsewhere may change."""
    found = file.scopes.declaration_of(name)
    if not (found and found.kind == "const" and found.scope == file.root and found.value) or found.steps:
        return None
    if found.value.type in ("array", "object"):
        outside = [use for use in file.uses(found) if not _is_in_matcher(use)]
        if found.name in file.exported or len(outside) > 1:
            return None
    return found.value


def _is_in_matcher(node: Node) -> bool:
    while (outer := syntax.parent_expression(node)).type in ("pair", "object", "array"):
        node = outer
    passed = syntax.passed_in(node)
    return passed is not None and text(syntax.callee(passed[0])) == "on"


def _entry(file: File, part: Node, depth: int) -> tuple[str, Json]:
    if part.type == "shorthand_property_identifier":
        return text(part), _read(file, part, depth)
    key, value = syntax.key_name(field(part, "key")), field(part, "value")
    return (key, _read(file, value, depth)) if key is not None and value else (REST, Computed(text(part)))


def _shown(value: Json) -> str:
    match value:
        case Computed():
            return "?"
        case Regex(source, flags):
            return f"/{json.dumps(source)}/{flags}"
        case list():
            return "|".join(map(_shown, value))
        case dict():
            return "{" + ", ".join(_shown_entry(key, inner) for key, inner in value.items()) + "}"
        case str() if _NEEDS_NO_QUOTES.fullmatch(value):
            return value
    return json.dumps(value)


def _shown_entry(key: str, value: Json) -> str:
    joint = "" if key == REST else " has " if isinstance(value, dict) else "="
    return _shown(key) + joint + _shown(value)
