"""Takes a snapshot: audits the machine, and keeps what the audit looked at."""

import codecs
import json
import os
import plistlib
import posixpath
import re
import socket
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from authz.agents.claude.policies import ClaudeCode
from authz.analysis.audit.context import Context
from authz.analysis.audit.mcp_servers import servers_digest
from authz.analysis.audit.registry import run_audits
from authz.analysis.fleet.format import FORMAT, KEPT_FIELDS, Content, Entry, Snapshot
from authz.analysis.fleet.scrubbing import KEPT_VARIABLES, scrub_code, scrub_json, scrub_text
from authz.policy.deployed import COPIES, OLD_RECEIPT, parse_set
from authz.policy.project import find_project
from authz.policy.sources import Source, survey
from authz.version import __version__
from chain import jsontext, layout
from chain.errors import InputError
from chain.files import Files
from chain.machine import Machine
from chain.plugins import Plugin
from chain.settings import Document
from chain.settings.reading import MAX_SETTINGS_BYTES, decode
from chain.settings.registry import KEY

#: Stands for the user's name, so that machines that differ only in it have the same snapshot.
_USER = "user"
_HIVES = {"mdm": "HKEY_LOCAL_MACHINE", "user-registry": "HKEY_CURRENT_USER"}


class _RecordingFiles(Files):
    """Wraps a machine's files, and records which are looked at and which are read."""

    __slots__ = ("_inner", "looked_at", "orders", "was_read")

    def __init__(self, inner: Files) -> None:
        super().__init__({}, inner.system)
        self._inner = inner
        self.looked_at: set[str] = set()
        self.was_read: set[str] = set()
        self.orders: dict[str, tuple[str, ...]] = {}

    def resolve(self, path: str) -> str:
        self.looked_at.add(self.absolute(path))
        return self._inner.resolve(path)

    def host_path(self, path: str) -> Path | None:
        self.looked_at.add(self.absolute(path))
        return self._inner.host_path(path)

    def stat(self, path: str) -> os.stat_result | None:
        self.looked_at.add(self.absolute(path))
        if (status := self._inner.stat(path)) and status.st_size > MAX_SETTINGS_BYTES:
            self.was_read.add(self.resolve(path))  # A settings file is then refused unread.
        return status

    def read(self, path: str) -> bytes | None:
        self.was_read.add(self.resolve(path))
        return self._inner.read(path)

    def list(self, path: str, *, as_stored: bool = False) -> tuple[str, ...]:
        names = self._inner.list(path, as_stored=as_stored)
        self.looked_at.update(self.absolute(f"{path}/{name}") for name in ("", *names))
        if as_stored and names:
            self.orders[self.resolve(path)] = tuple(filter(_is_storable, names))
        return names


class _RecordingContext(Context):
    def __init__(self, machine: Machine, watched: _RecordingFiles) -> None:
        super().__init__(machine._replace(files=watched))
        self._unwatched = machine.files

    @property
    def unrecorded(self) -> Machine:
        return self.machine._replace(files=self._unwatched)


