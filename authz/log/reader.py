"""Reads the decision log back."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

from authz.log.files import log_files
from authz.log.records import Record, is_record
from chain.errors import Place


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
