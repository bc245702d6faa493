"""Mod instances inside Deno, which outlive the process that they run in.

Stopping a runaway mod means killing the process that all mods share. A realm is deterministic, so
each of the others is rebuilt in the next process from the messages that it was sent, even in the
middle of a hook.
"""

import itertools
import json
import weakref

from chain.mods.deno import Deno, DenoDiedError
from chain.mods.hooks import HookError, ModStoppedError
from chain.mods.values import copied
from chain.trace import Json

#: A search runs one mod hundreds of times, and must not wait the full time for each spin.
_PATIENCE_AFTER_A_SPIN = 0.1
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False, default=copied).encode


class Realms:
    """Keeps a Deno process running for as long as one is wanted."""

    def __init__(self) -> None:
        self._deno: Deno | None = None
        self._ids = itertools.count()
        self._dropped: list[int] = []
        #: The mods of which an instance has spun.
        self.spinners: set[str] = set()
        self._close: weakref.finalize[[], Realms] | None = None

    def process(self) -> Deno:
        if self._deno is None or not self._deno.is_alive:
            self.close()
            self._deno = Deno()
            self._close = weakref.finalize(self, self._deno.close)
        while self._dropped:
            self._deno.tell(f"drop {self._dropped.pop()}")
        return self._deno

    def new(self, mod: str) -> "Realm":
        realm = Realm(self, number := next(self._ids), mod)
        weakref.finalize(realm, self._dropped.append, number)
        return realm

    def close(self) -> None:
        if self._close:
            self._close()


class Realm:
    """One instance of one mod. Its first message is the program to load."""

    def __init__(self, realms: Realms, number: int, mod: str) -> None:
        self._mod = mod
        self._realms = realms
        self._number = number
        self._journal: list[str] = []
        self._lives_in: Deno | None = None
        self._stopped: str | None = None

    def send(self, message: Json) -> list[list[Json]]:
        """Run the mod until it waits, and give what it said. Raises ModStoppedError."""
        try:
            line = f"{'step' if self._journal else 'load'} {self._number} {_encode(message)}"
        except (TypeError, ValueError, RecursionError) as error:
            raise HookError("throw", f"it cannot be sent what is not JSON: {error}") from error
        is_retry = False
        patience = _PATIENCE_AFTER_A_SPIN if self._mod in self._realms.spinners else 1
        while self._stopped is None:
            try:
                reply = self._revived().ask(line, patience=patience)
            except DenoDiedError as death:
                if death.spun:
                    self._realms.spinners.add(self._mod)
                # Another mod may have hoarded the memory. Alone in a new process, this one cannot say so.
                if death.spun or is_retry:
                    self._stopped = str(death)
                is_retry = True
            else:
                self._journal.append(line)
                said: list[list[Json]] = json.loads(reply)
                return said
        raise self.stop(self._stopped)

    def stop(self, why: str) -> ModStoppedError:
        """Take no more messages, and give the error that says why."""
        self._stopped = why
        self._journal.clear()
        return ModStoppedError("timeout", f"the mod was stopped: {why}")

    def _revived(self) -> Deno:
        deno = self._realms.process()
        if deno is not self._lives_in:
            for line in self._journal:
                deno.ask(line)
            self._lives_in = deno
        return deno
