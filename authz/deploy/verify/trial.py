"""Runs the canary's session: on this machine, or on a copy of another in the sandbox."""

import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from authz.deploy.transaction import reported_as
from authz.log import log_folder
from chain.errors import InputError
from chain.live import sandbox
from chain.live.observation import Observation
from chain.live.paths import CLAUDE
from chain.machine import Machine
from chain.settings.reading import decode, draft_bytes
from chain.trace import Json

_PROBE = "authz.deploy.verify.probe"
_SECONDS = 90
_ROOM = 2**21
#: The variables that say who the user is and what loads. No other is passed on, so no credential is.
_PASSED_ON = re.compile(
    r"PATH|SHELL|LANG|USER|LOGNAME|TMPDIR|CLAUDE_CONFIG_DIR|CLAUDE_CODE_(SAFE_MODE|SIMPLE|PLUGIN_\w+)"
    r"|SYSTEM(ROOT|DRIVE)|WINDIR|COMSPEC|PATHEXT|TE?MP|USER(NAME|PROFILE)|(LOCAL)?APPDATA|PROGRAM(DATA|FILES.*)"
    r"|CLAUDE_CODE_(GIT_BASH_PATH|USE_POWERSHELL_TOOL)"
    r"|CODEX_HOME|PI_CODING_AGENT_DIR"
)
_NO_PROJECT = ("--setting-sources", "user")
_NOT_COPIED = (*sandbox.SYSTEM_FOLDERS, "/sys", "/run", "/boot")


class Trial(NamedTuple):
    """The canary's session as seen from outside, and its records in the decision log."""

    seen: Observation
    records: list[Json]
    #: Whether the session ran with no network at all.
    isolated: bool


def run_trial(machine: Machine, claude: str, *, trusted: bool) -> Trial:
    """The session starts in the project. Unless that is `trusted`, its settings and hooks are left out."""
    command = [CLAUDE if machine.root else claude, *_flags(machine), *(() if trusted else _NO_PROJECT)]
    reply, isolated = run_probe(machine, _PROBE, {"command": command}, claude)
    return Trial(Observation.from_json(reply[0]), reply[1], isolated)


def run_probe(
    machine: Machine, module: str, job: Json, program: str, binds: Sequence[str] = ()
) -> tuple[Json, bool]:
    """The module's reply, and whether it ran with no network. `binds` are what a copy needs of this host."""
    passed_on = {name: value for name, value in machine.env.items() if _PASSED_ON.fullmatch(name)}
    shown, is_windows = machine.files.shown, machine.os == "windows"
    home = shown(machine.home)
    search = os.environ.get("PATH", os.defpath) if binds else os.defpath
    job = {
        **job,
        "env": {"PATH": search, **passed_on, "HOME": home} | ({"USERPROFILE": home} if is_windows else {}),
        "project": shown(machine.project) if machine.files.is_dir(machine.project) else None,
        "log_folder": shown(log_folder(machine.config_dir)),
        "timeout": _SECONDS,
    }
    if not machine.root:
        return sandbox.run_offline(module, {**job, "temporary": _folder_with_room()}, timeout=_SECONDS)
    with tempfile.TemporaryDirectory(prefix="lastword-", ignore_cleanup_errors=True) as copy:
        _copy(machine, Path(copy))
        where: Json = {"home": machine.home, "binds": binds}
        return sandbox.run_inside(Path(copy), program, module, job, timeout=_SECONDS, **where), True


def _folder_with_room() -> str:
    """The session's debug log goes there. Cut short, it would seem to say that no mod had loaded."""
    with reported_as(Path(folder := tempfile.gettempdir())), tempfile.TemporaryFile() as file:
        file.write(bytes(_ROOM))
    return folder


def _flags(machine: Machine) -> list[str]:
    flags = ["--no-session-persistence", "--permission-mode", machine.permission_mode or "manual"]
    shown = machine.files.shown
    flags += [word for folder in machine.plugin_dirs for word in ("--plugin-dir", shown(folder))]
    flags += [f"--add-dir={shown(folder)}" for folder in machine.added_dirs]
    for flag, given in (("--settings", machine.flag_settings), ("--managed-settings", machine.host_policy)):
        if given is not None:
            flags += [flag, decode(draft_bytes(given)) if isinstance(given, Path) else shown(given)]
    flags += ["--safe-mode"] * machine.safe_mode + ["--bare"] * machine.bare
    # The user's MCP servers stay off, unless an organization's list of them forbids the flag.
    if not machine.files.exists(f"{machine.managed_dir}/managed-mcp.json"):
        flags.append("--strict-mcp-config")
    return flags


def _copy(machine: Machine, copy: Path) -> None:
    """A session writes to its home, and the machine that was named must stay as it is."""
    if machine.os != "linux":
        raise InputError(f"the sandbox cannot run a {machine.os} machine", hint="Run verify on that machine.")

    def skipped(folder: str, names: list[str]) -> list[str]:
        paths = (Path(folder, name) for name in names)
        special = (path.name for path in paths if not (path.is_symlink() or path.is_dir() or path.is_file()))
        return [*special, ".credentials.json", "auth.json"]

    for top in (f"/{name}" for name in machine.files.list("/")):
        if top not in _NOT_COPIED and machine.files.is_dir(top) and (source := machine.files.host_path(top)):
            try:
                shutil.copytree(source, copy / top[1:], symlinks=True, ignore=skipped)
            except shutil.Error as error:
                path, _, why = error.args[0][0]
                hint = f"Check that it can be read, and that {copy.parent} has room. TMPDIR names another."
                raise InputError(f"cannot copy {path}: {why.partition(': ')[0]}", hint=hint) from None
    if not machine.files.exists(machine.home):
        (copy / machine.home.split("/")[1]).mkdir(exist_ok=True)
