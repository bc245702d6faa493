"""A replica's files: the real ones, beneath what only the replica has written."""

from __future__ import annotations

import json
import posixpath
from collections import deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from authz.agents.claude.replicas.instance import PendingCall, Run
from authz.agents.claude.replicas.writes import WritesByRun, WrittenFile
from authz.policy.fields import leaves
from chain.files import Files
from chain.mods.hooks import RejectedError
from chain.trace import Json

if TYPE_CHECKING:
    from authz.agents.claude.messages import Answer

WRITES = ("fs.write", "fs.remove", "fs.rename", "fs.copy")
_READS = ("fs.read", "fs.exists")
_MOST_READ = 256
_TEMPORARY = ("/tmp/", "/var/tmp/", "/private/", "/var/folders/")


class FileOverlay:
    """`answers_since` gives the real mod's answers after a given one."""

    def __init__(
        self, files: Files, writes: WritesByRun, answers_since: Callable[[int], list[Answer]]
    ) -> None:
        self._files, self._writes, self._answers_since = files, writes, answers_since
        #: The files that the seat has written for a replica's process.
        self._on_disk: set[str] = set()
        #: A file that a mod reads as well as writes is its own record, and no scanner's input.
        self._read: deque[str] = deque(maxlen=_MOST_READ)
        self.cwd = "/"

    @property
    def has_own_record(self) -> bool:
        return any(path in self._read for path in self._writes.lasting.files)

    def path(self, path: str) -> str:
        return self._files.absolute(path, self.cwd)

    def expect(self, event: str, e: Json) -> None:
        """The real mod is about to make this call."""
        files = self._writes.lasting.files
        for path in self._changed_by(event, e):
            if (file := files.get(path)) and file.over != self._changed_at(path):
                del files[path]

    def note(self, call: PendingCall, e: Json) -> None:
        if call.name in WRITES:
            self._write(call, e)
        elif call.name in _READS and (path := self.path(e["path"])) not in self._read:
            self._read.append(path)

    def written(self, call: PendingCall, e: Json) -> WrittenFile | None:
        """The replica's own version of the file that a call reads."""
        if call.name not in _READS or e.get("as", "text") != "text":
            return None
        return self._own_file(call.run, self.path(e["path"]))

    def answer(self, call: PendingCall, e: Json) -> Json:
        """None if the call is for the real disk. Raises RejectedError."""
        if file := self.written(call, e):
            if call.name == "fs.read" and file.text is None:
                raise RejectedError(f"$.fs.read: {e['path']} failed: ENOENT")
            return {"value": file.text if call.name == "fs.read" else file.text is not None}
        if call.name == "fs.remove" and self.path(e["path"]) in self._on_disk and not call.run.passed:
            return None
        return {} if call.name in WRITES else None

    def inputs_of(self, call: PendingCall) -> list[str]:
        """The replica's files that a process may read: named or temporary ones, and copies of the call."""
        if not call.name.startswith("process.") or call.run.kind == "followed":
            return []
        named, files = repr(call.args), self._writes.made_by(call.run).files
        return [
            path
            for path, (text, *_) in files.items()
            if text is not None
            if posixpath.basename(path) in named
            or (path not in self._read and (path.startswith(_TEMPORARY) or _quotes(text, call.run.e)))
        ]

    def take_inputs(self, call: PendingCall) -> Iterator[list[Json]]:
        """The paths and texts that must be on disk before the seat starts this process."""
        for path in self.inputs_of(call):
            yield [self._files.shown(path), self._writes.made_by(call.run).files.pop(path).text]
            self._on_disk.add(path)

    def _own_file(self, run: Run, path: str) -> WrittenFile | None:
        """A later write takes its place, unless that is the real mod's in a run that the replica repeats."""
        files = self._writes.seen_by(run).files
        if not (file := files.get(path)):
            return None
        real = self._answers_since(run.since) if run.kind == "followed" else ()
        if any(path in self._changed_by(each["event"], each["e"]) for each in real):
            file = files[path] = file._replace(over=self._changed_at(path))
        return file if file.over == self._changed_at(path) else None

    def _write(self, call: PendingCall, e: Json) -> None:
        """A followed run makes the real mod's writes, so it changes only what is the replica's already."""
        run, files = call.run, self._writes.made_by(call.run).files
        texts: dict[str, str | None] = {}
        if "from" in e:
            if source := files.get(self.path(e["from"])):
                texts[self.path(e["to"])] = source.text
            if call.name == "fs.rename":
                texts[self.path(e["from"])] = None
        elif call.name == "fs.remove" or isinstance(e.get("text"), str):
            texts[self.path(e["path"])] = e.get("text")
        for path, text in texts.items():
            file = files[path] = WrittenFile(text, self._changed_at(path))
            if run.kind == "followed" and self._own_file(run, path):
                self._writes.lasting.files[path] = file

    def _changed_by(self, event: str, e: Json) -> list[str]:
        keys = ("path", "from", "to") if event in WRITES else ()
        return [self.path(e[key]) for key in keys if isinstance(e.get(key), str)]

    def _changed_at(self, path: str) -> int | None:
        return status.st_mtime_ns if (status := self._files.stat(path)) else None


def _quotes(text: str, e: Json) -> bool:
    """Whether a text holds a value from an event's input, as it is or in JSON."""
    values = (value for name, value in leaves(e or {}) if value and name not in ("tool", "tool_use_id"))
    return any(value in text or json.dumps(value, ensure_ascii=False)[1:-1] in text for value in values)
