"""Reads a settings file into a document, and reports what Claude Code does if it cannot."""

import codecs
import json
import re
from pathlib import Path

from chain.errors import InputError, Place
from chain.files import Files, read_limited
from chain.jsontext import JsonText, parse
from chain.settings.accept import accept
from chain.settings.documents import Document, Scope, Source
from chain.shapes import quoted
from chain.versions import Version

#: Claude Code's own limit on a settings file.
MAX_SETTINGS_BYTES = 2 * 2**20

#: The text at which parsing stops, the error, and the fix.
_COMMON_MISTAKES = (
    (r"/[/*]|#", "JSON has no comments", "Remove the comment."),
    (
        r"[]}]",
        "a comma before a closing bracket, or a value, is out of place",
        "Remove the last comma, or supply the value.",
    ),
    (r"['\u2018\u2019\u201c\u201d]", "JSON takes only straight double quotes", 'Retype the quotes as `"`.'),
    (r"\ufeff", "it starts with a byte order mark", "Save it as UTF-8 without one."),
    (r"NaN|-?Infinity", "JSON has only finite numbers", "Write a number."),
    (
        r"[\x00\ufffd]",
        "it is neither UTF-8 nor little-endian UTF-16 with a byte order mark",
        "Save it as UTF-8.",
    ),
)


def encoding_of(content: bytes) -> str:
    """The encoding in which Claude Code reads a file. Decoding so keeps any byte order mark."""
    return "utf-16-le" if content.startswith(codecs.BOM_UTF16_LE) else "utf-8"


def decode(content: bytes) -> str:
    return content.decode(encoding_of(content), "replace").removeprefix("\ufeff")


def read_file(files: Files, path: str, scope: Scope, version: Version) -> Document | None:
    """The JSON settings file at a machine path, or None if there is none."""
    document = Document(scope, files.shown(path), files.host_path(path))
    status = files.stat(path)
    if status and status.st_size > MAX_SETTINGS_BYTES:
        return _too_large(document)
    try:
        content = files.read(path)
    except PermissionError:
        hint = "Let every user read it, or run lastword as its user."
        return document.ignore("it may not be read", hint, fatal=False)
    except OSError as error:
        return document.ignore(f"it cannot be read ({error.strerror})", "Make it a plain file.")
    return None if content is None else read_json(document, decode(content), version)


def read_draft(path: Path, source: Source, version: Version, scope: Scope = "managed") -> Document:
    """A JSON settings file on this host."""
    document = Document(scope, str(path), path, source)
    content = draft_bytes(path)
    if len(content) > MAX_SETTINGS_BYTES:
        return _too_large(document)
    return read_json(document, decode(content), version)


def draft_bytes(path: Path) -> bytes:
    try:
        return read_limited(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}", hint="Check the path and its permissions.") from None


def read_json(document: Document, text: str, version: Version, *, line: int | None = None) -> Document:
    """Read `text` into `document`. If `line` is given, the text is a value on that line of another format."""
    if line is None:
        document.text = text
    else:
        document.positions = {(): (line, 1)}
    try:
        written = parse(text) if text.strip() else {}
    except json.JSONDecodeError as error:
        place = document.place() if line else Place(document.file, *JsonText(text).position(error.pos))
        fault, remedy = diagnose_json(error)
        return document.ignore(f"it is not valid JSON ({fault})", remedy, place)
    if line is None:
        document.json = JsonText(text)
    if not isinstance(written, dict):
        return document.ignore(f"it holds {quoted(written)}, not an object", "Put the settings inside `{ }`.")
    return accept(document, written, version)


def diagnose_json(error: json.JSONDecodeError) -> tuple[str, str]:
    """What is wrong with some JSON and how to fix it, naming the common mistakes."""
    for start, fault, remedy in _COMMON_MISTAKES:
        if re.compile(start).match(error.doc, error.pos):
            return fault, remedy
    return error.msg[0].lower() + error.msg[1:].removesuffix(" at"), "Correct the syntax."


def _too_large(document: Document) -> Document:
    reason = f"it is larger than {MAX_SETTINGS_BYTES // 2**20} MiB"
    return document.ignore(reason, "Shorten it, or split it into drop-ins.")
