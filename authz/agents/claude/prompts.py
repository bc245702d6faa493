"""Whether the `PermissionRequest` hooks may answer an ask: one from a lower layer may not."""

from collections.abc import Iterable

from authz.agents.claude.backstop_hook import is_backstop
from authz.agents.claude.dependencies import Dependencies
from authz.agents.claude.roster import Roster
from authz.decision import Vote
from chain.settings import Settings
from chain.trace import Call

_PROJECT, _USER, _MANAGED = range(3)
_RANKS = {
    "managed": _MANAGED,
    **dict.fromkeys(("user", "flag", "plugin"), _USER),
    "project": _PROJECT,
    "local": _PROJECT,
}


def hooks_may_answer(asks: Iterable[Vote], call: Call, cwd: str, deps: Dependencies, roster: Roster) -> bool:
    """The engine does not say which hook answered, so the lowest of those that fit counts."""
    settings = deps.settings()
    answerer = min(_hook_ranks("PermissionRequest", call, deps, settings), default=_USER)
    return all(_rank(vote, call, cwd, deps, roster, settings) <= answerer for vote in asks)


def _rank(vote: Vote, call: Call, cwd: str, deps: Dependencies, roster: Roster, settings: Settings) -> int:
    """An ask whose layer cannot be told is taken for the highest that this deployment has."""
    highest = _MANAGED if deps.config.managed else _USER
    if vote.kind == "hook":
        return max(_hook_ranks("PreToolUse", call, deps, settings), default=highest)
    if vote.kind == "rule":
        scopes = {document.file: document.scope for document in settings.documents}
        files = (ruling.place.file for ruling in deps.rules_on(call, cwd) if ruling.place)
        return max((_RANKS[scopes[file]] for file in files if file in scopes), default=highest)
    if mod := roster.members.get(roster.name_of(vote.source)) if vote.kind != "policy" else None:
        return _MANAGED if mod.is_organizations else _USER
    machine = deps.machine
    file = machine.files.absolute(vote.place.file) if vote.place else ""
    if file.startswith(f"{machine.config_dir}/"):
        return _USER
    return _PROJECT if "/.claude/lastword/policies/" in file else highest


def _hook_ranks(event: str, call: Call, deps: Dependencies, settings: Settings) -> list[int]:
    from chain.plugins.loader import what_loads
    from chain.run.settings_hooks import tool_fits

    return [
        _RANKS[hook.scope]
        for hook in (*settings.hooks, *what_loads(deps.machine, settings).hooks)
        if hook.event == event and tool_fits(hook.matcher, call.tool) and not is_backstop(hook.handler)
    ]
