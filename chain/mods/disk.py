"""`$.fs` on a machine's files. Nothing outside them is read, and what is written stays in memory."""

import base64
import errno
import posixpath
import stat
from collections.abc import Mapping
from typing import NamedTuple

from chain.errors import InputError
from chain.files import Files, is_within
from chain.machine import Machine
from chain.mods.hooks import RejectedError
from chain.mods.timing import Clock
from chain.plugins.plugin import Plugin
from chain.trace import Call, Json

_MAX_BYTES = 4 << 20
_VERBS = ("copy", "exists", "list", "read", "remove", "rename", "stat", "write")


class _Entry(NamedTuple):
    kind: str
    size: int = 0
    mtime_ms: float = 0
    #: None if it is as the machine has it.
    content: bytes | None = None


class Disk:
    """Each mod can read its own folder. The rest is known only of a machine whose `mod_files` are given."""

    def __init__(self, machine: Machine, clock: Clock) -> None:
        self._machine, self._clock = machine, clock
        #: By real path. None was removed.
        self._changes: dict[str, _Entry | None] = {}

    def answer(self, plugin: Plugin, name: str, e: Mapping[str, Json]) -> Json:
        """The result of a `$.fs` event, or None if these files are not known."""
        paths = [self._machine.files.absolute(str(e[key])) for key in ("path", "from", "to") if key in e]
        verb = name.removeprefix("fs.")
        if verb not in _VERBS or not paths or not (files := self._files_for(plugin, paths)):
            return None
        try:
            value = getattr(_View(files, self._changes, self._clock), verb)(*paths, e)
        except OSError as error:
            code = errno.errorcode.get(error.errno or 0, "EIO")
            raise RejectedError(f"{plugin.name}: $.{name}({files.shown(paths[0])}) failed: {code}") from None
        except (InputError, ValueError, TypeError) as error:
            raise RejectedError(f"{plugin.name}: $.{name}: {error}") from None
        return {} if value is None else {"value": value}

    def note_ran(self, call: Call) -> None:
        """Write and Edit change their file. What any other tool changes is not followed."""
        if call.tool not in ("Write", "Edit") or not (files := self._machine.mod_files):
            return
        view, given = _View(files, self._changes, self._clock), call.input
        path = files.absolute(str(given.get("file_path")), self._machine.project)
        try:
            if call.tool == "Write" or not given["old_string"]:
                text = given.get("content", given.get("new_string"))
            else:
                count = -1 if given.get("replace_all") else 1
                text = view.read(path, {}).replace(given["old_string"], given["new_string"], count)
            view.write(path, {"text": text})
        except (OSError, InputError, ValueError):
            return  # The tool would have failed too, and changed nothing.

    def _files_for(self, plugin: Plugin, paths: list[str]) -> Files | None:
        if plugin.folder:
            root = self._machine.files.absolute(plugin.root)
            own = Files({root: plugin.folder}, self._machine.os)
            if all(is_within(own.real_path(path) or "", root) for path in paths):
                return own
        return self._machine.mod_files


