"""What path rules and the working directories say of the files that a shell command names."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence

from chain.permissions.bash import operands
from chain.permissions.bash.parsing import UNKNOWN, ParsedCommand, Step, excerpt
from chain.permissions.checked import AskStrength, Opinion
from chain.permissions.workspace import Workspace
from chain.versions import Since

_NAMING_PATHS = operands.TAKING_PATHS | {"git", "pushd"}
_GLOB = re.compile(r"[*?\[]")
_EXPANDS = re.compile(rf"[$`{UNKNOWN}]|^~[^/]|^=")
#: A `..` after a name, which may be a link.
_PARENT_AFTER_NAME = re.compile(r"[^/.]\.*/+(?:\./+)*\.\.(?:/|$)")


def objections(
    parsed: ParsedCommand, steps: Sequence[Step], workspace: Workspace, cwd: str, *, accepts_edits: bool
) -> Iterator[Opinion]:
    """The denies and asks for the paths in `steps`."""
    here = start = _PathChecker(workspace, cwd, accepts_edits=accepts_edits)
    yield from here.redirections(parsed.files)
    moves, is_plain, is_sure = 0, True, True
    for step in steps:
        if not (moves or step.files or step.runs_past_env[0].rpartition("/")[2] in _NAMING_PATHS):
            continue
        found = [*here.redirections(step.files), *here.arguments(step)]
        if is_sure:
            yield from found
        else:
            # The `cd` may have failed, and the ask about writing at all comes before any firmer one.
            found += start.arguments(step)
            yield from (
                each._replace(strength=AskStrength.LOOSE) if each.strength == AskStrength.PROTECTED else each
                for each in found
            )
        guards_reads = not is_plain and bool(workspace.rules("deny", "Read"))
        if moves and (risk := _risk_after_cd(step, is_sure=is_sure, guards_reads=guards_reads)):
            yield Opinion("ask", f"it changes folder and then {risk}")
        if (target := step.moves_to) is not None and (folder := workspace.locate(target, cwd)) != cwd:
            # `CDPATH` could send a bare name elsewhere.
            is_plain &= target.startswith(("/", "./")) and ".." not in target.split("/")
            stops_on_failure = all(pipeline.then == "&&" for pipeline in parsed.script[:-1])
            moves, is_sure = moves + 1, is_plain and stops_on_failure
            cwd, here = folder, _PathChecker(workspace, folder, accepts_edits=accepts_edits)
    if moves > 1:
        yield Opinion("ask", "it changes folder more than once")


def _risk_after_cd(step: Step, *, is_sure: bool, guards_reads: bool) -> str | None:
    if step.runs_past_env[0] == "git":
        return "runs git, whose hooks there could run anything"
    if is_sure:
        return None
    paths = operands.path_arguments(step.runs_past_env)
    if step.writes or any(argument.writes for argument in paths):
        return "writes"
    if any(not path.startswith("/") for _, path in step.files):
        return "reads its input from a relative path"
    if guards_reads and any(not argument.path.startswith("/") for argument in paths):
        return "reads a relative path, which a Read rule might cover"
    return None


class _PathChecker:
    """Checks paths relative to one folder."""

    def __init__(self, workspace: Workspace, cwd: str, *, accepts_edits: bool) -> None:
        self._workspace, self._cwd, self._accepts_edits = workspace, cwd, accepts_edits

    def arguments(self, step: Step) -> Iterator[Opinion]:
        """Checks only where the program writes. `Approval` decides whether it may write at all."""
        argv = step.runs_past_env
        is_strict = self._workspace.machine.version >= Since.STRICTER_SHELL_CHECKS
        name = argv[0].rpartition("/")[2]
        if name in ("rm", "rmdir") or (is_strict and name in ("cp", "mv", "tee")):
            argv = (name, *argv[1:])
        if argv[0] in ("cp", "mv") and any(word.startswith("-") or _GLOB.search(word) for word in argv):
            yield Opinion("ask", f"options and wildcards can change where `{argv[0]}` writes")
        if argv[0] in ("cp", "mv") and is_strict:
            yield from self._destination_objections(operands.path_arguments(argv))
        has_unread_script = (step.runs[0], argv[0]) == ("env", "sed")
        for argument in operands.path_arguments(argv):
            yield from self._path(argument, accepts_edits=True)
            if not argument.writes and (has_unread_script or argv[0] == "cp"):
                # What `cp` reads is judged as if written, though Edit rules no longer deny it.
                as_written = self._path(argument._replace(writes=True), accepts_edits=True)
                may_deny = has_unread_script or not is_strict
                yield from (each for each in as_written if may_deny or each.decision != "deny")

    def redirections(self, files: Iterable[tuple[str, str]]) -> Iterator[Opinion]:
        for operator, path in files:
            writes = ">" in operator
            if writes and path.startswith("~"):
                yield _unchecked(path)
            yield from self._path(
                operands.PathArgument(path, not writes, writes), accepts_edits=self._accepts_edits
            )

    def _destination_objections(self, path_arguments: Sequence[operands.PathArgument]) -> Iterator[Opinion]:
        """The Edit rules that deny the names which files get in the folder that they are sent to."""
        workspace = self._workspace
        folder = next(
            (workspace.locate(each.path, self._cwd) for each in path_arguments if not each.reads), None
        )
        if folder and workspace.machine.files.is_dir(folder):
            for name in (posixpath.basename(each.path.rstrip("/")) for each in path_arguments if each.reads):
                yield from workspace.objections(
                    "deny", "Edit", workspace.spellings(workspace.locate(f"./{name}", folder))
                )

    def _path(self, argument: operands.PathArgument, *, accepts_edits: bool) -> Iterator[Opinion]:
        workspace, (written, reads, writes) = self._workspace, argument
        glob = _GLOB.search(written)
        if _EXPANDS.search(written) or (glob and (writes or ".." in written[glob.start() :].split("/"))):
            yield _unchecked(written)
            return
        if _PARENT_AFTER_NAME.search(written):
            yield _unchecked(written)
        # Of a glob, only the folder before its first wildcard is judged.
        path = written[: written.rfind("/", 0, glob.start()) + 1] if glob else written
        paths = workspace.spellings(workspace.locate(path, self._cwd))
        if reads:
            yield from workspace.objections("deny", "Read", paths)
        if writes:
            yield from workspace.objections("deny", "Edit", paths)
            opinion = workspace.check_write(paths, accepts_edits=accepts_edits)
        else:
            opinion = workspace.check_read(paths[-1:], "Read")
        # For a command the read block only asks, and the write block adds nothing.
        if opinion.setting and writes:
            yield Opinion("ask", opinion.reason)
        elif opinion.setting:
            yield opinion._replace(decision="ask", strength=AskStrength.FIRM)
        elif opinion.decision != "allow":
            yield opinion


def _unchecked(path: str) -> Opinion:
    return Opinion("ask", f"the path {excerpt(path)} cannot be checked before the command runs")
