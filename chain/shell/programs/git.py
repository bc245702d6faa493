"""Git: its aliases, the settings that change what a command does, and `checkout` of files."""

import re

from chain.shell.disk import is_pattern
from chain.shell.invocation import Invocation
from chain.shell.unknowns import MARK, Origins

_COMMAND_SETTING = re.compile(
    r"core\.(pager|editor|sshcommand|fsmonitor)|sequence\.editor|diff\.external|pager\..*"
)
_FORCING_SETTING = re.compile(r"remote\..*\.(push=\+.*|mirror(=(true|yes|on|1))?)", re.I)
#: Names that are impossible or very rare for a branch.
_LIKE_A_PATH = re.compile(
    r"^[.:/~]|/$|/\.|\.(py|[cm]?[jt]sx?|json|md|txt|go|rs|java|rb|c|h|cpp|cs|php|s?css|html|ya?ml|toml|lock|sh|sql|vue)$"
)
_LIKE_A_BRANCH = re.compile(r"(feat|feature|fix|bugfix|hotfix|release|chore|dependabot|renovate|origin)/.")
_COMMAND_VARIABLES = ("EDITOR", "GIT_EDITOR", "GIT_PAGER", "GIT_SEQUENCE_EDITOR", "GIT_SSH_COMMAND", "PAGER")
_PRINT_BRANCH = (
    ("branch", "--show-current"),
    ("rev-parse", "--abbrev-ref", "HEAD"),
    ("symbolic-ref", "--short", "HEAD"),
)
_PUSH_IS_FORCED = "git push is forced"


def git(call: Invocation) -> None:
    arguments = call.arguments
    for option in arguments.options:
        if option.written == "-c" and option.value and option.position < arguments.start:
            _configure(call, option.value)
    for name in call.shell.scope.assigned(_COMMAND_VARIABLES):
        for value in call.shell.scope.choices(name):
            if value and not value[0].startswith(MARK) and "git" not in call.context.via:
                call.run_script(value[0])
                call.output = None
    if not arguments.subcommand:
        return
    subcommand = arguments.subcommand[0]
    if MARK in subcommand:
        call.shell.gap("the subcommand of git is known only at run time")
    if f"git {subcommand}" in call.shell.aliases:
        call.output = call.expand_alias(f"git {subcommand}", call.words[arguments.start + 1 :])
    if tuple(call.words[1:]) in _PRINT_BRANCH:
        call.output = current_branch(call) + "\n"
    if subcommand == "push" and call.shell.value(_PUSH_IS_FORCED) == "yes":
        call.traits.add("forces-push")


def config(call: Invocation) -> None:
    operands = call.arguments.operands
    operands = operands[1:] if operands[:1] == ["set"] else operands
    if len(operands) == 2 and not operands[1].startswith(MARK):
        _configure(call, "=".join(operands))


def _configure(call: Invocation, setting: str) -> None:
    key, _, value = setting.partition("=")
    if key.lower().startswith("alias."):
        text = value[1:] if value.startswith("!") else f"git {value}"
        call.shell.aliases.setdefault(f"git {key[6:]}", {})[text] = None
    elif _COMMAND_SETTING.fullmatch(key.lower()):
        call.run_script(value)
        call.output = None
    elif _FORCING_SETTING.fullmatch(setting):
        call.shell.scope.set(_PUSH_IS_FORCED, ("yes",))


def checkout(call: Invocation) -> None:
    """Checking out a file overwrites it. Checking out a branch loses nothing."""
    flags, operands = call.arguments.flags, call.arguments.operands
    resolves_conflict = flags & {"--ours", "--theirs"} and "." not in operands
    if resolves_conflict or flags & {"-b", "-B", "--orphan", "--track"}:
        return
    if "--" in flags:
        paths = call.words[call.words.index("--") + 1 :]
    else:
        paths = operands[1:] or [operand for operand in operands if is_path(call, operand)]
    for path in paths:
        call.traits.add("discards-work")
        call.record_access("write", path)


def is_path(call: Invocation, operand: str) -> bool:
    if is_pattern(operand) or call.shell.disk.exists(call.absolute(operand)):
        return True
    return bool(_LIKE_A_PATH.search(operand)) and not _LIKE_A_BRANCH.match(operand)


def current_branch(git: Invocation) -> str:
    """A placeholder for the branch's name, which differs in another folder and after any switch."""
    shell = git.shell
    label = f"branch {shell.switches} {git.folder or shell.cwd}"
    return shell.unknowns.new("output", Origins(frozenset({label}), frozenset({"git"})))


def top_level(call: Invocation) -> None:
    project = call.shell.project
    if "--show-toplevel" in call.arguments.flags and f"{call.shell.cwd}/".startswith(f"{project}/"):
        call.output = project + "\n"
