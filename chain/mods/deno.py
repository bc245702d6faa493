"""The Deno process: started with no permission, spoken to a line at a time, killed if it runs away."""

import contextlib
import os
import subprocess
import sys
import threading
from pathlib import Path
from typing import Literal, NamedTuple

from deno import find_deno_bin  # type: ignore[import-untyped]

from chain.errors import InputError

#: Where a copy of this package may keep Deno, from the folder that holds the package.
BUNDLED = "bin/deno.exe" if sys.platform == "win32" else "bin/deno"
SPIN_SECONDS = 2
MEMORY_MB = 1024
_HEAP_MB = 512
#: No reply is awaited for longer, however little of the processor Deno gets.
_LONGEST_WAIT_SECONDS = 120
_TICK_SECONDS = 0.05
_LONGEST_REPLY = 64 << 20

#: No folder can be made under the null device, so Deno keeps its caches in memory.
ENVIRONMENT = {
    "DENO_DIR": os.devnull,
    "DENO_NO_PACKAGE_JSON": "1",
    "DENO_NO_UPDATE_CHECK": "1",
    "NO_COLOR": "1",
    **{name: os.environ[name] for name in ("SYSTEMROOT", "TZ") if name in os.environ},
}
OFFLINE = ("--quiet", "--no-config", "--no-lock", "--no-npm", "--no-remote")
_V8_FLAGS = f"--v8-flags=--disallow-code-generation-from-strings,--max-old-space-size={_HEAP_MB},"
Purpose = Literal["session", "check", "search"]
_GC_FLAGS: dict[Purpose, str] = {
    # These keep a session's process near 60 MB, where garbage would let it grow threefold.
    "session": "--optimize-for-size,--max-semi-space-size=1",
    # With those, hundreds of realms spend half their time collecting garbage. A search makes thousands.
    "check": "--max-semi-space-size=4,--single-threaded-gc",
    "search": "--min-semi-space-size=32,--max-semi-space-size=32,--single-threaded-gc",
}


class DenoDiedError(Exception):
    """The process ended while it worked on a line."""

    def __init__(self, *, spun: bool) -> None:
        super().__init__(
            "it ran on without waiting for anything" if spun else "it exhausted its memory or crashed"
        )
        self.spun = spun


class _Wait(NamedTuple):
    """One awaited reply, and the processor time that it may take."""

    seconds: float


def binary() -> str:
    # A deployment has its own, and must not take one that a user has installed.
    if (bundled := Path(__file__).parents[2] / BUNDLED).is_file():
        return str(bundled)
    try:
        return str(find_deno_bin())
    except FileNotFoundError as error:
        raise _unusable(f"`{error}` is missing") from error


class Deno:
    """One run of `js/host.js`. Making one does not wait for it to start."""

    def __init__(self, purpose: Purpose) -> None:
        flags = _V8_FLAGS + _GC_FLAGS[purpose]
        script = Path(__file__).with_name("js") / "host.js"
        self._process = subprocess.Popen(
            [binary(), "run", *OFFLINE, "--no-prompt", "--no-code-cache", flags, str(script)],
            env=ENVIRONMENT,
            cwd=script.anchor,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        assert self._process.stdin and self._process.stdout
        self._to, self._from = self._process.stdin, self._process.stdout
        if sys.platform == "win32":
            from chain.win32 import Child

            self._child = Child(self._process.pid)
        else:
            self._child = _Child(self._process.pid)
        self._is_ready = self._spun = False
        self._wait: _Wait | None = None
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="lastword-host-watchdog", daemon=True).start()

    @property
    def is_alive(self) -> bool:
        return not self._closed.is_set()

    def tell(self, line: str) -> None:
        """Queue a line that has no reply. It leaves with the next `ask`."""
        with contextlib.suppress(OSError):
            self._to.write(f"{line}\n".encode())

    def ask(self, line: str, *, time_share: float = 1) -> bytes:
        """Send a line and give the reply, within that share of `SPIN_SECONDS`.

        Raises DenoDiedError, after which this process is of no use.
        """
        try:
            if not self._is_ready:
                self._await_start()
            self._wait = _Wait(time_share * SPIN_SECONDS)
            self._to.write(f"{line}\n".encode())
            self._to.flush()
            reply = self._from.readline(_LONGEST_REPLY)
        except OSError:
            reply = b""
        except BaseException:
            # After an interrupt the reply would be taken for that of a later line.
            self.close()
            raise
        finally:
            self._wait = None
        if not reply.endswith(b"\n"):
            self.close()
            raise DenoDiedError(spun=self._spun)
        return reply

    def close(self) -> None:
        self._closed.set()
        self._process.kill()
        self._child.close()
        self._process.wait()
        self._from.close()
        with contextlib.suppress(OSError):
            self._to.close()

    def _await_start(self) -> None:
        self._wait = _Wait(_LONGEST_WAIT_SECONDS)
        if not self._from.readline():
            raise _unusable(f"it exited with status {self._process.wait()} as it started")
        self._is_ready = True

    def _watch(self) -> None:
        watched, waited, cpu_at_first = None, 0.0, 0.0
        # Counting ticks, not reading the time, keeps a suspended machine from looking like a spin.
        while not self._closed.wait(_TICK_SECONDS):
            if (wait := self._wait) is None:
                continue
            waited = waited + _TICK_SECONDS if wait is watched else 0
            cpu, resident_mb = self._child.usage() or (waited, 0)
            if wait is not watched:
                watched, cpu_at_first = wait, cpu
            self._spun = cpu - cpu_at_first > wait.seconds or waited > _LONGEST_WAIT_SECONDS
            if self._spun or resident_mb > MEMORY_MB:
                self._process.kill()
                return


class _Child:
    """Deno, and a shell that kills it if we die first. A spinning Deno would never notice its input close."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._reaper = subprocess.Popen(
            ["/bin/sh", "-c", f"read -r _; kill -KILL {pid}"],
            env={},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )

    def usage(self) -> tuple[float, float] | None:
        """The seconds for which mods have computed, and the megabytes in use, typed arrays included.

        macOS does not tell these so cheaply.
        """
        if sys.platform == "linux":
            with contextlib.suppress(OSError):
                status = Path(f"/proc/{self._pid}/task/{self._pid}/stat").read_bytes()
                user, system, pages = (int(status.rpartition(b")")[2].split()[at]) for at in (11, 12, 21))
                return (user + system) / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGE_SIZE") / 2**20
        return None

    def close(self) -> None:
        with self._reaper:
            self._reaper.kill()


def _unusable(cause: str) -> InputError:
    return InputError(
        f"Deno, which runs JavaScript mods, cannot be used: {cause}",
        hint="Reinstall it with `pip install --force-reinstall deno`.",
    )
