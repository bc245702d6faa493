"""The log's numbered files. None is ever renamed, so writers need no lock and shippers lose no line."""

import errno
import os
import re
import stat
import sys
from contextlib import suppress
from pathlib import Path

MAX_FILE_BYTES = 16 * 2**20
KEPT_FILES = 16

_NAME = re.compile(r"decisions-(\d{6,})\.jsonl")
_APPEND = os.O_RDWR | os.O_APPEND | getattr(os, "O_NOFOLLOW", 0)


def log_folder(config_dir: str) -> str:
    """Where decisions are logged, given the agent's own folder in the user's home."""
    return f"{config_dir}/lastword/log"


def log_files(folder: Path) -> list[Path]:
    """The log's files, oldest first."""
    return [path for number in _numbers(folder) if (path := _file(folder, number)).is_file()]


class Appender:
    """Adds whole lines to the newest file, beside any number of other processes."""

    def __init__(self, folder: Path, max_bytes: int, kept: int) -> None:
        self.folder = folder
        self._max_bytes = max_bytes
        self._kept = kept
        self._current: Path | None = None
        #: Why the latest file could not be opened.
        self._refusal: OSError | None = None

    def append(self, line: bytes) -> None:
        """Raises OSError if the line could not be written whole."""
        descriptor, size = self._open()
        try:
            if size:
                # A full disk leaves half a line, and this one must not be joined to it.
                os.lseek(descriptor, size - 1, os.SEEK_SET)
                line = line if os.read(descriptor, 1) == b"\n" else b"\n" + line
            # One write to a file opened for appending is never interleaved with another.
            if os.write(descriptor, line) < len(line):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        finally:
            os.close(descriptor)

    def _open(self) -> tuple[int, int]:
        if self._current and (opened := self._open_with_room(self._current, _APPEND)):
            return opened
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        numbers = _numbers(self.folder)
        newest = numbers[-1] if numbers else 1
        for number in range(newest, newest + 8):
            self._current = _file(self.folder, number)
            if opened := self._open_with_room(self._current, _APPEND | os.O_CREAT):
                for old in sorted({*numbers, number})[: -self._kept]:
                    with suppress(OSError):
                        _file(self.folder, old).unlink()
                return opened
        raise self._refusal or OSError("none of its files is a regular file with room")

    def _open_with_room(self, path: Path, flags: int) -> tuple[int, int] | None:
        try:
            if sys.platform == "win32":
                from chain.win32 import open_to_append

                descriptor = open_to_append(path, create=bool(flags & os.O_CREAT))
            else:
                descriptor = os.open(path, flags, 0o600)
        except OSError as error:
            self._refusal = error
            return None
        status = os.fstat(descriptor)
        if stat.S_ISREG(status.st_mode) and status.st_size < self._max_bytes:
            return descriptor, status.st_size
        os.close(descriptor)
        return None


def _file(folder: Path, number: int) -> Path:
    return folder / f"decisions-{number:06}.jsonl"


def _numbers(folder: Path) -> list[int]:
    try:
        return sorted(int(found[1]) for name in os.listdir(folder) if (found := _NAME.fullmatch(name)))
    except FileNotFoundError:
        return []