def take_snapshot(machine: Machine, name: str) -> Snapshot:
    """What an audit needs from `machine`, without secrets and without the user's name."""
    if machine.drafts or machine.server_managed or machine.is_empty:
        hint = "Leave out --managed and --server-managed. `lastword audit --managed` checks a draft."
        raise InputError("a snapshot is of a machine as it stands", hint=hint)
    if machine.flag_settings or machine.host_policy or machine.added_dirs:
        hint = "Leave out --settings, --managed-settings and --add-dir. `lastword audit` takes them."
        raise InputError("a snapshot is of a machine, and not of one session's settings", hint=hint)
    watched = _RecordingFiles(machine.files)
    with _RecordingContext(machine, watched) as context:
        run_audits(context)
        deployment, cedar = context.deployment, set(_cedar_files(context.machine))
        assert deployment
        plugins = [mod.plugin for mod in context.lineup.mods]
        plugins += (each.plugin for each in context.lineup.excluded if each.plugin)
        code = {
            watched.resolve(f"{plugin.root}/{file}")
            for plugin in plugins
            if plugin.module
            for file in context.source(plugin).files
        }
        policies = dict(
            _policy_files(context.settings.documents, machine, sensitive := _sensitive_options(plugins))
        )
    entries = dict(_entries(machine.files, ["/", machine.home, machine.project, *sorted(watched.looked_at)]))
    for path in (watched.was_read | code) & entries.keys():
        entries[path] = _with_text(entries[path], path, machine.files, sensitive, is_code=path in code)
    for path in cedar & entries.keys():
        entries[path] = _with_policy(entries[path], path, machine.files)
    for path in watched.orders.keys() & entries.keys():
        entries[path] = entries[path].model_copy(update={"order": watched.orders[path]})
    for path, text in policies.items():
        entries.setdefault(posixpath.dirname(path), Entry(mode=stat.S_IFDIR | 0o755))
        entries[path] = entries.get(path, Entry(mode=stat.S_IFREG | 0o644)).model_copy(update={"text": text})
    content = Content(
        system=machine.os,
        home=machine.home,
        project=machine.project,
        version=str(machine.version),
        env={key: value for key, value in sorted(machine.env.items()) if KEPT_VARIABLES.fullmatch(key)},
        entries=dict(sorted(entries.items())),
        has_policies=True,
        **{field: getattr(machine, field) for field in KEPT_FIELDS},
    )
    faults = (fault._replace(message=scrub_text(fault.message)) for fault in deployment.faults)
    snapshot = Snapshot(
        lastword_snapshot=FORMAT,
        name=name,
        host=host_name(machine),
        taken=datetime.now(UTC).isoformat(timespec="seconds"),
        lastword_version=__version__,
        deployment=replace(deployment, faults=tuple(faults)),
        mcp_servers=servers_digest(machine),
        machine=content,
    )
    return _anonymous(snapshot)


def host_name(machine: Machine) -> str | None:
    """None for the copy of a machine that does not hold its name."""
    if machine.root is None:
        return socket.gethostname()
    with suppress(OSError, InputError):
        if found := re.search(
            r"^[\w.-]{1,255}(?=\s*$)", decode(machine.files.read("/etc/hostname") or b""), re.M
        ):
            return found[0]
    return None


def _cedar_files(machine: Machine) -> Iterator[str]:
    """The files of every layer of policies, deployed or not."""
    files = machine.files
    for source in survey(ClaudeCode(machine), find_project(files, machine.home, machine.project)):
        if isinstance(source, Source):
            path = files.absolute(source.name)
            folder, in_set, _ = path.partition(f"/{COPIES[0]}/")
            yield from map(files.resolve, [f"{folder}/{name}" for name in COPIES] if in_set else [path])


def _scrubbed_policy(name: str, content: bytes) -> str:
    return (scrub_text if name.lower().endswith(".toml") else scrub_code)(content.decode("utf-8-sig"))


def _with_policy(entry: Entry, path: str, files: Files) -> Entry:
    try:
        content = files.read(path) or b""
        if path.endswith(COPIES) and (found := parse_set(content)):
            scrubbed = {name: _scrubbed_policy(name, each).encode() for name, each in found.files.items()}
            update = {"text": found._replace(files=scrubbed).to_bytes(sealed=False).decode()}
        else:
            update = {"text": _scrubbed_policy(path, content)}
    except OSError:
        update = {"fault": "denied"}
    except InputError:
        update = {"fault": "too-large"}
    except UnicodeDecodeError:
        update = {"fault": "not-utf-8"}
    return entry.model_copy(update={**update, "policy": True})


def _entries(files: Files, paths: Iterable[str]) -> Iterator[tuple[str, Entry]]:
    """An entry for each path that exists, for each folder above it, and for where each link leads."""
    pending, seen = list(paths), set()
    top = files.stat("/")
    while pending:
        if (path := pending.pop()) in seen or not _is_storable(path):
            continue
        seen.add(path)
        folder, name = posixpath.split(path)
        pending.append(folder)
        with suppress(OSError):
            real, place = files.resolve(path), posixpath.join(files.resolve(folder), name)
            pending += (real, posixpath.dirname(place))
            if real.lower() != place.lower() and _is_storable(real):
                yield place, Entry(mode=stat.S_IFLNK | 0o777, target=real)
            elif status := files.stat(real):
                # The owner of a machine's copy is recorded as root.
                owner = 0 if top and status.st_uid == top.st_uid else status.st_uid
                group = 0 if top and status.st_gid == top.st_gid else status.st_gid
                yield real, Entry(mode=status.st_mode, owner=owner, group=group)
            elif path == "/":
                yield path, Entry(mode=stat.S_IFDIR | 0o755)


