"""A machine's files, which may be a copy of another machine's.

Every path here is a machine path: absolute, with forward slashes, and `C:\\x` written `/c/x`.
Links are followed as that machine would follow them, so none leads out of a copy.
"""

import errno
import os
import posixpath
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from chain import windows_paths
from chain.errors import InputError

System = Literal["linux", "macos", "windows"]

MAX_FILE_BYTES = 32 * 2**20
_MAX_LINKS = 40
_STORED_CASE: dict[str, str] = {}


def read_limited(path: Path) -> bytes:
    """The bytes of a file on this host, refused if it is larger than any settings file could be."""
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        content = file.read((size or MAX_FILE_BYTES) + 1) if size <= MAX_FILE_BYTES else None
    if content is None or len(content) > MAX_FILE_BYTES:
        raise InputError(
            f"{path} is larger than {MAX_FILE_BYTES // 2**20} MiB", hint="Check that it is the right file."
        )
    return content


def is_within(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies under it, as both are written."""
    return f"{path}/".startswith(folder.rstrip("/") + "/")


class Files:
    """Read access to one machine. `mounts` maps machine folders to the host folders that hold them."""

    _resolved: dict[str, str] | None = None

    def __init__(self, mounts: Mapping[str, Path], system: System = "linux") -> None:
        pairs = [(folder.rstrip("/") + "/", str(host)) for folder, host in mounts.items()]
        self._mounts = sorted(pairs, key=lambda pair: -len(pair[0]))
        self.system = system

    def is_absolute(self, path: str) -> bool:
        """Whether `path`, as written on the machine, is absolute there."""
        return windows_paths.is_absolute(path) if self.system == "windows" else path.startswith("/")

    def absolute(self, path: str, base: str = "/") -> str:
        """The machine path for `path` as written on the machine, which may be relative to `base`."""
        return "/" + posixpath.normpath(posixpath.join(base, self._slashed(path, base))).lstrip("/")

    def shown(self, path: str) -> str:
        """A machine path as the machine's own users write it."""
        return windows_paths.shown(path) if self.system == "windows" else path

    @contextmanager
    def unchanging(self) -> Iterator[None]:
        """Follow each link only once, for a burst of reads. At other times, links may have moved."""
        outer = self._resolved
        self._resolved = {} if outer is None else outer
        try:
            yield
        finally:
            self._resolved = outer

    def resolve(self, path: str) -> str:
        """`path` with its links followed. Missing parts stay as written; a loop raises OSError."""
        if (known := self._resolved) is None:
            return self._follow("", path)
        if path not in known:
            folder, _, name = self._slashed(path).rpartition("/")
            if folder not in known:
                known[folder] = self._follow("", folder)
            known[path] = self._follow(known[folder].rstrip("/"), f"./{name}")
        return known[path]

    def real_path(self, path: str) -> str | None:
        """As `resolve`, but None for a loop of links, which opens nothing."""
        try:
            return self.resolve(path)
        except OSError:
            return None

    def spellings(self, path: str) -> tuple[str, ...]:
        """The path, and where it leads if that is elsewhere. Another case of the same name is not."""
        real = self.real_path(path) or path
        is_same = real == path or (self.system != "linux" and real.lower() == path.lower())
        return (real,) if is_same else (path, real)

    def host_path(self, path: str) -> Path | None:
        """Where `path` really is on this host, present or not. None if nothing here could hold it."""
        host = self._mounted(real) if (real := self.real_path(path)) else None
        return None if host is None else Path(host)

    def stat(self, path: str) -> os.stat_result | None:
        """The status of what `path` leads to, or None if that is missing or out of reach."""
        try:
            # Through `host_path`, which a planned deployment's files override.
            return host.stat() if (host := self.host_path(path)) else None
        except (OSError, ValueError):
            return None

    def stamp(self, path: str) -> tuple[int, int] | None:
        """Changes when the file does. Cheaper than `stat`, since the host follows the links."""
        try:
            status = os.stat(host) if (host := self._mounted(path)) else None
        except (OSError, ValueError):
            return None
        return status and (status.st_mtime_ns, status.st_size)

    def exists(self, path: str) -> bool:
        return self.stat(path) is not None

    def is_dir(self, path: str) -> bool:
        return (status := self.stat(path)) is not None and stat.S_ISDIR(status.st_mode)

    def is_file(self, path: str) -> bool:
        return (status := self.stat(path)) is not None and stat.S_ISREG(status.st_mode)

    def read(self, path: str) -> bytes | None:
        """A file's bytes, or None if it is missing. Raises OSError if it is there but unreadable."""
        if (host := self._mounted(self.resolve(path))) is None:
            return None
        try:
            mode = os.stat(host).st_mode
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return None
        if not stat.S_ISREG(mode):  # Opening a pipe would wait for ever.
            raise OSError(errno.EINVAL, "Not a regular file", path)
        return read_limited(Path(host))

    def list(self, path: str, *, as_stored: bool = False) -> tuple[str, ...]:
        """The names in a folder, sorted unless `as_stored`. Raises OSError if it is there but unreadable."""
        try:
            names = os.listdir(host) if (host := self.host_path(path)) else []
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return ()
        return tuple(names if as_stored else sorted(names))

    def stored_name(self, folder: str, name: str) -> str:
        """The name under which the folder holds what `name` opens. macOS and Windows ignore case."""
        if self.system == "linux":
            return name
        if self.system == "windows":
            name = windows_paths.opened_name(name)
        if not name or not (host := self._mounted(folder)):
            return name
        entry = os.path.join(host, name)
        try:
            if os.name == "nt":
                return self._asked_of_windows(f"{folder}/{name}", entry)
            if os.path.lexists(entry):
                return name
            names = os.listdir(host)
        except (OSError, ValueError):
            return name
        # The disk that holds a copy may heed case, and knows no short names.
        long = windows_paths.long_name(name, names) if self.system == "windows" else None
        return min((other for other in names if other.lower() == name.lower()), default=long or name)

    def _asked_of_windows(self, path: str, entry: str) -> str:
        """Asking is slow, so an answer that only changes the case is kept. Raises OSError."""
        name = os.path.basename(entry)
        if (key := entry.lower()) in _STORED_CASE:
            return _STORED_CASE[key]
        if getattr(os.lstat(entry), "st_reparse_tag", 0) and self._link_target(path) is not None:
            return name
        stored = os.path.basename(os.path.realpath(entry, strict=True)) or name
        if stored.lower() == name.lower():
            _STORED_CASE[key] = stored
        return stored

    def _follow(self, reached: str, path: str) -> str:
        pending, links = self._slashed(path).split("/")[::-1], 0
        while pending:
            name = pending.pop()
            if name == "..":
                reached = reached.rpartition("/")[0]
            elif name not in ("", ".") and (name := self.stored_name(reached, name)):
                if (target := self._link_target(f"{reached}/{name}")) is None:
                    reached = f"{reached}/{name}"
                    continue
                if (links := links + 1) > _MAX_LINKS:
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
                reached = "" if target.startswith("/") else reached
                pending += target.split("/")[::-1]
        return reached or "/"

    def _slashed(self, path: str, cwd: str = "/") -> str:
        if self.system != "windows":
            return path
        return windows_paths.as_machine_path(windows_paths.slashed(path, cwd))

    def _mounted(self, path: str) -> str | None:
        for folder, host in self._mounts:
            if (path + "/").startswith(folder):
                return os.path.join(host, path[len(folder) :]) if len(path) > len(folder) else host
        return None

    def _link_target(self, path: str) -> str | None:
        if (host := self._mounted(path)) is None:
            return windows_paths.shared_folder(path) if self.system == "windows" else None
        try:
            if os.name == "nt" and host == f"{path[1:]}:\\":
                # A drive that `subst` has made stands for a folder on another.
                target = path if path == "/c" else self._slashed(os.path.realpath(host))
                return None if target == path or target.startswith(windows_paths.SHARES) else target
            return self._slashed(os.readlink(host))
        except (OSError, ValueError):
            return None
