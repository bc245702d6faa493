"""Where a project reaches: up to the top of its repository, and into that repository's worktrees."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from chain.errors import InputError
from chain.files import Files, is_within


class Repository(NamedTuple):
    #: The top of the checkout that the session started in.
    top: str
    #: Its other checkouts: the main one first, if that is not `top`.
    others: tuple[str, ...]
    main: str


class Project(NamedTuple):
    #: The folder in which the session started, and each above it in a repository.
    folders: tuple[str, ...]
    #: Those that hold the session's folder, innermost first.
    repositories: tuple[Repository, ...] = ()

    @property
    def roots(self) -> tuple[str, ...]:
        """The folders that `./` stands for in a policy that is not the project's own."""
        return tuple(dict.fromkeys((self.folders[0], *(each.top for each in self.repositories))))

    def copies(self, folder: str) -> list[str]:
        """One of `folders`, and the same folder in each other checkout."""
        for top, others, _ in self.repositories:
            if is_within(folder, top):
                return [folder, *(other + folder.removeprefix(top) for other in others)]
        return [folder]

    def in_main_checkout(self, folder: str) -> str:
        tops = ((top, main) for top, _, main in self.repositories if is_within(folder, top))
        return next((main + folder.removeprefix(top) for top, main in tops), folder)


def find_project(files: Files, home: str, start: str) -> Project:
    """A repository at or above the home holds dotfiles, and is no project of what lies beneath it."""
    folders = [start]
    while (parent := folders[-1].rpartition("/")[0]) and not is_within(home, parent):
        folders.append(parent)
    found: list[Repository] = []
    for folder in folders:
        if files.exists(f"{folder}/.git") and not any(folder in each.others for each in found):
            found.append(_repository(files, folder))
    return Project(tuple(folders[: folders.index(found[-1].top) + 1 if found else 1]), tuple(found))


def _repository(files: Files, top: str) -> Repository:
    own = _pointer(files, f"{top}/.git") or f"{top}/.git"
    common = _pointer(files, f"{own}/commondir") or own
    main = common.removesuffix("/.git") if common.endswith("/.git") else top
    others = (each for each in (main, *_worktrees(files, common)) if not _same(files, each, top))
    return Repository(top, tuple(others), main)


def _worktrees(files: Files, common: str) -> Iterator[str]:
    with suppress(OSError):
        for name in files.list(f"{common}/worktrees"):
            entry = f"{common}/worktrees/{name}"
            # Both must point at each other, or a forged entry would widen exceptions to any folder.
            link = _pointer(files, f"{entry}/gitdir")
            if link and (back := _pointer(files, link)) and _same(files, back, entry):
                yield link.rpartition("/")[0]


def _pointer(files: Files, path: str) -> str | None:
    """Where one of git's one-line files leads."""
    try:
        text = (files.read(path) or b"").decode(errors="surrogateescape").strip()
    except (OSError, InputError):
        return None
    return files.absolute(text.removeprefix("gitdir: "), path.rpartition("/")[0]) if text else None


def _same(files: Files, one: str, other: str) -> bool:
    return files.real_path(one) == files.real_path(other)
