"""The subagents that run or are about to. The engine's own list lacks a Workflow's, and lags behind."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from enum import IntEnum
from typing import TYPE_CHECKING

from authz.policy.actions import SpawnAgent
from authz.policy.agent import Agent
from authz.policy.layer_context import folded
from chain.errors import InputError
from chain.trace import Call

if TYPE_CHECKING:
    from authz.agents.claude.messages import Admitted, Subagent

_ACTIVE = ("pending", "running", "waiting")
#: An agent that has made no request by then runs on another machine, and its end will not be heard.
_SECONDS_TO_START = 600


class Stage(IntEnum):
    """The gates that an agent passes. It may skip the first two."""

    CHECKED = 0
    SPAWNED = 1
    RUNNING = 2


def spawn_in(agent: Agent, call: Call) -> SpawnAgent | None:
    """The subagent that a call is seen to start."""
    with suppress(InputError):
        return next((each for each in agent.actions(call) if isinstance(each, SpawnAgent)), None)
    return None


class Subagents:
    def __init__(self, saved: Iterable[Admitted]) -> None:
        self.admitted = list(saved)

    def find(self, fits: Callable[[Admitted], object]) -> Admitted | None:
        return next(filter(fits, self.admitted), None)

    def admit(self, agent: Admitted, earlier: Admitted | None = None) -> None:
        self.admitted = [*(each for each in self.admitted if each is not earlier), agent]

    def drop(self, fits: Callable[[Admitted], object]) -> None:
        self.admitted = [each for each in self.admitted if not fits(each)]

    def beside(
        self, stage: Stage, listed: Sequence[Subagent], own: Admitted | None, own_id: str | None = None
    ) -> list[tuple[str, str]]:
        """The type and model of each other agent that has passed this gate, or that only the engine lists."""
        ended = {each["id"] for each in listed if each["status"] not in _ACTIVE}
        self.drop(
            lambda each: (
                each is not own
                and (
                    each["id"] in ended
                    if each["stage"] == Stage.RUNNING
                    else each["stage"] == Stage.SPAWNED and time.time() - each["since"] > _SECONDS_TO_START
                )
            )
        )
        others = [each for each in self.admitted if each is not own]
        found = [(each["type"], each["model"]) for each in others if each["stage"] >= stage]
        known = {own_id, *(each["id"] for each in self.admitted)}
        # An agent is listed an instant before the seat learns its id.
        unnamed = Counter(folded(each["type"]) for each in others if not each["id"])
        for each in listed:
            if each["status"] in _ACTIVE and each["id"] not in known:
                unnamed[kind := folded(each["type"])] -= 1
                found += [(each["type"], each.get("model", ""))] if unnamed[kind] < 0 else []
        return found