def _is_storable(path: str) -> bool:
    return not re.search(r"[\x00\\\ud800-\udfff]", path)


def _with_text(entry: Entry, path: str, files: Files, sensitive: frozenset[str], *, is_code: bool) -> Entry:
    """The entry with the file's text, scrubbed as its kind of file needs."""
    try:
        content = files.read(path)
    except OSError as error:
        return entry.model_copy(update={"fault": "denied"} if isinstance(error, PermissionError) else {})
    except InputError:
        return entry.model_copy(update={"fault": "too-large"})
    # A receipt quotes whole settings files.
    if content is None or path.lower().endswith((".reg", ".plist", f"/lastword/{OLD_RECEIPT}")):
        return entry
    text = decode(content)
    if is_code:
        text = scrub_json(text) if path.endswith(".json") else scrub_code(text)
    elif path.endswith("/.claude.json"):
        text = _trust_only(text)
    elif len(content) > MAX_SETTINGS_BYTES:
        return entry.model_copy(update={"fault": "too-large"})
    elif ".json" in posixpath.basename(path) or text.lstrip().startswith("{"):
        text = scrub_json(text, sensitive)
    elif text.encode() != content.removeprefix(codecs.BOM_UTF8):  # As a hook's compiled program.
        return entry.model_copy(update={"fault": "not-utf-8"})
    else:
        text = scrub_text(text)
    return entry.model_copy(update={"text": text, "code": is_code})


def _trust_only(text: str) -> str:
    """`.claude.json` holds the account, servers' credentials and history. An audit reads only trust."""
    try:
        projects = jsontext.lookup(jsontext.parse(text), "projects")
    except ValueError:
        return "{}"
    accepted = {"hasTrustDialogAccepted": True}
    records = projects.items() if isinstance(projects, dict) else ()
    trusted = {path: accepted for path, record in records if jsontext.lookup(record, *accepted) is True}
    return json.dumps({"projects": trusted})


def _policy_files(
    documents: Iterable[Document], machine: Machine, sensitive: frozenset[str]
) -> Iterator[tuple[str, str]]:
    """Policy from a plist or the registry, written out afresh, since neither can be scrubbed in place."""
    for document in documents:
        if document.scope != "managed" or document.source not in _HIVES:
            continue
        is_broken = any(problem.effect in ("refused", "ignored") for problem in document.problems)
        text = "broken" if is_broken else scrub_json(json.dumps(document.written, default=str), sensitive)
        if machine.os == "macos":
            plist = text if is_broken else plistlib.dumps(json.loads(text), sort_keys=False).decode()
            yield machine.files.resolve(document.file), plist
        else:
            value = json.dumps(text)
            yield (
                f"/c/{_HIVES[document.source]}.reg",
                f'[{_HIVES[document.source]}\\{KEY}]\n"Settings"={value}\n',
            )


def _sensitive_options(plugins: Iterable[Plugin]) -> frozenset[str]:
    return frozenset(
        name
        for plugin in plugins
        for name, declared in plugin.manifest.get("userConfig", {}).items()
        if jsontext.lookup(declared, "sensitive") is True
    )


def _anonymous(snapshot: Snapshot) -> Snapshot:
    """The snapshot with the user's name replaced wherever a path spells out their home."""
    content = snapshot.machine
    folder, user = posixpath.split(content.home)
    if folder != layout.HOMES[content.system] or any(
        path.startswith(f"{folder}/{_USER}/") for path in content.entries
    ):
        return snapshot
    homes = rf"(?:{posixpath.basename(folder)}|Managed Preferences)"
    spelled = re.compile(rf"([\\/]{homes}[\\/]+){re.escape(user)}(?![\w.-])")
    return Snapshot.model_validate_json(spelled.sub(rf"\g<1>{_USER}", snapshot.model_dump_json()))
