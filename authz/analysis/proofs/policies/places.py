"""Formulas for a path's lying in one that a policy or a waiver names.

The home and the project are left open, so that a proof holds wherever they are.
"""

import posixpath
from collections.abc import Iterable

from authz.analysis.proofs.formulas import Flag, Formula, all_of, any_of, like
from authz.analysis.proofs.globs import ANY, Chars, Glob, glob
from authz.policy import Policies
from chain.files import is_within

PATH = "resource.path"
#: A path's part below the home or a project's root. One that lies elsewhere has a value with no slash.
BELOW = "resource.below:"

#: A worktree here is part of the project twice, or not at all, by where the session started.
_WORKTREE_FOLDERS = ("/.claude", "/.claude/worktrees", "/.worktrees")
#: Other characters whose lower case is this letter.
_KELVIN = {"k": "\u212a"}


def in_any_case(pattern: Glob) -> Glob | None:
    """The glob for the texts whose lower case fits. None unless its letters are plain and in lower case."""
    parts: list[str | Chars] = []
    for part, following in zip(pattern, (*pattern[1:], ""), strict=False):
        if isinstance(part, Chars):
            parts.append(part)
            continue
        if not part.isascii() or part != part.lower():
            return None
        parts += (Chars(c + c.upper() + _KELVIN.get(c, "")) if c.isalpha() else c for c in part)
        # A dotted capital I becomes an `i` and a dot, which only a wildcard can take.
        if part[-1] == "i" and following:
            parts[-1] = Chars("iI\u0130")
    return glob(*parts)


def split(written: str) -> tuple[str, str]:
    """A path's anchor, which is `~`, `.` or nothing, and the rest."""
    anchor = written[0] if written[:2] in ("~", "~/", ".", "./") else ""
    if not anchor and (written.startswith("/") or written[1:2] == ":"):
        return "", written
    rest = posixpath.normpath(written.removeprefix(anchor).lstrip("/") or ".")
    return anchor or ".", "" if rest == "." else f"/{rest}"


class Places:
    """The paths of one machine, as far as its links and worktrees bear on them."""

    def __init__(self, policies: Policies) -> None:
        self._agent, self._project = policies.agent, policies.project
        self.folds_case = self._agent.files.system != "linux"

    def holds_resource(self, written: str, roots: tuple[str, ...], *, follows_links: bool) -> Formula:
        """Whether the resource is in the path, for any one of the roots."""
        anchor, rest = split(written)
        root = "" if anchor != "." or roots == self._project.roots else roots[0]
        if not anchor:
            lexical = self._beneath(PATH, (self._agent.locate(written).rstrip("/"),))
        elif not _is_plain(rest) or (anchor == "." and self._holds_worktree(rest, roots)):
            lexical = Flag(f"resource.in:{anchor}{root}{rest}")
        else:
            ending = all_of(like(PATH, "/", ANY), self._beneath(PATH, (ANY, rest)) if rest else True)
            lexical = all_of(self._beneath(f"{BELOW}{anchor}{root}", (rest,)), ending)
        targets = self._link_targets(written, anchor, rest, roots)
        return any_of(lexical, bool(targets) and Flag(f"resource.linked:{follows_links}{targets}"))

    def waives_resource(self, written: str, roots: tuple[str, ...]) -> Formula:
        """A waiver's `./` covers all the roots at once, so it says nothing of the one being judged."""
        anchor, rest = split(written)
        if anchor != ".":
            return self.holds_resource(written, roots, follows_links=False)
        if not _is_plain(rest) or self._holds_worktree(rest, roots):
            return Flag(f"resource.waived:{rest}{roots}")
        root = "" if roots == self._project.roots else roots[0]
        ending = self._beneath(PATH, (ANY, rest)) if rest else True
        return all_of(self._beneath(f"{BELOW}.{root}:waived", (rest,)), ending)

    def holds_project(self, written: str) -> Formula:
        anchor, rest = split(written)
        if not _is_plain(rest):
            return Flag(f"project:{written}")
        return self._beneath(f"project{anchor}", (rest if anchor else self._agent.locate(rest).rstrip("/"),))

    def bearing_on(self, paths: Iterable[str], roots: tuple[str, ...]) -> tuple[object, ...]:
        """What there is about this machine that changes the meaning of these paths."""
        targets = (target for path in paths for target in self._link_targets(path, *split(path), roots))
        return (roots != self._project.roots and roots, *targets)

    def _beneath(self, name: str, folder: Glob) -> Formula:
        if self.folds_case:
            lower = tuple(part.lower() if isinstance(part, str) else part for part in glob(*folder))
            if (folded := in_any_case(lower)) is None:
                return Flag(f"{name}:{lower}")
            folder = folded
        return any_of(like(name, *folder, "/", ANY), like(name, *folder))

    def _holds_worktree(self, rest: str, roots: tuple[str, ...]) -> bool:
        copies = [copy for root in roots for copy in self._project.copies(root)]
        return rest in _WORKTREE_FOLDERS or (
            bool(rest) and any(is_within(copy, other + rest) for copy in copies for other in copies)
        )

    def _link_targets(self, written: str, anchor: str, rest: str, roots: tuple[str, ...]) -> list[str]:
        real = self._agent.files.real_path
        if not anchor:
            pairs = [(self._agent.locate(written),) * 2]
        else:
            bases = (
                [self._agent.home] if anchor == "~" else [c for r in roots for c in self._project.copies(r)]
            )
            pairs = [(base + rest, (real(base) or base) + rest) for base in bases]
        return [target for path, expected in pairs if (target := real(path) or expected) != expected]


def _is_plain(rest: str) -> bool:
    return ".." not in rest.split("/") and "\\" not in rest
