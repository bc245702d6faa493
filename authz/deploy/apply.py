"""Carrying out a plan: on its machine, or into a bundle for other machines."""

import compileall
import os
import shutil
from contextlib import suppress
from functools import partial
from importlib.util import cache_from_source
from pathlib import Path
from py_compile import PycInvalidationMode

from authz.agents.claude.backstop_hook import BACKSTOP
from authz.deploy import transaction
from authz.deploy.plan import Plan, Tree
from authz.deploy.runtime import DENO
from chain.errors import InputError


def apply(plan: Plan) -> None:
    """Change the plan's machine. The settings name the runtime only while it is whole and in place."""
    target, files = plan.target, plan.target.machine.files

    def on_host(path: str) -> Path:
        if (found := files.host_path(path)) is None:
            raise InputError(f"{path} cannot be reached", hint="Look for a link that leads to itself.")
        return found

    try:
        with transaction.begin(None if target.is_managed else files.stat(target.machine.home)) as changes:
            if plan.runtime_changes and plan.runtime is not None:
                changes.write_folder(on_host(target.runtime), partial(_install, plan.runtime))
            for write in (write for write in plan.writes if write.changes):
                if files.read(write.path) != write.before:
                    raise InputError(
                        f"{write.path} changed meanwhile", hint="Nothing was changed. Run it again."
                    )
                if write.after is None:
                    changes.remove(on_host(write.path))
                else:
                    changes.write(on_host(write.path), write.after, private=write.private)
            if plan.runtime_changes and plan.runtime is None:
                changes.remove(on_host(target.runtime))
    except OSError as error:
        advice = "Run it with sudo." if isinstance(error, PermissionError) and target.is_managed else ""
        raise InputError(
            f"cannot write {error.filename or 'the deployment'}: {error.strerror}",
            hint=f"Nothing was changed. {advice}".strip(),
        ) from None
    for folder in sorted(plan.folders, reverse=True):
        transaction.remove_if_empty(on_host(folder))


def write_bundle(plan: Plan, folder: Path) -> None:
    """Write the deployment as a tree to be copied onto `/`."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder", hint="Give --out a new one.")

    def fill(root: Path) -> None:
        _install(plan.runtime or {}, root / plan.target.runtime.lstrip("/"), portable=True)
        for write in plan.writes:
            if write.after is not None:
                (file := root / write.path.lstrip("/")).parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(write.after)
                file.chmod(0o600 if write.private else 0o644)

    with transaction.begin() as changes:
        changes.write_folder(folder.resolve(), fill)


def _install(tree: Tree, folder: Path, *, portable: bool = False) -> None:
    """Write the runtime with its bytecode, which the users who run it may not write."""
    for name, source in tree.items():
        (file := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(source, bytes):
            file.write_bytes(source)
            file.chmod(0o755 if name == BACKSTOP else 0o644)
            continue
        status = source.stat()
        shutil.copyfile(source, file)
        if name == DENO:
            file.chmod(0o755)
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
        if file.suffix == ".py" and not portable:
            # Bytecode that is at hand saves compiling; any that is stale is replaced below.
            (cached := Path(cache_from_source(file))).parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):
                shutil.copyfile(cache_from_source(source), cached)
    # Packaging tools do not keep files' times, so a bundle's bytecode goes by content.
    mode = PycInvalidationMode.CHECKED_HASH if portable else PycInvalidationMode.TIMESTAMP
    compileall.compile_dir(folder / "lib", quiet=2, invalidation_mode=mode)
