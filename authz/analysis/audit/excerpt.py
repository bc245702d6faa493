"""The line of source at a place, without the secrets that settings often hold."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from authz.analysis.audit.context import Context
from authz.secrets import MARK, Masker
from chain.errors import InputError, Place
from chain.settings.reading import decode

_MAX_BEFORE = 50
_MAX_FROM = 90
_AROUND = 2000
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[\w$.]+|.*')


class Excerpt(NamedTuple):
    """A line in three parts, of which `marked` is what the place points at."""

    before: str
    marked: str
    after: str


def excerpts_at(context: Context, places: Iterable[Place]) -> dict[Place, Excerpt]:
    """An excerpt for each place that has a line of text."""
    documents = {document.file: document.text for document in context.settings.documents if document.text}
    lines: dict[str, list[str]] = {}
    clean_lines: dict[str, list[str]] = {}
    excerpts = {}
    for place in (place for place in places if place.line):
        file, at = place.file, (place.line or 1) - 1
        if file not in lines:
            lines[file] = re.split(r"\r\n?|\n", documents.get(file) or _text(context, file))
            # A key far above may be what marks a secret in JSON.
            if file in documents or file.endswith(".json"):
                clean_lines[file] = Masker().file("\n".join(lines[file])).split("\n")
        if line := "".join(lines[file][at : at + 1]):
            start = place.column - 1 if place.column else len(line) - len(line.lstrip())
            if file in clean_lines:
                clean = clean_lines[file][at]
            else:
                line, start = line[max(start - _AROUND, 0) : start + _AROUND], min(start, _AROUND)
                above = [each[-_AROUND:] for each in lines[file][max(at - 5, 0) : at]]
                clean = Masker().file("\n".join([*above, line])).rpartition("\n")[2]
            excerpts[place] = _excerpt(clean, _moved(start, line, clean), is_exact=bool(place.column))
    return excerpts


def _text(context: Context, file: str) -> str:
    with suppress(OSError, InputError):
        return decode(context.machine.files.read(file) or b"")
    return ""


def _moved(column: int, line: str, clean: str) -> int:
    """Where a column of a line is once it is masked."""
    old = new = 0
    for piece in clean.split(MARK):
        old = max(line.find(piece, old), old)
        if column < old + len(piece):
            return max(new + column - old, new - len(MARK), 0)
        old, new = old + len(piece), new + len(piece) + len(MARK)
    return 0


def _excerpt(line: str, start: int, *, is_exact: bool) -> Excerpt:
    before, rest = line[:start].lstrip(), line[start:].rstrip()
    before = f"...{before[-_MAX_BEFORE:]}" if len(before) > _MAX_BEFORE else before
    rest = f"{rest[:_MAX_FROM]}..." if len(rest) > _MAX_FROM else rest
    marked = next(_TOKEN.finditer(rest))[0] if is_exact else rest
    return Excerpt(before, marked, rest[len(marked) :])
