"""A snapshot: one JSON file that holds what an audit reads on a machine."""

import json
import posixpath
import re
from pathlib import Path
from typing import Annotated, Final, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from authz.analysis.audit.deployment import Deployment
from chain import jsontext
from chain.errors import InputError, Place, check_format
from chain.files import System, read_limited
from chain.settings.reading import decode
from chain.trace import Approver

#: Format 1 lacks the host, lastword's version, the deployment and the policy files.
FORMAT: Final = 2
#: The fields of a `Machine` that a snapshot keeps as they are.
KEPT_FIELDS = (
    "approver",
    "bare",
    "permission_mode",
    "plugin_dirs",
    "safe_mode",
    "team_login",
    "version_is_assumed",
)
_HINT = "Take it again with `lastword snapshot`."


def _machine_path(path: str) -> str:
    if not path.startswith("/") or path.startswith("//") or posixpath.normpath(path) != path:
        raise ValueError("a path must be absolute, with no `.` or `..`")
    if re.search(r"[\x00\\]", path):
        raise ValueError("a path may hold no NUL or backslash")
    return path


MachinePath = Annotated[str, Field(max_length=4096), AfterValidator(_machine_path)]


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)


class Entry(_Strict):
    """A file, a folder or a link. A file has `text` only if the audit reads it."""

    mode: int = Field(ge=0, le=0o177777)
    owner: int = Field(default=0, ge=0, lt=2**32)
    group: int = Field(default=0, ge=0, lt=2**32)
    text: str | None = None
    #: A folder's names in the disk's own order, where that order decides the order of mods.
    order: tuple[str, ...] = ()
    #: Where a link leads in the end.
    target: MachinePath | None = None
    #: Why the file was not read.
    fault: Literal["denied", "too-large", "not-utf-8"] | None = None
    #: It is a mod's source, which has to lie on disk to be run.
    code: bool = False
    #: It is one of lastword's policy files, which are loaded from disk too.
    policy: bool = False


class Content(_Strict):
    """A machine's set-up, without anything that identifies the machine."""

    system: System
    home: MachinePath
    project: MachinePath
    version: Annotated[str, Field(pattern=r"^\d{1,6}\.\d{1,6}\.\d{1,6}$")]
    version_is_assumed: bool = False
    env: dict[str, str] = {}
    plugin_dirs: tuple[MachinePath, ...] = ()
    safe_mode: bool = False
    bare: bool = False
    permission_mode: str | None = None
    approver: Approver = "person"
    team_login: bool = False
    #: Whether lastword's policy files are among the entries, as they are from format 2.
    has_policies: bool = False
    entries: dict[MachinePath, Entry]

    @model_validator(mode="after")
    def _is_a_tree(self) -> Self:
        for path in self.entries:
            parent = self.entries.get(posixpath.dirname(path))
            if parent is None or parent.text is not None or parent.target is not None:
                raise ValueError(f"`{path}` is in no folder")
        return self


class Snapshot(_Strict):
    lastword_snapshot: int = Field(strict=True, ge=1, le=FORMAT)
    name: str = Field(min_length=1, max_length=255)
    host: str | None = Field(default=None, max_length=255)
    taken: str = Field(max_length=40)
    #: The release that took it.
    lastword_version: str | None = Field(default=None, max_length=100)
    #: As the machine itself showed it: a snapshot lacks the runtime, and its policies lack their secrets.
    deployment: Deployment | None = None
    #: A digest of the user's and the project's MCP servers.
    mcp_servers: str = Field(default="", max_length=64)
    machine: Content

    @model_validator(mode="after")
    def _has_its_deployment(self) -> Self:
        if (self.deployment is None) != (self.lastword_snapshot == 1):
            raise ValueError("`deployment` belongs in format 2, and in no other")
        return self

    def text(self) -> str:
        return self.model_dump_json(indent=1, exclude_defaults=True) + "\n"


def is_snapshot(content: bytes) -> bool:
    """Whether a file says that it is a snapshot, of whatever format."""
    return b'"lastword_snapshot"' in content.replace(b"\0", b"")


def read_snapshot(path: Path) -> Snapshot:
    """Raises InputError for a file that is not a whole snapshot of a format that this lastword reads."""
    place, text = Place(str(path)), decode(read_limited(path))
    try:
        return Snapshot.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
    if first["type"] == "json_invalid":
        raise InputError(f"not a snapshot: {first['msg']}", hint=_HINT, place=place)
    written = jsontext.lookup(json.loads(text), "lastword_snapshot")
    if written is None:
        hint = "To audit a settings file, give it with --managed."
        raise InputError("not a snapshot: it has no `lastword_snapshot`", hint=hint, place=place)
    check_format(written, FORMAT, place, "lastword_snapshot")
    where = f"`{jsontext.dotted(first['loc'])}`: " if first["loc"] else ""
    raise InputError(f"a damaged snapshot: {where}{first['msg']}", hint=_HINT, place=place)
