"""Answers to a replica's `$` calls: those that the real mod got, and those that need no engine."""

from __future__ import annotations

import copy
import json
import posixpath
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Literal, NamedTuple
from weakref import WeakKeyDictionary

from authz.agents.claude.replicas.instance import PendingCall, Run
from authz.policy.fields import leaves
from chain.files import Files
from chain.jsontext import lookup
from chain.mods import calls
from chain.mods.hooks import RejectedError
from chain.mods.memory import Memory
from chain.mods.world import output_result
from chain.trace import Json

if TYPE_CHECKING:
    from authz.agents.claude.messages import Answer

Outcome = tuple[Literal["resolve", "reject"], Json]
_Slot = tuple[str, Json, Json]

#: A replica changes nothing outside itself.
_WRITES = ("fs.write", "fs.remove", "fs.rename", "fs.copy", "env.set")
_OFFERS = {"prompt.suggest": {"isShown": False}, "prompt.fill": {"isFilled": False}}
_LOOKS = ("fs.read", "fs.exists")
_MEMORY_WRITES = ("store.set", "store.delete", "state.set")
#: The fields that tell one call of a kind from another. The rest may hold a time or a random id.
_IDENTITY = ("argv", "url", "key", "id", "name", "names", "source", "server", "tool", "command", "input")
_MOST_ANSWERS = 256
_TEMPORARY = ("/tmp/", "/var/tmp/", "/private/", "/var/folders/")
#: What a call gives after a tool that has not run, to a guard that only reports it.
_BLANKS: Mapping[str, Json] = {"process.run": {"exitCode": 0, "stdout": "", "stderr": ""}}


class _Seen(NamedTuple):
    answer: Answer
    identity: Json
    #: The instances that have had it, or for a trial the run.
    takers: list[object]


class _File(NamedTuple):
    #: None once it is removed.
    text: str | None
    #: When the real file was last changed. What anyone writes there later takes this one's place.
    over: int | None


class _Writes:
    """What a replica has written and the real mod has not."""

    def __init__(self) -> None:
        self.memory = Memory()
        #: The places in `$.store` and `$.state`, each with what the real mod has written there since.
        self.slots: dict[_Slot, Answer | None] = {}
        self.files: dict[str, _File] = {}
        self.variables: dict[str, str | None] = {}


