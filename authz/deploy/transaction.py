"""Changes to files that all happen or, on any failure, are all taken back."""

import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

#: Claude Code skips dot-files in the drop-in folder, as lastword does among policies and versions.
SCRATCH = ".lastword-tmp-"


class Transaction:
    """Each change is one rename, so a reader sees a whole file or the old one. Get one from `begin`."""

    def __init__(self, undo: ExitStack, cleanup: ExitStack, owner: os.stat_result | None) -> None:
        self._undo = undo
        self._cleanup = cleanup
        self._owner = owner

    def write(self, path: Path, content: bytes, *, private: bool = False, mode: int | None = None) -> None:
        """Create or replace a file. One that is replaced keeps its owner and, without `mode`, its mode."""
        scratch = self._scratch_beside(path)
        with (new := scratch / "new").open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            status = path.stat()
            new.chmod(mode or stat.S_IMODE(status.st_mode) & (0o600 if private else 0o7777))
            _give(new, status)
            os.link(path, scratch / "old")
            self._undo.callback(os.replace, scratch / "old", path)
        else:
            new.chmod(mode or (0o600 if private else 0o644))
            _give(new, self._owner)
            self._undo.callback(path.unlink, missing_ok=True)
        new.replace(path)

    def write_folder(self, path: Path, fill: Callable[[Path], None]) -> None:
        """Create or replace a folder. `fill` makes the new one before the old one is touched."""
        (new := self._scratch_beside(path) / "new").mkdir()
        fill(new)
        for made in (new, *new.rglob("*")) if self._owner else ():
            _give(made, self._owner)
        self.remove(path)
        self._move(new, path)

    def remove(self, path: Path) -> None:
        """Remove a file or a folder, if it is there."""
        if path.exists():
            self._move(path, self._scratch_beside(path) / "old")

    def _move(self, source: Path, destination: Path) -> None:
        source.rename(destination)
        self._undo.callback(destination.rename, source)

    def _scratch_beside(self, path: Path) -> Path:
        for folder in reversed([parent for parent in path.parents if not parent.exists()]):
            folder.mkdir()
            _give(folder, self._owner)
            self._undo.callback(remove_if_empty, folder)
        try:
            scratch = Path(tempfile.mkdtemp(prefix=SCRATCH, dir=path.parent))
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path.parent)) from None
        for stack in (self._undo, self._cleanup):
            stack.callback(shutil.rmtree, scratch, ignore_errors=True)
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


def sweep(folder: Path) -> None:
    """Delete what a killed transaction left here. Call it only under the deployment's lock."""
    for scratch in folder.glob(f"{SCRATCH}*"):
        shutil.rmtree(scratch, ignore_errors=True)


def remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _give(path: Path, owner: os.stat_result | None) -> None:
    if owner and os.geteuid() == 0 and (owner.st_uid, owner.st_gid) != (0, 0):
        os.chown(path, owner.st_uid, owner.st_gid)
