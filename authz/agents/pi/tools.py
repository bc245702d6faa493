"""pi's tools under their common names."""

import os
import re
import unicodedata
from collections.abc import Iterator, Mapping
from urllib.parse import unquote

from authz.agents.adapter import Renaming, renamed
from chain.trace import Call, Json

_FILE = {"path": "file_path"}
_TOOLS = {
    "bash": Renaming("Bash"),
    "powershell": Renaming("PowerShell"),
    "read": Renaming("Read", _FILE),
    "write": Renaming("Write", _FILE),
    "edit": Renaming("Edit", _FILE),
    "grep": Renaming("Grep"),
    "find": Renaming("Glob"),
    "ls": Renaming("Glob"),
}
_FILE_URL = re.compile(r"file://[^/]*(?:/(?=[A-Za-z]:/))?([^?#]*)")
_ODD_SPACES = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")


def call_of(tool: str, fields: Mapping[str, Json]) -> Call:
    if tool in _TOOLS and isinstance(path := fields.get("path"), str):
        fields = {**fields, "path": _path_of(path)}
    if tool == "edit" and isinstance(edits := fields.get("edits"), list):
        fields = {key: value for key, value in fields.items() if key != "edits"}
        for own, common in (("oldText", "old_string"), ("newText", "new_string")):
            fields[common] = "\n".join(str(each.get(own, "")) for each in edits if isinstance(each, Mapping))
    return renamed(_TOOLS, tool, fields)


def other_readings(tool: str, fields: Mapping[str, Json], cwd: str) -> Iterator[Call]:
    """The call on each other file that pi may take its path for."""
    if tool not in _TOOLS or not isinstance(given := fields.get("path"), str):
        return

    def place(path: str) -> str:
        return os.path.abspath(os.path.join(cwd, os.path.expanduser(path)))

    # Before 1.11, pi dropped a leading `@`, and always took an odd space for a plain one.
    path = _path_of(given.removeprefix("@"))
    plain = _ODD_SPACES.sub(" ", path)
    paths = {path, plain} if os.path.isdir(os.path.dirname(place(plain))) else {path}
    if not os.path.lexists(place(path)):
        paths |= {
            each for each in (*_as_on_macos(path), *_as_on_macos(plain)) if os.path.lexists(place(each))
        }
    for each in sorted(paths - {_path_of(given)}):
        yield call_of(tool, {**fields, "path": each})


def _path_of(given: str) -> str:
    if given.startswith("file://"):
        found = _FILE_URL.match(re.sub(r"[\t\n\r]", "", given.rstrip(" ")).replace("\\", "/"))
        return unquote(found[1]) if found else given
    # Claude Code trims a path, and pi does not.
    return f"./{given}" if given[:1].isspace() else given


def _as_on_macos(path: str) -> list[str]:
    """The spellings that pi tries when a file is missing."""
    decomposed = unicodedata.normalize("NFD", path)
    curly = (each.replace("'", "\u2019") for each in (path, decomposed))
    return [re.sub(r"(?i) (?=[AP]M\.)", "\u202f", path), decomposed, *curly]
