"""Reads the decision log back."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from authz.log.files import log_files
from authz.log.writer import FORMAT, FORMAT_KEY
from chain.errors import InputError, Place
from chain.trace import STRICTNESS, Json

Record = dict[str, Any]

_TEXTS = ("id", "time", "verdict", "event", "session", "project", "cwd", "tool", "revision")
_VOTE_TEXTS = ("kind", "source", "decision", "reason")


def read_log(path: Path, on_damage: Callable[[Place], object] = lambda place: None) -> Iterator[Record]:
    """The records in a log folder or one file, oldest first. Raises InputError on a newer format."""
    for file in log_files(path) if path.is_dir() else [path] if path.exists() else []:
        try:
            lines = file.open("rb")
        except FileNotFoundError:  # A session has just rotated it away.
            continue
        with lines:
            for number, line in enumerate(lines, 1):
                if line.isspace():
                    continue
                place = Place(str(file), number)
                try:
                    value = json.loads(line)
                except (ValueError, RecursionError):
                    value = None
                if is_record(value, place):
                    yield value
                else:
                    on_damage(place)


def is_record(value: Json, place: Place) -> bool:
    """Whether a line's value is a whole record. Raises InputError if a newer lastword wrote it."""
    if not isinstance(value, dict) or not isinstance(version := value.get(FORMAT_KEY), int):
        return False
    if version > FORMAT:
        message = f"this record has format {version}, and this lastword reads {FORMAT}"
        raise InputError(message, hint="Upgrade lastword.", place=place)
    return (
        _has_texts(value, _TEXTS)
        and value["verdict"] in STRICTNESS
        and isinstance(value.get("input"), dict)
        and isinstance(value.get("final_input"), dict | None)
        and _all_have_texts(value.get("votes"), _VOTE_TEXTS)
        and _all_have_texts(value.get("redacted"), ("field", "kind"))
    )


def _has_texts(value: Json, keys: tuple[str, ...]) -> bool:
    return isinstance(value, dict) and all(isinstance(value.get(key), str) for key in keys)


def _all_have_texts(values: Json, keys: tuple[str, ...]) -> bool:
    return isinstance(values, list) and all(_has_texts(value, keys) for value in values)
