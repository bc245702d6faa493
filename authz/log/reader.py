"""Reads the decision log back."""

from collections.abc import Callable, Iterator
from pathlib import Path

from authz.log.files import log_files
from authz.log.records import Record, is_record, object_in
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
                if is_record(value := object_in(line), place):
                    yield value
                else:
                    on_damage(place)
