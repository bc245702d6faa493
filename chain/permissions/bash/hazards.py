"""Commands that no wildcard rule approves, and removals that no mode does."""

import posixpath
import re
from collections.abc import Sequence

from chain.files import is_within
from chain.permissions.bash import operands, read_only, wrappers
from chain.permissions.bash.parsing import UNKNOWN, Step
from chain.permissions.lists import names
from chain.permissions.workspace import Workspace

_RUN_OTHERS = names("""
    . alias bind chrt complete coproc enable eval exec flock hash ionice let ltrace mapfile
    nocorrect nsenter readarray script setsid shopt source strace taskset trap unshare watch zmodload
""")
_KEYWORDS = names("case do done elif else esac fi for function if in select then until while")
_HIDDEN = re.compile(r"\n[ \t]*#|/proc/[^\n]{0,200}/environ")
_AWK_RUNS = re.compile(r'^-f|\bsystem\s*\(|\|\s*(?:"|getline)')
#: Spellings of a folder itself: the shell's own, or everything in one.
_HERE = re.compile(r"^\$(?:PWD\b|\{PWD\}|\(pwd\))|(?:^|(?<=/))\*$")
_UNDER_A_VARIABLE = re.compile(r"\$(?:\w+|\{\w+\})/\*?")


def hazard(step: Step) -> str | None:
    """Why the step's words do not show what it will do."""
    if not step.argv:
        return None
    argv = step.runs
    program = argv[0]
    if step.argv[:2] == ("time", "-p") or ("--" in step.argv[: -len(argv)] and step.argv[0] != "command"):
        return "a wrapper whose arguments are unusual"
    if program == "find" and step.has_glob:
        return "a wildcard that could hand `find` an action"
    if not program or program[0] in "-|&" or program in _KEYWORDS or UNKNOWN in program:
        return "a fragment of a command"
    if program in _RUN_OTHERS:
        return f"`{program}`, which can run other commands"
    if program == "find" and not read_only.FIND_ACTIONS.isdisjoint(argv):
        return "a `find` that runs commands or changes files"
    if program == "jq" and any(re.search(r"\bsystem\s*\(", word) for word in argv):
        return "a `jq` program that runs commands"
    if program in operands.AWKS and any(map(_AWK_RUNS.search, argv[1:])):
        return "an `awk` program that is in a file or runs commands"
    if _HIDDEN.search(" ".join(argv)) and any(map(_HIDDEN.search, argv)):
        return "an argument that hides a comment or reads a process's environment"
    return None


def shell_script(step: Step) -> str | None:
    """The script of `bash -c SCRIPT` and the like, if it might remove something."""
    argv = wrappers.layers(step.runs, thorough=False)[-1]
    is_shell = posixpath.basename(argv[0]) in ("sh", "bash", "zsh", "dash") and len(argv) > 2
    return argv[2] if is_shell and re.fullmatch(r"-[a-z]*c", argv[1]) and "rm" in argv[2] else None


def critical_removal(argv: Sequence[str], cwd: str, workspace: Workspace) -> str | None:
    """The target, if `argv` removes the root, a top-level folder, the home or a working directory."""
    if posixpath.basename(argv[0]) not in ("rm", "rmdir"):
        return None
    for target in (word for word in argv[1:] if not word.startswith("-")):
        known = _HERE.sub(".", re.sub(r"^\$\{HOME\}", "~", target))
        path = workspace.locate(known, cwd)
        guarded = (workspace.machine.home, cwd, *workspace.folders)
        if path.count("/") == 1 or any(is_within(folder, path) for folder in guarded):
            return target
        if _UNDER_A_VARIABLE.fullmatch(target):
            return target
    return None
