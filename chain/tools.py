"""Claude Code's built-in tools. Each has one row in `TOOLS`, and the other names here are derived from it."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

from chain.trace import Call, Json

Kind = Literal["shell", "monitor", "read", "search", "edit", "fetch", "spawn", "other"]


class Shape(NamedTuple):
    """A tool's input fields, by type. A `closed` shape refuses any other field."""

    required: Mapping[str, type]
    optional: Mapping[str, type]
    closed: bool = True


class Tool(NamedTuple):
    kind: Kind = "other"
    #: The field with the command, path, URL or agent type that the call acts on.
    main: str | None = None
    #: The field that best describes a call to a person, if that is not `main`.
    summary: str | None = None
    #: Its other fields that name files, and what it does to them. `a.b` is `b` in each member of `a`.
    files: Mapping[str, Literal["read", "write"]] = {}
    #: The field that names a folder, all of which it uploads.
    uploads: str | None = None
    shape: Shape | None = None
    #: `never`: it runs with no rule. `always`: its prompt is the point of the call, so nothing approves it.
    prompts: Literal["never", "by rule", "always"] = "by rule"
    read_only: bool = False
    #: Only earlier releases have it.
    retired: bool = False


_PLAIN_UNPROMPTED = """
    CronCreate CronDelete CronList EndConversation EnterPlanMode EnterWorktree ExitWorktree ListAgents
    ListMcpResourcesTool PushNotification ReadMcpResourceDirTool ReadMcpResourceTool ReportFindings
    ScheduleWakeup SendMessage TaskCreate TaskGet TaskList TaskOutput TaskStop TaskUpdate TodoWrite ToolSearch
"""

TOOLS: Mapping[str, Tool] = {
    "Bash": Tool("shell", "command", shape=Shape(
        {"command": str},
        {"timeout": int, "description": str, "run_in_background": bool, "dangerouslyDisableSandbox": bool})),
    "PowerShell": Tool("shell", "command"),
    "Monitor": Tool("monitor", "command"),
    "Read": Tool("read", "file_path", read_only=True, shape=Shape(
        {"file_path": str}, {"offset": int, "limit": int, "pages": str, "allow_large": bool})),
    "Write": Tool("edit", "file_path", shape=Shape({"file_path": str, "content": str}, {})),
    "Edit": Tool("edit", "file_path", shape=Shape(
        {"file_path": str, "old_string": str, "new_string": str}, {"replace_all": bool})),
    "NotebookEdit": Tool("edit", "notebook_path", shape=Shape(
        {"notebook_path": str, "new_source": str}, {"cell_id": str, "cell_type": str, "edit_mode": str})),
    "WebFetch": Tool("fetch", "url", read_only=True, shape=Shape(
        {"url": str, "prompt": str}, {"offset": int})),
    "Grep": Tool("search", "path", "pattern", read_only=True, shape=Shape(
        {"pattern": str}, {"path": str}, closed=False)),
    "Glob": Tool("search", "path", "pattern", read_only=True, shape=Shape({"pattern": str}, {"path": str})),
    "WebSearch": Tool(summary="query", read_only=True, shape=Shape(
        {"query": str}, {"allowed_domains": list, "blocked_domains": list})),
    "Agent": Tool("spawn", "subagent_type", prompts="never", read_only=True, shape=Shape(
        {"description": str, "prompt": str}, {"subagent_type": str}, closed=False)),
    "Skill": Tool(shape=Shape({"skill": str}, {"args": str}, closed=False)),
    "AskUserQuestion": Tool(prompts="always", read_only=True),
    "ExitPlanMode": Tool(prompts="always"),
    "LSP": Tool(files={"filePath": "read"}, prompts="never"),
    "Artifact": Tool(files={"file_path": "read", "writes.file_path": "read", "out_dir": "write"}),
    "ArtifactData": Tool(files={"file_path": "read", "writes.file_path": "read", "out_dir": "write"}),
    "SendFile": Tool(files={"files": "read"}),
    "SendUserFile": Tool(files={"files": "read"}),
    "Workflow": Tool(files={"scriptPath": "read"}),
    "RemoteTrigger": Tool(),
    **dict.fromkeys(_PLAIN_UNPROMPTED.split(), Tool(prompts="never")),
    "MultiEdit": Tool("edit", files={"file_path": "write"}, retired=True),
    "LS": Tool("read", retired=True),
    "NotebookRead": Tool("read", retired=True),
}  # fmt: skip

