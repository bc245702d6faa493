"""Which built-in tools a session has, given how it was started and its deny rules."""

from chain import tools
from chain.machine import Machine
from chain.permissions.rulebook import Rulebook

_SEARCHERS = frozenset({"Grep", "Glob"})
_IN_A_BARE_SESSION = frozenset({"Bash", "PowerShell", "Read", "Edit"})
_NEED_AN_APPROVER = tools.INTERACTIVE | {"EnterPlanMode"}


def why_unavailable(tool: str, machine: Machine, rulebook: Rulebook) -> str | None:
    """Why the model is not offered a tool that no rule names."""
    if machine.offers_every_tool:
        return None
    if tool in tools.RETIRED:
        return f"Claude Code no longer has the tool `{tool}`"
    if machine.bare and tool in tools.BUILT_IN - _IN_A_BARE_SESSION:
        return f"a `--bare` session has no {tool} tool"
    if machine.approver == "none" and tool in _NEED_AN_APPROVER:
        return f"a session in which nobody can be asked has no {tool} tool"
    if tool == "Monitor" and rulebook.for_tool("deny", "Bash"):
        return "a session without Bash has no Monitor tool"
    if tool in _SEARCHERS and _searches_with_bash(machine, rulebook):
        return f"a session with Bash has no {tool} tool, unless `--tools` or `--allowedTools` names it"
    return None


def _searches_with_bash(machine: Machine, rulebook: Rulebook) -> bool:
    # Without a machine, as in a mod's tests, the session may have been started with them.
    if machine.is_empty or machine.os == "windows":
        return False
    is_local_agent = machine.env.get("CLAUDE_CODE_ENTRYPOINT") == "local-agent"
    return not is_local_agent and rulebook.for_tool("deny", "Bash") is None
