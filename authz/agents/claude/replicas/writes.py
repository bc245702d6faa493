"""What a replica has written and the real mod has not. None of it leaves memory."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

from authz.agents.claude.replicas.instance import Run
from chain.mods.memory import Memory
from chain.trace import Json

if TYPE_CHECKING:
    from authz.agents.claude.messages import Answer

#: A place in `$.store` or `$.state`: the noun, the key and the id.
Slot = tuple[str, Json, Json]


class WrittenFile(NamedTuple):
    #: None once it is removed.
    text: str | None
    #: When the real file was last changed. What anyone writes there later takes this one's place.
    over: int | None


class Writes:
    def __init__(self) -> None:
        self.memory = Memory()
        #: Each with what the real mod has written there since.
        self.slots: dict[Slot, Answer | None] = {}
        self.files: dict[str, WrittenFile] = {}
        self.variables: dict[str, str | None] = {}


class WritesByRun:
    """Only a run that the real mod missed makes lasting writes. Any other writes to a copy."""

    def __init__(self) -> None:
        self.lasting = Writes()
        self._copies: WeakKeyDictionary[Run, Writes] = WeakKeyDictionary()

    def made_by(self, run: Run) -> Writes:
        if run.kind == "unheard":
            return self.lasting
        if run not in self._copies:
            self._copies[run] = copy.deepcopy(self.lasting)
        return self._copies[run]

    def seen_by(self, run: Run) -> Writes:
        """A followed run goes on from what the replica wrote in the real mod's place."""
        return self.lasting if run.kind == "followed" else self.made_by(run)

    def has_written(self, run: Run) -> bool:
        writes = self.made_by(run)
        return bool(writes.slots or writes.variables or writes.files)

    def continue_trial(self, earlier: Run, run: Run) -> None:
        self._copies[run] = self.made_by(earlier)
