"""The seat's JavaScript: the files in seat/, and two that are written for each deployment."""

import json
from collections.abc import Sequence
from pathlib import Path

from authz.agents.claude import events
from authz.agents.config import MAX_OUTPUT, Config
from authz.agents.wording import HALTED
from chain import windows_paths
from chain.versions import NEWEST, Since, Version

ENTRY = "register.js"
#: Generated: it picks a hook or a `$` call by its name.
DISPATCH = "dispatch.js"


def modules(command: Sequence[str], config: Config, trusted: Version | None = None) -> dict[str, str]:
    """By file name. `command` starts the authorizer. On releases up to `trusted` the seat probes nothing."""
    written = sorted(Path(__file__).with_name("seat").glob("*.js"))
    return {
        "deployment.js": _constants(command, config, trusted or NEWEST),
        DISPATCH: _dispatch(),
        **{module.name: module.read_text(encoding="utf-8") for module in written},
    }


def _constants(command: Sequence[str], config: Config, trusted: Version) -> str:
    constants = {
        "COMMAND": command,
        "MANAGED": config.managed,
        "OBSERVE": config.observe,
        "REPAIR": config.remedy(on_windows=any(map(windows_paths.is_absolute, command))),
        "CHECKED": [str(Since.ENFORCEABLE), str(trusted)],
        "HALTED": HALTED,
        "MAX_OUTPUT": MAX_OUTPUT,
        # Starts each line sent to the authorizer.
        "MARK": "!",
        # Joins the command once some mod could listen to the pipe. The hooks that bypass mods match on it.
        "PRIVATE": "--private-pipe",
    }
    return "".join(f"export const {name} = {json.dumps(value)}\n" for name, value in constants.items())


def _dispatch() -> str:
    """`addRelay` and `perform` take a name, which the engine accepts only as a literal."""
    relays = [f"if (event === '{event}') on('{event}', {{}}, relay)" for event in events.RELAYED]
    relays += (
        f"if (event === '{event}') on('{event}', {{ plugin: '*' }}, noteInput)" for event in events.UI_INPUTS
    )
    calls = [f"if (name === '{name}') return $.{name}(...args)" for name in (*events.READS, *events.ACTIONS)]
    return "\n".join(
        [
            "import { noteInput, relay } from './relay.js'",
            "export function addRelay(on, event) {",
            *relays,
            "}",
            "export async function perform($, name, args) {",
            *calls,
            "if (name === 'pause') return new Promise((resolve) => setTimeout(resolve, args[0]))",
            "throw new Error(`the seat does not call $.${name}`)",
            "}\n",
        ]
    )
