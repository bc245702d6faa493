"""The Deno process: started with no permission, spoken to a line at a time, killed if it runs away."""

import contextlib
import math
import os
import subprocess
import sys
import threading
from pathlib import Path

from deno import find_deno_bin  # type: ignore[import-untyped]

from chain.errors import InputError

SPIN_SECONDS = 2
MEMORY_MB = 1024
_HEAP_MB = 512
_START_SECONDS = 60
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
_V8_FLAGS = f"--v8-flags=--disallow-code-generation-from-strings,--max-old-space-size={_HEAP_MB}"


class DenoDiedError(Exception):
    """The process ended while it worked on a line."""

    def __init__(self, *, spun: bool) -> None:
        super().__init__(
            "it ran on without waiting for anything" if spun else "it exhausted its memory or crashed"
        )
        self.spun = spun


def binary() -> str:
    try:
        return str(find_deno_bin())
    except FileNotFoundError as error:
        raise _unusable(f"`{error}` is missing") from error


class Deno:
    """One run of `js/host.js`. Making one does not wait for it to start."""

    def __init__(self) -> None:
        script = Path(__file__).with_name("js") / "host.js"
        self._process = subprocess.Popen(
            [binary(), "run", *OFFLINE, "--no-prompt", "--no-code-cache", _V8_FLAGS, str(script)],
            env=ENVIRONMENT,
            cwd=script.anchor,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        assert self._process.stdin and self._process.stdout
        self._to, self._from = self._process.stdin, self._process.stdout
        self._is_ready = self._spun = False
        #: The watchdog counts ticks. The reply that is awaited, if one is, is due by the deadline.
        self._ticks = 0
        self._deadline = math.inf
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="lastword-host-watchdog", daemon=True).start()

    @property
    def is_alive(self) -> bool:
        return not self._closed.is_set()

    def tell(self, line: str) -> None:
        """Queue a line that has no reply. It leaves with the next `ask`."""
        with contextlib.suppress(OSError):
            self._to.write(f"{line}\n".encode())

    def ask(self, line: str, *, patience: float = 1) -> bytes:
        """Send a line and give the reply, within that share of `SPIN_SECONDS`.

        Raises DenoDiedError, after which this process is of no use.
        """
        try:
            if not self._is_ready:
                self._await_start()
            self._deadline = self._ticks + patience * SPIN_SECONDS / _TICK_SECONDS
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
            self._deadline = math.inf
        if not reply.endswith(b"\n"):
            self.close()
            raise DenoDiedError(spun=self._spun)
        return reply

    def close(self) -> None:
        self._closed.set()
        self._process.kill()
        self._process.wait()
        self._from.close()
        with contextlib.suppress(OSError):
            self._to.close()

    def _await_start(self) -> None:
        self._deadline = self._ticks + _START_SECONDS / _TICK_SECONDS
        if not self._from.readline():
            raise _unusable(f"it exited with status {self._process.wait()} as it started")
        self._is_ready = True

    def _watch(self) -> None:
        # Counting ticks, not reading the time, keeps a suspended machine from looking like a spin.
        while not self._closed.wait(_TICK_SECONDS):
            self._ticks += 1
            self._spun = self._ticks > self._deadline
            if self._spun or (self._deadline < math.inf and self._resident_mb() > MEMORY_MB):
                self._process.kill()
                return

    def _resident_mb(self) -> float:
        """Typed arrays lie outside the heap that V8 limits. Only Linux tells their size this cheaply."""
        if sys.platform == "linux":
            with contextlib.suppress(OSError):
                pages = int(Path(f"/proc/{self._process.pid}/statm").read_text().split()[1])
                return pages * os.sysconf("SC_PAGE_SIZE") / 2**20
        return 0


def _unusable(cause: str) -> InputError:
    return InputError(
        f"Deno, which runs JavaScript mods, cannot be used: {cause}",
        hint="Reinstall it with `pip install --force-reinstall deno`.",
    )
