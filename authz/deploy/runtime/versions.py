"""The folders in `versions/`. Each is written once, tested before it is used, and deleted once it is not."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from authz.deploy.runtime.launcher import END, MANIFEST, VERSIONS, choose, listing, pointed_at
from authz.deploy.transaction import SCRATCH, sync_tree
from chain.errors import InputError

#: A folder's files by relative path: their content, or the host file to copy.
Tree = Mapping[str, bytes | Path]

#: The script beside `versions/` that starts one of them.
START = "lastword-runtime"
LAUNCHER = "run.py"
#: Where the interpreter stands in a version.
PROGRAMS = {"linux": "python/bin/python", "macos": "python/bin/python", "windows": "python/python.exe"}
#: What 0.1.0 had in place of `versions/`.
OLD_RUNTIME = (LAUNCHER, "lib")
#: Lists the modules that the self-test must be able to import.
IMPORTS = "imports"
MANAGER = "authz.deploy.manage"
RESIDENT = "authz.deploy.runtime.resident"
SELF_TEST = "authz.deploy.selftest"

_GRACE_SECONDS = 2.0
_LINKS = ".links"
_BINARY = re.compile(r"(python|lib)/bin/[^.]+|python/lib/[^/]+|.*\.(so|dylib|dll|pyd|exe)(\.\d+)*")


def program_named(script: str, system: str) -> str:
    return f"{script}.exe" if system == "windows" else script


def is_binary(name: str) -> bool:
    return bool(_BINARY.fullmatch(name))


def digest_of(content: bytes | Path) -> str:
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    with content.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def tag(files: Mapping[str, object]) -> str:
    return digest_of(ascii(sorted(files.items())).encode())[:8]


def start_script() -> bytes:
    return Path(__file__).with_name("start.sh").read_bytes()


def write(tree: Tree, folder: Path) -> None:
    """Fill `folder`, the manifest last."""
    lines = []
    for parent in {folder / _LINKS, *((folder / name).parent for name in tree)}:
        parent.mkdir(parents=True, exist_ok=True)
    for number, (name, content) in enumerate(sorted(tree.items())):
        file = folder / name
        data = content if isinstance(content, bytes) else content.read_bytes()
        lines.append(f"{file.write_bytes(data)} {digest_of(data)} {name}\n")
        if is_binary(name) and PROGRAMS["windows"] not in tree:
            file.chmod(0o755)
            # `cp -a` replaces a file that has two links. Any other it overwrites, under whoever runs it.
            with suppress(OSError):
                os.link(file, folder / _LINKS / str(number))
    (folder / MANIFEST).write_bytes("".join([*lines, f"{END}\n"]).encode())


def files_of(version: Path) -> dict[str, Path]:
    return {entry[-1]: version / entry[-1] for entry in listing(str(version))}


def damage_to(version: Path) -> str | None:
    """How a version differs from its manifest, if it does."""
    if not (entries := listing(str(version))) or any(len(entry) != 3 for entry in entries):
        return f"{version / MANIFEST} is missing or cut short"
    for _, digest, name in entries:
        try:
            if digest_of(version / name) != digest:
                return f"{version / name} has changed"
        except OSError as error:
            return f"{version / name} cannot be read ({error.strerror})"
    known = {MANIFEST, *files_of(version)}
    for parent, folders, names in os.walk(version):
        folders[:] = set(folders) - {_LINKS}
        for path in (Path(parent, name) for name in names):
            if (name := path.relative_to(version).as_posix()) not in known:
                return f"{path} does not belong to the runtime"
            if "/bin/" in name and is_binary(name) and not os.access(path, os.X_OK):
                return f"{path} is not executable"
    return None


def self_test(version: Path) -> None:
    """Raises InputError unless this copy starts, imports all that it may need, and denies the canary."""
    program = version / PROGRAMS["windows" if sys.platform == "win32" else "linux"]
    env = dict.fromkeys(("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"), str(version / "python/lib"))
    env |= {name: os.environ[name] for name in ("SYSTEMROOT", "TEMP", "USERNAME") if name in os.environ}
    command = [str(program), "-I", "-S", "-B", str(version / LAUNCHER), SELF_TEST]
    try:
        done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=120)
    except (OSError, subprocess.TimeoutExpired) as error:
        said = str(error)
    else:
        if not done.returncode:
            return
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or f"status {done.returncode}"
    raise InputError(
        f"the new runtime does not work here: {said}",
        hint="Nothing was changed. To take another Python, give `deploy` `--runtime-from DIR --fetch`.",
    )


def clean(runtime: Path) -> list[str]:
    """Delete the versions that are neither in force nor running. Gives the names of those that still run."""
    folder, current = runtime / VERSIONS, pointed_at(str(runtime))
    others = [path for path in sorted(folder.glob("[!.]*")) if path.name != current]
    if not others or choose(str(runtime)) != current:
        return []
    _finish_switch(runtime)
    return [version.name for version in others if not _delete_unless_held(version)]


def _finish_switch(runtime: Path) -> None:
    """Get a version that was copied in onto the disk, and let a process that chose the old one lock it."""
    switched = max(path.stat().st_ctime for path in runtime.iterdir() if path.is_file())
    if sys.platform != "win32":
        sync_tree(runtime / VERSIONS / pointed_at(str(runtime)))
    time.sleep(min(_GRACE_SECONDS, max(0, switched + _GRACE_SECONDS - time.time())))


def _delete_unless_held(version: Path) -> bool:
    discarded = version.with_name(SCRATCH + version.name)
    try:
        if sys.platform != "win32" and (version / MANIFEST).exists():
            import fcntl

            with (version / MANIFEST).open("rb") as manifest:
                fcntl.flock(manifest, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # Windows renames no folder in which a file is open.
        version.rename(discarded)
    except OSError:
        return False
    shutil.rmtree(discarded, ignore_errors=True)
    return True