class Answers:
    """For one mod. `stored` reads its `$.store` as it is now."""

    def __init__(
        self, mod: str, env: Mapping[str, str], files: Files, stored: Callable[[], Mapping[str, Json]]
    ) -> None:
        self._mod, self._env, self._files, self._stored = mod, env, files, stored
        self._seen: deque[_Seen] = deque(maxlen=_MOST_ANSWERS)
        #: The calls that the real mod has made, and to which it has no answer yet.
        self._awaited: deque[Json] = deque(maxlen=_MOST_ANSWERS)
        self._writes = _Writes()
        self._trial_writes: WeakKeyDictionary[Run, _Writes] = WeakKeyDictionary()
        #: The files that the seat has written for a replica's process.
        self._on_disk: set[str] = set()
        #: A file that a mod reads as well as writes is its own record, and no scanner's input.
        self._read: deque[str] = deque(maxlen=_MOST_ANSWERS)
        self.cwd = "/"

    @property
    def has_own_memory(self) -> bool:
        """Whether the replica has stored something that the real mod has not."""
        writes = self._writes
        return bool(writes.slots or writes.variables) or any(path in self._read for path in writes.files)

    def has_written(self, run: Run) -> bool:
        writes = self._writes_of(run)
        return bool(writes.slots or writes.variables or writes.files)

    def continue_trial(self, earlier: Run, run: Run) -> None:
        self._trial_writes[run] = self._writes_of(earlier)

    def expect(self, event: str, e: Json) -> None:
        for path in self._changed_by(event, e):
            if (file := self._writes.files.get(path)) and file.over != self._changed_at(path):
                del self._writes.files[path]
        # Not a stream: one that is long, or is left early, ends with no report.
        if event in ("process.run", "http.fetch"):
            self._awaited.append(_kind_of(event, e))

    def is_awaited(self, call: PendingCall) -> bool:
        """Whether the real mod still waits for the same."""
        event = calls.STREAMS.get(call.name, call.name)
        return _kind_of(event, calls.event_of(event, call.args)) in self._awaited

    def observe(self, answer: Answer) -> None:
        event, e = answer["event"], answer["e"]
        if _kind_of(event, e) in self._awaited:
            self._awaited.remove(_kind_of(event, e))
        self._seen.append(_Seen(answer, self._identity(event, e), []))
        if event in _MEMORY_WRITES and "error" not in answer:
            if (slot := _slot_of(event, e)) in self._writes.slots:
                self._writes.slots[slot] = answer
            else:
                self._mirror(answer, self._writes)

    def since(self, count: int) -> list[Answer]:
        return [seen.answer for seen in self._seen if seen.answer["n"] > count]

    def keep_latest(self) -> None:
        """Free all but the latest answer to each call, which a timer may still want."""
        latest = {(seen.answer["event"], repr(seen.identity)): seen for seen in self._seen}
        self._seen = deque(sorted(latest.values(), key=lambda seen: seen.answer["n"])[-16:], _MOST_ANSWERS)

    def to(self, call: PendingCall, taker: object, now: float) -> Outcome | None:
        """None if only the engine can answer. A call made on an imagined result gets no real answer."""
        try:
            e = calls.event_of(calls.STREAMS.get(call.name, call.name), call.args)
            run = call.run
            is_after_the_tool = run.is_imagined and run.passed
            if call.name in _WRITES:
                self._write(call, e)
            elif call.name in _LOOKS and (path := self._path(e["path"])) not in self._read:
                self._read.append(path)
            # The real mod's answer may have been about what it wrote itself.
            has_own_input = (
                self._is_own_slot(call, e)
                or (call.name == "env.get" and e["name"] in self._lasting_for(run).variables)
                or (not run.is_repeat and self._inputs_of(call))
                or ((not run.is_repeat or run.kind == "followed") and self._written(call, e))
            )
            if not (is_after_the_tool or has_own_input) and (seen := self._take(call, e, taker)):
                if "error" in seen:
                    return "reject", {"value": seen["error"]}
                return "resolve", calls.value_of(call.name, e, seen.get("result", {}))
            result = self._local(call, e, now)
            if result is None and is_after_the_tool and not run.judges_result:
                run.has_read, result = True, {"value": _BLANKS.get(call.name, "")}
            return None if result is None else ("resolve", calls.value_of(call.name, e, result))
        except RejectedError as error:
            return "reject", {"value": str(error)}

    def files_for(self, call: PendingCall) -> Iterator[list[Json]]:
        """The paths and texts that must be on disk before the seat starts this process."""
        for path in self._inputs_of(call):
            yield [self._files.shown(path), self._writes_of(call.run).files.pop(path).text]
            self._on_disk.add(path)

    def _inputs_of(self, call: PendingCall) -> list[str]:
        """The replica's files that a process may read: named or temporary ones, and copies of the call."""
        if not call.name.startswith("process.") or call.run.kind == "followed":
            return []
        named, files = repr(call.args), self._writes_of(call.run).files
        return [
            path
            for path, (text, *_) in files.items()
            if text is not None
            if posixpath.basename(path) in named
            or (path not in self._read and (path.startswith(_TEMPORARY) or _quotes(text, call.run.e)))
        ]

    def _written(self, call: PendingCall, e: Json) -> _File | None:
        """The replica's own version of the file that a call looks at."""
        if call.name not in _LOOKS or e.get("as", "text") != "text":
            return None
        return self._own_file(call.run, self._path(e["path"]))

    def _own_file(self, run: Run, path: str) -> _File | None:
        """A later write takes its place, unless that is the real mod's in a run that the replica repeats."""
        files = self._lasting_for(run).files
        if not (file := files.get(path)):
            return None
        real = self.since(run.since) if run.kind == "followed" else ()
        if any(path in self._changed_by(each["event"], each["e"]) for each in real):
            file = files[path] = file._replace(over=self._changed_at(path))
        return file if file.over == self._changed_at(path) else None

    def _write(self, call: PendingCall, e: Json) -> None:
        """A followed run makes the real mod's writes, so it changes only what is the replica's already."""
        run, writes = call.run, self._lasting_for(call.run)
        if call.name == "env.set":
            if run.kind != "followed" or e["name"] in writes.variables:
                writes.variables[e["name"]] = e.get("value")
            return
        texts: dict[str, str | None] = {}
        if "from" in e:
            if source := self._writes_of(run).files.get(self._path(e["from"])):
                texts[self._path(e["to"])] = source.text
            if call.name == "fs.rename":
                texts[self._path(e["from"])] = None
        elif call.name == "fs.remove" or isinstance(e.get("text"), str):
            texts[self._path(e["path"])] = e.get("text")
        for path, text in texts.items():
            file = self._writes_of(run).files[path] = _File(text, self._changed_at(path))
            if run.kind == "followed" and self._own_file(run, path):
                writes.files[path] = file

    def _changed_by(self, event: str, e: Json) -> list[str]:
        keys = ("path", "from", "to") if event in _WRITES else ()
        return [self._path(e[key]) for key in keys if isinstance(e.get(key), str)]

    def _changed_at(self, path: str) -> int | None:
        return status.st_mtime_ns if (status := self._files.stat(path)) else None

    def _take(self, call: PendingCall, e: Json, taker: object) -> Answer | None:
        event, run = calls.STREAMS.get(call.name, call.name), call.run
        if event == "ui.ask":
            event, e = "tool.call", calls.question_of(e)
        identity, taker = self._identity(event, e), run if run.kind == "trial" else taker
        alike = [seen for seen in self._seen if seen.answer["event"] == event and seen.identity == identity]
        if run.kind == "background":
            return alike[-1].answer if alike else None
        if run.is_repeat and not any(seen.answer["n"] > run.since for seen in alike):
            alike = [
                seen
                for seen in self._seen
                if _kind_of(seen.answer["event"], seen.answer["e"]) == _kind_of(event, e)
            ]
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
        return self._files.absolute(path, self.cwd)

    def _local(self, call: PendingCall, e: Json, now: float) -> Json:
        name = call.name
        if name == "clock.now":
            return {"value": int(now)}
        if name == "env.get":
            value = self._lasting_for(call.run).variables.get(e["name"], self._env.get(e["name"]))
            return {} if value is None else {"value": value}
        if name in _OFFERS:
            return _OFFERS[name]
        if name.startswith("state.") and e.get("plugin") != self._mod:
            return None
        if name.startswith(("store.", "state.")):
            is_lasting = call.run.kind == "followed" and self._is_own_slot(call, e)
            return self._remembered(name, e, self._writes if is_lasting else self._writes_of(call.run))
        if file := self._written(call, e):
            if name == "fs.read" and file.text is None:
                raise RejectedError(f"$.fs.read: {e['path']} failed: ENOENT")
            return {"value": file.text if name == "fs.read" else file.text is not None}
        if name == "fs.remove" and self._path(e["path"]) in self._on_disk and not call.run.passed:
            return None
        return {} if name in _WRITES else output_result(name, self._mod, e)

    def _is_own_slot(self, call: PendingCall, e: Json) -> bool:
        """The real mod's write takes the place of the replica's, unless the replica is about to repeat it."""
        if not call.name.startswith(("store.", "state.")) or e.get("plugin", self._mod) != self._mod:
            return False
        run, slot = call.run, _slot_of(call.name, e)
        writes = self._writes_of(run) if run.kind == "trial" else self._writes
        if (real := writes.slots.get(slot)) and real["n"] <= run.since:
            del writes.slots[slot]
            self._mirror(real, writes)
        return slot in writes.slots

    def _mirror(self, real: Answer, writes: _Writes) -> None:
        """No file holds `$.state`, so each of the real mod's writes is repeated."""
        if real["event"] == "state.set" and real["e"].get("plugin") == self._mod:
            writes.memory.state_set(self._mod, {k: v for k, v in real["e"].items() if k != "ifVersion"})

    def _remembered(self, name: str, e: Json, writes: _Writes) -> Json:
        if name.startswith("store."):
            own = {key for noun, key, _ in writes.slots if noun == "store"}
            kept = {key: value for key, value in writes.memory.stored(self._mod).items() if key in own}
            real = {key: value for key, value in self._stored().items() if key not in own}
            writes.memory.restore(self._mod, real | kept)
        if name in _MEMORY_WRITES:
            writes.slots[_slot_of(name, e)] = None
        method = getattr(writes.memory, name.replace(".", "_"), None)
        return method(self._mod, e) if method else None

    def _lasting_for(self, run: Run) -> _Writes:
        """As `_writes_of`, but a followed run goes on from what the replica wrote in the real mod's place."""
        return self._writes if run.kind == "followed" else self._writes_of(run)

    def _writes_of(self, run: Run) -> _Writes:
        if run.kind == "unheard":
            return self._writes
        if run not in self._trial_writes:
            self._trial_writes[run] = copy.deepcopy(self._writes)
        return self._trial_writes[run]


def _quotes(text: str, e: Json) -> bool:
    """Whether a text holds a value from an event's input, as it is or in JSON."""
    values = (value for name, value in leaves(e or {}) if value and name not in ("tool", "tool_use_id"))
    return any(value in text or json.dumps(value, ensure_ascii=False)[1:-1] in text for value in values)


def _slot_of(event: str, e: Json) -> _Slot:
    return event.partition(".")[0], str(e.get("key")), str(e.get("id"))


def _kind_of(event: str, e: Json) -> Json:
    """What is left of a call's identity where a file's name or an input holds a time or a random id."""
    if event in ("process.run", "process.spawn"):
        return event, lookup(e, "argv", 0)
    return (event, e.get("url", "").partition("?")[0]) if event == "http.fetch" else object()
