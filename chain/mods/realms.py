"""Mod instances inside Deno, which outlive the process that they run in.

A realm is deterministic: the messages that it was sent decide what it says next. That has two uses.
Stopping a runaway mod means killing the process that all mods share, and each of the others is rebuilt
in the next process from its messages, even in the middle of a hook. And a search or a check makes instances
that begin alike, so an instance stays out of Deno for as long as it only repeats an earlier one.
"""

import itertools
import json
import math
import weakref
import zlib
from typing import NamedTuple

from chain.mods.deno import Deno, DenoDiedError, Purpose
from chain.mods.hooks import HookError, ModStoppedError
from chain.mods.values import copied
from chain.trace import Json

#: A search runs one mod hundreds of times, and must not wait the full time for each spin.
_TIME_SHARE_AFTER_A_SPIN = 0.1
#: How many of an instance's first exchanges are remembered, and how many characters of them in all.
_REMEMBERED_STEPS = 12
_REMEMBERED_SIZE = 32 << 20
#: A longer message, such as a tool's result, is kept compressed.
_LONG = 8192
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False, default=copied).encode


class _Exchange(NamedTuple):
    """A reply, and the exchanges that have been seen to follow it, by their message."""

    reply: bytes
    following: "dict[str, _Exchange]"


class Realms:
    """Keeps a Deno process running for as long as one is wanted."""

    def __init__(self, purpose: Purpose) -> None:
        self._purpose = purpose
        self._deno: Deno | None = None
        self._ids = itertools.count()
        self._dropped: list[int] = []
        #: The mods of which an instance has spun.
        self.spinners: set[str] = set()
        self._first_exchanges: dict[str, _Exchange] = {}
        self.remembered_size = 0
        self._close: weakref.finalize[[], Realms] | None = None

    @property
    def has_room(self) -> bool:
        return self.remembered_size <= _REMEMBERED_SIZE

    def process(self) -> Deno:
        if self._deno is None or not self._deno.is_alive:
            self.close()
            self._deno = Deno(self._purpose)
            self._close = weakref.finalize(self, self._deno.close)
        while self._dropped:
            self._deno.tell(f"{self._dropped.pop()} drop")
        return self._deno

    def new(self, mod: str, *, shares_all: bool = False) -> "Realm":
        """With `shares_all`, later instances can repeat its whole life, and not only its beginning."""
        if not self.has_room:
            self._first_exchanges, self.remembered_size = {}, 0
        realm = Realm(
            self,
            number := next(self._ids),
            mod,
            self._first_exchanges,
            math.inf if shares_all else _REMEMBERED_STEPS,
        )
        weakref.finalize(realm, self._dropped.append, number)
        return realm

    def close(self) -> None:
        if self._close:
            self._close()


class Realm:
    """One instance of one mod. Its first message is the program to load."""

    def __init__(
        self,
        realms: Realms,
        number: int,
        mod: str,
        first_exchanges: dict[str, _Exchange],
        shared_steps: float,
    ) -> None:
        self._shared_steps = shared_steps
        self._mod = mod
        self._realms = realms
        self._number = number
        #: None once it is forgotten.
        self._journal: list[str | bytes] | None = []
        #: The bytes that its messages take, or took.
        self.size = 0
        self._following = first_exchanges
        self._process: Deno | None = None
        self._stopped: str | None = None
        #: Where a watched realm's notes go.
        self.notes: list[Json] | None = None

    def send(self, message: Json) -> list[list[Json]]:
        """Run the mod until it waits, and give what it said. Raises ModStoppedError."""
        try:
            text = _encode(message)
        except (TypeError, ValueError, RecursionError) as error:
            raise HookError("throw", f"it cannot be sent what is not JSON: {error}") from error
        exchange = None if self._process or self._stopped else self._following.get(text)
        if exchange is None:
            exchange = _Exchange(self._ask(text), {})
            if (
                self._journal is not None
                and len(self._journal) < self._shared_steps
                and self._realms.has_room
            ):
                exchange = self._following.setdefault(text, exchange)
                self._realms.remembered_size += len(text) + len(exchange.reply)
        if self._journal is not None:
            self._journal.append(zlib.compress(text.encode(), 1) if len(text) > _LONG else text)
        self.size += len(self._journal[-1] if self._journal else text)
        self._following = exchange.following
        said: list[list[Json]] = json.loads(exchange.reply.decode())
        if self.notes is not None:
            self.notes += said[0]
            return said[1]
        return said

    @property
    def age(self) -> int:
        """How many messages it remembers."""
        return len(self._journal or ())

    def fork(self, age: int | None = None) -> "Realm | None":
        """Another instance in its state at that age, or now, unless the messages are forgotten."""
        if self._journal is None:
            return None
        fork = self._realms.new(self._mod)
        fork._journal, fork._following, fork.size = self._journal[:age], {}, self.size
        return fork

    def forget(self) -> None:
        """Free the memory that its messages take. It then ends with the process that it lives in."""
        if self._process:
            self._journal = None

    def stop(self, why: str) -> ModStoppedError:
        """Take no more messages, and give the error that says why."""
        self._stopped, self._journal = why, None
        return ModStoppedError("timeout", f"the mod was stopped: {why}")

    def _ask(self, text: str) -> bytes:
        is_retry = False
        time_share = _TIME_SHARE_AFTER_A_SPIN if self._mod in self._realms.spinners else 1
        while self._stopped is None:
            try:
                return self._ensure_loaded().ask(f"{self._number} {text}", time_share=time_share)
            except DenoDiedError as death:
                if death.spun:
                    self._realms.spinners.add(self._mod)
                # Another mod may have hoarded the memory. Alone in a new process, this one cannot say so.
                if death.spun or is_retry:
                    self._stopped = str(death)
                is_retry = True
        raise self.stop(self._stopped)

    def _ensure_loaded(self) -> Deno:
        deno = self._realms.process()
        if deno is not self._process:
            if self._journal is None:
                raise self.stop("the process that held its state has ended")
            for kept in self._journal:
                text = kept if isinstance(kept, str) else zlib.decompress(kept).decode()
                deno.ask(f"{self._number} {text}")
            self._process = deno
        return deno
