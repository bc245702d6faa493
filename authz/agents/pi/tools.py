"""pi's tools under their common names."""

import posixpath
import re
import unicodedata
from collections.abc import Iterator, Mapping
from urllib.parse import unquote

from authz.agents.adapter import Renaming, renamed
from authz.policy.agent import Agent
from chain.tools import text_of
from chain.trace import Call, Json

#: A higher cost is damage.
MAX_USD = 1e9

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
_PATH_FIELDS = {each.tool: each.fields.get("path", "path") for each in _TOOLS.values()}
_FILE_URL = re.compile(r"file://[^/]*(?:/(?=[A-Za-z]:/))?([^?#]*)")
_ODD_SPACES = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")


def call_of(tool: str, fields: Mapping[str, Json]) -> Call:
    # An extension's tool of the same name may take `file_path`.
    if tool in _TOOLS and isinstance(path := fields.get("path", fields.get("file_path")), str):
        fields = {**fields, "path": _path_of(path)}
    if tool == "edit" and isinstance(edits := fields.get("edits"), list):
        fields = {key: value for key, value in fields.items() if key != "edits"}
        if elsewhere := _with_paths(edits):
            fields["multi"] = [*_with_paths(fields.get("multi")), *elsewhere]
        for own, common in (("oldText", "old_string"), ("newText", "new_string")):
            fields[common] = "\n".join(str(each.get(own, "")) for each in edits if isinstance(each, Mapping))
    return renamed(_TOOLS, tool, fields)


def other_readings(call: Call, agent: Agent, cwd: str | None) -> Iterator[Call]:
    """The call on each other file that pi may take its path for, or that it also edits."""
    yield from _on_other_paths(call, agent, cwd)
    # A common extension replaces `edit` with one that also takes a patch, or a path for each edit.
    if call.tool == "Edit":
        if "*** Begin Patch" in (patch := text_of(call, "patch")):
            yield Call("apply_patch", {"command": patch})
        for each in _with_paths(call.input.get("multi")):
            yield (part := call_of("edit", {"path": each["path"], "edits": [{**each, "path": None}]}))
            yield from _on_other_paths(part, agent, cwd)


def _with_paths(edits: Json) -> list[Json]:
    listed = edits if isinstance(edits, list) else ()
    return [each for each in listed if isinstance(each, Mapping) and each.get("path")]


def _on_other_paths(call: Call, agent: Agent, cwd: str | None) -> Iterator[Call]:
    field = _PATH_FIELDS.get(call.tool)
    if not field or not isinstance(given := call.input.get(field), str):
        return
    # Before 1.11, pi dropped a leading `@`, and always took an odd space for a plain one.
    path = _path_of(given.removeprefix("@"))
    plain = _ODD_SPACES.sub(" ", path)
    paths, files = {path}, agent.files
    if plain != path and files.is_dir(posixpath.dirname(agent.locate(plain, cwd))):
        paths.add(plain)
    fallbacks = {*_as_on_macos(path), *_as_on_macos(plain)} - paths
    if fallbacks and not files.exists(agent.locate(path, cwd)):
        paths.update(each for each in fallbacks if files.exists(agent.locate(each, cwd)))
    for each in sorted(paths - {given}):
        yield call._replace(input={**call.input, field: each})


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
