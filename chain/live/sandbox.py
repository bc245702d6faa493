"""Runs Claude Code under bubblewrap: no network, no environment, and its own /etc, /opt and home."""

import json
import os
import shutil
import site
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from chain.errors import InputError
from chain.live.observation import Observation
from chain.live.paths import CLAUDE, HOME
from chain.live.scenario import Scenario, flags_of, lay_out
from chain.trace import Json
from chain.versions import Version

#: A machine cannot replace these: the binary and its shell need the host's own.
SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/dev", "/proc", "/engine")
_HOST_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives")
_PACKAGES = str(Path(__file__).parents[2])
_GRACE_SECONDS = 60
_NATIVE = "Name the native binary, not a script that starts it."


class SandboxError(InputError):
    """The sandbox or the scenario failed, so nothing is known about Claude Code."""


def observe(
    scenario: Scenario,
    claude: str | Path,
    *,
    binds: Sequence[str | Path] = (),
    prepare: Callable[[Path], object] | None = None,
    root: Path | None = None,
) -> Observation:
    """Play a scenario on a binary.

    `prepare` may alter the machine once it is laid out. It is laid out under `root`, which then
    outlives the run, or else in a temporary folder. `binds` are more host paths to show read-only.
    """
    with tempfile.TemporaryDirectory(prefix="lastword-", ignore_cleanup_errors=True) as scratch:
        root = root or Path(scratch)
        lay_out(scenario, root)
        if prepare:
            prepare(root)
        timeout = scenario.get("timeout", 90)
        job = {"scenario": scenario, "flags": flags_of(scenario), "timeout": timeout}
        reply = run_inside(root, claude, "chain.live.inside", job, timeout=timeout, binds=binds)
    seen = Observation.from_json(reply)
    if seen.run.timed_out:
        shown = "".join(f". It showed:\n{screen}" for screen in seen.run.screens[-1:])
        raise SandboxError(
            f"Claude Code did not finish in {timeout} s{shown}", hint="Raise the scenario's `timeout`."
        )
    return seen


def version_of(claude: str | Path) -> Version:
    """Ask a binary, in the sandbox, which release it is."""
    seen = observe({"after": '"$CLAUDE" --version'}, claude)
    if "Claude Code" not in seen.after:
        raise SandboxError(f"{claude} does not run as Claude Code in the sandbox", hint=_NATIVE)
    return Version.parse(seen.after)


def run_inside(
    root: Path,
    claude: str | Path,
    module: str,
    job: Json,
    *,
    timeout: float,
    home: str = HOME,
    binds: Sequence[str | Path] = (),
) -> Json:
    """Run one of our modules on the machine under `root`, which it may change. JSON goes in and out."""
    if not (bubblewrap := shutil.which("bwrap")):
        raise SandboxError(
            "the sandbox needs bubblewrap", hint="Install `bubblewrap`; it runs on Linux only."
        )
    if not os.path.isfile(claude):
        raise SandboxError(f"{claude}: no such file", hint=_NATIVE)
    _add_identity(root, home)
    wrapper = [
        *(bubblewrap, "--unshare-net", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"),
        *("--die-with-parent", "--new-session", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"),
        *_mounts(root, binds),
        *("--ro-bind", os.path.realpath(claude), CLAUDE, "--remount-ro", "/", "--chdir", "/"),
    ]
    return _run_module(wrapper, module, job, timeout)


def run_offline(module: str, job: Json, *, timeout: float) -> tuple[Json, bool]:
    """Run one of our modules on this machine, and say whether bubblewrap could take its network away."""
    wrapper = [shutil.which("bwrap") or "", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"]
    isolated = bool(wrapper[0]) and not subprocess.run([*wrapper, "true"], capture_output=True).returncode
    return _run_module(wrapper if isolated else [], module, job, timeout), isolated


def _run_module(wrapper: list[str], module: str, job: Json, timeout: float) -> Json:
    try:
        done = subprocess.run(
            [*wrapper, sys.executable, "-P", "-m", module],
            input=json.dumps(job).encode(),
            # Windows starts no Python without its own variables, and has no sandbox to keep them from.
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
            if os.name == "nt"
            else {"PYTHONPATH": _PACKAGES},
            capture_output=True,
            timeout=timeout + _GRACE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise SandboxError("the session did not finish", hint="Look for a shell line that hangs.") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()[-1000:]
        hint = "bubblewrap needs user namespaces, which containers often lack." if "bwrap:" in said else None
        raise SandboxError(f"the session could not be run: {said}", hint=hint)
    return json.loads(done.stdout)


def _add_identity(root: Path, home: str) -> None:
    if (etc := root / "etc").is_symlink():
        raise SandboxError("the machine's /etc is a link", hint="Make it a folder.")
    etc.mkdir(exist_ok=True)
    user = f"dev:x:{os.getuid()}:{os.getgid()}::{home}:/bin/bash\n"
    for name, text in (("passwd", user), ("hosts", "127.0.0.1 localhost\n")):
        (etc / name).unlink(missing_ok=True)
        (etc / name).write_text(text, "utf-8")


def _mounts(root: Path, binds: Sequence[str | Path]) -> Iterable[str]:
    for entry in sorted(root.iterdir()):
        if f"/{entry.name}" not in SYSTEM_FOLDERS and not entry.is_symlink():
            yield from ("--bind", str(entry), f"/{entry.name}")
    own_paths = (sys.base_prefix, sys.prefix, *site.getsitepackages(), _PACKAGES)
    for path in dict.fromkeys((*_HOST_FOLDERS, *own_paths, *map(str, binds))):
        yield from ("--ro-bind-try", path, path)
