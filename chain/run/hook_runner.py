"""Running one settings hook for real, which happens only under `--run-hooks`."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import urllib.request
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from chain.machine import Machine
from chain.settings.documents import SettingsHook
from chain.trace import Json

_DEFAULT_SECONDS = 600
_ABSOLUTE_PATH = re.compile(r"(?<![\w./~}$:-])/[\w./@+-]+")


class Reply(NamedTuple):
    """What a hook gave back. An HTTP success reads as status 0; None is a hook that never finished."""

    status: int | None
    stdout: str = ""
    stderr: str = ""


def run_hook(
    machine: Machine, hook: SettingsHook, payload: Mapping[str, Json], wrapper: Sequence[str] = ()
) -> Reply:
    """Run a `command` or `http` hook on this host, with the described machine's folders."""
    seconds = hook.handler.get("timeout") or _DEFAULT_SECONDS
    body = json.dumps(payload, separators=(",", ":")).encode()
    try:
        if hook.handler["type"] == "http":
            return _post(hook.handler, body, seconds)
        return _execute(machine, hook, body, seconds, wrapper)
    except (OSError, ValueError) as error:
        return Reply(None, stderr=str(error))


def _post(handler: Mapping[str, Json], body: bytes, seconds: float) -> Reply:
    headers = {**handler.get("headers", {}), "Content-Type": "application/json"}
    with urllib.request.urlopen(
        urllib.request.Request(handler["url"], body, headers), timeout=seconds
    ) as reply:
        text = reply.read().decode(errors="replace").strip()
    return Reply(0, text) if not text or text.startswith("{") else Reply(None, stderr="its reply is not JSON")


def _execute(
    machine: Machine, hook: SettingsHook, body: bytes, seconds: float, wrapper: Sequence[str]
) -> Reply:
    folders = {"HOME": machine.home, "CLAUDE_PROJECT_DIR": machine.project}
    if hook.plugin_root:
        folders["CLAUDE_PLUGIN_ROOT"] = hook.plugin_root
    places = {name: str(host) for name, path in folders.items() if (host := machine.files.host_path(path))}
    env = {"PATH": os.environ.get("PATH", os.defpath), **machine.env, **places}
    words = [
        _with_host_paths(machine, word) for word in (hook.handler["command"], *hook.handler.get("args", ()))
    ]
    if "args" in hook.handler:
        argv = [re.sub(r"\$\{(\w+)\}", lambda found: places.get(found[1], found[0]), word) for word in words]
    else:
        argv = ["sh", "-c", *words]
    pipe = subprocess.PIPE
    cwd = places.get("CLAUDE_PROJECT_DIR")
    with subprocess.Popen(
        [*wrapper, *argv], stdin=pipe, stdout=pipe, stderr=pipe, env=env, cwd=cwd, start_new_session=True
    ) as process:
        try:
            stdout, stderr = process.communicate(body, seconds)
        except subprocess.TimeoutExpired:
            with contextlib.suppress(ProcessLookupError):
                if sys.platform == "win32":
                    process.kill()
                else:
                    os.killpg(process.pid, signal.SIGKILL)
            return Reply(None, stderr=f"it timed out after {seconds} s")
    return Reply(process.returncode, stdout.decode(errors="replace"), stderr.decode(errors="replace"))


def _with_host_paths(machine: Machine, text: str) -> str:
    """Point absolute paths at the copied machine's files, where it has them."""

    def moved(found: re.Match[str]) -> str:
        return str(machine.files.host_path(found[0])) if machine.files.is_file(found[0]) else found[0]

    return _ABSOLUTE_PATH.sub(moved, text) if machine.root else text
