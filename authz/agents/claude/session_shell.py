"""Which shell Claude Code runs its Bash tool in."""

import os
from collections.abc import Mapping

from chain.machine import Machine
from chain.shell.facts import Dialect


def session_shell(machine: Machine, env: Mapping[str, str]) -> Dialect | None:
    """The first of its two variables that names a bash or a zsh that exists. None if that settles nothing.

    With neither, Claude Code looks for zsh and then for bash, in folders that depend on how it was started.
    """
    is_here = machine.root is None and not machine.is_empty and machine.os != "windows"
    for path in (env.get("CLAUDE_CODE_SHELL", ""), env.get("SHELL", "")):
        name = path.rpartition("/")[2]
        if "bash" not in path and "zsh" not in path:
            continue
        if ("bash" in name) == ("zsh" in name) or (is_here and not _is_program(path, env)):
            return None
        return "bash" if "bash" in name else "zsh"
    return "bash" if machine.os == "windows" else None


def _is_program(path: str, env: Mapping[str, str]) -> bool:
    folders = [""] if path.startswith("/") else env.get("PATH", "").split(":")
    return any(os.access(os.path.join(folder, path), os.X_OK) for folder in folders)
