"""Change one value in JSON text, leaving every other byte as it was.

The text must be valid JSON, or blank. A byte order mark, line endings and indentation are kept.
Where a key is given twice, the last is the one that counts and the one that is edited.
"""

import json
import re

from chain.jsontext import JsonPath, JsonText, Span, dotted
from chain.trace import Json

_BOM = "\ufeff"


def set_value(text: str, path: JsonPath, value: Json) -> str:
    """Put `value` at `path`. Missing objects on the way are made, and `null` counts as missing."""
    editor = _Editor(text)
    trail = editor.json.trail(path)
    last, missing = trail[-1], path[len(trail) - 1 :]
    if any(isinstance(key, int) for key in missing):
        raise LookupError(f"there is no {dotted(path)}")
    for key in reversed(missing):
        value = {key: value}
    if not missing or editor.text[last.start : last.end] == "null":
        return editor.replace(trail, value)
    if editor.text[last.start] != "{":
        raise LookupError(f"{dotted(path[: len(trail) - 1])} is not an object")
    return editor.add(trail, None, value)


def insert(text: str, path: JsonPath, index: int | None, value: Json) -> str:
    """Add `value` to the list at `path`, before item `index` or, with None, last. A missing list is made."""
    editor = _Editor(text)
    trail = editor.json.trail(path)
    if len(trail) <= len(path) or editor.text[trail[-1].start : trail[-1].end] == "null":
        return set_value(text, path, [value])
    if editor.text[trail[-1].start] != "[":
        raise LookupError(f"{dotted(path)} is not a list")
    return editor.add(trail, index, [value])


def remove(text: str, path: JsonPath) -> str:
    """Take out the key or item at `path`, if it is there. A key given twice goes both times."""
    editor = _Editor(text)
    trail = editor.json.trail(path)
    if len(trail) <= len(path):
        return text
    shorter = editor.cut(trail[-2], trail[-1])
    return remove(shorter, path) if isinstance(path[-1], str) else shorter


def remove_repeats(text: str, path: JsonPath) -> str:
    """Where the key at `path` is given more than once, keep only the first."""
    editor = _Editor(text)
    *_, container, last = editor.json.trail(path)
    if sum(member.key == last.key for member in editor.json.members(container)) == 1:
        return text
    return remove_repeats(editor.cut(container, last), path)


def rename(text: str, path: JsonPath, key: str) -> str:
    """Give the key at `path` another name, where it stands."""
    editor = _Editor(text)
    trail = editor.json.trail(path)
    if len(trail) <= len(path):
        raise LookupError(f"there is no {dotted(path)}")
    member = trail[-1]
    return editor.splice(
        member.key_start, editor.text.rindex('"', member.key_start, member.start) + 1, json.dumps(key)
    )


class _Editor:
    def __init__(self, text: str) -> None:
        self.bom = _BOM if text.startswith(_BOM) else ""
        self.text = text.removeprefix(_BOM) if text.removeprefix(_BOM).strip() else "{}\n"
        self.json = JsonText(self.text)
        self.newline = "\r\n" if "\r\n" in self.text else "\n"
        indented = re.search(r"\n([ \t]+)\S", self.text)
        self.step = indented[1] if indented else "  "

    def splice(self, start: int, end: int, new: str) -> str:
        return self.bom + self.text[:start] + new + self.text[end:]

    def replace(self, trail: list[Span], value: Json) -> str:
        old = trail[-1]
        inline = len(trail) > 1 and "\n" not in self.text[trail[-2].start : trail[-2].end]
        return self.splice(old.start, old.end, self._written(value, None if inline else self._margin(old)))

    def add(self, trail: list[Span], index: int | None, more: Json) -> str:
        """Add the one member of `more`, an object or a list, to the container that ends `trail`."""
        container = trail[-1]
        if not (members := list(self.json.members(container))):
            return self.replace(trail, more)
        on_own_lines = "\n" in self.text[container.start : members[0].key_start]
        margin = self._margin(members[0]) if on_own_lines else None
        separator = ", " if margin is None else f",{self.newline}{margin}"
        if isinstance(more, dict):
            ((key, value),) = more.items()
            member = f"{self._written(key, None)}: {self._written(value, margin)}"
        else:
            member = self._written(more[0], margin)
        if index is None or index >= len(members):
            return self.splice(members[-1].end, members[-1].end, separator + member)
        return self.splice(members[index].key_start, members[index].key_start, member + separator)

    def cut(self, container: Span, member: Span) -> str:
        members = list(self.json.members(container))
        index = members.index(member)
        if len(members) == 1:
            return self.splice(container.start + 1, container.end - 1, "")
        if index + 1 < len(members):
            return self.splice(member.key_start, members[index + 1].key_start, "")
        return self.splice(members[index - 1].end, member.end, "")

    def _margin(self, member: Span) -> str:
        line = self.text[self.text.rfind("\n", 0, member.key_start) + 1 : member.key_start]
        return line[: len(line) - len(line.lstrip())]

    def _written(self, value: Json, margin: str | None) -> str:
        text = json.dumps(value, indent=None if margin is None else self.step, ensure_ascii=False)
        # A lone surrogate can be written only as an escape.
        text = text.encode("utf-8", "backslashreplace").decode()
        return text.replace("\n", self.newline + (margin or ""))
