"""The settings that a session is given as it starts: `--settings`, `--managed-settings` and `--add-dir`."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from chain.jsontext import JsonPath, dotted, lookup
from chain.machine import Machine, is_inline
from chain.sec_default import SEC_DEFAULT_CONFIG
from chain.settings.documents import Document, Problem
from chain.settings.merge import merge, nested
from chain.settings.reading import read_draft, read_file, read_json
from chain.settings.schema import ALLOWLISTS, LOCKS
from chain.settings.trust import is_trusted
from chain.trace import Json
from chain.versions import Since, Version


def _paths(keys: str) -> set[JsonPath]:
    return {tuple(key.split(".")) for key in keys.split()}


_MODS_ONLY = ("pluginConfigs", SEC_DEFAULT_CONFIG, "options", "allowManagedModsOnly")
#: What a host's policy may set. A lock counts only at its restrictive value.
_HOST_KEYS = {path for path in LOCKS if path[0] in ("permissions", "sandbox")} | _paths(
    """allowManagedHooksOnly allowManagedMcpServersOnly allowManagedPermissionRulesOnly allowedMcpServers
    availableModels blockedMarketplaces deniedMcpServers deniedModels disableAutoMode
    disableClaudeAiConnectors disableCommandPluginSources enforceAvailableModels forceLoginOrgUUID
    strictKnownMarketplaces strictPluginOnlyCustomization syncClaudeAiPlugins syncClaudeAiSkills
    permissions.additionalDirectories permissions.allow permissions.ask permissions.deny
    sandbox.credentials sandbox.filesystem.allowRead sandbox.filesystem.denyRead sandbox.filesystem.denyWrite
    sandbox.network.allowedDomains sandbox.network.deniedDomains"""
)
_LATER_HOST_KEYS: Mapping[JsonPath, Version] = {
    _MODS_ONLY: Since.HOSTS_SET_MODS_ONLY,
    ("permissions", "blockWritesOutsideWorkingDirectories"): Since.BLOCK_WRITES_OUTSIDE,
    ("permissions", "denyInsteadOfPrompting"): Since.DENY_INSTEAD_OF_PROMPTING,
    **dict.fromkeys(
        _paths("allowedHttpHookUrls disableAllHooks disableSideloadFlags disableSkillShellExecution"),
        Since.HOSTS_SET_MORE_LOCKS,
    ),
}
#: A host's grant, and the admin's locks that keep it out.
_GRANTS: Mapping[JsonPath, set[JsonPath]] = {
    ("permissions", "allow"): _paths(
        "allowManagedPermissionRulesOnly sandbox.network.allowManagedDomainsOnly"
    ),
    ("permissions", "additionalDirectories"): _paths("allowManagedPermissionRulesOnly"),
    ("sandbox", "network", "allowedDomains"): _paths("sandbox.network.allowManagedDomainsOnly"),
    ("sandbox", "filesystem", "allowRead"): _paths("sandbox.filesystem.allowManagedReadPathsOnly"),
}
_NEGATION = re.compile(r"(?:Read|Edit)\((?:\./)?!")


def flag_document(machine: Machine) -> Document | None:
    """What `--settings` gives. Claude Code does not start on text that is no JSON, or without the file."""
    if (given := machine.flag_settings) is None:
        return None
    if isinstance(given, Path):
        document = read_draft(given, "file", machine.version, "flag")
        document.anchor = machine.files.absolute(str(given.absolute().parent))
        return document
    if is_inline(given):
        document = read_json(Document("flag", "--settings"), given, machine.version)
        # Claude Code saves the text as a temporary file.
        document.anchor = machine.locate(machine.env.get("TMPDIR") or "/tmp")
        return document if document.json else _refused(document, document.ignored or "")
    if machine.files.is_file(given) and (found := read_file(machine.files, given, "flag", machine.version)):
        found.anchor = posixpath.dirname(given)
        return found
    return _refused(Document("flag", machine.files.shown(given)), "there is no such file")


def _refused(document: Document, reason: str) -> Document:
    document.ignored = reason
    message = f"Claude Code does not start with this `--settings`: {reason}."
    place = next((problem.place for problem in document.problems), document.place())
    document.problems = [Problem("refused", message, place, "Give JSON, or a file of it.", document)]
    return document


def added_documents(machine: Machine) -> Iterator[Document]:
    """The settings of the `--add-dir` folders, which can only turn plugins on and declare marketplaces."""
    for folder in dict.fromkeys(machine.added_dirs):
        for name in ("settings.json", "settings.local.json") if folder != machine.project else ():
            document = read_file(machine.files, f"{folder}/.claude/{name}", "added", machine.version)
            if document is None:
                continue
            enabled = {key: on for key, on in document.data.get("enabledPlugins", {}).items() if on is True}
            declared = document.data.get("extraKnownMarketplaces")
            if declared and machine.version >= Since.ADDED_FOLDERS_NEED_TRUST:
                declared = is_trusted(machine._replace(project=folder)) and declared
            kept = {"enabledPlugins": enabled, "extraKnownMarketplaces": declared}
            document.data, document.hooks = {key: value for key, value in kept.items() if value}, ()
            yield document


def host_document(machine: Machine, admin: Mapping[str, Json] | None) -> Document | None:
    """What counts of `--managed-settings`, beneath the `admin`'s policy if the machine has one."""
    if (given := machine.host_policy) is None:
        return None
    if isinstance(given, Path):
        document = read_draft(given, "host", machine.version)
    else:
        document = read_json(Document("managed", "--managed-settings", source="host"), given, machine.version)
    if document.ignored or not document.written:
        return document
    if admin is not None and admin.get("parentSettingsBehavior") != "merge":
        reason = "the machine's own managed settings take the place of a host's"
        return document.ignore(reason, 'Set `"parentSettingsBehavior": "merge"` there.')
    kept = dict(_restrictions(document.data, admin or {}, machine.version))
    for path in _left_out(document.data, kept):
        message = f"Claude Code does not take `{dotted(path)}` from a host's policy."
        document.report("dropped", message, "Put it in the machine's managed settings.", path)
    # A host cannot turn the organization's hooks off.
    if kept.pop(("disableAllHooks",), None):
        kept["allowManagedHooksOnly",] = True
    document.data, document.hooks = merge(nested(path, value) for path, value in kept.items()), ()
    return document


def _restrictions(
    data: Mapping[str, Json], admin: Mapping[str, Json], version: Version
) -> Iterator[tuple[JsonPath, Json]]:
    for path in sorted({*_HOST_KEYS, *_LATER_HOST_KEYS}, key=dotted):
        value = lookup(data, *path)
        if value is None or version < _LATER_HOST_KEYS.get(path, version):
            continue
        if isinstance(value, bool) and value != LOCKS.get(path, True):
            continue
        is_settled = (path[0] in ALLOWLISTS or path == _MODS_ONLY) and lookup(admin, *path) is not None
        if is_settled or any(lookup(admin, *lock) is True for lock in _GRANTS.get(path, ())):
            continue
        if path in (("permissions", "deny"), ("permissions", "ask")):
            value = [rule for rule in value if not _NEGATION.match(rule)]
        yield path, value


def _left_out(
    data: Mapping[str, Json], kept: Mapping[JsonPath, Json], at: JsonPath = ()
) -> Iterator[JsonPath]:
    for key, value in data.items():
        path = (*at, key)
        if path in kept:
            continue
        if any(each[: len(path)] == path for each in kept):
            yield from _left_out(value, kept, path)
        else:
            yield path
