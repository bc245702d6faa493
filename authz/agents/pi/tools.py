"""pi's tools under their common names."""

import re
from collections.abc import Mapping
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


def call_of(tool: str, fields: Mapping[str, Json]) -> Call:
    if tool in _TOOLS and isinstance(path := fields.get("path"), str) and path.startswith("file://"):
        url = re.sub(r"[\t\n\r]", "", path).replace("\\", "/")
        fields = {**fields, "path": unquote(found[1]) if (found := _FILE_URL.match(url)) else path}
    if tool == "edit" and isinstance(edits := fields.get("edits"), list):
        fields = {key: value for key, value in fields.items() if key != "edits"}
        for own, common in (("oldText", "old_string"), ("newText", "new_string")):
            fields[common] = "\n".join(str(each.get(own, "")) for each in edits if isinstance(each, Mapping))
    return renamed(_TOOLS, tool, fields)
