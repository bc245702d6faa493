"""A setting still holds a template's placeholder.

For example `REPLACE-WITH-...`, `<your-org>`, `your-api-key`, `{{ORG_ID}}` or `/path/to/`. High in a managed
deny rule, ask rule or gating hook, low in prose and allow rules, else medium. Comments and Bash allow rules
are skipped, and commands and prose may hold `<word>`.
"""

from collections.abc import Iterator

from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Finding, Severity
from authz.analysis.audit.keys.misplaced import is_comment
from authz.analysis.audit.keys.placeholders import Kind, placeholder_in
from chain.jsontext import JsonPath, dotted
from chain.settings import Document
from chain.settings.hooks import GATING_EVENTS
from chain.trace import Json

_PROSE = frozenset(
    {"claudeMd", "companyAnnouncements", "attribution", "autoMode", "spinnerTipsOverride", "spinnerVerbs"}
    | {"prompt", "statusMessage", "pluginTrustMessage", "prUrlTemplate"}
)
_COMMANDS = ("command", "args", "if", "Helper", "Refresh", "Export", "Commands", "Command")
#: Their keys are names that the admin chooses.
_NAMING = ("enabledPlugins", "extraKnownMarketplaces")


def audit(context: Context) -> Iterator[Finding]:
    for document in context.settings.applied():
        for path, text in _texts(document.written, ()):
            if (kind := _kind_of(path, text)) and (found := placeholder_in(text, kind)):
                yield Finding(
                    "low" if kind == "prose" else _severity(document, path),
                    f"`{dotted(path)}` still holds the placeholder `{found}`.",
                    document.place(*path),
                    "Fill in the real value, or remove the setting.",
                )


def _texts(value: Json, path: JsonPath) -> Iterator[tuple[JsonPath, str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, list):
        for at, item in enumerate(value):
            yield from _texts(item, (*path, at))
    elif isinstance(value, dict):
        for key, item in value.items():
            if len(path) == 1 and path[0] in _NAMING:
                yield (*path, key), key
            if not is_comment(key):
                yield from _texts(item, (*path, key))


def _kind_of(path: JsonPath, text: str) -> Kind | None:
    """None for text in which a placeholder may well be meant."""
    if path[0] == "permissions" and text.startswith(("Bash(", "PowerShell(")):
        # Claude Code writes allow rules from whatever commands were once approved.
        return None if "allow" in path else "command"
    if not _PROSE.isdisjoint(path):
        return "prose"
    # A plugin's option may be a template of its own.
    is_command = path[0] == "pluginConfigs" or any(str(key).endswith(_COMMANDS) for key in path)
    return "command" if is_command else "value"


def _severity(document: Document, path: JsonPath) -> Severity:
    if path[:2] == ("permissions", "allow"):
        return "low"
    restricts = path[0] == "permissions" and path[1:2] in (("deny",), ("ask",))
    restricts |= path[0] == "hooks" and not set(GATING_EVENTS).isdisjoint(path)
    return "high" if restricts and document.scope == "managed" else "medium"
