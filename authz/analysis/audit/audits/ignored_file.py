"""Claude Code refuses to start on a settings file, or passes over all of it.

Causes: one wrong value, a stronger managed source, a name like `managed-settings.d/10.conf`, a broken link,
or a root-only mode. High; info for a name like `.bak`. Medium for an empty managed file, and for settings
that files cannot show, such as a `policyHelper`'s.
"""

import posixpath
import stat
from collections.abc import Iterator
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path

from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Finding
from authz.analysis.audit.keys.misplaced import affects_security
from authz.analysis.audit.keys.repair import repair
from chain.errors import InputError, Place
from chain.files import Files
from chain.jsontext import parse
from chain.machine import Machine
from chain.settings.managed import DROP_INS, is_drop_in
from chain.settings.reading import decode

_RENAME = "Give it a name that ends in `.json` and has no leading dot."
#: Names under which people and package managers disable a file on purpose.
_DISABLED_SUFFIXES = (
    "~",
    ".bak",
    ".backup",
    ".disabled",
    ".example",
    ".off",
    ".old",
    ".orig",
    ".sample",
    ".dpkg-old",
    ".rpmsave",
)


def audit(context: Context) -> Iterator[Finding]:
    settings = context.settings
    for problem in settings.problems:
        if problem.effect in ("refused", "ignored") and problem.document.ignored:
            fix, edits = repair(problem, context.machine.version)
            yield Finding("high", problem.message, problem.place, fix, edits=edits)
    for unknown in settings.unknowns:
        place = settings.place("policyHelper") or settings.place("policyHelpers")
        fix = "Audit the settings that are really delivered, with --managed or --server-managed."
        yield Finding("medium", f"What is in force is unknown. {unknown}", place, fix, confirmed=False)
    if not settings.is_managed and not settings.refusal:
        for document in settings.applied("managed"):
            yield Finding(
                "medium",
                "This file sets no policy, so the machine counts as unmanaged and sec-default is not seated.",
                Place(document.file, 1, 1),
                "Put a setting in it. `lastword init` writes a start.",
            )
    for draft in context.machine.drafts:
        yield from _misnamed_drop_ins(draft)
    if not context.machine.drafts:
        yield from _never_read(context.machine)
        yield from _broken_links(context.machine)
    for document in settings.applied("managed"):
        if document.source == "file" and _is_private(context.machine, document.file):
            yield Finding(
                "high",
                "Only its owner can read this file, and for everyone else Claude Code starts without it.",
                Place(document.file, 1, 1),
                "Let every user read it: `chmod a+r`.",
            )


def _is_private(machine: Machine, file: str) -> bool:
    if machine.drafts or machine.os == "windows":
        return False
    own, folder = machine.files.stat(file), machine.files.stat(posixpath.dirname(file))
    # Where the folder is closed too, it is more likely a copy made under a strict umask.
    return bool(
        own and folder and folder.st_mode & stat.S_IROTH and not own.st_mode & (stat.S_IRGRP | stat.S_IROTH)
    )


def _never_read(machine: Machine) -> Iterator[Finding]:
    files, folder = machine.files, machine.managed_dir
    main = f"{folder}/managed-settings.json"
    unread = {
        f"{machine.config_dir}/managed-settings.json": f"Move it to {files.shown(main)}.",
        f"{machine.project}/.claude/managed-settings.json": f"Move it to {files.shown(main)}.",
        "/c/ProgramData/ClaudeCode/managed-settings.json": f"Move it to {files.shown(main)}.",
    }
    for name in _names(files, folder):
        if name != "managed-settings.json":
            unread[f"{folder}/{name}"] = f"Name it managed-settings.json, or move it into {DROP_INS}."
    for name in filterfalse(is_drop_in, _names(files, f"{folder}/{DROP_INS}")):
        unread[f"{folder}/{DROP_INS}/{name}"] = _RENAME
    for path, fix in unread.items():
        if _holds_settings(files, path) and files.resolve(path) != files.resolve(main):
            yield _unread_file(posixpath.basename(path), files.shown(path), fix)


def _misnamed_drop_ins(draft: Path) -> Iterator[Finding]:
    files = Files({"/": draft / DROP_INS})
    for name in filterfalse(is_drop_in, _names(files, "/")):
        if _holds_settings(files, f"/{name}"):
            yield _unread_file(name, str(draft / DROP_INS / name), _RENAME)


def _unread_file(name: str, file: str, fix: str) -> Finding:
    message = f"Claude Code never reads `{name}` here, so none of its settings apply."
    return Finding("info" if name.endswith(_DISABLED_SUFFIXES) else "high", message, Place(file, 1, 1), fix)


def _broken_links(machine: Machine) -> Iterator[Finding]:
    """Claude Code takes a link to nothing for no file. In a copy, it may lead to what was not copied."""
    files, folder = machine.files, machine.managed_dir
    drop_ins = [f"{DROP_INS}/{name}" for name in _names(files, f"{folder}/{DROP_INS}") if is_drop_in(name)]
    for path in (f"{folder}/{name}" for name in ("managed-settings.json", DROP_INS, *drop_ins)):
        with suppress(OSError):  # A loop is reported where the file is read.
            parent, name = posixpath.split(path)
            target = files.resolve(path)
            if target != posixpath.join(files.resolve(parent), name) and not files.exists(path):
                yield Finding(
                    "high",
                    f"This is a link to `{files.shown(target)}`, which is missing, so it sets no policy.",
                    Place(files.shown(path)),
                    "Restore that file. If this is a copy of a machine, copy that file too.",
                )


def _names(files: Files, folder: str) -> tuple[str, ...]:
    with suppress(OSError):
        return files.list(folder)
    return ()


def _holds_settings(files: Files, path: str) -> bool:
    with suppress(OSError, ValueError, InputError):
        written = parse(decode(files.read(path) or b""))
        return isinstance(written, dict) and any(affects_security((key,)) for key in written)
    return False
