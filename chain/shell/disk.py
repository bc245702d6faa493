"""The files that a command's paths lead to, and what the command has put in them so far."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache, lru_cache

from chain import windows_paths
from chain.files import Files, is_within
from chain.shell.catalog import read_data
from chain.shell.unknowns import CREDENTIALS, ENVIRONMENT, MARK, Label

#: Past these, a pattern is still judged as written and against the well-known paths.
MAX_MATCHES = 256
MAX_LISTED = 100_000
#: No system opens a longer path, so nothing is looked up for one.
_MAX_PATH = 4096
WINDOWS = "../powershell/data/windows.toml"
_PATTERN = re.compile(r"[*?]|\[[^\[\]/]+\]")
_WILDCARD = re.compile(r"[*?\[]")


class Quoted(str):
    """An argument in which any `*` was quoted. Text made from it counts as a pattern again."""

    __slots__ = ()


def is_pattern(text: str) -> bool:
    return _PATTERN.search(text) is not None


def fits(name: str, pattern: str) -> bool:
    """As `fnmatchcase`, which compiles each new pattern. Most names differ from it before any wildcard."""
    return name.startswith(_WILDCARD.split(pattern, 1)[0]) and fnmatchcase(name, pattern)


def normalised(path: str) -> str:
    return posixpath.normpath("/" + path.lstrip("/") if path.startswith("//") else path)


def _ancestors(path: str) -> Iterator[str]:
    """The path itself, and then each folder above it."""
    while path and len(path) <= _MAX_PATH:
        yield path
        path = path.rpartition("/")[0]


class Disk:
    def __init__(self, home: str, folders: tuple[str, ...], files: Files | None) -> None:
        self.home = home
        self._folders = folders
        self.files = files
        self.is_windows = bool(files and files.system == "windows")
        self._listed = 0
        #: On Windows, the first spelling that the command gave each path, by its lower case.
        self._spellings: dict[str, str] = {}
        #: What the command wrote to each path, and where the links that it made point.
        self.contents: dict[str, str] = {}
        self.links: dict[str, str] = {}
        #: Each path that it wrote or deleted, with a final `/` if all beneath it too. Kept only for targets.
        self.changed: set[str] = set()
        #: The files that were read for targets.
        self.texts: dict[str, str | None] = {}
        #: The last part of each path that it wrote to.
        self.names: set[str] = set()
        #: By folder, the names of the files at any depth in it to which the command wrote credentials.
        self.secrets: dict[str, set[str]] = {}
        #: For each place to which it moved a folder, and each folder above that: where the folder came from.
        self.moved: dict[str, dict[str, None]] = {}
        #: The repositories that it made in scratch folders, each with the paths of its remotes by name.
        self.repositories: dict[str, dict[str, str]] = {}
        #: The placeholders that stand for each name in a folder, as `ls` prints them, and that folder.
        self.listings: dict[str, str] = {}

    def joined(self, cwd: str, path: str) -> str:
        """The absolute path, with `..` left in, since its meaning depends on links."""
        if not self.is_windows:
            return path if path.startswith(("/", MARK)) else f"{cwd}/{path}"
        path = windows_paths.as_machine_path(windows_paths.slashed(path, cwd, in_git_bash=True))
        path = self.as_windows_opens(path if path.startswith(("/", MARK)) else f"{cwd}/{path}")
        return self._spellings.setdefault(path.lower(), path)

    def as_windows_opens(self, path: str) -> str:
        """A `slashed` path without what Windows ignores, and with a known folder in its usual case."""
        path = "/".join(map(windows_paths.opened_name, path.split("/")))
        for known in (*self._folders[::-1], self.home, *read_data(WINDOWS)["folders"]):
            if is_within(path.lower(), known.lower()):
                return known + path[len(known) :]
        return path

    def windows_folders(self) -> dict[str, str]:
        """The usual values of Windows' variables that name folders."""
        return {
            name: self.home + value[1:] if value[:1] == "~" else windows_paths.slashed(value)
            for name, value in read_data(WINDOWS)["variables"].items()
        }

    def as_pattern(self, path: str) -> str:
        """A folder joined to each name that was listed in it is `folder/*`."""
        folder, name = posixpath.split(path.rstrip("/"))
        return f"{folder}/*" if self.listings.get(name) == normalised(folder) else path

    def resolve_all(self, path: str, *, follow: bool, remote: bool, literal: bool = False) -> list[str]:
        """The path itself, what it matches, and where those lead. `follow` is for a link at its end."""
        plain = normalised(path)
        if len(path) > _MAX_PATH:
            return [plain]
        found = [plain, self._opened(path, follow, remote)]
        if not literal and _PATTERN.search(plain):
            for each in self._matches(plain, remote=remote):
                found += [normalised(each), self._opened(each, follow, remote)]
        if self.is_windows:
            return list({each.lower(): each for each in found}.values())
        return [plain] if found == [plain, plain] else list(dict.fromkeys(found))

    def _opened(self, path: str, follow: bool, remote: bool) -> str:
        """Where the path leads."""
        if follow:
            return self._resolved(path, remote)
        folder, name = posixpath.split(path)
        target = self._resolved(folder, remote)
        if self.is_windows and self.files and not remote and self._is_visible(target):
            name = self.files.stored_name(target, name)
        return normalised(f"{target}/{name}") if name else target

    def is_folder(self, path: str) -> bool:
        return path in _well_known_names(self.home, self._folders) or bool(
            self.files and self._is_visible(path) and self.files.is_dir(path)
        )

    def well_known_names(self, folder: str) -> list[str]:
        return _well_known_names(self.home, self._folders).get(folder, [])

    def exists(self, path: str) -> bool:
        return bool(self.files and self._is_visible(path) and self.files.exists(path))

    def is_file(self, path: str) -> bool:
        return self.exists(path) and not self.is_folder(path)

    def note_move(self, source: str, destination: str) -> int:
        """Deleting the destination then deletes what was at the source, unless that is moved back.

        Returns the work that it took.
        """
        origins = [*self.moved.pop(source, ()), source]
        for origin in origins:
            for folder in _ancestors(source):
                self.moved.get(folder, {}).pop(origin, None)
        if destination not in origins:
            for folder in _ancestors(destination):
                self.moved.setdefault(folder, {}).update(dict.fromkeys(origins))
        return len(origins) * (len(source) + len(destination)) * (source + destination).count("/")

    def is_changed(self, path: str) -> bool:
        """Whether an earlier part of the command may have changed the file."""
        if path in self.changed or path in self.contents:
            return True
        while path := path.rpartition("/")[0]:
            if f"{path}/" in self.changed:
                return True
        return False

    def labels(self, path: str, *, recursive: bool) -> set[Label]:
        """What kind of secret is read from the path, if any."""
        if len(path) > _MAX_PATH:
            return set()
        credentials, environment = _secret_paths()
        name = path if not self.files or self.files.system == "linux" else path.lower()
        if credentials.search("/" + name) or (recursive and path == self.home):
            return {CREDENTIALS}
        return {ENVIRONMENT} if environment.fullmatch(path) else set()

    def _is_visible(self, path: str) -> bool:
        return path.startswith("/") and MARK not in path and len(path) <= _MAX_PATH

    def _resolved(self, path: str, remote: bool) -> str:
        if self.links:
            path = self._through_new_links(normalised(path))
        # Asked from this process, /dev/stdout and /proc/self would name its own files.
        if self.files and not remote and self._is_visible(path) and not path.startswith(("/dev/", "/proc/")):
            return self.files.real_path(path) or normalised(path)
        return normalised(path)

    def _through_new_links(self, path: str) -> str:
        for _ in range(min(len(self.links), 40)):
            link = path
            while link and link not in self.links:
                link = link.rpartition("/")[0]
            if not link or len(path) > _MAX_PATH:
                break
            path = normalised(self.links[link] + path[len(link) :])
        return path

    def _matches(self, pattern: str, *, remote: bool) -> list[str]:
        root, *segments = pattern.split("/")
        found = [root]
        for segment in segments:
            if is_pattern(segment):
                found = [f"{at}/{name}" for at in found for name in self._names(at or "/", segment, remote)]
            else:
                found = [f"{at}/{segment}" for at in found]
            del found[MAX_MATCHES:]
        return found

    def _names(self, folder: str, pattern: str, remote: bool) -> list[str]:
        names = list(self.well_known_names(folder))
        if self.files and not remote and self._is_visible(folder) and self._listed < MAX_LISTED:
            with suppress(OSError):  # The shell could not list it either.
                names += self.files.list(folder)
            self._listed += len(names) + 1
        hidden, pattern = pattern.startswith("."), pattern.replace("[^", "[!")
        fold = str.lower if self.is_windows else str
        return [
            name
            for name in names
            if name.startswith(".") == hidden and fnmatchcase(fold(name), fold(pattern))
        ]


@lru_cache(maxsize=32)
def _well_known_names(home: str, folders: tuple[str, ...]) -> dict[str, list[str]]:
    """The well-known names in each well-known folder."""
    paths = [home, *folders]
    for entry in read_data("paths.toml")["well_known"].split():
        anchor, _, rest = entry.partition("/")
        paths += [f"{base.rstrip('/')}/{rest}" for base in {"~": [home], ".": folders, "": [""]}[anchor]]
    names: dict[str, dict[str, None]] = {}
    for path in paths:
        folder, name = posixpath.split(path)
        while name:
            names.setdefault(folder, {})[name] = None
            folder, name = posixpath.split(folder)
    return {folder: list(each) for folder, each in names.items()}


def holds_secrets(path: str) -> bool:
    """Whether the path is that of a credential file or of a process's environment."""
    credentials, environment = _secret_paths()
    return len(path) <= _MAX_PATH and bool(credentials.search("/" + path) or environment.fullmatch(path))


@cache
def _secret_paths() -> tuple[re.Pattern[str], re.Pattern[str]]:
    data = read_data("paths.toml")
    return re.compile(f"(?:{'|'.join(data['credentials'])})$"), re.compile(data["environment"])
