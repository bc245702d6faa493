"""Where in a command line something runs."""

from typing import NamedTuple

from chain.shell.facts import Dialect


class Context(NamedTuple):
    #: What arrives on standard input, if anything, and the file that it comes straight from.
    stdin: str | None = None
    stdin_file: str | None = None
    #: The programs before it in its pipeline.
    piped: frozenset[str] = frozenset()
    via: tuple[str, ...] = ()
    remote: bool = False
    #: In a container: each mounted folder, and the folder of this machine that it shows.
    mounts: tuple[tuple[str, str], ...] = ()
    #: The shell that runs it, or None if that may be either. Read it only through `Shell.is_zsh`.
    dialect: Dialect | None = "bash"
    #: A file that exists, though this runs only if it does not, as in `[ -f .env ] || cp example .env`.
    untouched: str = ""
    #: The `&&` or `||` before it, if any.
    after: str = ""
