"""Finds out whether a skill runs in a subagent of its own, which the Skill call does not say."""

import posixpath
import re
from collections.abc import Iterator

from authz.policy.actions import SpawnAgent
from chain.machine import Machine

_FIELD = re.compile(r"""^(context|agent|model)[ \t]*:[ \t]*["']?([^"'#\r\n]*)""", re.MULTILINE)


def agent_of_skill(machine: Machine, skill: str) -> SpawnAgent | None:
    """None too for a skill with no file here. Its agent is judged at its first request."""
    for path in _files_of(machine, skill.strip().removeprefix("/")):
        try:
            content = machine.files.read(path)
        except OSError:
            continue
        if content is not None:
            text = content.decode("utf-8-sig", "replace")
            head = text.partition("\n---")[0] if text.startswith("---") else ""
            fields = {name: value.strip() for name, value in _FIELD.findall(head)}
            if fields.get("context") != "fork":
                return None
            model = fields.get("model", "").removeprefix("inherit")
            return SpawnAgent(fields.get("agent") or "general-purpose", model)
    return None


def _files_of(machine: Machine, name: str) -> Iterator[str]:
    """Where the skill may be defined, in the order in which Claude Code prefers them."""
    folders = [f"{machine.managed_dir}/.claude", machine.config_dir]
    folder = machine.project
    while folder not in (machine.home, posixpath.dirname(folder)):
        folders.append(f"{folder}/.claude")
        folder = posixpath.dirname(folder)
    yield from (f"{folder}/skills/{name}/SKILL.md" for folder in folders)
    yield from (f"{folder}/commands/{name.replace(':', '/')}.md" for folder in folders)
    if ":" in name:
        from chain.plugins.discovery import Discovery
        from chain.settings.layers import load_settings

        owner, _, name = name.partition(":")
        for found in Discovery(machine, load_settings(machine)).found:
            if found.plugin.name == owner:
                yield f"{found.plugin.root}/skills/{name}/SKILL.md"
                yield f"{found.plugin.root}/commands/{name.replace(':', '/')}.md"
