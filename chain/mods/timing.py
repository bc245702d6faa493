"""Virtual time, and how much of it Claude Code gives a hook."""

import time
from collections import Counter
from typing import NamedTuple, Protocol

from chain.versions import Since, Version

#: Claude Code sets no limit of its own on `register`.
LOADING_MS = 10_000
#: Time enough before each call for the short timers that a mod set earlier to fire.
BETWEEN_CALLS_MS = 50
#: How often one mod is woken during one wait.
MAX_WAKINGS = 10_000
#: How long a hook may wait for its `$` calls in all.
WAITING_MS = 20 * 60_000
WAITING_MS_ON = {"plugin.register": 10_000}

#: Waiting on these is the hook's own time.
SLEEPS = frozenset({"clock.sleep", "clock.after", "clock.every"})
#: Waiting on these is not limited at all.
UNTIMED = frozenset({"ui.ask", "tool.call", "agent.call", "agent.spawn", "mcp.call"})

_START_MS = time.time_ns() // 1_000_000


class Budgets(NamedTuple):
    """The time that a hook, and its `.catch` handler, may spend other than waiting for `next` or `$`."""

    hook_ms: int
    catch_ms: int

    @classmethod
    def of(cls, version: Version) -> "Budgets":
        return cls(40_000, 15_000) if version >= Since.LONG_HOOK_BUDGETS else cls(10_000, 1_000)


class Sleeper(Protocol):
    """A mod with work that goes on between its hooks."""

    @property
    def due(self) -> float:
        """When it next has something to do."""

    def wake(self, clock: "Clock", *, gives_up: bool) -> None:
        """Do that, or with `gives_up` drop it."""


class Clock:
    """Milliseconds since 1970. Each starts when this process did, and moves only when someone waits."""

    __slots__ = ("now", "sleepers")

    def __init__(self) -> None:
        self.now: float = _START_MS
        self.sleepers: dict[Sleeper, None] = {}

    def advance(self, ms: float) -> int:
        """Move on, waking each mod when it is due. Gives the number of wakings."""
        end, woken = self.now + ms, Counter[Sleeper]()
        while (first := min(self.sleepers, key=lambda each: each.due, default=None)) and first.due <= end:
            self.now = max(self.now, first.due)
            woken[first] += 1
            first.wake(self, gives_up=woken[first] > MAX_WAKINGS)
        self.now = max(self.now, end)
        return woken.total()


class NeverSettledError(Exception):
    """A `$` call that is stubbed never to settle. It passes through every hook on the call's event."""


def overran(budget_ms: int) -> str:
    return f"it did not answer within {budget_ms / 1000:g} s of its own time"


def waited_too_long(limit_ms: int) -> str:
    return f"it waited more than {limit_ms / 1000:g} s for its `$` calls"
