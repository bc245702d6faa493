"""Restores a machine from a snapshot. Files are read from memory, so no path leads to this host."""

import errno
import hashlib
import os
import posixpath
import stat
import tempfile
from collections.abc import Mapping
from pathlib import Path

from authz.analysis.fleet.format import KEPT_FIELDS, Content, Entry
from chain.errors import InputError
from chain.files import Files
from chain.machine import Machine
from chain.settings.reading import MAX_SETTINGS_BYTES
from chain.versions import Version


class CodeStore(tempfile.TemporaryDirectory[str]):
    """A scratch folder for snapshots' mods, which are run from disk. The same code is written once."""

    def __init__(self) -> None:
        super().__init__(prefix="lastword-")

    def folder_with(self, entries: Mapping[str, Entry]) -> Path:
        """A folder that holds the entries' source files, and no link, at their machine paths."""
        code = {path: entry.text or "" for path, entry in entries.items() if entry.code}
        folder = Path(self.name).resolve() / hashlib.sha256(ascii(code).encode()).hexdigest()[:24]
        if not folder.exists():
            folder.mkdir()
            for path, text in code.items():
                file = _under(folder, path)
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(text.encode())
        return folder

    def machine(self, content: Content) -> Machine:
        """The machine that `content` describes. It can be used while this store is open."""
        folder = self.folder_with(content.entries)
        return Machine(
            _SnapshotFiles(content, folder),
            content.home,
            content.project,
            content.env,
            Version.parse(content.version),
            root=folder,
            **{field: getattr(content, field) for field in KEPT_FIELDS},
        )


def _under(folder: Path, path: str) -> Path:
    # On Windows, a name like `C:` would start a path afresh.
    if not (host := folder.joinpath(*path.split("/"))).is_relative_to(folder):
        raise InputError(f"the path `{path}` leads out of the snapshot", hint="Take the snapshot again.")
    return host


class _SnapshotFiles(Files):
    __slots__ = ("_entries", "_folder", "_names")

    def __init__(self, content: Content, folder: Path) -> None:
        super().__init__({}, content.system)
        self._entries, self._folder = content.entries, folder
        self._names = {} if content.system == "linux" else {path.lower(): path for path in content.entries}

    def resolve(self, path: str) -> str:
        reached = "/"
        for name in self.absolute(path).split("/"):
            step = posixpath.join(reached, name) if name else reached
            step = self._names.get(step.lower(), step)
            reached = (entry.target or step) if (entry := self._entries.get(step)) else step
        return reached

    def host_path(self, path: str) -> Path | None:
        return _under(self._folder, self.resolve(path))

    def stat(self, path: str) -> os.stat_result | None:
        if (entry := self._entries.get(self.resolve(path))) is None:
            return None
        size = MAX_SETTINGS_BYTES + 1 if entry.fault == "too-large" else len(entry.text or "")
        return os.stat_result((entry.mode, 0, 0, 1, entry.owner, entry.group, size, 0, 0, 0))

    def read(self, path: str) -> bytes | None:
        if (entry := self._entries.get(self.resolve(path))) is None:
            return None
        if entry.fault == "denied":
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
        if not stat.S_ISREG(entry.mode):
            raise OSError(errno.EINVAL, "Not a regular file", path)
        return (entry.text or "").encode()

    def list(self, path: str, *, as_stored: bool = False) -> tuple[str, ...]:
        entry = self._entries.get(folder := self.resolve(path))
        if as_stored and entry and entry.order:
            return entry.order
        return tuple(
            name for parent, name in map(posixpath.split, self._entries) if parent == folder and name
        )
