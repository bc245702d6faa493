"""Input that a tool turns away before any permission is checked."""

from chain.permissions import tools, web
from chain.trace import Call


def invalid_input(call: Call, mode: str) -> str | None:
    """Why the tool refuses this input. What hangs on a file's content is not modelled."""
    if wrong := tools.misshapen(call.tool, call.input):
        return wrong
    if call.tool == "WebFetch" and web.address(call.input["url"]) is None:
        return "`url` is not a URL"
    if call.tool == "Edit" and call.input["old_string"] == call.input["new_string"]:
        return "the edit changes nothing"
    if call.tool == "ExitPlanMode" and mode != "plan":
        return "the session is not in plan mode"
    return None
