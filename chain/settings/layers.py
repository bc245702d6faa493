"""The layers of settings, and what is in force once they are merged."""

import json

from chain.errors import Place
from chain.files import read_limited
from chain.jsontext import JsonText, parse
from chain.machine import Machine
from chain.settings.model import Document, Problem, Rule, Settings, SettingsHook, lookup
from chain.trace import Json


def merge(weak: Json, strong: Json) -> Json:
    if isinstance(weak, dict) and isinstance(strong, dict):
        return {**weak, **{key: merge(weak.get(key), value) for key, value in strong.items()}}
    if isinstance(weak, list) and isinstance(strong, list):
        return weak + strong
    return strong


def load_settings(machine: Machine) -> Settings:
    """Read every layer of a machine's settings."""
    files, folder = machine.files, machine.managed_dir
    drop_ins = [n for n in files.list(f"{folder}/managed-settings.d") if n.endswith(".json") and n[0] != "."]
    managed = [f"{folder}/managed-settings.json", *(f"{folder}/managed-settings.d/{n}" for n in drop_ins)]
    paths = [
        ("user", f"{machine.config_dir}/settings.json"),
        ("project", f"{machine.project}/.claude/settings.json"),
        ("local", f"{machine.project}/.claude/settings.local.json"),
        *(("managed", path) for path in managed if not machine.drafts),
    ]
    found = [(Document(s, p, files.host_path(p)), files.read(p)) for s, p in paths]
    found += [(Document("managed", str(p), p), read_limited(p)) for p in machine.drafts]
    documents, problems, effective, policy = [], [], {}, {}
    for document, content in found:
        if content is None:
            continue
        documents.append(document)
        document.text = content.decode("utf-8-sig", "replace")
        try:
            document.data = document.written = parse(document.text.strip() or "{}")
            document.json = JsonText(document.text)
        except json.JSONDecodeError as error:
            document.ignored = error.msg
            effect = "refused" if document.scope == "managed" else "ignored"
            problems.append(
                Problem(effect, error.msg, Place(document.file, error.lineno, error.colno), "", document)
            )
        effective = merge(effective, document.data)
        if document.scope == "managed":
            policy = merge(policy, document.data)
    rules = [
        Rule(decision, text, d.scope, d, item)
        for d in documents
        if d.scope == "managed" or not policy.get("allowManagedPermissionRulesOnly")
        for decision in ("deny", "ask", "allow")
        for item, text in enumerate(lookup(d.data, "permissions", decision) or ())
    ]
    hooks = [
        SettingsHook(event, group.get("matcher", ""), handler, d.scope, d, ("hooks", event, g, "hooks", h))
        for d in documents
        if not policy.get("disableAllHooks")
        if d.scope == "managed"
        or not (
            policy.get("allowManagedHooksOnly")
            or effective.get("disableAllHooks")
            or machine.bare
            or machine.safe_mode
        )
        for event, groups in d.data.get("hooks", {}).items()
        for g, group in enumerate(groups)
        for h, handler in enumerate(group["hooks"])
    ]
    return Settings(
        tuple(documents), effective, policy, tuple(rules), tuple(hooks), tuple(problems), (), bool(policy)
    )
