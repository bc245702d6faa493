"""The backstop as `deploy` installs it: a script, and the settings hook that runs it. Paths in, text out.

A `prefix` is written as its machine writes it. For Windows the script is Python, which becomes an `.exe`.
"""

import re
import shlex
from collections.abc import Sequence

from authz.agents.config import CONFIG_FILE, Config
from chain import windows_paths
from chain.jsontext import lookup
from chain.trace import Json

BACKSTOP = "lastword-backstop"

# The seat sets the variable to Claude Code's process id and the authorizer's. The authorizer ends when
# the seat unloads, so neither an inherited value nor a stale one passes.
_EXIT_IF_SEATED = '[ "${LASTWORD_SEAT%:*}" = "$PPID" ] && kill -0 "${LASTWORD_SEAT#*:}" 2>/dev/null && exit 0'
# Windows soon reuses an id, so there the process must also be Claude Code's child, and our program.
_WINDOWS_SCRIPT = """#!python
import os, sys
from chain.win32 import parent_of
claude = str(parent_of(parent_of(os.getpid())[0])[0])
owner, _, authorizer = os.environ.get("LASTWORD_SEAT", "").partition(":")
parent, program = owner == claude and authorizer.isdecimal() and parent_of(int(authorizer)) or (0, "")
if str(parent) == claude and os.path.basename(program).lower() == {program!r}:
    sys.exit(0)
import subprocess
sys.exit(subprocess.call([*{command!r}, claude], stdin=0, stdout=1, stderr=2) and {status})
"""
_SECONDS = 30
#: No character outside ASCII means anything to a shell.
_NEEDS_NO_QUOTES = re.compile(r"(?:[\w@%+=:,./-]|[^\x00-\x7f])+")


def script(launcher: Sequence[str], prefix: str, config: Config) -> str:
    """The text of the script. `launcher` runs a module of the copy that is installed in `prefix`."""
    command = [*launcher, "authz.agents.claude.backstop", f"{prefix}/{CONFIG_FILE}"]
    # Status 2 blocks the call even on releases that ignore `onFailure`.
    status = 1 if config.observe else 2
    if windows_paths.is_absolute(prefix):
        program = launcher[0].rpartition("\\")[2]
        return _WINDOWS_SCRIPT.format(program=program, command=command, status=status)
    return f"#!/bin/sh\n{_EXIT_IF_SEATED}\n{shlex.join(command)} $PPID || exit {status}\n"


def hooks(prefix: str, config: Config) -> Json:
    """The backstop, as the value of `hooks` in a settings file.

    `command` alone must be safe to run, because releases before 2.1.139 ignore `args`.
    """
    path = f"{prefix}/{BACKSTOP}"
    on_windows = windows_paths.is_absolute(prefix)
    # Claude Code shows the command line of a hook that cannot start, so that names the repair.
    repair = (
        f"(to repair it, {'install the bundle again, or ' * config.managed}run: {config.repair(on_windows)})"
    )
    # With `args` no shell is used, so a user's CLAUDE_CODE_SHELL_PREFIX cannot replace the hook.
    # With a shell, `exec` keeps Claude Code the script's parent.
    if on_windows:
        start: Json = {"command": f"{prefix}\\{BACKSTOP}.exe", "args": [repair]}
    elif _NEEDS_NO_QUOTES.fullmatch(path):
        start = {"command": path, "args": [repair]}
    else:
        start = {"command": f"exec {shlex.quote(path)} # {repair}"}
    handler = {
        "type": "command",
        **start,
        "timeout": _SECONDS,
        **({} if config.observe else {"onFailure": "block"}),
    }
    return {"PreToolUse": [{"hooks": [handler]}]}


def runtime_of(handler: Json) -> str | None:
    """The runtime folder whose backstop a settings hook runs, or None for any other hook."""
    if runs_its_input(handler):
        paths = (word for word in handler["args"] if str(word).endswith(f"/{CONFIG_FILE}"))
        return str(next(paths, "")).rpartition("/")[0]
    command = lookup(handler, "command")
    if not isinstance(command, str) or BACKSTOP not in command:
        return None
    if windows_paths.is_absolute(command):
        folder, _, name = windows_paths.as_machine_path(windows_paths.slashed(command)).rpartition("/")
        return folder if name == f"{BACKSTOP}.exe" else None
    try:
        (path,) = shlex.split(command.removeprefix("exec "), comments=True)
    except ValueError:
        return None
    folder, _, name = path.rpartition("/")
    return folder if name == BACKSTOP else None


def is_backstop(handler: Json) -> bool:
    return runtime_of(handler) is not None


def runs_its_input(handler: Json) -> bool:
    """Whether a hook is the backstop of 0.1.0: `/bin/sh`, with the script and its name in `args`."""
    arguments = lookup(handler, "args")
    return isinstance(arguments, list) and BACKSTOP in arguments
