"""Answers that the user supplies for `$` calls that lastword will not make."""

import os
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

from chain.jsontext import lookup
from chain.mods.calls import question_of
from chain.mods.hooks import RejectedError
from chain.mods.timing import Clock, NeverSettledError
from chain.plugins.plugin import Plugin
from chain.trace import Effect, Json, Trace

#: Claude Code gives up on these by itself, and rejects.
_GIVES_UP_MS = {"process.run": 30_000, "http.fetch": 30_000}
NO_TOKENS = dict.fromkeys(
    ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"), 0
)

_IDENTIFYING_FIELDS = ("argv", "url", "path", "from", "to", "question", "server", "tool", "names", "command")
_EMPTY_VALUES: Mapping[str, Json] = {
    **{name: {"exitCode": 0, "stdout": ""} for name in ("process.run", "process.spawn")},
    **dict.fromkeys(("fs.read", "model.complete", "model.fork"), ""),
    "fs.ancestors": [],
    "fs.exists": False,
    "fs.list": [],
    "fs.stat": {"kind": "file"},
    "http.fetch": {"status": 200, "text": ""},
    "mcp.call": {"content": [], "isError": False},
}


class Stub(NamedTuple):
    """How one kind of call ends: with `value`, rejected with the text `reject`, or `never`."""

    #: Such as `process.run`. `*` stands for any text.
    call: str
    #: Part of the event's input. In a string, `*` and `?` are wildcards.
    when: Mapping[str, Json] | None = None
    value: Json = None
    reject: str | None = None
    never: bool = False
    #: How long the call takes, on the virtual clock.
    after_ms: float = 0
    #: The name or id of the only mod that it answers.
    mod: str | None = None
    #: It yields to a file that is known.
    is_default: bool = False

    def play(self, name: str, e: Json, clock: Clock) -> dict[str, Json]:
        """Let the call's time pass, then give its result or raise its failure."""
        if limit := _GIVES_UP_MS.get(name):
            if isinstance(own_limit := lookup(e, "init", "timeoutMs"), int | float):
                limit = int(own_limit)
            if self.never or self.after_ms > limit:
                clock.now += limit
                raise RejectedError(f"$.{name} timed out after {limit} ms")
        if self.never:
            raise NeverSettledError(name)
        clock.now += self.after_ms
        if self.reject is not None:
            is_errno = name.startswith("fs.") and self.reject.isupper() and self.reject.isalnum()
            raise RejectedError(
                f"$.{name}({e.get('path', '')}) failed: {self.reject}" if is_errno else self.reject
            )
        return {} if (value := _filled(name, self.value, e)) is None else {"value": value}


class Stubs:
    """Stubs in order. The first that fits a call answers it."""

    def __init__(self, stubs: Iterable[Stub] = ()) -> None:
        self.stubs = tuple(stubs)

    def find(self, plugin: Plugin, name: str, e: Json) -> Stub | None:
        for stub in self.stubs:
            is_for_mod = stub.mod in (None, plugin.name, plugin.id)
            if is_for_mod and fnmatchcase(name, stub.call) and _fits(stub.when or {}, e):
                return stub
        return None


def read_stubs(path: str | os.PathLike[str]) -> Stubs:
    """Read a stubs file. Raises InputError."""
    # Its reader needs pydantic, which a run without stubs must not wait for.
    from chain.mods.stubs_file import entries_in

    return Stubs(Stub(**dict(entry)) for entry in entries_in(path))


def stub_json(stub: Stub) -> dict[str, Json]:
    """As a stubs file has it."""
    written = stub._replace(is_default=False)._asdict()
    return {
        key: value
        for key, value in written.items()
        if value or (key in ("value", "reject") and value is not None)
    }


def stubs_for(trace: Trace) -> list[Json]:
    """Entries for a stubs file that would answer the calls on which an unknown outcome hangs."""
    entries = (stub_json(stub_to_fill(effect)) for effect in trace.unanswered)
    return list({repr(entry): entry for entry in entries}.values())


def stub_to_fill(effect: Effect) -> Stub:
    """One that fits this call, with an empty value of the right shape. Headers and bodies are left out."""
    when = {key: effect.input[key] for key in _IDENTIFYING_FIELDS if key in effect.input}
    value = _EMPTY_VALUES.get(effect.name)
    if effect.name == "ui.ask":
        value = question_of(effect.input)["questions"][0]["options"][-1:]
        value = value[0]["label"] if value else ""
    elif effect.name == "model.classify":
        value = next(iter(effect.input["labels"]), "")
    return Stub(effect.name, when or None, value)


def _fits(wanted: Json, actual: Json) -> bool:
    if isinstance(wanted, Mapping):
        return isinstance(actual, Mapping) and all(_fits(wanted[key], actual.get(key)) for key in wanted)
    if isinstance(wanted, list):
        return isinstance(actual, list) and len(actual) >= len(wanted) and all(map(_fits, wanted, actual))
    if isinstance(wanted, str) and isinstance(actual, str):
        return fnmatchcase(actual, wanted.replace("[", "[[]"))
    return bool(wanted == actual)


def _filled(name: str, value: Json, e: Json) -> Json:
    """A stub's value in the call's full shape. Plain text stands for a success with that output."""
    text = value if isinstance(value, str) else ""
    given = value if isinstance(value, Mapping) else {}
    if name == "process.run":
        whole = {"isStdoutTruncated": False, "isStderrTruncated": False}
        return {"exitCode": 0, "stdout": text, "stderr": "", **whole, **given}
    if name == "process.spawn":
        run = _filled("process.run", value, e)
        chunks = [{"stream": stream, "text": run[stream]} for stream in ("stdout", "stderr") if run[stream]]
        return {"code": run["exitCode"], "signal": None, "chunks": chunks}
    if name == "http.fetch":
        status = given.get("status", 200)
        return {"status": status, "ok": status in range(200, 300), "headers": {}, "text": text, **given}
    if name == "fs.stat":
        landing = {"realPath": text or e.get("path")} if e.get("resolve") else {}
        return {"kind": "dir", "size": 0, "mtimeMs": 0, "isLink": False, **landing, **given}
    if name in ("model.complete", "model.fork"):
        return {"isAnswered": True, "text": text, "usage": NO_TOKENS, **given}
    return value
