"""What path rules and the working directories say of the files that a shell command names."""

import re
from collections.abc import Iterable, Iterator, Sequence

from chain.permissions.bash import operands
from chain.permissions.bash.reading import UNKNOWN
from chain.permissions.checked import Hold, Opinion
from chain.permissions.workspace import Workspace

_GLOB = re.compile(r"[*?\[]")
_EXPANDS = re.compile(rf"[$`{UNKNOWN}]|^~[^/]|^=")


class Access:
    """Judges paths from one folder. An allow is no objection, so it yields none."""

    def __init__(self, workspace: Workspace, cwd: str, *, accepts_edits: bool) -> None:
        self._workspace, self._cwd, self._accepts_edits = workspace, cwd, accepts_edits

    def of_arguments(self, argv: Sequence[str]) -> Iterator[Opinion]:
        """Objections to a command's path arguments. Whether it may write at all is judged apart."""
        for path, reads, writes in operands.touches(argv):
            yield from self._of_path(path, reads=reads, writes=writes, approved_inside=True)

    def of_redirections(self, files: Iterable[tuple[str, str]]) -> Iterator[Opinion]:
        for operator, path in files:
            if path == "/dev/null":
                continue
            writes = ">" in operator
            if writes and path.startswith("~"):
                yield Opinion("ask", f"the path `{path}` cannot be checked before it runs")
            yield from self._of_path(
                path, reads=not writes, writes=writes, approved_inside=self._accepts_edits
            )

    def _of_path(
        self, written: str, *, reads: bool, writes: bool, approved_inside: bool
    ) -> Iterator[Opinion]:
        workspace, glob = self._workspace, _GLOB.search(written)
        if _EXPANDS.search(written) or (glob and (writes or ".." in written[glob.start() :].split("/"))):
            yield Opinion(
                "ask", f"the path `{written.replace(UNKNOWN, '$...')}` cannot be checked before it runs"
            )
            return
        # Of a glob, only the folder before its first wildcard is judged.
        path = written[: written.rfind("/", 0, glob.start()) + 1] if glob else written
        paths = workspace.spellings(workspace.locate(path, self._cwd))
        if reads:
            yield from workspace.objections("deny", "Read", paths)
        if writes:
            yield from workspace.objections("deny", "Edit", paths)
        opinion = (
            workspace.writing(paths, accepts_edits=approved_inside) if writes else workspace.reading(paths)
        )
        if opinion.setting and not writes:
            yield opinion._replace(decision="ask", hold=Hold.FIRM)
        elif opinion.setting:
            yield Opinion("ask", opinion.reason)
        elif opinion.decision != "allow":
            yield opinion
