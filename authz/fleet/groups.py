"""Audits a folder of snapshots, and groups the machines that have the same chain and findings."""

import hashlib
from collections.abc import Hashable, Iterable, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from authz.audit.context import Context
from authz.audit.ignores import Ignore
from authz.audit.report import Report, report_of
from authz.fleet.format import Content, read_snapshot
from authz.fleet.replay import CodeStore
from chain.errors import InputError
from chain.machine import Machine
from chain.mods.host import Host
from chain.mods.source import ModSource
from chain.plugins import Plugin


class Group(NamedTuple):
    """Machines that audit alike. The report's places are those of the first."""

    machines: list[str]
    report: Report


class Fleet(NamedTuple):
    #: The largest first.
    groups: list[Group]
    #: The snapshots that could not be audited.
    damaged: list[InputError]


class _Member(Context):
    """One machine of a fleet. They all share one host for mods, and each mod's source is read once."""

    def __init__(self, machine: Machine, host: Host, sources: dict[Hashable, ModSource]) -> None:
        super().__init__(machine)
        self._fleets_host, self._fleets_sources = host, sources

    @cached_property
    def host(self) -> Host:
        return self._fleets_host

    def source(self, plugin: Plugin) -> ModSource:
        if (key := (plugin.id, plugin.module)) not in self._fleets_sources:
            self._fleets_sources[key] = super().source(plugin)
        return self._fleets_sources[key]


def snapshots_in(path: Path) -> list[Path]:
    """The snapshot at `path`, or every `.json` file under it."""
    if path.is_file():
        return [path]
    found = sorted(file for file in path.rglob("*") if file.suffix.lower() == ".json" and file.is_file())
    if not found:
        problem = "holds no `.json` file" if path.is_dir() else "does not exist"
        raise InputError(f"`{path}` {problem}", hint="Give a folder of files made by `lastword snapshot`.")
    return found


def audit_fleet(paths: Iterable[Path], ignores: Sequence[Ignore] = ()) -> Fleet:
    """Audit each distinct machine once. A damaged snapshot is listed, and stops nothing."""
    groups: dict[Hashable, Group] = {}
    by_digest: dict[bytes, Group] = {}
    sources: dict[Hashable, ModSource] = {}
    damaged = []
    with ExitStack() as stack:
        stack.enter_context(store := CodeStore())
        host = stack.enter_context(Host())
        for path in paths:
            try:
                snapshot = read_snapshot(path)
                if (digest := _digest(snapshot.machine)) not in by_digest:
                    with _Member(store.machine(snapshot.machine), host, sources) as member:
                        report = report_of(member, ignores)._replace(host_paths={})
                    by_digest[digest] = groups.setdefault(_likeness(report), Group([], report))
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


def _digest(content: Content) -> bytes:
    return hashlib.sha256(content.model_dump_json().encode()).digest()


def _likeness(report: Report) -> Hashable:
    """Lines and columns do not count, so that a reformatted file makes no new group."""
    findings = frozenset((each.id, each.severity, each.message) for each in report.findings)
    return tuple((seat.id, seat.tier) for seat in report.chain), report.refusal is None, findings
