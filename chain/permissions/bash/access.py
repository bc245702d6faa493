"""What path rules and the working directories say of the files that a shell command names."""

import re
from collections.abc import Iterable, Iterator, Sequence

from chain.permissions.bash import operands
from chain.permissions.bash.reading import UNKNOWN, Step, cited
from chain.permissions.checked import Hold, Opinion
from chain.permissions.workspace import Workspace
from chain.versions import Since

_GLOB = re.compile(r"[*?\[]")
_EXPANDS = re.compile(rf"[$`{UNKNOWN}]|^~[^/]|^=")
#: A `..` after a name, which may be a link.
_CLIMBS_BACK = re.compile(r"[^/.]\.*/+(?:\./+)*\.\.(?:/|$)")


def objections(
    steps: Sequence[Step],
    files: Iterable[tuple[str, str]],
    workspace: Workspace,
    cwd: str,
    *,
    accepts_edits: bool,
) -> Iterator[Opinion]:
    """The denies and asks that the steps' paths earn, and those of `files`, which no one step redirects."""
    here = start = _Folder(workspace, cwd, accepts_edits=accepts_edits)
    yield from here.redirections(files)
    moves: list[str] = []
    for step in steps:
        yield from here.redirections(step.files)
        yield from here.arguments(step)
        if moves:  # The `cd` may fail.
            yield from (each for each in start.arguments(step) if each.decision == "deny")
        if moves and (doubt := _doubt_after_move(step, moves[-1], workspace)):
            yield Opinion("ask", f"it changes folder and then {doubt}")
        if (target := step.moves_to) is not None and (folder := workspace.locate(target, cwd)) != cwd:
            moves.append(target)
            cwd, here = folder, _Folder(workspace, folder, accepts_edits=accepts_edits)
    if len(moves) > 1:
        yield Opinion("ask", "it changes folder more than once")


def _doubt_after_move(step: Step, target: str, workspace: Workspace) -> str | None:
    if step.runs_past_env[0] == "git":
        return "runs git, whose hooks there could run anything"
    touches = operands.touches(step.runs_past_env)
    if step.writes or any(touch.writes for touch in touches):
        return "writes"
    if any(not path.startswith("/") for _, path in step.files):
        return "reads its input from a relative path"
    # `CDPATH` could send a bare name elsewhere.
    is_unsure = not target.startswith(("/", "./", "../", "~")) and workspace.rules("deny", "Read")
    if is_unsure and any(not touch.path.startswith("/") for touch in touches):
        return "reads a relative path, which a Read rule might cover"
    return None


class _Folder:
    """Judges paths as seen from one folder."""

    def __init__(self, workspace: Workspace, cwd: str, *, accepts_edits: bool) -> None:
        self._workspace, self._cwd, self._accepts_edits = workspace, cwd, accepts_edits

    def arguments(self, step: Step) -> Iterator[Opinion]:
        """Whether the program may write at all is a matter of its approval, so only where is judged."""
        argv = step.runs_past_env
        is_strict = self._workspace.machine.version >= Since.STRICTER_SHELL_CHECKS
        name = argv[0].rpartition("/")[2]
        if name in ("rm", "rmdir") or (is_strict and name in ("cp", "mv", "tee")):
            argv = (name, *argv[1:])
        if argv[0] in ("cp", "mv") and any(word.startswith("-") or _GLOB.search(word) for word in argv):
            yield Opinion("ask", f"options and wildcards can change where `{argv[0]}` writes")
        has_unread_script = (step.runs[0], argv[0]) == ("env", "sed")
        for touch in operands.touches(argv):
            yield from self._path(
                touch._replace(writes=touch.writes or has_unread_script), accepts_edits=True
            )

    def redirections(self, files: Iterable[tuple[str, str]]) -> Iterator[Opinion]:
        for operator, path in files:
            writes = ">" in operator
            if writes and path.startswith("~"):
                yield _unchecked(path)
            yield from self._path(operands.Touch(path, not writes, writes), accepts_edits=self._accepts_edits)

    def _path(self, touch: operands.Touch, *, accepts_edits: bool) -> Iterator[Opinion]:
        workspace, (written, reads, writes) = self._workspace, touch
        glob = _GLOB.search(written)
        if _EXPANDS.search(written) or (glob and (writes or ".." in written[glob.start() :].split("/"))):
            yield _unchecked(written)
            return
        if _CLIMBS_BACK.search(written):
            yield _unchecked(written)
        # Of a glob, only the folder before its first wildcard is judged.
        path = written[: written.rfind("/", 0, glob.start()) + 1] if glob else written
        paths = workspace.spellings(workspace.locate(path, self._cwd))
        if reads:
            yield from workspace.objections("deny", "Read", paths)
        if writes:
            yield from workspace.objections("deny", "Edit", paths)
        opinion = (
            workspace.writing(paths, accepts_edits=accepts_edits)
            if writes
            else workspace.reading(paths, "Read")
        )
        # For a command the read block only asks, and the write block adds nothing.
        if opinion.setting:
            yield (
                Opinion("ask", opinion.reason) if writes else opinion._replace(decision="ask", hold=Hold.FIRM)
            )
        elif opinion.decision != "allow":
            yield opinion


def _unchecked(path: str) -> Opinion:
    return Opinion("ask", f"the path {cited(path)} cannot be checked before the command runs")
