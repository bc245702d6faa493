"""The layers of settings, and what is in force once they are merged."""

import json
from collections.abc import Iterator, Mapping

from chain.jsontext import lookup
from chain.machine import Machine
from chain.settings.documents import Document, Rule, RuleDecision, Scope, Settings, SettingsHook
from chain.settings.flags import added_documents, flag_document
from chain.settings.locks import comes_only_from_plugins, hooks_lock
from chain.settings.managed import read_managed
from chain.settings.merge import merge
from chain.settings.reading import read_file
from chain.settings.schema import LOCKS, MANAGED_ONLY, NOT_FROM_PROJECTS
from chain.settings.trust import is_trusted, repository_of
from chain.trace import Json
from chain.versions import Since

#: Project and local settings may not set these as the default mode.
PERMISSIVE_MODES = ("auto", "bypassPermissions")
#: What the user writes, and a cloned repository cannot.
OWN_SCOPES: tuple[Scope, ...] = ("user", "flag")

_DECISIONS: tuple[RuleDecision, ...] = ("deny", "ask", "allow")
_GRANTS = {"allow", "additionalDirectories"}


def load_settings(machine: Machine) -> Settings:
    """Read every layer of a machine's settings. A file that Claude Code ignores carries the reason."""
    policy = read_managed(machine)
    personal = list(_personal_documents(machine))
    for document in personal:
        document.data = _within_scope(document, machine)
    personal[:0] = added_documents(machine)
    documents = (*personal, *policy.documents)
    applied = [document for document in documents if not document.ignored]
    effective = merge([*(document.data for document in personal), policy.data])
    for path, restrictive in LOCKS.items():
        if path[0] == "permissions" and any(lookup(doc.data, *path) == restrictive for doc in applied):
            effective = merge([effective, {"permissions": {path[1]: restrictive}}])
    own = merge(document.data for document in personal if document.scope in OWN_SCOPES)
    env = {**machine.env, **_variables(own), **_variables(policy.data)}
    settings = Settings(
        documents=documents,
        effective=effective,
        managed=policy.data,
        rules=tuple(_rules(applied, policy.data)),
        hooks=(),
        problems=tuple(problem for document in documents for problem in document.problems),
        unknowns=tuple(policy.unknowns),
        is_managed=policy.is_present or _has_managed_servers(machine),
        env=env,
    )
    return settings._replace(hooks=tuple(_hooks(machine, settings)))


def command_env(machine: Machine, settings: Settings) -> dict[str, str]:
    """The environment of the commands that Claude Code runs. A project's settings add to it too."""
    return {**machine.env, **_variables(settings.effective)}


def _has_managed_servers(machine: Machine) -> bool:
    counts = machine.version >= Since.MANAGED_MCP_SEATS_SEC_DEFAULT
    return counts and machine.files.is_file(f"{machine.managed_dir}/managed-mcp.json")


def _personal_documents(machine: Machine) -> Iterator[Document]:
    paths: dict[str, Scope] = {f"{machine.config_dir}/settings.json": "user"}
    paths.setdefault(f"{machine.project}/.claude/settings.json", "project")
    paths[f"{machine.project}/.claude/settings.local.json"] = "local"
    if (repository := repository_of(machine)) != machine.home:
        paths[f"{repository}/.claude/settings.local.json"] = "local"
    for path, scope in paths.items():
        if document := read_file(machine.files, path, scope, machine.version):
            yield document
    if document := flag_document(machine):
        yield document


def _within_scope(document: Document, machine: Machine) -> dict[str, Json]:
    """The settings of a file that is not managed, without those that its scope may not set."""
    not_allowed = MANAGED_ONLY if document.scope in OWN_SCOPES else MANAGED_ONLY | NOT_FROM_PROJECTS
    data = {key: value for key, value in document.data.items() if key not in not_allowed}
    may_not_turn_on = document.scope == "project" and machine.version >= Since.PROJECTS_CANNOT_TURN_HOOKS_ON
    if may_not_turn_on and data.get("disableAllHooks") is False:
        del data["disableAllHooks"]
    if document.scope not in OWN_SCOPES and (permissions := data.get("permissions")):
        withheld = {"defaultMode"} if permissions.get("defaultMode") in PERMISSIVE_MODES else set()
        # A person at a terminal gets no further than the trust dialog without accepting it.
        needs_trust = (
            document.scope == "project" and machine.approver != "person" and permissions.keys() & _GRANTS
        )
        if needs_trust and not is_trusted(machine):
            withheld |= _GRANTS
        data["permissions"] = {key: value for key, value in permissions.items() if key not in withheld}
    return data


def _variables(layer: Mapping[str, Json]) -> dict[str, str]:
    return {name: v if isinstance(v, str) else json.dumps(v) for name, v in layer.get("env", {}).items()}


def _rules(documents: list[Document], policy: Mapping[str, Json]) -> Iterator[Rule]:
    for document in documents:
        if document.scope == "managed" or not policy.get("allowManagedPermissionRulesOnly"):
            for decision in _DECISIONS:
                if kept := set(lookup(document.data, "permissions", decision) or ()):
                    for item, text in enumerate(document.written["permissions"][decision]):
                        if isinstance(text, str) and text in kept:
                            yield Rule(decision, text, document.scope, document, item)


def _hooks(machine: Machine, settings: Settings) -> Iterator[SettingsHook]:
    lock = hooks_lock(machine, settings)
    for document in settings.applied():
        if document.scope == "managed":
            yield from () if lock and lock.kind == "total" else document.hooks
        elif not lock and not comes_only_from_plugins(settings, "hooks"):
            yield from document.hooks
