"""Claude Code's built-in tools: their names, their input, and what they touch."""

import posixpath
from collections.abc import Mapping

from chain.trace import Call, Json

PATH_FIELDS = {
    "Read": "file_path",
    "Edit": "file_path",
    "Write": "file_path",
    "NotebookEdit": "notebook_path",
}


def checked_input(call: Call, cwd: str, home: str) -> Mapping[str, Json]:
    """The input as `tool.check` sees it, with a file tool's path made absolute."""
    field = PATH_FIELDS.get(call.tool)
    if field is None or not isinstance(path := call.input.get(field), str):
        return call.input
    if path == "~" or path.startswith("~/"):
        path = home + path[1:]
    return {**call.input, field: posixpath.normpath(posixpath.join(cwd, path))}
