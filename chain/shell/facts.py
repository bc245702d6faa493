"""What a shell command does, as data."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

Verb = Literal["read", "write", "delete"]
Dialect = Literal["bash", "zsh"]

#: Twice as fast as a named tuple's own constructor.
new_tuple = tuple.__new__

#: As in `gcloud beta compute networks vpc-access connectors delete`.
MAX_SUBCOMMAND_WORDS = 6
#: How many unknown options before the subcommand are each tried with and without a value.
MAX_DOUBTS = 6
TARGET_KINDS = (
    "aws-profile", "azure-subscription", "db-host", "docker-context", "docker-host", "gcloud-project",
    "git-branch", "git-remote", "git-url", "github-repo", "kube-context", "kube-namespace",
    "terraform-workspace",
)  # fmt: skip
#: The traits that are worked out only if they are watched.
OPERATIONS = frozenset(
    {"changes-target", "drops-tables", "publishes-image", "publishes-package", "publishes-release", "pushes"}
)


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


class Watch(NamedTuple):
    """The variables, kinds of target and subcommands' words to report. Nothing else is looked up or kept."""

    variables: frozenset[str] = frozenset()
    targets: frozenset[str] = frozenset()
    subcommands: bool = False
    #: Gives the environment that the command starts with, if that is not `env`. Called at most once.
    environment: Callable[[], Mapping[str, str]] | None = None
    #: Which of `OPERATIONS` to report.
    operations: frozenset[str] = frozenset()
    #: Narrows the variables and the kinds of target to those that matter for a run's name and traits.
    needs: Callable[["Run"], frozenset[str]] | None = None


class Doubt(NamedTuple):
    """A variable, a target, a trait or a working folder that the text and the files do not settle."""

    field: Literal["env", "targets", "cwd", "traits"]
    name: str
    why: str
    #: The sets of values that it may have. With none, it may have any.
    choices: tuple[tuple[str, ...], ...] = ()


class CommandWord(NamedTuple):
    """A word that may be part of the subcommand."""

    text: str
    #: Its full name, as `install` is for npm's `i`.
    name: str
    #: The unknown option before it, whose value it may be instead.
    after: str = ""
    is_known: bool = True


class Run(NamedTuple):
    """One program that the command starts. A wrapper and what it wraps are a run each."""

    #: Without its folder. Empty for a redirection with no program.
    program: str
    #: Like `push` or `stash drop`.
    subcommand: str = ""
    #: As written and by their long names, without values: `-uf` gives `-u`, `-f`, `--force`, ...
    flags: frozenset[str] = frozenset()
    #: Each flag that has a value, as `--name=value` and in its other spellings.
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
    #: The folder in which it works, after any option like `git -C`.
    cwd: str = ""
    #: The words that are no options, if they are watched and the program may have subcommands.
    command_words: tuple[CommandWord, ...] = ()
    #: `NAME=value` and `kind=value` for what is watched and certain. The rest is in `doubts`.
    env: frozenset[str] = frozenset()
    targets: frozenset[str] = frozenset()
    doubts: tuple[Doubt, ...] = ()
    #: The unknown option that must take a value for this run to happen, if it is not the plain reading.
    supposes: str = ""
    #: The values that it logs in with, like a header's or a password option's.
    logins: tuple[str, ...] = ()

    @property
    def hosts(self) -> frozenset[str]:
        return frozenset(fetch.host for fetch in self.fetches)


class Facts(NamedTuple):
    runs: tuple[Run, ...] = ()
    #: What was not understood, a clause each. A command with any must be asked about.
    gaps: tuple[str, ...] = ()
    #: The limit that the command is past, if any. Such a command must be denied.
    refusal: str | None = None
