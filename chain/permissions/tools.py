"""Claude Code's built-in tools: their names and their input."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from chain.trace import Call, Json

#: Earlier names, which calls and rules may still use.
ALIASES = {"Task": "Agent", "KillShell": "TaskStop", "KillBash": "TaskStop"}

#: The field that a rule's specifier is matched against, for the tools that have one.
MAIN_FIELDS = {
    "Bash": "command",
    "PowerShell": "command",
    "Read": "file_path",
    "Edit": "file_path",
    "Write": "file_path",
    "NotebookEdit": "notebook_path",
    "Grep": "path",
    "Glob": "path",
    "WebFetch": "url",
}

READERS = frozenset({"Read", "Grep", "Glob"})
EDITORS = frozenset({"Edit", "Write", "NotebookEdit"})
FILE_TOOLS = READERS | EDITORS
#: Their prompt is the point of the call, so nothing approves it.
INTERACTIVE = frozenset({"AskUserQuestion", "ExitPlanMode"})
READ_ONLY = READERS | {"Agent", "AskUserQuestion", "WebFetch", "WebSearch"}

#: These run with no rule.
UNPROMPTED = frozenset({
    "Agent", "CronCreate", "CronDelete", "CronList", "EndConversation", "EnterPlanMode", "EnterWorktree",
    "ExitWorktree", "ListAgents", "ListMcpResourcesTool", "LSP", "PushNotification", "ReadMcpResourceDirTool",
    "ReadMcpResourceTool", "ReportFindings", "ScheduleWakeup", "SendMessage", "TaskCreate", "TaskGet",
    "TaskList", "TaskOutput", "TaskStop", "TaskUpdate", "TodoWrite", "ToolSearch",
})  # fmt: skip
_AGENT_TYPES = ("general-purpose", "Explore", "Plan", "statusline-setup")
#: Tools of earlier releases.
RETIRED = frozenset({"LS", "MultiEdit", "NotebookRead"})

BUILT_IN = (
    UNPROMPTED
    | INTERACTIVE
    | frozenset(MAIN_FIELDS)
    | {"Artifact", "Monitor", "RemoteTrigger", "SendUserFile", "Skill", "WebSearch", "Workflow"}
)


class Shape(NamedTuple):
    """A tool's input fields, by type. A `closed` shape refuses any other field."""

    required: Mapping[str, type]
    optional: Mapping[str, type]
    closed: bool = True


SHAPES = {
    "Bash": Shape(
        {"command": str},
        {"timeout": int, "description": str, "run_in_background": bool, "dangerouslyDisableSandbox": bool},
    ),
    "Read": Shape({"file_path": str}, {"offset": int, "limit": int, "pages": str, "allow_large": bool}),
    "Write": Shape({"file_path": str, "content": str}, {}),
    "Edit": Shape({"file_path": str, "old_string": str, "new_string": str}, {"replace_all": bool}),
    "NotebookEdit": Shape(
        {"notebook_path": str, "new_source": str}, {"cell_id": str, "cell_type": str, "edit_mode": str}
    ),
    "Grep": Shape({"pattern": str}, {"path": str}, closed=False),
    "Glob": Shape({"pattern": str}, {"path": str}),
    "WebFetch": Shape({"url": str, "prompt": str}, {"offset": int}),
    "WebSearch": Shape({"query": str}, {"allowed_domains": list, "blocked_domains": list}),
    "Agent": Shape({"description": str, "prompt": str}, {"subagent_type": str}, closed=False),
    "Skill": Shape({"skill": str}, {"args": str}, closed=False),
}


def misshapen(tool: str, given: Mapping[str, Json]) -> str | None:
    """What is wrong with the input's fields, if anything. Tools whose shape is not known pass."""
    if (shape := SHAPES.get(tool)) is None:
        return None
    if missing := next((field for field in shape.required if field not in given), None):
        return f"{tool} needs the field `{missing}`"
    for field, value in given.items():
        wanted = shape.required.get(field) or shape.optional.get(field)
        if wanted is None and shape.closed:
            return f"{tool} has no field `{field}`"
        if wanted and not _passes_for(value, wanted):
            return f"the field `{field}` of {tool} has the wrong type"
    return None


def _passes_for(value: Json, wanted: type) -> bool:
    """Numbers and booleans may come as their text."""
    if wanted is int:
        return type(value) in (int, float) or (isinstance(value, str) and value.isdecimal())
    return isinstance(value, wanted) or (wanted is bool and value in ("true", "false"))


def canonical(call: Call) -> Call:
    """The call under its tool's present name."""
    return call._replace(tool=ALIASES[call.tool]) if call.tool in ALIASES else call


def agent_types(call: Call) -> set[str]:
    """The type as an Agent call gives it, and the built-in one that it is but for case and separators."""
    given = text_of(call, "subagent_type") or "general-purpose"
    return {given, *(kind for kind in _AGENT_TYPES if _folded(kind) == _folded(given))}


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.lower())


def text_of(call: Call, field: str) -> str:
    """A text field. A mod's query is not validated, so it may be missing or of another type."""
    return value if isinstance(value := call.input.get(field), str) else ""
