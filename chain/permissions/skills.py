"""The Skill tool: rules by a skill's name, and which skills ask."""

import re

from chain.machine import Machine
from chain.permissions.checked import Opinion, by_rule
from chain.permissions.rulebook import Rulebook

_GRANTS = re.compile(rb"^(?:allowed-tools|hooks)\s*:", re.MULTILINE)


def skill_opinions(skill: str, rulebook: Rulebook, machine: Machine) -> list[Opinion]:
    """Claude Code reads no ask rule that names a skill."""
    name = skill.strip().removeprefix("/")
    found = [
        by_rule(rule, f"the skill `{name}`")
        for specifier, rule in (*rulebook.specified("deny", "Skill"), *rulebook.specified("allow", "Skill"))
        if _matches(specifier.removeprefix("/"), name)
    ]
    if found:
        return found
    if _grants_more(name, machine):
        return [Opinion("ask", f"the skill `{name}` brings its own tool grants or hooks")]
    return [Opinion("allow", "a skill that only gives instructions needs no rule")]


def _matches(specifier: str, name: str) -> bool:
    return name.startswith(specifier[:-2]) if specifier.endswith((":*", " *")) else specifier == name


def _grants_more(name: str, machine: Machine) -> bool:
    for folder in (machine.config_dir, f"{machine.project}/.claude"):
        for path in (f"{folder}/skills/{name}/SKILL.md", f"{folder}/commands/{name}.md"):
            try:
                content = machine.files.read(path)
            except OSError:
                continue
            if content is not None:
                return content.startswith(b"---") and bool(_GRANTS.search(content.partition(b"\n---")[0]))
    return False
