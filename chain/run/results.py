"""Tools' results. The model runs no tool, so hooks are shown a given output, or none, in the right shape."""

import json
from collections.abc import Mapping

from chain.jsontext import lookup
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


def ran(tool: str, output: Json = None) -> dict[str, Json]:
    """What `next` gives once the tool has run. `output` is its text, or fields of its result."""
    empty: Json = _EMPTY.get(tool, [])
    if output is None:
        return {"ref": 1, "result": empty, "text": ""}
    if isinstance(output, str):
        return {"ref": 1, "result": _holding(tool, output), "text": output}
    result = {**empty, **output} if isinstance(output, Mapping) and isinstance(empty, Mapping) else output
    return {"ref": 1, "result": result, "text": lookup(result, "stdout") or json.dumps(output)}


def _holding(tool: str, text: str) -> Json:
    blocks = [{"type": "text", "text": text}]
    if tool not in _EMPTY:
        return blocks
    lines = dict.fromkeys(("numLines", "totalLines"), text.count("\n") + 1)
    fields: Mapping[str, Mapping[str, Json]] = {
        "Agent": {"content": blocks},
        "Bash": {"stdout": text},
        "Grep": {"content": text},
        "Read": {"file": {**_EMPTY["Read"]["file"], "content": text, **lines}},
        "WebFetch": {"result": text},
        "WebSearch": {"results": [text]},
    }
    return {**_EMPTY[tool], **fields.get(tool, {})}


def failed(text: str) -> dict[str, Json]:
    """What `next` gives when the tool fails or the engine refuses: an error result, not a `deny`."""
    return {"ref": 1, "result": f"Error: {text}", "text": text, "isError": True}


def is_usable(tool: str, result: Json) -> bool:
    """Whether a hook's own result has the fields that Claude Code requires of this tool."""
    if tool not in _EMPTY:
        return True
    return isinstance(result, Mapping) and all(
        key in result and (not isinstance(empty, str) or isinstance(result[key], str))
        for key, empty in _EMPTY[tool].items()
    )
