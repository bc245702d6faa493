"""The backstop as `deploy` installs it: a script, and the settings hook that runs it. Paths in, text out."""

import re
import shlex
from collections.abc import Sequence

from authz.agents.claude.config import CONFIG_FILE, Config
from chain.jsontext import lookup
from chain.trace import Json

BACKSTOP = "lastword-backstop"

# The seat sets the variable to Claude Code's process id and the authorizer's. The authorizer ends when
# the seat unloads, so neither an inherited value nor a stale one passes.
_EXIT_IF_SEATED = '[ "${LASTWORD_SEAT%:*}" = "$PPID" ] && kill -0 "${LASTWORD_SEAT#*:}" 2>/dev/null && exit 0'
_SECONDS = 30
#: No character outside ASCII means anything to a shell.
_NEEDS_NO_QUOTES = re.compile(r"[\w@%+=:,./\x80-\U0010ffff-]+")


def script(launcher: Sequence[str], prefix: str, config: Config) -> str:
    """The text of the script. `launcher` runs a module of the copy that is installed in `prefix`."""
    command = shlex.join([*launcher, "authz.agents.claude.backstop", f"{prefix}/{CONFIG_FILE}"])
    # Status 2 blocks the call even on releases that ignore `onFailure`.
    return f"#!/bin/sh\n{_EXIT_IF_SEATED}\n{command} $PPID || exit {1 if config.observe else 2}\n"


def hooks(prefix: str, config: Config) -> Json:
    """The backstop, as the value of `hooks` in a settings file.

    `command` alone must be safe to run, because releases before 2.1.139 ignore `args`.
    """
    path = f"{prefix}/{BACKSTOP}"
    # With `args` no shell is used, so a user's CLAUDE_CODE_SHELL_PREFIX cannot replace the hook.
    # With a shell, `exec` keeps Claude Code the script's parent.
    is_plain = _NEEDS_NO_QUOTES.fullmatch(path)
    handler = {
        "type": "command",
        **({"command": path, "args": []} if is_plain else {"command": f"exec {shlex.quote(path)}"}),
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
    try:
        (path,) = shlex.split(command.removeprefix("exec "))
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
