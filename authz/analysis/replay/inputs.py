"""Finds the files to replay, tells their kinds apart, and cuts them into pieces."""

import codecs
import posixpath
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from authz.agents import CLAUDE
from authz.agents.adapters import ADAPTERS
from authz.log.reader import files_under
from authz.log.records import object_in
from authz.policy.times import parse_moment
from chain.errors import InputError, Place
from chain.trace import Json

Kind = Literal["json", "commands"]

MAX_LINE_BYTES = 32 * 2**20
#: About a second's work each. A transcript is mostly text that holds no call.
PIECE_BYTES: dict[Kind, int] = {"commands": 2**17, "json": 2**22}

_PROJECT = re.compile(rb'^\{"lastword_log".*?("project": ?"(?:[^"\\]|\\.)+")')
#: Well over a usual line, which is then read in one step.
_BUFFER_BYTES = 2**18
_OPENING_LINES = 50
_HINT = "Give transcripts, decision logs or lists of commands, uncompressed and in UTF-8."


class Input(NamedTuple):
    """A file to replay. `first_cwd` is where a transcript's session began, as written there."""

    name: str
    path: Path
    kind: Kind
    size: int
    first_cwd: str | None
    session: str | None = None
    #: The transcripts of its subagents that are replayed too.
    subagents: tuple["Input", ...] = ()
    #: When a transcript begins, in seconds since 1970.
    first_time: float = 0
    #: Whose transcript it is, and for one of Codex's subagents which.
    coding_agent: str = CLAUDE
    subagent: str | None = None


class Skipped(NamedTuple):
    """A file in a folder that cannot be replayed."""

    file: str
    reason: str


class Piece(NamedTuple):
    """The lines of a file that start in a range of its bytes."""

    input: Input
    start: int
    end: int


def find_inputs(names: Iterable[str], scratch: Path) -> tuple[list[Input], list[Skipped]]:
    """Each file once. A folder stands for its `.jsonl` files; a pipe is first copied to `scratch`."""
    found: dict[Path, Input] = {}
    skipped: dict[Path, Skipped] = {}
    for name in names:
        for shown, path in _files_named(name, scratch / f"pipe-{len(found)}"):
            if (real := path.resolve()) in found:
                continue
            try:
                found[real] = _inspect(shown, real)
            except (InputError, OSError) as error:
                if shown in (name, "<stdin>"):
                    raise
                reason = error.strerror if isinstance(error, OSError) else f"{error}. {error.hint}"
                skipped[real] = Skipped(shown, str(reason).removeprefix(f"{Place(shown)}: "))
    return _with_subagents(list(found.values())), list(skipped.values())


def _with_subagents(files: list[Input]) -> list[Input]:
    """Where a subagent's transcript lies differs between releases, but it always names its session."""
    by_session: dict[str | None, list[Input]] = {}
    for file in files:
        if file.session and file.path.name.startswith("agent-"):
            by_session.setdefault(file.session, []).append(file)
    return [file._replace(subagents=tuple(by_session.get(file.session, ()))) for file in files]


def pieces_of(file: Input) -> list[Piece]:
    step = PIECE_BYTES[file.kind]
    return [Piece(file, start, min(start + step, file.size)) for start in range(0, file.size, step)]


def lines_of(piece: Piece) -> Iterator[tuple[bytes | None, int]]:
    """Each line, or None for one past the limit, with the offset of its end."""
    with piece.input.path.open("rb", buffering=_BUFFER_BYTES) as file:
        if piece.start:
            file.seek(piece.start - 1)
            _skip_line(file, piece.end)
        position = file.tell()
        while position < piece.end and (line := file.readline(MAX_LINE_BYTES)):
            if len(line) < MAX_LINE_BYTES or line.endswith(b"\n"):
                position += len(line)
                yield line, position
            else:
                _skip_line(file, piece.input.size)
                position = file.tell()
                yield None, position


def logged_projects(file: Input) -> set[str]:
    """The projects that the records of a decision log name."""
    lines = lines_of(Piece(file, 0, file.size)) if file.kind == "json" and not file.first_cwd else ()
    named = {found[1] for line, _ in lines if line and (found := _PROJECT.search(line))}
    return {str(value["project"]) for text in named if (value := object_in(b"{%s}" % text))}


def project_of(file: Input, cwd: str) -> str:
    """Claude Code files a transcript under its project's name, which a subagent's `cwd` may lie beneath."""
    folder = cwd
    while len(folder) > 1:
        if re.sub(r"[^A-Za-z0-9]", "-", folder) in file.path.parts:
            return folder
        folder = posixpath.dirname(folder)
    return cwd


def _skip_line(file: BinaryIO, at_most_to: int) -> None:
    while file.tell() < at_most_to and (part := file.readline(2**16)) and not part.endswith(b"\n"):
        pass


def _files_named(name: str, copy: Path) -> list[tuple[str, Path]]:
    path = Path(name)
    if name != "-" and path.is_dir():
        if not (files := files_under(path)):
            raise InputError(
                f"`{name}` holds no `.jsonl` file", hint="Name a list of commands by its own path."
            )
        return [(str(file), file) for file in files]
    if name != "-" and path.is_file():
        return [(name, path)]
    if path.is_char_device():
        raise InputError(f"`{name}` is a device", hint="Give a file, or `-` for standard input.")
    with sys.stdin.buffer if name == "-" else path.open("rb") as pipe, copy.open("wb") as target:
        shutil.copyfileobj(pipe, target)
    return [("<stdin>" if name == "-" else name, copy)]


def _inspect(name: str, path: Path) -> Input:
    file = Input(name, path, "commands", path.stat().st_size, None)
    _refuse_other_data(file)
    objects = plain = 0
    for line, _ in lines_of(Piece(file, 0, file.size)):
        if (value := object_in(line or b"")) is not None:
            objects += 1
            if opened := _opened(file, value):
                file = opened
                with suppress(InputError):
                    file = file._replace(first_time=parse_moment(str(value.get("timestamp"))))
                break
        elif line and line.strip():
            plain += 1
        if objects + plain >= _OPENING_LINES:
            break
    is_json = objects * 4 > plain or name.lower().endswith((".jsonl", ".ndjson", ".json"))
    return file._replace(kind="json") if is_json else file


def _opened(file: Input, line: dict[str, Json]) -> Input | None:
    """The file as a transcript, if this line says where its session began."""
    for name, adapter in ADAPTERS.items():
        if found := adapter.opening(line):
            return file._replace(
                first_cwd=found.cwd, session=found.session, coding_agent=name, subagent=found.subagent
            )
    if isinstance(line.get("cwd"), str) and "type" in line:
        return file._replace(first_cwd=line["cwd"], session=str(line.get("sessionId") or ""))
    return None


def _refuse_other_data(file: Input) -> None:
    """Read as commands, such a file would give a report that means nothing."""
    with file.path.open("rb") as opened:
        head = opened.read(4096)
    if (
        head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, b"\x1f\x8b", b"PK\x03\x04"))
        or b"\0" in head[:8]
    ):
        raise InputError("this is not UTF-8 text", hint=_HINT, place=Place(file.name))
    if re.match(rb'(\xef\xbb\xbf)?\s*(\[\s*(\{\s*"|"[^"]*",)|\{[ \t]*\r?\n\s*"[^"]*":)', head):
        hint = "Put each call on a line of its own, as `jq -c` does."
        raise InputError("this is one JSON document", hint=hint, place=Place(file.name))
    if b"\r" in head[:-1] and b"\n" not in head:
        raise InputError("its lines end in CR alone", hint="Save it with LF or CRLF.", place=Place(file.name))
