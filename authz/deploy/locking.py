"""One deployment at a time. The system drops the lock of a process that is killed."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from authz.deploy.transaction import remove_if_empty
from chain.errors import InputError

_SECONDS = 300


@contextmanager
def stoppable() -> Iterator[None]:
    """Being told to stop takes back what was begun, as Ctrl-C does."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)):
                if signal.getsignal(number) == signal.SIG_DFL:
                    signal.signal(number, lambda number, _: sys.exit(128 + number))
                    stack.callback(signal.signal, number, signal.SIG_DFL)
        yield


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Hold the lock file at `path`, and delete it afterwards. Only its owner can open it, and so hold it."""
    with stoppable(), ExitStack() as stack:
        if not path.parent.exists():
            stack.callback(remove_if_empty, path.parent)
        deadline = time.monotonic() + _SECONDS
        while (held := _try_lock(path)) is None:
            if time.monotonic() > deadline:
                raise InputError(f"another deployment holds {path}", hint="Stop it, or run this again later.")
            time.sleep(0.05)
        # Windows deletes no open file. Elsewhere it must go while it is held.
        steps = [lambda: os.close(held), lambda: _delete(path)]
        for step in reversed(steps) if sys.platform == "win32" else steps:
            stack.callback(step)
        yield


def _try_lock(path: Path) -> int | None:
    if not path.parent.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.parent.chmod(0o755)
    try:
        file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    except FileNotFoundError:
        return None
    with suppress(BlockingIOError, PermissionError, FileNotFoundError):
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # The last holder may have deleted the file that we opened.
        if os.path.samestat(os.fstat(file), path.stat()):
            return file
    os.close(file)
    return None


def _delete(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
