"""Tools' results. The model runs no tool, so hooks are shown an empty result of the right shape."""

from collections.abc import Mapping

from chain.trace import Json

_EMPTY: Mapping[str, Mapping[str, Json]] = {
    "Bash": {"stdout": "", "stderr": "", "interrupted": False},
    "Read": {
        "type": "text",
        "file": {"filePath": "", "content": "", "numLines": 0, "startLine": 1, "totalLines": 0},
    },
    "Write": {"type": "create", "filePath": "", "content": "", "structuredPatch": [], "originalFile": None},
    "Edit": {
        "filePath": "",
        "oldString": "",
        "newString": "",
        "originalFile": None,
        "structuredPatch": [],
        "userModified": False,
        "replaceAll": False,
    },
    "Glob": {"durationMs": 0, "numFiles": 0, "filenames": [], "truncated": False},
    "Grep": {"numFiles": 0, "filenames": []},
    "WebFetch": {"bytes": 0, "code": 200, "codeText": "OK", "result": "", "durationMs": 0, "url": ""},
    "WebSearch": {"query": "", "results": [], "durationSeconds": 0},
    "Skill": {"success": True, "commandName": ""},
    "Agent": {"status": "completed"},
}


def ran(tool: str) -> dict[str, Json]:
    """What `next` gives once the tool has run."""
    return {"ref": 1, "result": _EMPTY.get(tool, []), "text": ""}


def failed(text: str) -> dict[str, Json]:
    """What `next` gives when the engine refused the call: an error result, not a `deny`."""
    return {"ref": 1, "result": f"Error: {text}", "text": text, "isError": True}


def is_usable(tool: str, result: Json) -> bool:
    """Whether a hook's own result has the fields that Claude Code requires of this tool."""
    if tool not in _EMPTY:
        return True
    return isinstance(result, Mapping) and all(
        key in result and (not isinstance(empty, str) or isinstance(result[key], str))
        for key, empty in _EMPTY[tool].items()
    )
