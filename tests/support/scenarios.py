"""Short ways to write scenarios and to pick recorded ones."""

import pytest

from chain.live.paths import MOD_FOLDERS
from chain.live.scenario import recorded

#: Any managed setting seats sec-default.
MANAGED = {"cleanupPeriodDays": 30}


def bash(command, effect=None):
    return {"tool": "Bash", "input": {"command": command}, **({"effect": effect} if effect else {})}


def touch(name="marker"):
    return bash(f"touch {name}", effect=name)


def subagent(*calls, background=False):
    task = {"description": "scripted", "prompt": "work", "subagent_type": "general-purpose"}
    return {"tool": "Agent", "input": {**task, "run_in_background": background}, "calls": list(calls)}


def mod(body, origin="sideload", **manifest):
    """A mod whose `register(on)` has this body."""
    return {"from": origin, "source": f"export function register(on) {{\n{body}\n}}\n", "manifest": manifest}


def enabling(origin, *names):
    """The settings that enable these mods from the `org` or `market` marketplace."""
    return {
        "extraKnownMarketplaces": {origin: {"source": {"source": "directory", "path": MOD_FOLDERS[origin]}}},
        "enabledPlugins": {f"{name}@{origin}": True for name in names},
    }


def named(name):
    return next(scenario for scenario in recorded() if scenario["name"] == name)


def each_recorded(prefix=""):
    """Parameters for `pytest.mark.parametrize`: the recorded scenarios whose names start so."""
    return [pytest.param(s, id=s["name"]) for s in recorded() if s["name"].startswith(prefix)]
