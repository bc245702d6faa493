"""The variables that a command line may set without a prompt."""

from collections.abc import Mapping

from chain.permissions.bash import wrappers
from chain.permissions.lists import names

#: In any case, since zsh ties `path` to `PATH`.
_SHELL_VARIABLES = names("""
    BASH_ENV CDPATH COLUMNS ENV EXECIGNORE FPATH GLOBIGNORE HISTFILE HOME IFS LANG LANGUAGE LC_ALL LC_CTYPE
    LINENO LINES MAILPATH MANPATH NULLCMD OPTIND PATH RANDOM SECONDS SHELL SHLVL STATUS TMOUT UID ZDOTDIR
""")
_ALWAYS_EXPORTED = names("_ CLAUDECODE GIT_EDITOR OLDPWD PWD TMPDIR")


def affects_shell(name: str) -> bool:
    """Whether setting it changes how later commands are read, found or loaded."""
    return name == "PS4" or name.upper() in _SHELL_VARIABLES or name.upper().startswith(("LD_", "DYLD_"))


def may_reach_programs(name: str, env: Mapping[str, str] | None) -> bool:
    """Whether it may be exported, and matter. `env` is None until Claude Code has seen its shell's."""
    is_exported = env is None or name in env or name in _ALWAYS_EXPORTED
    return is_exported and name not in wrappers.HARMLESS_VARIABLES