class _View(NamedTuple):
    """Files with changes laid over them. Each public method is a `$.fs` call, and raises OSError."""

    files: Files
    changes: dict[str, _Entry | None]
    clock: Clock

    def exists(self, path: str, e: Json) -> bool:
        return self.files.real_path(path) is not None and self._find(self._real(path)) is not None

    def read(self, path: str, e: Json) -> Json:
        start = e.get("offset", 0)
        data = self._bytes(path)[start : start + e["length"] if "length" in e else None]
        if len(data) > _MAX_BYTES:
            raise ValueError("the answer is over 4 MiB")
        if e.get("as") == "bytes":
            return {"base64": base64.b64encode(data).decode()}
        return data.decode(errors="replace")

    def stat(self, path: str, e: Json) -> Json:
        is_link = self._is_link(path)
        if is_link and not self.exists(path, e):
            return {**_described(_Entry("other"), is_link=True), "version": 1}
        entry = self._entry(real := self._real(path))
        landing = {"realPath": self.files.shown(real)} if e.get("resolve") else {}
        return {**_described(entry, is_link=is_link), **landing, "version": _version(entry)}

    def list(self, path: str, e: Json) -> Json:
        if self._entry(folder := self._real(path)).kind != "dir":
            raise OSError(errno.ENOTDIR, "")
        added = (posixpath.basename(each) for each in self.changes if posixpath.dirname(each) == folder)
        listed = []
        for name in sorted({*self.files.list(folder), *added}, key=str.lower):
            is_link = self._is_link(inner := posixpath.join(folder, name))
            if entry := _Entry("other") if is_link else self._find(inner):
                shown = entry if entry.kind == "file" else _Entry(entry.kind)
                listed.append({"name": name, **_described(shown, is_link=is_link)})
        return listed

    def write(self, path: str, e: Json) -> Json:
        data = e.get("text")
        encoded = data.get("base64") if isinstance(data, Mapping) else None
        content = base64.b64decode(encoded) if encoded is not None else str(data).encode(errors="replace")
        if len(content) > _MAX_BYTES:
            raise ValueError("the content is over 4 MiB")
        real = self._real(path)
        if is_set := e.get("ifVersion") in (None, _version(self._find(real))):
            self._put(real, content)
        return {"isSet": is_set, "version": _version(self._find(real))} if "ifVersion" in e else None

    def remove(self, path: str, e: Json) -> Json:
        name = self._unfollowed(path)
        if e.get("ifVersion") not in (None, version := _version(self._find(name))):
            return {"isDeleted": False, "version": version}
        if not self._is_link(path) and self._entry(name).kind == "dir" and self.list(name, e):
            raise OSError(errno.ENOTEMPTY, "")
        self.changes[name] = None
        return {"isDeleted": True, "version": 0} if "ifVersion" in e else None

    def copy(self, source: str, target: str, e: Json) -> None:
        self._put(self._real(target), self._bytes(source))

    def rename(self, source: str, target: str, e: Json) -> None:
        if self._is_link(source) or self._entry(self._real(source)).kind != "file":
            raise ValueError(f"{self.files.shown(source)} refused: it takes a regular file")
        content = self._bytes(source)
        self._put(self._unfollowed(target), content)
        if self._real(source) != self._unfollowed(target):
            self.remove(source, e)

    def _unfollowed(self, path: str) -> str:
        folder, name = posixpath.split(path)
        return posixpath.join(self.files.resolve(folder), name)

    def _real(self, path: str) -> str:
        name = self._unfollowed(path)
        return name if name in self.changes else self.files.resolve(path)

    def _is_link(self, path: str) -> bool:
        return self._real(path).lower() != self._unfollowed(path).lower()

    def _find(self, real: str) -> _Entry | None:
        if real in self.changes:
            return self.changes[real]
        if (status := self.files.stat(real)) is None:
            return None
        kind = "file" if stat.S_ISREG(status.st_mode) else "dir" if stat.S_ISDIR(status.st_mode) else "other"
        return _Entry(kind, status.st_size, status.st_mtime_ns / 1e6)

    def _entry(self, real: str) -> _Entry:
        if entry := self._find(real):
            return entry
        is_under_a_file = any((found := self._find(each)) and found.kind != "dir" for each in _parents(real))
        raise OSError(errno.ENOTDIR if is_under_a_file else errno.ENOENT, "")

    def _bytes(self, path: str) -> bytes:
        entry = self._entry(real := self._real(path))
        if entry.kind == "dir":
            raise OSError(errno.EISDIR, "")
        return (self.files.read(real) or b"") if entry.content is None else entry.content

    def _put(self, real: str, content: bytes) -> None:
        before, parents = self._find(real), {each: self._find(each) for each in _parents(real)}
        if before and before.kind == "dir":
            raise OSError(errno.EISDIR, "")
        if any(entry and entry.kind != "dir" for entry in parents.values()):
            raise OSError(errno.EEXIST, "")
        self.changes.update({each: _Entry("dir") for each, entry in parents.items() if entry is None})
        # Each write must give a new version.
        moment = max(self.clock.now, before.mtime_ms + 1 if before else 0)
        self.changes[real] = _Entry("file", len(content), moment, content)


def _parents(path: str) -> list[str]:
    return [path[:at] for at, character in enumerate(path) if character == "/" and at]


def _version(entry: _Entry | None) -> int:
    return int(entry.mtime_ms) + 1 if entry else 0


def _described(entry: _Entry, *, is_link: bool) -> dict[str, Json]:
    return {"kind": entry.kind, "size": entry.size, "mtimeMs": entry.mtime_ms, "isLink": is_link}
