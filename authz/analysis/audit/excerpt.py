"""The line of source at a place, without the secrets that settings often hold."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from authz.analysis.audit.context import Context
from authz.log.redaction import Redactor
from chain.errors import InputError, Place
from chain.settings.reading import decode

_MAX_BEFORE = 50
_MAX_FROM = 90
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[\w$.]+|.*')


class Excerpt(NamedTuple):
    """A line in three parts, of which `marked` is what the place points at."""

    before: str
    marked: str
    after: str


def without_secrets(text: str) -> str:
    return Redactor().text(text, "")


def excerpts_at(context: Context, places: Iterable[Place]) -> dict[Place, Excerpt]:
    """An excerpt for each place that has a line of text."""
    texts = {document.file: document.text for document in context.settings.documents}
    lines: dict[str, list[str]] = {}
    excerpts = {}
    for place in places:
        if place.line is not None:
            if place.file not in lines:
                lines[place.file] = re.split(r"\r\n?|\n", texts.get(place.file) or _text(context, place.file))
            if line := "".join(lines[place.file][place.line - 1 : place.line]):
                excerpts[place] = _excerpt(line, place.column)
    return excerpts


def _text(context: Context, file: str) -> str:
    with suppress(OSError, InputError):
        return decode(context.machine.files.read(file) or b"")
    return ""


def _excerpt(line: str, column: int | None) -> Excerpt:
    start = column - 1 if column else len(line) - len(line.lstrip())
    # Secrets are known by what stands before them, so the line is cleaned whole and cut afterwards.
    before = without_secrets(line[max(start - 2000, 0) : start]).lstrip()
    clean = without_secrets(line[max(start - 2000, 0) : start + 2000]).strip()
    at = len(before) if clean.startswith(before) else 0
    before, rest = clean[:at], clean[at:]
    before = f"...{before[-_MAX_BEFORE:]}" if len(before) > _MAX_BEFORE else before
    rest = f"{rest[:_MAX_FROM]}..." if len(rest) > _MAX_FROM else rest
    marked = next(_TOKEN.finditer(rest))[0] if column else rest
    return Excerpt(before, marked, rest[len(marked) :])
