"""Whether the user has trusted the project, which some project settings require."""

import posixpath

from chain.jsontext import lookup, parse
from chain.machine import Machine
from chain.settings.reading import decode


def repository_of(machine: Machine) -> str:
    """The root of the project's git repository, or the project itself if it is in none."""
    folder = machine.files.resolve(machine.project)
    while folder != "/" and not machine.files.exists(f"{folder}/.git"):
        folder = posixpath.dirname(folder)
    return machine.project if folder == "/" else folder


def is_trusted(machine: Machine) -> bool:
    """Whether `.claude.json` records that the trust dialog was accepted for this project."""
    folder = machine.config_dir if machine.env.get("CLAUDE_CONFIG_DIR") else machine.home
    try:
        projects = lookup(parse(decode(machine.files.read(f"{folder}/.claude.json") or b"{}")), "projects")
    except (OSError, ValueError):
        return False
    project = machine.files.resolve(repository_of(machine))
    return isinstance(projects, dict) and any(
        lookup(record, "hasTrustDialogAccepted") is True and machine.files.absolute(path) == project
        for path, record in projects.items()
    )
