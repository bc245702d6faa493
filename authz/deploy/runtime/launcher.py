"""Installed as `run.py` in each version of the runtime.

`run.py --choose PREFIX` prints the name of the version to start, and `run.py MODULE ARG...` runs a module
of this one. Any version may choose among the others, so the manifest and the pointer keep their formats.
`run.py --start WORD...` does on Windows what `start.sh` does.
It runs twice before each authorizer, and imports only what is built into Python.
"""

import os
import sys
import time

VERSIONS = "versions"
#: Names the version in force, once that is whole.
POINTER = "current"
#: A line of `SIZE SHA256 NAME` for each file, and then `END`.
MANIFEST = "manifest"
END = "end"
#: The start script sets these for the interpreter, and keeps the session's values under `_SAVED`.
_LIBRARY_PATHS = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
_SAVED = "LASTWORD_SAVED_"
#: Just above what an authorizer has after its first call. Garbage piles up until this is reached.
_OBJECTS_AT_START = 80_000
_QUIET_SECONDS, _WAITS = 0.3, 15


def listing(version: str) -> list[list[str]]:
    """The size, digest and name of each file. Empty if the manifest is missing or cut short."""
    try:
        with open(os.path.join(version, MANIFEST), "rb") as file:
            *lines, last = file.read().decode().splitlines()
    except (OSError, ValueError):
        return []
    return [line.split(" ", 2) for line in lines] if last == END else []


def completed_at(version: str) -> float | None:
    """When its last file was written. None until all have arrived: one that is being copied is too short."""
    times = []
    try:
        for size, _, name in listing(version):
            if (status := os.stat(f"{version}/{name}")).st_size != int(size):
                return None
            times.append(status.st_ctime)
    except (OSError, ValueError):
        return None
    return max(times, default=None)


def is_whole(version: str) -> bool:
    return completed_at(version) is not None


def pointed_at(runtime: str) -> str:
    try:
        with open(os.path.join(runtime, POINTER), "rb") as file:
            return file.read().decode().strip()
    except (OSError, ValueError):
        return ""


def choose(runtime: str, prefix: str = "", quiet_for: float = 0) -> str | None:
    """The version in force or, while that is not whole, the last to arrive whole.

    Those whose names start with `prefix` come first: they speak to the extension that a session has loaded.
    One that changed in the last `quiet_for` seconds is waited for, as a copy may be passing through it.
    """
    folder, current = os.path.join(runtime, VERSIONS), pointed_at(runtime)

    def rank(name: str) -> tuple[bool, bool, int]:
        try:
            arrived = os.stat(os.path.join(folder, name, MANIFEST)).st_ctime_ns
        except OSError:
            arrived = 0
        return name.startswith(prefix), name == current, arrived

    names = sorted((name for name in os.listdir(folder) if name[0] != "."), key=rank, reverse=True)
    for name in names:
        for _ in range(_WAITS):
            completed = completed_at(os.path.join(folder, name))
            if completed is None or not 0 <= time.time() - completed < quiet_for:
                break
            time.sleep(quiet_for)
        if completed is not None:
            return name
    return None


def _start(own: str, words: list[str]) -> None:
    is_run = words[:1] == ["run"]
    prefix, *command = words[1:] if is_run else ["", "authz.deploy.manage", *words]
    runtime = os.path.dirname(os.path.dirname(own))
    name = os.path.basename(own)
    # The program that led here is written last, and to look at every file is slow on Windows.
    is_in_force = name == pointed_at(runtime) and name.startswith(prefix)
    if (chosen := name if is_in_force else choose(runtime, prefix)) is None:
        sys.exit(
            f"lastword: no whole runtime is in {runtime}. Repair it with `lastword deploy --apply` "
            "(--user for a personal one), or the bundle's `install`."
        )
    if chosen != name:
        import subprocess

        other = os.path.join(runtime, VERSIONS, chosen)
        program = [f"{other}/python/python.exe", "-I", "-S", "-B", f"{other}/run.py"]
        sys.exit(subprocess.call([*program, *command], stdin=0, stdout=1, stderr=2))
    sys.argv[1:] = command[1:]
    _run(own, command[0])


def _run(version: str, module: str) -> None:
    import gc
    import runpy

    enter(version)
    runpy.run_module(module, run_name="__main__", alter_sys=True)
    gc.freeze()


def enter(version: str) -> None:
    """Make this process ready to run the version's modules."""
    import gc

    # Held until the process ends, so that this version is not cleaned up.
    if sys.platform == "win32":
        import _winapi

        # Open is enough. Sharing it in full lets a removal move it.
        _winapi.CreateFile(
            os.path.join(version, MANIFEST), _winapi.GENERIC_READ, 7, 0, _winapi.OPEN_EXISTING, 0, 0
        )
    else:
        import fcntl

        held = os.open(os.path.join(version, MANIFEST), os.O_RDONLY)
        try:  # noqa: SIM105 (contextlib is not built in)
            fcntl.flock(held, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError:
            pass
    for name in _LIBRARY_PATHS:
        if saved := os.environ.pop(_SAVED + name, None):
            os.environ[name] = saved
        elif saved is not None:
            os.environ.pop(name, None)
    # Collecting at the usual rate would mostly scan the modules being imported. It starts once they are in.
    usual = gc.get_threshold()

    def collect_as_usual(*_: object) -> None:
        gc.set_threshold(*usual)
        gc.callbacks.clear()

    gc.set_threshold(_OBJECTS_AT_START)
    gc.callbacks.append(collect_as_usual)


if __name__ == "__main__":
    own = os.path.dirname(os.path.abspath(__file__))
    if sys.argv[1] == "--choose":
        print(choose(os.path.dirname(os.path.dirname(own)), sys.argv[2], _QUIET_SECONDS) or "")
    elif sys.argv[1] == "--start":
        _start(own, sys.argv[2:])
    else:
        _run(own, sys.argv.pop(1))