_GATED_PLAIN = """
    ArtifactCheck ArtifactComments CodeHost FetchInboxMessage GetGoal GetTask GitStatusCheck ListConnectors
    ListPlugins ListSkills MarkChapter McpEvents McpTaskCheck McpTaskResumePolling McpTaskShowQuestion
    NoReplyNeeded OfferChromeSetup OtherAgentsCheck PauseGoal Poll ReadNotifications ReadWidgetContext
    SearchMcpRegistry SearchPlugins SearchSkills SendToProject SendToProjectContext SendUserMessage SetGoal
    ShowOnboardingRolePicker SuggestConnectors SuggestPluginInstall SuggestSkills SwitchModel
    ThreadsReadMessages ThreadsSendMessage WaitForMcpServers WrapUp Yield
    enable__mcp__claude-in-chrome enable__mcp__remote-devices__Claude_Browser
    enable__mcp__remote-devices__computer memory_list memory_read memory_write propose_skills read_app_message
    request_computer wait
"""

#: Tools that need a login or a product of their own. What they touch is known, and when they prompt is not.
GATED_TOOLS: Mapping[str, Tool] = {
    "DesignSync": Tool(files={"files.localPath": "read"}),
    "Projects": Tool(files={"local_path": "read"}),
    "PublishPlugin": Tool(uploads="path"),
    "SavePlugin": Tool(uploads="path"),
    "ShareOnboardingGuide": Tool(),
    **dict.fromkeys(_GATED_PLAIN.split(), Tool()),
}

#: Earlier names, which calls and rules may still use.
ALIASES = {"Task": "Agent", "KillShell": "TaskStop", "KillBash": "TaskStop"}

BUILT_IN = frozenset(name for name, tool in TOOLS.items() if not tool.retired)
RETIRED = frozenset(TOOLS) - BUILT_IN
READERS = frozenset(name for name in BUILT_IN if TOOLS[name].kind in ("read", "search"))
EDITORS = frozenset(name for name in BUILT_IN if TOOLS[name].kind == "edit")
FILE_TOOLS = READERS | EDITORS
READ_ONLY = frozenset(name for name in BUILT_IN if TOOLS[name].read_only)
INTERACTIVE = frozenset(name for name in BUILT_IN if TOOLS[name].prompts == "always")
UNPROMPTED = frozenset(name for name in BUILT_IN if TOOLS[name].prompts == "never")
SHAPES = {name: tool.shape for name, tool in TOOLS.items() if tool.shape}
#: The field that a rule's specifier is matched against, for the tools that have one.
MAIN_FIELDS = {
    name: tool.main for name, tool in TOOLS.items() if tool.main and tool.kind not in ("monitor", "spawn")
}
#: The tool whose rules cover each tool that takes a path. It also replaces each retired one.
COVERED_BY = {
    name: "Edit" if tool.kind == "edit" else "Read"
    for name, tool in TOOLS.items()
    if tool.kind in ("read", "search", "edit")
}
#: The fields that describe a call of any tool, best first.
SUMMARY_FIELDS = tuple(
    dict.fromkeys(field for tool in TOOLS.values() if (field := tool.summary or tool.main))
)
#: Claude Code has more tools than these, so a name that is not here proves nothing.
KNOWN_TOOLS = frozenset({*TOOLS, *ALIASES})

_BY_LOWER_CASE = {name.lower(): name for name in KNOWN_TOOLS - RETIRED}
_AGENT_TYPES = ("general-purpose", "Explore", "Plan", "statusline-setup")


def tool_meant(name: str) -> str | None:
    """The present tool that `name` spells, in any case and with any spaces around it."""
    return _BY_LOWER_CASE.get(name.strip().lower())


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
