"""What `deploy` installs for the seat and the backstop. Pure: paths in, text out.

`launcher` is the command line that runs a module of the installed copy, named by the next word.
`prefix` is the folder that it is installed in.
"""

import json
from collections.abc import Sequence
from pathlib import Path

from authz.enforce.config import CONFIG_FILE, SEAT_NAME, Config
from authz.enforce.wording import REHEARSAL
from authz.version import __version__
from chain.jsontext import lookup
from chain.trace import Json

SEAT_FOLDER = "seat"

# The seat sets the variable to Claude Code's process id and the authorizer's. The authorizer ends when
# the seat unloads, so neither an inherited value nor a stale one passes.
_UNLESS_SEATED = (
    '[ "${LASTWORD_SEAT%:*}" = "$CLAUDE_PID" ] && kill -0 "${LASTWORD_SEAT#*:}" 2>/dev/null || exec "$@"'
)
_BACKSTOP_NAME = "lastword-backstop"
_BACKSTOP_SECONDS = 30


def files(launcher: Sequence[str], prefix: str, config: Config) -> dict[str, str]:
    """The seat's files and the configuration, by path under `prefix`."""
    manifest = {
        "name": SEAT_NAME,
        "version": __version__,
        "description": "Gives the last word on every tool call to an authorizer in which deny wins",
    }
    command = [*launcher, "authz.enforce.server", f"{prefix}/{CONFIG_FILE}"]
    modules = sorted(Path(__file__).with_name("seat").glob("*.js"))
    return {
        CONFIG_FILE: config.text(),
        f"{SEAT_FOLDER}/.claude-plugin/plugin.json": json.dumps(manifest, indent=2) + "\n",
        f"{SEAT_FOLDER}/hooks/hooks.json": json.dumps({"modules": ["./register.js"]}) + "\n",
        f"{SEAT_FOLDER}/hooks/deployment.js": (
            f"export const COMMAND = {json.dumps(command)}\n"
            f"export const OBSERVE = {json.dumps(config.observe)}\n"
            f"export const REHEARSAL = {json.dumps(REHEARSAL)}\n"
        ),
        **{f"{SEAT_FOLDER}/hooks/{module.name}": module.read_text(encoding="utf-8") for module in modules},
    }


def hooks(launcher: Sequence[str], prefix: str, config: Config) -> Json:
    """The backstop, as the value of `hooks` in a settings file."""
    command = [*launcher, "authz.enforce.backstop", f"{prefix}/{CONFIG_FILE}"]
    handler = {
        "type": "command",
        "command": "/bin/sh",
        "args": ["-c", _UNLESS_SEATED, _BACKSTOP_NAME, *command],
        "timeout": _BACKSTOP_SECONDS,
        **({} if config.observe else {"onFailure": "block"}),
    }
    return {"PreToolUse": [{"hooks": [handler]}]}


def is_backstop(handler: Json) -> bool:
    """Whether a settings hook is the one that `hooks` gives."""
    return isinstance(arguments := lookup(handler, "args"), list) and _BACKSTOP_NAME in arguments
