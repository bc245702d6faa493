"""Answers to a replica's `$` calls: those that the real mod got, and those that need no engine."""

from __future__ import annotations

import copy
import posixpath
from collections import deque
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Literal, NamedTuple
from weakref import WeakKeyDictionary

from authz.agents.claude.replicas.instance import Call, Run
from chain.jsontext import lookup
from chain.mods import calls
from chain.mods.hooks import RejectedError
from chain.mods.memory import Memory
from chain.mods.world import output_result
from chain.trace import Json

if TYPE_CHECKING:
    from authz.agents.claude.messages import Answer

Outcome = tuple[Literal["resolve", "reject"], Json]

#: A replica changes nothing outside itself.
_WRITES = ("fs.write", "fs.remove", "fs.rename", "fs.copy", "env.set")
#: The fields that tell one call of a kind from another. The rest may hold a time or a random id.
_IDENTITY = ("argv", "url", "key", "id", "name", "names", "source", "server", "tool", "command", "input")
_MOST_ANSWERS = 256


class _Seen(NamedTuple):
    answer: Answer
    identity: Json
    #: The instances that have had it, or for a trial the run.
    takers: list[object]


class _Writes:
    """What a replica has written and the real mod has not."""

    def __init__(self) -> None:
        self.memory = Memory()
        self.store_keys: set[str] = set()
        self.files: dict[str, str] = {}


class Answers:
    """For one mod. `stored` reads its `$.store` as it is now."""

    def __init__(self, mod: str, env: Mapping[str, str], stored: Callable[[], Mapping[str, Json]]) -> None:
        self._mod, self._env, self._stored = mod, env, stored
        self._seen: deque[_Seen] = deque(maxlen=_MOST_ANSWERS)
        self._writes = _Writes()
        self._trial_writes: WeakKeyDictionary[Run, _Writes] = WeakKeyDictionary()
        self.cwd = "/"

    def observe(self, answer: Answer) -> None:
        event, e = answer["event"], answer["e"]
        self._seen.append(_Seen(answer, self._identity(event, e), []))
        if event == "state.set" and "error" not in answer and e.get("plugin") == self._mod:
            self._writes.memory.state_set(self._mod, {k: v for k, v in e.items() if k != "ifVersion"})
        elif event.startswith("store.") and event != "store.get":
            self._writes.store_keys.discard(e.get("key", ""))

    def since(self, count: int) -> list[Answer]:
        return [seen.answer for seen in self._seen if seen.answer["n"] > count]

    def keep_latest(self) -> None:
        """Free all but the latest answer to each call, which a timer may still want."""
        latest = {(seen.answer["event"], repr(seen.identity)): seen for seen in self._seen}
        self._seen = deque(sorted(latest.values(), key=lambda seen: seen.answer["n"])[-16:], _MOST_ANSWERS)

    def to(self, call: Call, taker: object, now: float) -> Outcome | None:
        """None if only the engine can answer. A call made on an imagined result gets no real answer."""
        try:
            e = calls.event_of(calls.STREAMS.get(call.name, call.name), call.args)
            is_after_the_tool = call.run.is_imagined and call.run.passed
            if not is_after_the_tool and (seen := self._take(call, e, taker)):
                if "error" in seen:
                    return "reject", {"value": seen["error"]}
                return "resolve", calls.value_of(call.name, e, seen.get("result", {}))
            result = self._local(call, e, now)
            return None if result is None else ("resolve", calls.value_of(call.name, e, result))
        except RejectedError as error:
            return "reject", {"value": str(error)}

    def _take(self, call: Call, e: Json, taker: object) -> Answer | None:
        event, run = calls.STREAMS.get(call.name, call.name), call.run
        if event == "ui.ask":
            event, e = "tool.call", calls.question_of(e)
        identity, taker = self._identity(event, e), run if run.kind == "trial" else taker
        alike = [seen for seen in self._seen if seen.answer["event"] == event and seen.identity == identity]
        if run.kind == "background":
            return alike[-1].answer if alike else None
        for seen in alike:
            if seen.answer["n"] > run.since and not any(each is taker for each in seen.takers):
                seen.takers.append(taker)
                return seen.answer
        return None

    def _identity(self, event: str, e: Json) -> Json:
        paths = [self._path(e[key]) for key in ("path", "from", "to") if event.startswith("fs.") and key in e]
        inputs = lookup(e, "init", "stdin"), lookup(e, "init", "body"), lookup(e, "questions", 0, "question")
        return (
            paths,
            inputs,
            e.get("prompt"),
            e.get("text") if event.startswith("model.") else None,
            [e.get(key) for key in _IDENTITY],
        )

    def _path(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.cwd, path))

    def _local(self, call: Call, e: Json, now: float) -> Json:
        name = call.name
        if name == "clock.now":
            return {"value": int(now)}
        if name == "env.get":
            return {"value": self._env[e["name"]]} if e["name"] in self._env else {}
        if name.startswith(("store.", "state.")):
            return self._remembered(name, e, self._writes_of(call.run))
        if name == "fs.write" and call.run.kind != "followed" and isinstance(e.get("text"), str):
            self._writes_of(call.run).files[self._path(e["path"])] = e["text"]
        if name == "fs.read" and e["as"] == "text":
            text = self._writes_of(call.run).files.get(self._path(e["path"]))
            return None if text is None else {"value": text}
        return {} if name in _WRITES else output_result(name, self._mod, e)

    def _remembered(self, name: str, e: Json, writes: _Writes) -> Json:
        if name.startswith("store."):
            kept = {
                key: value
                for key, value in writes.memory.stored(self._mod).items()
                if key in writes.store_keys
            }
            real = {key: value for key, value in self._stored().items() if key not in writes.store_keys}
            writes.memory.restore(self._mod, real | kept)
            if name in ("store.set", "store.delete"):
                writes.store_keys.add(e["key"])
        method = getattr(writes.memory, name.replace(".", "_"), None)
        return method(self._mod, e) if method else None

    def _writes_of(self, run: Run) -> _Writes:
        if run.kind == "unheard":
            return self._writes
        if run not in self._trial_writes:
            self._trial_writes[run] = copy.deepcopy(self._writes)
        return self._trial_writes[run]
