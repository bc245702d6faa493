"""What a shell command does, as data."""

from typing import Literal, NamedTuple

Verb = Literal["read", "write", "delete"]


class Access(NamedTuple):
    """A file or folder that a command touches."""

    verb: Verb
    #: Absolute and normalised. A part that is known only at run time stays as written, like `${name}`,
    #: and a path that starts with such a part is not absolute.
    path: str
    #: It includes everything beneath the path. `rm -r dir/*` counts as `rm -r dir`.
    recursive: bool = False
    #: The path is on another machine or in a container.
    remote: bool = False


class Fetch(NamedTuple):
    """Another machine that a command reaches."""

    #: In lower case, without user or port. `?` stands for a host that is known only at run time.
    host: str
    url: str = ""


class Run(NamedTuple):
    """One program that the command starts. A wrapper and what it wraps are a run each."""

    #: Without its folder. Empty for a redirection with no program.
    program: str
    #: Like `push` or `stash drop`.
    subcommand: str = ""
    #: As written and by their long names, without values: `-uf` gives `-u`, `-f`, `--force`, ...
    flags: frozenset[str] = frozenset()
    #: Each flag that has a value, as `--name=value`.
    options: frozenset[str] = frozenset()
    operands: tuple[str, ...] = ()
    #: What the program data says of this use, like `forces-push`.
    traits: frozenset[str] = frozenset()
    accesses: tuple[Access, ...] = ()
    fetches: tuple[Fetch, ...] = ()
    #: The programs whose output reaches it, by pipes, substitutions, variables or files.
    fed_by: frozenset[str] = frozenset()
    #: The wrappers that it runs under, outermost first.
    via: tuple[str, ...] = ()
    remote: bool = False
    #: Its words after expansion, the program first.
    words: tuple[str, ...] = ()
    #: What is known of its standard input. `${content}` stands for a file's.
    stdin: str = ""

    @property
    def hosts(self) -> frozenset[str]:
        return frozenset(fetch.host for fetch in self.fetches)


class Facts(NamedTuple):
    runs: tuple[Run, ...] = ()
    #: What was not understood, a clause each. A command with any must be asked about.
    gaps: tuple[str, ...] = ()
    #: The limit that the command is past, if any. Such a command must be denied.
    refusal: str | None = None
