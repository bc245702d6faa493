"""Answers to a replica's `$` calls: those that the real mod got, and those that need no engine."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Literal, NamedTuple

from authz.agents.claude.replicas.file_overlay import FileOverlay
from authz.agents.claude.replicas.instance import PendingCall
from authz.agents.claude.replicas.store_overlay import NOUNS, StoreOverlay
from authz.agents.claude.replicas.writes import WritesByRun
from chain.files import Files
from chain.jsontext import lookup
from chain.mods import calls
from chain.mods.hooks import RejectedError
from chain.mods.world import output_result
from chain.trace import Json

if TYPE_CHECKING:
    from authz.agents.claude.messages import Answer

Outcome = tuple[Literal["resolve", "reject"], Json]

#: A replica changes nothing outside itself.
_FIXED = {"env.set": {}, "prompt.suggest": {"isShown": False}, "prompt.fill": {"isFilled": False}}
#: The fields that tell one call of a kind from another. The rest may hold a time or a random id.
_IDENTITY = ("argv", "url", "key", "id", "name", "names", "source", "server", "tool", "command", "input")
_MOST_ANSWERS = 256
#: What a call gives after a tool that has not run, to a guard that only reports it.
_BLANKS: Mapping[str, Json] = {"process.run": {"exitCode": 0, "stdout": "", "stderr": ""}}


class _Seen(NamedTuple):
    answer: Answer
    identity: Json
    #: The instances that have had it, or for a trial the run.
    takers: list[object]


class Answers:
    """For one mod. `stored` reads its `$.store` as it is now."""

    def __init__(
        self, mod: str, env: Mapping[str, str], files: Files, stored: Callable[[], Mapping[str, Json]]
    ) -> None:
        self._mod, self._env = mod, env
        self._seen: deque[_Seen] = deque(maxlen=_MOST_ANSWERS)
        #: The calls that the real mod has made, and to which it has no answer yet.
        self._awaited: deque[Json] = deque(maxlen=_MOST_ANSWERS)
        self.writes = WritesByRun()
        self.files = FileOverlay(files, self.writes, self.since)
        self._store = StoreOverlay(mod, self.writes, stored)

    @property
    def has_own_memory(self) -> bool:
        """Whether the replica has stored something that the real mod has not."""
        lasting = self.writes.lasting
        return bool(lasting.slots or lasting.variables) or self.files.has_own_record

    def expect(self, event: str, e: Json) -> None:
        self.files.expect(event, e)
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
        self._store.observe(answer)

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
            self.files.note(call, e)
            variables = self.writes.seen_by(run).variables if call.name.startswith("env.") else {}
            # A followed run makes the real mod's writes, so it changes only what is the replica's already.
            if call.name == "env.set" and (run.kind != "followed" or e["name"] in variables):
                variables[e["name"]] = e.get("value")
            # The real mod's answer may have been about what it wrote itself.
            has_own_input = (
                self._store.covers(call, e)
                or (call.name == "env.get" and e["name"] in variables)
                or (not run.is_repeat and self.files.inputs_of(call))
                or ((not run.is_repeat or run.kind == "followed") and self.files.written(call, e))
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
        paths = [
            self.files.path(e[key]) for key in ("path", "from", "to") if event.startswith("fs.") and key in e
        ]
        inputs = lookup(e, "init", "stdin"), lookup(e, "init", "body"), lookup(e, "questions", 0, "question")
        return (
            paths,
            inputs,
            e.get("prompt"),
            e.get("text") if event.startswith("model.") else None,
            [e.get(key) for key in _IDENTITY],
        )

    def _local(self, call: PendingCall, e: Json, now: float) -> Json:
        name = call.name
        if name == "clock.now":
            return {"value": int(now)}
        if name == "env.get":
            value = self.writes.seen_by(call.run).variables.get(e["name"], self._env.get(e["name"]))
            return {} if value is None else {"value": value}
        if name in _FIXED:
            return _FIXED[name]
        if name.startswith(NOUNS):
            return self._store.answer(call, e)
        return self.files.answer(call, e) if name.startswith("fs.") else output_result(name, self._mod, e)


def _kind_of(event: str, e: Json) -> Json:
    """What is left of a call's identity where a file's name or an input holds a time or a random id."""
    if event in ("process.run", "process.spawn"):
        return event, lookup(e, "argv", 0)
    return (event, e.get("url", "").partition("?")[0]) if event == "http.fetch" else object()
