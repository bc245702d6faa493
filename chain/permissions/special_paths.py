"""Paths that Claude Code treats specially: protected ones, and its own files for the project."""

import re

from chain.machine import Machine
from chain.permissions.lists import names

_PROTECTED_FOLDERS = names(".cargo .claude .devcontainer .git .husky .idea .mvn .vscode .yarn")
_PROTECTED_FILES = names("""
    .bash_aliases .bash_login .bash_logout .bash_profile .bashrc .bazeliskrc .bazelrc .bazelversion
    .bunfig.toml .claude.json .devcontainer.json .envrc .gitconfig .gitmodules .lefthook.yaml .lefthook.yml
    .mcp.json .npmrc .pnp.cjs .pnp.loader.mjs .pnpmfile.cjs .pre-commit-config.yaml .profile .ripgreprc
    .yarnrc .yarnrc.yml .zlogin .zlogout .zprofile .zshenv .zshrc bunfig.toml gradle-wrapper.properties
    lefthook.yaml lefthook.yml maven-wrapper.properties pyrightconfig.json
""")
#: Names that Windows would take for another: short names, trailing dots, devices. Checked on every OS.
_AMBIGUOUS = re.compile(r"~\d|[.\s]$|\.(?:con|prn|aux|nul|com[1-9]|lpt[1-9])$|/\.{3,}/", re.IGNORECASE)


def is_ambiguous(path: str) -> bool:
    """Whether some file system would take the path for another."""
    return _AMBIGUOUS.search(path) is not None


def is_protected(path: str) -> bool:
    """Whether writing there could change what later runs, so that no allow rule approves it."""
    lowered = path.lower().replace("/.claude/worktrees/", "/")
    parts = lowered.split("/")
    return (
        parts[-1] in _PROTECTED_FILES
        or not _PROTECTED_FOLDERS.isdisjoint(parts)
        or "/.config/git/" in lowered + "/"
        or is_ambiguous(path)
    )


def own_folders(machine: Machine) -> tuple[tuple[str, ...], str]:
    """The folders of Claude Code's own that it reads without a prompt, and the one that it also writes."""
    records = f"{machine.config_dir}/projects/{re.sub(r'[^A-Za-z0-9]', '-', machine.project)}"
    return (records, f"{machine.config_dir}/tasks", f"{machine.config_dir}/teams"), f"{records}/memory"
