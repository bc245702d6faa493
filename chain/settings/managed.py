"""The managed sources, and which of them make up the policy."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from chain.errors import InputError
from chain.machine import Machine
from chain.settings.documents import Document, Source
from chain.settings.flags import host_document
from chain.settings.merge import merge, merge_sources, with_strictest_locks
from chain.settings.reading import draft_bytes, read_draft, read_file
from chain.trace import Json
from chain.versions import Since, Version

DROP_INS = "managed-settings.d"

#: Strongest first, each with its name in messages.
_SOURCE_NAMES: dict[Source, str] = {
    "server": "the server-managed settings",
    "mdm": "the device management policy",
    "file": "the managed settings files",
    "host": "the host's managed settings",
    "user-registry": "the user's registry",
}
_MOVE_OR_MERGE = 'Move its keys there, or set `"managedSourcesBehavior": "merge"` there.'
_MERGE_ON_SERVER = (
    'Set `"managedSourcesBehavior": "merge"` there. Keys that are moved there reach every machine and cloud '
    "session, so move none that needs a local file."
)
_NOT_POLICY = {"managedSourcesBehavior", "wslInheritsWindowsSettings"}


class ManagedSettings(NamedTuple):
    """The managed layer. Its documents are weakest first, and shadowed ones are marked as ignored."""

    documents: list[Document]
    data: dict[str, Json]
    is_present: bool
    unknowns: list[str]


def is_drop_in(name: str) -> bool:
    return name.endswith(".json") and not name.startswith(".")


def holds_policy(folder: Path) -> bool:
    """Whether a folder on this host is laid out as the managed settings' folder is."""
    return (folder / "managed-settings.json").is_file() or (folder / DROP_INS).is_dir()


def read_managed(machine: Machine) -> ManagedSettings:
    """Read every managed source, and combine those that Claude Code would."""
    found = list(_drafts(machine) if machine.drafts else _installed(machine))
    server, unknowns = _from_server(machine)
    sourced = {source: [doc for doc in (*found, *server) if doc.source == source] for source in _SOURCE_NAMES}
    documents = [doc for docs in reversed(sourced.values()) for doc in docs]
    by_source = {source: merge(doc.data for doc in docs) for source, docs in sourced.items()}
    present = [source for source, docs in sourced.items() if any(map(has_policy, docs))]
    leading = (data for source, data in by_source.items() if source in present or data.keys() & _NOT_POLICY)
    merges = next(leading, {}).get("managedSourcesBehavior") == "merge"
    merges &= machine.version >= Since.MANAGED_SOURCES_MERGE
    admins: list[Source] = [source for source in present if source != "user-registry"]
    admins = admins if merges else admins[:1]
    host = host_document(machine, _combined(admins, by_source) if admins else None)
    if host and host.data:
        present.insert(0, "host")
    used = admins or present[:1]
    for document in documents:
        if document.source not in used and has_policy(document):
            document.ignore(
                f"{_SOURCE_NAMES[used[0]]} take its place, and only the strongest managed source counts",
                _MERGE_ON_SERVER if used[0] == "server" else _MOVE_OR_MERGE,
                fatal=False,
            )
    data = _combined(used, by_source)
    data.pop("managedSourcesBehavior", None)
    if host:
        documents.insert(0, host)
        data = merge([host.data, data])
        if machine.version >= Since.HOSTS_SET_MORE_LOCKS:
            data = with_strictest_locks(data, [host.data])
    applied = [document for document in documents if document.source in used and not document.ignored]
    _check_version(applied, data, machine.version)
    for document in applied:
        if document.source == used[0] and document.source in ("mdm", "file"):
            unknowns += [
                f"{document.place(key)}: the program named by `{key}` may replace all managed settings."
                for key in ("policyHelper", "policyHelpers")
                if document.data.get(key)
            ]
    return ManagedSettings(documents, data, bool(used), unknowns)


def _combined(used: list[Source], by_source: Mapping[Source, dict[str, Json]]) -> dict[str, Json]:
    sources = [by_source[source] for source in reversed(used)]
    return merge_sources(sources) if len(sources) > 1 else merge(sources)


def has_policy(document: Document) -> bool:
    return not document.ignored and bool(document.written.keys() - _NOT_POLICY)


