"""Carrying out a plan on its machine. After every step the machine works, so it may be killed at any."""

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from authz.deploy import locking, transaction, upgrade
from authz.deploy.plan import Plan, Runtime, Write
from authz.deploy.runtime import versions
from authz.deploy.runtime.binaries import read_binary, this_platform
from authz.deploy.runtime.launcher import VERSIONS
from authz.deploy.target import AS_ADMIN, POLICY_STEPS, STEPS, Target
from chain.errors import InputError


@contextmanager
def locked(target: Target) -> Iterator[Path | None]:
    """Keep other deployments out from planning to the end. Gives a folder for scratch files.

    It is None for one who may not write there, who can still learn that nothing needs changing.
    """
    # A container's home may be read-only, with the settings somewhere else.
    locks = [target.lock]
    if target.machine.files.is_dir(target.settings_dir):
        locks.append(f"{target.settings_dir}/{target.lock.rpartition('/')[2]}")
    with ExitStack() as stack:
        for lock in map(target.on_host, locks):
            try:
                stack.enter_context(locking.exclusive(lock))
            except OSError as error:
                if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
                    raise
                continue
            for folder in _written_folders(target):
                transaction.sweep(folder)
            yield lock.parent
            return
        yield None


def apply(plan: Plan) -> None:
    """Change the plan's machine. The settings name the runtime only while it is whole and in place."""
    target, files = plan.target, plan.target.machine.files
    writes = [write for write in plan.writes if write.changes]
    # The receipt is written first and removed last, so that whatever is cut short can be removed.
    receipts = [write for write in writes if write.path in (target.receipt, target.old_receipt)]
    try:
        with transaction.begin(None if target.is_managed else files.stat(target.machine.home)) as changes:
            write = partial(_write, target, changes)
            for each in (each for each in receipts if each.after):
                write(each)
            if plan.runtime_changes and plan.runtime:
                _install(plan.runtime, target.on_host(target.runtime), changes)
            for each in (each for each in writes if each not in receipts):
                write(each)
            for path in plan.dropped:
                changes.remove(target.on_host(path))
            if plan.runtime_changes and not plan.runtime:
                for name in (STEPS, POLICY_STEPS) if target.is_managed else ():
                    changes.remove(target.on_host(f"{target.programs}/{name}"))
                changes.remove(target.on_host(target.runtime))
            for each in (each for each in receipts if not each.after):
                write(each)
    except OSError as error:
        raise InputError(
            f"cannot write {error.filename or 'the deployment'}: {error.strerror}",
            hint=f"Nothing was changed. {advice_on(error, target.is_managed)}".strip(),
        ) from None
    for folder in sorted(plan.folders, reverse=True):
        transaction.remove_if_empty(target.on_host(folder))


def advice_on(error: OSError, needs_admin: bool) -> str:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "Free some space there, and run it again."
    return AS_ADMIN if isinstance(error, PermissionError) and needs_admin else ""


def clean_up(target: Target) -> list[str]:
    """Delete the runtimes that were replaced, but for those that sessions still run, whose names it gives."""
    return [*versions.clean(target.on_host(target.runtime)), *upgrade.finish(target)]


def fill_version(build: Callable[[], versions.Tree], folder: Path) -> None:
    """Write a version, and run its self-test unless it is for another platform."""
    versions.write(build(), folder)
    here = this_platform()
    if (program := read_binary(folder / versions.PROGRAMS[here.system])) and program.runs_on(here):
        versions.self_test(folder)


def mode_of(content: bytes) -> int:
    return 0o755 if content.startswith(b"#!") else 0o644


def stale_files(folder: Path, runtime: Runtime) -> Iterator[Path]:
    """What another release left in the folders of the runtime's own files."""
    for top in {name.partition("/")[0] for name in runtime.files if "/" in name}:
        for path in (folder / top).rglob("*"):
            name = path.relative_to(folder).as_posix()
            if path.is_file() and name not in runtime.files and transaction.SCRATCH not in name:
                yield path


def _install(runtime: Runtime, folder: Path, changes: transaction.Transaction) -> None:
    if runtime.build:
        changes.write_folder(folder / VERSIONS / runtime.name, partial(_fill_and_sync, runtime.build))
    for name, content in runtime.files.items():
        file, mode = folder / name, mode_of(content)
        if not file.is_file() or file.read_bytes() != content or (mode & 1 and not os.access(file, os.X_OK)):
            changes.write(file, content, mode=mode)
    for file in list(stale_files(folder, runtime)):
        changes.remove(file)


def _fill_and_sync(build: Callable[[], versions.Tree], folder: Path) -> None:
    """After a power cut, settings that name an empty runtime would block every call."""
    fill_version(build, folder)
    transaction.sync_tree(folder)


def _write(target: Target, changes: transaction.Transaction, write: Write) -> None:
    if target.machine.files.read(write.path) != write.before:
        raise InputError(f"{write.path} changed meanwhile", hint="Nothing was changed. Run it again.")
    if write.after is None:
        changes.remove(target.on_host(write.path))
    else:
        changes.write(target.on_host(write.path), write.after, private=write.private)


def _written_folders(target: Target) -> set[Path]:
    base = f"{target.settings_dir}/managed-settings.json"
    beside = (target.lock, target.runtime, target.receipt, target.settings_file, base)
    found = {target.on_host(path).parent for path in beside}
    for top in (target.runtime, target.policies):
        for parent, folders, _ in os.walk(target.on_host(top)):
            found.add(Path(parent))
            if Path(parent).name in (VERSIONS, "lib"):
                folders.clear()
    return found
