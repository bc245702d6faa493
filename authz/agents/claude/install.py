"""What `deploy` installs for the seat and the backstop. Pure: paths in, text out.

`launcher` is the command line that runs a module of the installed copy, named by the next word.
`prefix` is the folder that it is installed in.
"""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path

from authz.agents.claude.config import CONFIG_FILE, SEAT_NAME, Config
from authz.agents.claude.wording import REHEARSAL
from authz.version import __version__
from chain.jsontext import lookup
from chain.trace import Json

SEAT_FOLDER = "seat"
SEAT_ENTRY = "register.js"
BACKSTOP = "lastword-backstop"

# The seat sets the variable to Claude Code's process id and the authorizer's. The authorizer ends when
# the seat unloads, so neither an inherited value nor a stale one passes.
_EXIT_IF_SEATED = '[ "${LASTWORD_SEAT%:*}" = "$PPID" ] && kill -0 "${LASTWORD_SEAT#*:}" 2>/dev/null && exit 0'
_BACKSTOP_SECONDS = 30


def files(launcher: Sequence[str], prefix: str, config: Config) -> dict[str, str]:
    """The seat's files, the backstop and the configuration, by path under `prefix`."""
    manifest = {
        "name": SEAT_NAME,
        "version": __version__,
        "description": "Gives the last word on every tool call to an authorizer in which deny wins",
    }
    command = [*launcher, "authz.agents.claude.server", f"{prefix}/{CONFIG_FILE}"]
    modules = {f"{SEAT_FOLDER}/hooks/{name}": text for name, text in seat_modules(command, config).items()}
    return {
        CONFIG_FILE: config.text(),
        BACKSTOP: _backstop_script(launcher, prefix, config),
        f"{SEAT_FOLDER}/.claude-plugin/plugin.json": json.dumps(manifest, indent=2) + "\n",
        f"{SEAT_FOLDER}/hooks/hooks.json": json.dumps({"modules": [f"./{SEAT_ENTRY}"]}) + "\n",
        **modules,
    }


def seat_modules(command: Sequence[str], config: Config) -> dict[str, str]:
    """The seat's JavaScript, by file name. `command` starts the authorizer."""
    constants = {
        "COMMAND": command,
        "OBSERVE": config.observe,
        "REHEARSAL": REHEARSAL,
        # Starts each line sent to the authorizer.
        "MARK": "!",
        # Joins the command once some mod could listen to the pipe. The seat's shields match on it.
        "SHIELDED": "--shielded",
    }
    written = sorted(Path(__file__).with_name("seat").glob("*.js"))
    return {
        "deployment.js": "".join(f"export const {k} = {json.dumps(v)}\n" for k, v in constants.items()),
        **{module.name: module.read_text(encoding="utf-8") for module in written},
    }


def hooks(prefix: str, config: Config) -> Json:
    """The backstop, as the value of `hooks` in a settings file.

    `command` alone must be safe to run, because releases before 2.1.139 ignore `args`.
    """
    script = f"{prefix}/{BACKSTOP}"
    command = shlex.quote(script)
    handler = {
        "type": "command",
        "command": command,
        # With `args` no shell is used, so a user's CLAUDE_CODE_SHELL_PREFIX cannot replace the hook.
        **({"args": []} if command == script else {}),
        "timeout": _BACKSTOP_SECONDS,
        **({} if config.observe else {"onFailure": "block"}),
    }
    return {"PreToolUse": [{"hooks": [handler]}]}


def is_backstop(handler: Json, prefix: str = "") -> bool:
    """Whether a settings hook is the backstop of any deployment, or of the one under `prefix`."""
    command, arguments = lookup(handler, "command"), lookup(handler, "args")
    # Deployments made by 0.1.0 have the name and the runtime's path in `args`.
    if isinstance(arguments, list) and BACKSTOP in arguments:
        return any(str(word).startswith(f"{prefix}/") for word in arguments)
    if prefix:
        return bool(command == shlex.quote(f"{prefix}/{BACKSTOP}"))
    return isinstance(command, str) and command.rstrip("'").endswith(f"/runtime/{BACKSTOP}")


def _backstop_script(launcher: Sequence[str], prefix: str, config: Config) -> str:
    command = shlex.join([*launcher, "authz.agents.claude.backstop", f"{prefix}/{CONFIG_FILE}"])
    # Status 2 blocks the call even on releases that ignore `onFailure`.
    return f"#!/bin/sh\n{_EXIT_IF_SEATED}\n{command} || exit {1 if config.observe else 2}\n"