def _installed(machine: Machine) -> Iterator[Document]:
    files, folder = machine.files, machine.managed_dir
    try:
        names = files.list(f"{folder}/{DROP_INS}")
    except OSError as error:
        names = ()
        unlisted = Document("managed", files.shown(f"{folder}/{DROP_INS}"))
        fatal = not isinstance(error, PermissionError)
        reason = f"it cannot be listed ({error.strerror})"
        yield unlisted.ignore(reason, "Let every user read it.", fatal=fatal)
    drop_ins = [f"{folder}/{DROP_INS}/{name}" for name in names if is_drop_in(name)]
    for path in (f"{folder}/managed-settings.json", *(path for path in drop_ins if not files.is_dir(path))):
        if document := read_file(files, path, "managed", machine.version):
            yield document
    if machine.os == "macos":
        yield from _managed_preferences(machine)
    elif machine.os == "windows" and not machine.is_empty:
        yield from _registry(machine)


def _managed_preferences(machine: Machine) -> Iterator[Document]:
    from chain.settings.plist import DOMAIN, read_plist

    for folder in (posixpath.basename(machine.home), ""):
        path = posixpath.join("/Library/Managed Preferences", folder, f"{DOMAIN}.plist")
        if (content := machine.files.read(path)) is not None:
            document = Document("managed", path, machine.files.host_path(path), "mdm")
            yield read_plist(document, content, machine.version)
            if document.ignored or document.written:
                return


def _registry(machine: Machine) -> Iterator[Document]:
    from chain.settings.registry import KEY, read_export, read_registry

    if machine.root is None:
        yield from read_registry(machine.version)
        return
    # A copy has no registry. An export of it may lie at the top of drive C.
    for name in machine.files.list("/c"):
        content = machine.files.read(f"/c/{name}") if name.lower().endswith(".reg") else None
        if content and KEY.lower().encode() in content.replace(b"\0", b"").lower():
            yield from read_export(machine.files.shown(f"/c/{name}"), content, machine.version)


def _drafts(machine: Machine) -> Iterator[Document]:
    for path in machine.drafts:
        if path.is_dir():
            yield from (read_draft(file, "file", machine.version) for file in _files_in(path))
        elif path.suffix.lower() == ".reg":
            from chain.settings.registry import read_export

            yield from read_export(str(path), draft_bytes(path), machine.version)
        elif path.suffix.lower() in (".plist", ".mobileconfig"):
            from chain.settings.plist import read_plist

            yield read_plist(Document("managed", str(path), path, "mdm"), draft_bytes(path), machine.version)
        else:
            yield read_draft(path, "file", machine.version)


def _files_in(folder: Path) -> list[Path]:
    drop_ins = sorted(path for path in (folder / DROP_INS).glob("*") if is_drop_in(path.name))
    if files := [path for path in (folder / "managed-settings.json", *drop_ins) if path.is_file()]:
        return files
    raise InputError(
        f"{folder} holds neither managed-settings.json nor a drop-in",
        hint="Give the file, or the folder that holds it.",
    )


def _from_server(machine: Machine) -> tuple[list[Document], list[str]]:
    if machine.server_managed:
        return [read_draft(machine.server_managed, "server", machine.version)], []
    path = f"{machine.config_dir}/remote-settings.json"
    cache = None if machine.drafts else read_file(machine.files, path, "managed", machine.version)
    if cache is None or not has_policy(cache):
        return [], []
    if machine.team_login:
        cache.source = "server"
        return [cache], []
    return [], [
        f"{cache.file} caches server-managed settings, which replace all others if the login is the "
        "organization's. Give --team-login to apply them."
    ]


def _check_version(documents: list[Document], policy: Mapping[str, Json], version: Version) -> None:
    for key, side in (("requiredMinimumVersion", "older"), ("requiredMaximumVersion", "newer")):
        if not (document := next((doc for doc in reversed(documents) if key in doc.data), None)):
            continue
        if (limit := required_version(policy, key)) is None:
            message = f"`{key}` is not a version in three parts, so Claude Code does not enforce it."
            document.report("dropped", message, f"Write it like `{version}`.", (key,))
        elif version != limit and (version > limit) == (side == "newer"):
            message = f"Claude Code {version} does not start: it is {side} than `{key}`, {limit}."
            document.report("refused", message, "Install a release that the policy admits.", (key,))


def required_version(policy: Mapping[str, Json], key: str) -> Version | None:
    """The limit that `requiredMinimumVersion` or `requiredMaximumVersion` sets, if it sets one."""
    found = re.fullmatch(r"\s*v?(\d{1,6}\.\d{1,6}\.\d{1,6})([-+]\S+)?\s*", policy.get(key, ""))
    return Version.parse(found[1]) if found else None
