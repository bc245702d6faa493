"""The deny and ask rules of settings files, and what in those files cannot be read as one."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from authz.analysis.importing.convert import Left
from chain.errors import InputError
from chain.machine import Machine
from chain.permissions.rulebook import OBJECTIONS
from chain.settings.documents import Document, Rule, Scope
from chain.settings.layers import load_settings
from chain.settings.reading import read_draft


def rules_in_files(names: Sequence[str], scope: Scope | None, machine: Machine) -> Iterator[Rule | Left]:
    """With no `scope`, any file but this user's own counts as a project's. Raises InputError."""
    users = machine.files.host_path(f"{machine.config_dir}/settings.json")
    for path in map(Path, names):
        document = read_draft(path, "file", machine.version)
        if document.ignored and not document.written:
            problem = document.problems[0]
            raise InputError(document.ignored, hint=problem.hint, place=problem.place)
        is_users = users is not None and users.resolve() == path.resolve()
        yield from _rules_of(document, scope or ("user" if is_users else "project"))


def rules_of_machine(machine: Machine, scope: Scope | None) -> Iterator[Rule | Left]:
    """Only those in force are converted: another would stop what runs today."""
    settings = load_settings(machine)
    in_force = set(settings.rules)
    for document in (each for each in settings.documents if scope in (None, each.scope)):
        if document.ignored:
            yield Left("", document.place(), f"Claude Code ignores this file: {document.ignored}")
            continue
        for each in _rules_of(document, document.scope):
            is_idle = isinstance(each, Rule) and each not in in_force
            yield Left(each.text, each.place, "it is not in force on this machine") if is_idle else each


def _rules_of(document: Document, scope: Scope) -> Iterator[Rule | Left]:
    permissions = document.written.get("permissions", {})
    for key in (key for key in OBJECTIONS if key in document.written):
        yield Left(key, document.place(key), "it does nothing outside `permissions`")
    if not isinstance(permissions, dict):
        yield Left("permissions", document.place("permissions"), "it is not an object")
        return
    for decision in OBJECTIONS:
        if not isinstance(texts := permissions.get(decision, []), list):
            yield Left(decision, document.place("permissions", decision), "it is not a list")
            continue
        for item, text in enumerate(texts):
            rule = Rule(decision, text, scope, document, item)
            yield rule if isinstance(text, str) else Left(json.dumps(text), rule.place, "it is not text")
