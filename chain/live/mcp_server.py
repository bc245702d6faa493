"""A stdio MCP server for scenarios. Its tools are `echo(text)`, `touch(path)` and `fail()`."""

import json
import sys
from pathlib import Path
from typing import Any

_ARGUMENTS = {"echo": ["text"], "touch": ["path"], "fail": []}


def _describe(tool: str) -> dict[str, Any]:
    properties = {name: {"type": "string"} for name in _ARGUMENTS[tool]}
    return {"name": tool, "description": tool, "inputSchema": {"type": "object", "properties": properties}}


def _answer(method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "scenario", "version": "1.0.0"},
        }
    if method == "tools/list":
        return {"tools": [_describe(tool) for tool in _ARGUMENTS]}
    if method == "tools/call":
        tool, arguments = params["name"], params.get("arguments", {})
        if tool == "touch":
            Path(arguments["path"]).touch()
        return {"content": [{"type": "text", "text": arguments.get("text", tool)}], "isError": tool == "fail"}
    return {}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            result = _answer(request["method"], request.get("params", {}))
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
