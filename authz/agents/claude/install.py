"""What `deploy` installs for the seat and the backstop. Pure: paths in, text out.

`launcher` is the command line that runs a module of the installed copy, named by the next word.
`prefix` is the folder that it is installed in.
"""

import json
from collections.abc import Sequence

from authz.agents.claude import backstop_hook, seat_source
from authz.agents.config import CONFIG_FILE, SEAT_NAME, SPARE_CONFIG_FILE, Config
from authz.version import __version__

SEAT_FOLDER = "seat"
#: The modules that a deployed machine runs.
ENTRY_POINTS = ("authz.agents.claude.server", "authz.agents.claude.backstop")


def files(launcher: Sequence[str], prefix: str, config: Config) -> dict[str, str]:
    """The seat with its marketplace, the backstop and the configuration, by path under `prefix`."""
    manifest = {
        "name": SEAT_NAME,
        "version": __version__,
        "description": "Gives the last word on every tool call to an authorizer in which deny wins",
    }
    command = [*launcher, "authz.agents.claude.server", f"{prefix}/{CONFIG_FILE}"]
    modules = {
        f"{SEAT_FOLDER}/hooks/{name}": text for name, text in seat_source.modules(command, config).items()
    }
    plugins = [{"name": SEAT_NAME, "source": f"./{SEAT_FOLDER}"}]
    catalog = {"name": SEAT_NAME, "owner": {"name": "lastword"}, "plugins": plugins}
    return {
        ".claude-plugin/marketplace.json": json.dumps(catalog, indent=2) + "\n",
        CONFIG_FILE: config.text(),
        SPARE_CONFIG_FILE: config.text(),
        backstop_hook.BACKSTOP: backstop_hook.script(launcher, prefix, config),
        f"{SEAT_FOLDER}/.claude-plugin/plugin.json": json.dumps(manifest, indent=2) + "\n",
        f"{SEAT_FOLDER}/hooks/hooks.json": json.dumps({"modules": [f"./{seat_source.ENTRY}"]}) + "\n",
        **modules,
    }
