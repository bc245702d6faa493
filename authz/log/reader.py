"""Reads the decision log back."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from authz.log.files import log_files
from authz.log.records import Record, is_record, object_in
from chain.errors import InputError, Place


def files_under(path: Path) -> list[Path]:
    """The file itself, or every `.jsonl` file at any depth of a folder, but for hidden ones."""
    if not path.is_dir():
        return [path] if path.exists() else []

    def fail(error: OSError) -> None:
        raise error

    found = (Path(folder, name) for folder, _, names in os.walk(path, onerror=fail) for name in names)
    return sorted(
        file for file in found if file.suffix == ".jsonl" and file.name[0] != "." and file.is_file()
    )


def read_gathered(files: Sequence[Path], on_damage: Callable[[Place], object]) -> Iterator[Record]:
    """Each record once, though a file may have been collected twice."""
    seen: set[int] = set()
    for file in files:
        for record in read_log(file, on_damage):
            if (key := hash((record["id"], record["time"]))) not in seen:
                seen.add(key)
                yield record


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
                if is_record(value := object_in(line), place) and (time := _as_written(value["time"])):
                    value["time"] = time
                    yield value
                else:
                    on_damage(place)


def _as_written(time: str) -> str | None:
    """Times are compared as text, and a shipper may have given them an offset. None if it is no time."""
    if time.endswith("Z") and time[10:11] == "T":
        return time
    from authz.log.query import parse_time

    try:
        return parse_time(time)
    except InputError:
        return None
