"""Commands that no wildcard rule approves, and removals that no mode does."""

import posixpath
import re
from collections.abc import Sequence

from chain.permissions import places
from chain.permissions.bash import read_only
from chain.permissions.bash.reading import UNKNOWN
from chain.permissions.lists import names
from chain.permissions.workspace import Workspace

_RUN_OTHERS = names("""
    . alias bind chrt compgen complete coproc enable eval exec fc flock hash ionice let ltrace mapfile
    nocorrect nsenter readarray script setsid source strace taskset trap unshare watch zmodload
""")
_KEYWORDS = names("case do done elif else esac fi for function if in select then until while")
_HIDDEN = re.compile(r"\n[ \t]*#|/proc/[^\n]{0,200}/environ")
_UNDER_A_VARIABLE = re.compile(r"\$(?:\w+|\{\w+\})/\*?")


def hazard(argv: Sequence[str]) -> str | None:
    """Why the command's words do not show what it will do. `argv` is past its wrappers."""
    program = argv[0]
    if not program or program[0] in "-|&" or program in _KEYWORDS or UNKNOWN in program:
        return "a fragment of a command"
    if program in _RUN_OTHERS and (program != "alias" or argv[1:]):
        return f"`{program}`, which can run other commands"
    if program == "find" and not read_only.FIND_ACTIONS.isdisjoint(argv):
        return "a `find` that runs commands or changes files"
    if program == "jq" and any(re.search(r"\bsystem\s*\(", word) for word in argv):
        return "a `jq` program that runs commands"
    if any(map(_HIDDEN.search, argv)):
        return "an argument that hides a comment or reads a process's environment"
    return None


def critical_removal(argv: Sequence[str], cwd: str, workspace: Workspace) -> str | None:
    """The target, if `argv` removes the root, a top-level folder, the home or a working directory."""
    if posixpath.basename(argv[0]) not in ("rm", "rmdir"):
        return None
    for target in (word for word in argv[1:] if not word.startswith("-")):
        path = workspace.locate(re.sub(r"(?:^|(?<=/))\*$", ".", target), cwd)
        guarded = (workspace.machine.home, cwd, *workspace.folders)
        if path.count("/") == 1 or any(places.is_within(folder, path) for folder in guarded):
            return target
        if _UNDER_A_VARIABLE.fullmatch(target):
            return target
    return None
