"""A replica's `$.store` and `$.state`: the real mod's, beneath what only the replica has written."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from authz.agents.claude.replicas.instance import PendingCall
from authz.agents.claude.replicas.writes import Slot, Writes, WritesByRun
from chain.trace import Json

if TYPE_CHECKING:
    from authz.agents.claude.messages import Answer

NOUNS = ("store.", "state.")
_WRITES = ("store.set", "store.delete", "state.set")


class StoreOverlay:
    """`stored` reads the real mod's `$.store` as it is now."""

    def __init__(self, mod: str, writes: WritesByRun, stored: Callable[[], Mapping[str, Json]]) -> None:
        self._mod, self._writes, self._stored = mod, writes, stored

    def observe(self, answer: Answer) -> None:
        lasting = self._writes.lasting
        if answer["event"] in _WRITES and "error" not in answer:
            if (slot := _slot_of(answer["event"], answer["e"])) in lasting.slots:
                lasting.slots[slot] = answer
            else:
                self._mirror(answer, lasting)

    def covers(self, call: PendingCall, e: Json) -> bool:
        """The real mod's write takes the place of the replica's, unless the replica is about to repeat it."""
        if not call.name.startswith(NOUNS) or e.get("plugin", self._mod) != self._mod:
            return False
        run, slot = call.run, _slot_of(call.name, e)
        writes = self._writes.made_by(run) if run.kind == "trial" else self._writes.lasting
        if (real := writes.slots.get(slot)) and real["n"] <= run.since:
            del writes.slots[slot]
            self._mirror(real, writes)
        return slot in writes.slots

    def answer(self, call: PendingCall, e: Json) -> Json:
        """None for another mod's state."""
        name = call.name
        if name.startswith("state.") and e.get("plugin") != self._mod:
            return None
        is_lasting = call.run.kind == "followed" and self.covers(call, e)
        writes = self._writes.lasting if is_lasting else self._writes.made_by(call.run)
        if name.startswith("store."):
            own = {key for noun, key, _ in writes.slots if noun == "store"}
            kept = {key: value for key, value in writes.memory.stored(self._mod).items() if key in own}
            real = {key: value for key, value in self._stored().items() if key not in own}
            writes.memory.restore(self._mod, real | kept)
        if name in _WRITES:
            writes.slots[_slot_of(name, e)] = None
        method = getattr(writes.memory, name.replace(".", "_"), None)
        return method(self._mod, e) if method else None

    def _mirror(self, real: Answer, writes: Writes) -> None:
        """No file holds `$.state`, so each of the real mod's writes is repeated."""
        if real["event"] == "state.set" and real["e"].get("plugin") == self._mod:
            writes.memory.state_set(self._mod, {k: v for k, v in real["e"].items() if k != "ifVersion"})


def _slot_of(event: str, e: Json) -> Slot:
    return event.partition(".")[0], str(e.get("key")), str(e.get("id"))
