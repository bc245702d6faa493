"""Changes to files that all happen or, on any failure, are all taken back."""

import errno
import os
import shutil
import stat
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

if sys.platform == "win32":
    from chain import win32

#: Claude Code skips dot-files in the drop-in folder, as lastword does among policies and versions.
SCRATCH = ".lastword-tmp-"
_SYNC_THREADS = 16
_WAITS = (0.01, 0.05, 0.2, 0.5, 1, 2)


class Transaction:
    """Each change is one rename, so a reader sees a whole file or the old one. Get one from `begin`.

    Each is on the disk before the next begins, so a power cut keeps their order.
    """

    def __init__(self, undo: ExitStack, cleanup: ExitStack, owner: os.stat_result | None) -> None:
        self._undo = undo
        self._cleanup = cleanup
        self._owner = owner

    def write(self, path: Path, content: bytes, *, private: bool = False, mode: int | None = None) -> None:
        """Create or replace a file. One that is replaced keeps its owner, its access list and its mode."""
        scratch = self._scratch_beside(path)
        with reported_as(path), (new := scratch / "new").open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            status = path.stat()
            new.chmod(mode or stat.S_IMODE(status.st_mode) & (0o600 if private else 0o7777))
            _set_owner(new, status)
            if sys.platform == "win32":
                win32.copy_access_list(path, new)
            if sys.platform == "win32" and path.suffix == ".exe":
                # A running program can be moved, but not replaced.
                self._move(path, scratch / "old")
                self._move(new, path)
                return
            os.link(path, scratch / "old")
            self._undo.callback(_replace, scratch / "old", path)
        else:
            new.chmod(mode or (0o600 if private else 0o644))
            _set_owner(new, self._owner)
            self._undo.callback(path.unlink, missing_ok=True)
        _replace(new, path)
        _sync_folder(path.parent)

    def write_folder(self, path: Path, fill: Callable[[Path], None]) -> None:
        """Create or replace a folder. `fill` makes the new one before the old one is touched."""
        with reported_as(path):
            (new := self._scratch_beside(path) / "new").mkdir()
            fill(new)
        for made in (new, *new.rglob("*")) if self._owner else ():
            _set_owner(made, self._owner)
        self.remove(path)
        self._move(new, path)

    def remove(self, path: Path) -> None:
        """Remove a file or a folder, if it is there."""
        if path.exists():
            self._move_away(path, self._scratch_beside(path) / "old")

    def _move_away(self, source: Path, destination: Path) -> None:
        """Windows moves no folder in which a file is open, but it does move that file."""
        try:
            self._move(source, destination, patient=source.is_file())
        except PermissionError:
            if sys.platform != "win32" or not source.is_dir():
                raise
            destination.mkdir()
            for inner in list(source.iterdir()):
                self._move_away(inner, destination / inner.name)
            source.rmdir()
            self._undo.callback(source.mkdir)

    def _move(self, source: Path, destination: Path, *, patient: bool = True) -> None:
        (_replace if patient else os.replace)(source, destination)
        self._undo.callback(destination.rename, source)
        for folder in (source.parent, destination.parent):
            _sync_folder(folder)

    def _scratch_beside(self, path: Path) -> Path:
        for folder in reversed([parent for parent in path.parents if not parent.exists()]):
            folder.mkdir()
            _set_owner(folder, self._owner)
            self._undo.callback(remove_if_empty, folder)
            _sync_folder(folder.parent)
        with reported_as(path.parent):
            # On Windows a file keeps the access list of the folder that it was made in.
            (scratch := path.with_name(_scratch_prefix(path) + os.urandom(3).hex())).mkdir(
                0o777 if sys.platform == "win32" else 0o700
            )
        for stack in (self._undo, self._cleanup):
            stack.callback(_discard, scratch)
        return scratch


@contextmanager
def begin(owner: os.stat_result | None = None) -> Iterator[Transaction]:
    """A transaction whose new files belong to `owner`'s user, if root is acting for one."""
    # Under a stricter umask users could not read the settings, and Claude Code would start without them.
    umask = os.umask(0o022)
    try:
        with ExitStack() as cleanup, ExitStack() as undo:
            yield Transaction(undo, cleanup, owner)
            undo.pop_all()
    finally:
        os.umask(umask)


@contextmanager
def reported_as(path: Path) -> Iterator[None]:
    """A write that fails names no file, or a scratch file that is soon gone. Name `path` instead."""
    try:
        yield
    except OSError as error:
        if error.filename and SCRATCH not in str(error.filename):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from None


def sync_tree(top: Path) -> None:
    """Get a folder's contents onto the disk. Side by side, many files share one commit of the journal."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_SYNC_THREADS) as pool:
        list(pool.map(lambda path: (_sync_folder if path.is_dir() else _sync)(path), (top, *top.rglob("*"))))


def sweep(folder: Path, only_for: Path | None = None) -> None:
    """Delete what a killed transaction left here. Call it only under a lock that its writers take."""
    for scratch in folder.glob(f"{_scratch_prefix(only_for) if only_for else SCRATCH}*"):
        _discard(scratch)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _sync_folder(folder: Path) -> None:
    """Windows cannot, nor can some file systems, nor a user who may not list the folder."""
    try:
        _sync(folder)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP):
            raise


def _scratch_prefix(path: Path) -> str:
    return f"{SCRATCH}{zlib.crc32(os.fsencode(path.name)):08x}"


def _discard(scratch: Path) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
    if sys.platform == "win32":  # What is left is a program that still runs.
        for folder, _, names in os.walk(scratch, topdown=False):
            for path in (*(os.path.join(folder, name) for name in names), folder):
                win32.delete_at_restart(path)


def _replace(source: Path, destination: Path) -> None:
    """Windows refuses while a reader, such as a virus scanner, has either open."""
    for wait in _WAITS if sys.platform == "win32" else ():
        with suppress(PermissionError):
            return os.replace(source, destination)
        time.sleep(wait)
    return os.replace(source, destination)


def remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _set_owner(path: Path, owner: os.stat_result | None) -> None:
    if sys.platform != "win32" and owner and os.geteuid() == 0 and (owner.st_uid, owner.st_gid) != (0, 0):
        os.chown(path, owner.st_uid, owner.st_gid)
