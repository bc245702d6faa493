"""Git: its aliases, the settings that change what a command does, and `checkout` of files."""

import re

from chain.files import is_within
from chain.shell.disk import is_pattern
from chain.shell.invocation import Invocation
from chain.shell.unknowns import CREDENTIALS, MARK, Origins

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
_OFTEN_SHARED = (".npmrc", ".envrc", ".env.test", "secret.yaml", "secrets.yaml", "secret.yml", "secrets.yml")
_WITH_PATCH = ("-p", "-u", "--patch")
_WITHOUT_CONTENT = ("--stat", "--numstat", "--name-only", "--name-status", "--quiet", "--no-patch")
_PUSH_IS_FORCED = "git push is forced"
#: Entries in the shell's scope. The first holds the branch switched to, or nothing if that is unknown.
SWITCHED_TO = "saved git switched to"
_KEPT = "git has kept"
#: With more programs than this since a stash or a clone, there may be new work.
_MAX_RUNS_SINCE = 12
_READ_ONLY = frozenset(("git", "cd", "echo", "ls", "head", "tail", "true", "pwd"))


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


def keep(call: Invocation) -> None:
    """Notes what a stash, its `apply` or a clone has just made safe to discard."""
    arguments, folder = call.arguments, call.shell.cwd
    name, operands = " ".join(arguments.subcommand), arguments.operands
    if name == "clone" and operands:
        default = operands[0].rstrip("/").rpartition("/")[2].removesuffix(".git")
        folder = call.absolute(operands[1] if operands[1:] else default)
        kept = ["reset", "checkout", "clean", "clean untracked"]
    elif name == "stash apply":
        kept = [" ".join(("stash drop", *operands))]
    elif name in ("stash", "stash save") or (name == "stash push" and not operands):
        is_partial = arguments.flags & {"--patch", "--staged", "--keep-index", "--", "--pathspec-from-file"}
        kept = [] if is_partial else ["reset", "checkout"]
        kept += ["clean"] if kept and "--all" in arguments.flags else []
        kept += ["clean untracked"] if kept and arguments.flags & {"--include-untracked", "--all"} else []
    elif name in ("stash list", "stash show", "stash drop"):
        return
    else:
        kept = []
    call.shell.scope.set(_KEPT, (folder, str(len(call.shell.runs)), *kept))


def discard(call: Invocation) -> None:
    """Nothing is lost right after `keep`. An `apply` often fails, so only `&&` may follow it."""
    name = " ".join(call.arguments.subcommand)
    if call.context.after == "||" or (name == "stash drop" and call.context.after != "&&"):
        return
    name = " ".join((name, *call.arguments.operands)) if name == "stash drop" else name
    name += " untracked" if name == "clean" and call.arguments.flags.isdisjoint(("-x", "-X")) else ""
    kept, *others = call.shell.scope.choices(_KEPT)
    if not kept or others or kept[0] != call.shell.cwd or name.replace("restore", "checkout") not in kept[2:]:
        return
    since = call.shell.runs[int(kept[1]) : int(kept[1]) + _MAX_RUNS_SINCE + 1][:-1]
    if len(since) < _MAX_RUNS_SINCE and all(
        run.program in _READ_ONLY and all(each.verb == "read" for each in run.accesses) for run in since
    ):
        call.traits.discard("discards-work")
        call.shell.scope.set(_KEPT, *([None] if name.startswith("stash") else [kept]))


def switch(call: Invocation) -> None:
    arguments = call.arguments
    created = [each.value for each in arguments.options if each.written.lower() in ("-b", "-c", "--create")]
    names = arguments.operands[1:] if "rebase" in arguments.subcommand else arguments.operands
    names = [name for name in created if name and "=" not in name] or names[:1]
    if names and "--" not in arguments.flags:
        is_known = MARK not in names[0] and names[0] != "-" and not is_path(call, names[0])
        call.shell.scope.set(SWITCHED_TO, (names[0].removeprefix("origin/"),) if is_known else ())


def add(call: Invocation) -> None:
    """A file of secrets that is named, and not merely in a folder, where git may well ignore it."""
    flags, operands = call.arguments.flags, call.arguments.operands
    if "--dry-run" in flags:
        return
    folders = (
        [*map(call.absolute, operands), *[call.shell.cwd] * ("--all" in flags)] if "--force" in flags else []
    )
    if any(_has_credentials(call, each) for each in operands) or any(map(call.holds_credentials, folders)):
        call.traits.add("commits-credentials")


def _has_credentials(call: Invocation, operand: str) -> bool:
    disk = call.shell.disk
    for path in disk.resolve_all(call.absolute(operand), follow=False, remote=False):
        if CREDENTIALS in disk.labels(path, recursive=False) and not path.endswith(_OFTEN_SHARED):
            return True
    # A template is meant to be made from the file of secrets.
    copied = "" if ".env" in operand else call.written_content(operand) or ""
    return CREDENTIALS in call.shell.unknowns.origins(copied).labels


def config(call: Invocation) -> None:
    operands = call.arguments.operands
    operands = operands[1:] if operands[:1] == ["set"] else operands
    if len(operands) == 2 and not operands[1].startswith(MARK):
        _configure(call, "=".join(operands))
        # A folder in the project is how husky and its like are set up.
        is_shared = call.arguments.flags & {"--global", "--system"} or operands[1].startswith(("/", "~"))
        if operands[0].lower() in ("core.hookspath", "core.fsmonitor", "init.templatedir") and is_shared:
            call.traits.add("changes-startup")
        if operands[1].startswith("!") and call.arguments.flags & {"--global", "--system"}:
            call.traits.add("changes-startup")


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


def show(call: Invocation) -> None:
    """Printing a file from the history, or its changes, reads it."""
    arguments, name = call.arguments, call.arguments.subcommand[-1]
    flags, operands = arguments.flags, arguments.operands
    if not flags.isdisjoint(_WITHOUT_CONTENT) and flags.isdisjoint(_WITH_PATCH):
        return
    if name == "log" and flags.isdisjoint(_WITH_PATCH):
        return
    if name == "grep" and flags.isdisjoint(("-e", "-f")):
        operands = operands[1:]
    given = call.words[call.words.index("--") + 1 :] if "--" in flags else []
    paths = [each for each in operands if each in given or call.shell.disk.exists(call.absolute(each))]
    paths = [path for path in paths if not path.startswith(":")]
    for revision, _, path in (each.partition(":") for each in operands if each not in (*paths, *given)):
        if path and not path.startswith("/") and "{" not in revision.rpartition("}")[2]:
            top = call.shell.project if is_within(call.shell.cwd, call.shell.project) else call.shell.cwd
            paths.append(path if path.startswith(("./", "../")) else f"{top}/{path}")
    searches = name in ("grep", "archive")
    for path in paths or ["."] * searches:
        call.record_access("read", path, recursive=searches)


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
    if "--show-toplevel" in call.arguments.flags and is_within(call.shell.cwd, project):
        call.output = project + "\n"
