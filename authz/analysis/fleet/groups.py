"""Audits a folder of snapshots, and groups the machines that have the same chain and findings."""

import hashlib
from collections.abc import Hashable, Iterable, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import SEVERITIES, Finding
from authz.analysis.audit.ignores import Ignore
from authz.analysis.audit.registry import all_audits, run_audits
from authz.analysis.audit.report import Report, report_of
from authz.analysis.fleet.format import Content, read_snapshot
from authz.analysis.fleet.restore import CodeStore
from chain.errors import InputError
from chain.machine import Machine
from chain.mods.host import Host
from chain.mods.source import ModSource
from chain.plugins import Excluded, Plugin
from chain.settings.managed import holds_policy

#: The audits that run mods or try many calls, and the keys of personal settings that they depend on.
_COSTLY = (
    "ask-auto-answered", "deny-overridable", "double-prompt", "evadable-rule", "guard-bypassed",
    "guard-fails-open",
)  # fmt: skip
_RELEVANT_KEYS = (
    "permissions",
    "hooks",
    "disableAllHooks",
    "disableAutoMode",
    "sandbox",
    "useAutoModeDuringPlan",
)
_SYSTEM_FOLDERS = ("etc/claude-code", "Library/Application Support", "Program Files")


class Group(NamedTuple):
    """Machines that audit alike. The report's places are those of the first."""

    machines: list[str]
    report: Report


class Fleet(NamedTuple):
    #: The largest first.
    groups: list[Group]
    #: The snapshots that could not be audited.
    damaged: list[InputError]


class _Shared(NamedTuple):
    """What a fleet's machines have in common, so that a mod is read once and a chain is loaded once."""

    host: Host
    sources: dict[Hashable, ModSource]
    refusals: dict[str, tuple[Excluded, ...]]


class _FleetContext(Context):
    """One machine of a fleet."""

    def __init__(self, machine: Machine, fleet: _Shared) -> None:
        super().__init__(machine)
        self._fleet = fleet

    @cached_property
    def host(self) -> Host:
        return self._fleet.host

    @cached_property
    def refused(self) -> tuple[Excluded, ...]:
        mods = [(mod.plugin.id, mod.tier, mod.plugin.module, mod.plugin.options) for mod in self.lineup.mods]
        if (key := ascii((mods, self.machine.version, self.settings.managed))) not in self._fleet.refusals:
            self._fleet.refusals[key] = super().refused
        return self._fleet.refusals[key]

    def source(self, plugin: Plugin) -> ModSource:
        if (key := (plugin.id, plugin.module)) not in self._fleet.sources:
            self._fleet.sources[key] = super().source(plugin)
        return self._fleet.sources[key]


def snapshots_in(path: Path) -> list[Path]:
    """The snapshot at `path`, or every `.json` file under it."""
    if path.is_file():
        return [path]
    if holds_policy(path) or any((path / folder).is_dir() for folder in _SYSTEM_FOLDERS):
        hint = "Give a machine's copy with --root, and a folder of managed settings with --managed."
        raise InputError(f"`{path}` is not a folder of snapshots", hint=hint)
    found = sorted(file for file in path.rglob("*") if file.suffix.lower() == ".json" and file.is_file())
    if not found:
        problem = "holds no `.json` file" if path.is_dir() else "does not exist"
        raise InputError(f"`{path}` {problem}", hint="Give a folder of files made by `lastword snapshot`.")
    return found


def audit_fleet(paths: Iterable[Path], ignores: Sequence[Ignore] = ()) -> Fleet:
    """Audit each distinct machine once. A damaged snapshot is listed, and stops nothing."""
    groups: dict[Hashable, Group] = {}
    by_digest: dict[bytes, Group] = {}
    costly: dict[bytes, list[Finding]] = {}
    damaged = []
    with ExitStack() as stack:
        stack.enter_context(store := CodeStore())
        shared = _Shared(stack.enter_context(Host()), {}, {})
        for path in paths:
            try:
                snapshot = read_snapshot(path)
                if (digest := _digest(snapshot.machine)) not in by_digest:
                    with _FleetContext(store.machine(snapshot.machine), shared) as member:
                        found = _findings(member, snapshot.machine, costly)
                        report = report_of(member, ignores, found)._replace(host_paths={})
                    by_digest[digest] = groups.setdefault(_group_key(report), Group([], report))
                by_digest[digest].machines.append(snapshot.name)
            except InputError as error:
                damaged.append(
                    error if str(path) in str(error) else InputError(f"{path}: {error}", hint=error.hint)
                )
            except OSError as error:
                damaged.append(
                    InputError(f"{path}: {error.strerror}", hint="Check the file, or take it again.")
                )
    return Fleet(sorted(groups.values(), key=lambda group: -len(group.machines)), damaged)


def _findings(member: Context, content: Content, costly: dict[bytes, list[Finding]]) -> list[Finding]:
    """Machines that differ only in settings such as a theme share the work of the costly audits."""
    personal = [document for document in member.settings.documents if document.scope != "managed"]
    paths = {member.machine.files.resolve(document.file) for document in personal}
    rest = {path: entry for path, entry in content.entries.items() if path not in paths}
    relevant = (
        [(mod.plugin.id, mod.tier, mod.plugin.root, mod.plugin.options) for mod in member.lineup.mods],
        [(document.file, [document.data.get(key) for key in _RELEVANT_KEYS]) for document in personal],
        [rule.place for rule in member.settings.rules] + [hook.place for hook in member.hooks],
    )
    key = _digest(content.model_copy(update={"entries": rest})) + ascii(relevant).encode()
    if key not in costly:
        costly[key] = run_audits(member, *_COSTLY)
    cheap = run_audits(member, *(audit.id for audit in all_audits() if audit.id not in _COSTLY))
    return sorted([*costly[key], *cheap], key=lambda finding: -SEVERITIES.index(finding.severity))


def _digest(content: Content) -> bytes:
    return hashlib.sha256(content.model_dump_json().encode()).digest()


def _group_key(report: Report) -> Hashable:
    """Lines and columns do not count, so that a reformatted file makes no new group."""
    findings = frozenset((each.id, each.severity, each.message) for each in report.findings)
    return tuple((mod.id, mod.tier) for mod in report.chain), report.refusal is None, findings
