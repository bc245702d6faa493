"""Virtual time, and how much of it Claude Code gives a hook."""

import time
from typing import NamedTuple

from chain.versions import Since, Version

#: Claude Code sets no limit of its own on `register`.
LOADING_MS = 10_000
#: Time enough before each call for the short timers that a mod set earlier to fire.
BETWEEN_CALLS_MS = 50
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


class Clock:
    """Milliseconds since 1970. Each starts when this process did, and moves only when a mod waits."""

    __slots__ = ("now",)

    def __init__(self) -> None:
        self.now: float = _START_MS


class NeverSettledError(Exception):
    """A `$` call that is stubbed never to settle. It passes through every hook on the call's event."""


def overran(budget_ms: int) -> str:
    return f"it did not answer within {budget_ms / 1000:g} s of its own time"


def waited_too_long(limit_ms: int) -> str:
    return f"it waited more than {limit_ms / 1000:g} s for its `$` calls"
