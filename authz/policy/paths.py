"""Paths as Cedar entities: where each stands among landmarks and the paths that policies name."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from authz.policy.agent import Agent
from authz.policy.definitions import Policy
from authz.policy.entities import Entity
from authz.policy.letter_case import LetterCase
from authz.policy.project import Project
from chain.errors import InputError
from chain.files import is_within
from chain.shell.path_kinds import kinds_of

MAX_PATH = 32_767
#: In a container, these files go with it.
_CONTAINERS_OWN = frozenset({"system", "startup", "credentials", "agent-settings"})


class _PathIndex:
    """Labelled paths, found from any path above or beneath them."""

    __slots__ = ("_at", "_beneath")

    def __init__(self, labelled: Iterable[tuple[str, str]]) -> None:
        self._at: dict[str, list[str]] = {}
        self._beneath: dict[str, list[str]] = {}
        for label, path in labelled:
            self._at.setdefault(path, []).append(label)
            for folder in _ancestors(path):
                self._beneath.setdefault(folder, []).append(label)

    def at_or_above(self, path: str) -> set[str]:
        return {label for folder in _ancestors(path) for label in self._at.get(folder, ())}

    def at_or_beneath(self, path: str) -> set[str]:
        return set(self._beneath.get(path, ()))


class Paths:
    """One machine's paths, and those that its `policies` name.

    `roots` are the folders of the project that `./` stands for in one policy or another.
    """

    def __init__(
        self, agent: Agent, policies: Sequence[Policy], project: Project, roots: Iterable[str]
    ) -> None:
        self._agent, self._project, self._roots = agent, project, tuple(roots)
        self._policies = policies
        self._names = tuple({path for policy in policies for path in policy.paths})

    def spellings(self, path: str) -> list[str]:
        """An absolute path, and where it leads if that is elsewhere."""
        _check_length(path)
        return list(self._agent.files.spellings(path))

    def in_policies_case(self, entity: Entity) -> list[Entity]:
        """The entity with `path` and `name` as policies write them, on a disk that takes either case."""
        if self._agent.files.system == "linux":
            return [entity]
        stored = entity.id.removesuffix(entity.id.rpartition("/")[2]) + entity.attributes["name"]
        return [
            entity._replace(attributes={**entity.attributes, "path": path, "name": path.rpartition("/")[2]})
            for path in self._letter_case.spellings(stored)
        ]

    def entity(
        self,
        path: str,
        *,
        remote: bool = False,
        writer: str | None = None,
        program: str = "",
        contained: bool = False,
    ) -> Entity:
        """`writer` is the mod that writes the path, if one does, with `program` if it starts one."""
        _check_length(path)
        local = path.startswith("/") and not remote
        folder, _, name = path.rpartition("/")
        exists = local and self._agent.files.exists(path)
        if exists and self._agent.files.system != "linux":
            name = self._stored_name(folder or "/", name)
        key = self._key(path)
        within = self._landmarks.at_or_above(key) | self._worktrees.at_or_above(key)
        if within:
            within -= self._landmark_exceptions.at_or_above(key.rpartition("/")[0])
        anywhere = {landmark for landmark, pattern in self._agent.landmark_patterns if pattern.search(key)}
        kinds = self.kinds(path, remote=remote) - (_CONTAINERS_OWN if contained else set())
        if "scratch" in kinds:  # No session reads the settings there.
            anywhere = set()
        own = set(self._agent.own_landmarks(writer, path, program)) if writer and local else set()
        attributes = {
            "path": path,
            "name": name,
            "lowerName": name.lower(),
            "exists": exists,
            "within": (within | anywhere) - own,
            "holds": (self._landmarks.at_or_beneath(key) | anywhere) - own,
            "kinds": kinds - {"outside", "system"} if own else kinds,
        }
        by_root = {}
        for root, named in self._named.items():
            found = named.at_or_above(key)
            by_root[root] = found, found and self._trusted[root].at_or_above(key)
        parents = {name for found, _ in by_root.values() for name in found}
        return Entity("Path", path, attributes, tuple(parents), parents_by_root=by_root)

    def kinds(self, path: str, *, remote: bool = False) -> frozenset[str]:
        """The project and the home are never scratch, wherever they lie. Nor is a folder that holds one."""
        home, key = self._agent.home, self._key(path)
        kinds = kinds_of(path, home)
        if (temporary := self._agent.env.get("TMPDIR", "").rstrip("/")) and is_within(path, temporary):
            kinds |= {"scratch"} if not is_within(home, temporary) else set()
        if self._work.at_or_above(key):
            return kinds - {"scratch", "system"}
        if not kinds.isdisjoint(("scratch", "cache")) and not remote and self._anchors.at_or_beneath(key):
            kinds -= {"scratch", "cache"}
        if "scratch" in kinds:
            return frozenset({"scratch"})
        return (
            kinds
            if "cache" in kinds and "system" not in kinds
            else kinds | {"outside" if path[:1] == "/" else "unknown"}
        )

    def is_scratch(self, folder: str) -> bool:
        return all("scratch" in self.kinds(each) for each in self.spellings(folder))

    def lower_forms(self, path: str) -> dict[str, str]:
        """`lowerPath`, `fromProject` and `fromHome`."""
        lower = path.lower()
        below = {
            name: next((lower[len(base) :] for base in bases if lower.startswith(f"{base}/")), "")
            for name, bases in self._bases.items()
        }
        return {"lowerPath": lower, **below}

    @cached_property
    def _bases(self) -> dict[str, list[str]]:
        """The session's own folder comes first, and then the same folder in each other checkout."""
        folders = {"fromProject": self._project.copies(self._agent.project), "fromHome": [self._agent.home]}
        return {
            name: [each.lower().rstrip("/") for path in paths for each in self.spellings(path)]
            for name, paths in folders.items()
        }

    def named_beneath(self, path: str) -> list[str]:
        """The paths that policies name and that work on all of `path` would reach."""
        key = self._key(path)
        found = (
            spelling
            for root, named in self._named.items()
            for name in sorted(named.at_or_beneath(key))
            for located in self._located(name, root)
            for spelling in self.spellings(located)
        )
        return [each for each in dict.fromkeys(found) if key in list(_ancestors(self._key(each)))[1:]]

    def covers(self, written: str, path: str, roots: Iterable[str]) -> bool:
        """Whether `path` is, or lies in, a path that an admin has made an exception for."""
        spellings = (spelling for root in roots for spelling in self._trusted_spellings(written, root))
        return any(self._key(spelling) in _ancestors(self._key(path)) for spelling in spellings)

    def _located(self, written: str, root: str) -> list[str]:
        """Where a path lies, in each checkout if it is relative."""
        own, *others = dict.fromkeys(self._agent.locate(written, copy) for copy in self._project.copies(root))
        if written.startswith("/"):  # On Windows, Git Bash's `/tmp` is not on the project's drive.
            return list(dict.fromkeys((own, self._agent.files.absolute(written))))
        # A worktree may lie in its main checkout's `.claude`, and is then no part of `./.claude`.
        return [own, *(each for each in others if own == root or not is_within(root, each))]

    def _trusted_spellings(self, written: str, root: str) -> Iterator[str]:
        """Follows links only up to the project, the home or a top folder: anyone can add deeper ones."""
        anchors = (*self._project.copies(root), self._agent.project, self._agent.home)
        for path in self._located(written, root):
            ancestors = list(_ancestors(path))
            anchor = next((folder for folder in ancestors if folder in anchors), ancestors[-2:][0])
            yield from (spelling + path.removeprefix(anchor) for spelling in self.spellings(anchor))

    def _key(self, path: str) -> str:
        return path if self._agent.files.system == "linux" else path.lower()

    def _stored_name(self, folder: str, name: str) -> str:
        try:
            stored = self._agent.files.list(folder)
        except OSError:
            return name
        return name if name in stored else next((s for s in stored if s.lower() == name.lower()), name)

    def _index(self, written: Iterable[tuple[str, str]]) -> _PathIndex:
        locate = self._agent.locate
        return _PathIndex(
            (label, self._key(spelling))
            for label, path in written
            for spelling in self.spellings(locate(path))
        )

    @cached_property
    def _letter_case(self) -> LetterCase:
        return LetterCase(self._policies)

    @cached_property
    def _named(self) -> dict[str, _PathIndex]:
        return {
            root: self._index((name, path) for name in self._names for path in self._located(name, root))
            for root in self._roots
        }

    @cached_property
    def _trusted(self) -> dict[str, _PathIndex]:
        return {
            root: _PathIndex(
                (name, self._key(path))
                for name in self._names
                for path in self._trusted_spellings(name, root)
            )
            for root in self._roots
        }

    @cached_property
    def _worktrees(self) -> _PathIndex:
        """Work there is within the project, though to remove one is not to delete the project."""
        return self._index(("project", copy) for copy in self._project.copies(self._agent.project)[1:])

    @cached_property
    def _work(self) -> _PathIndex:
        """The project, the repository around it and their worktrees. A session in the home has no project."""
        roots = (self._agent.project, *self._project.roots)
        copies = {copy for root in roots for copy in self._project.copies(root)}
        return self._index(("project", each) for each in copies if not is_within(self._agent.home, each))

    @cached_property
    def _anchors(self) -> _PathIndex:
        return self._index([("home", self._agent.home), ("project", self._agent.project)])

    @cached_property
    def _landmarks(self) -> _PathIndex:
        agent = self._agent
        return self._index([("home", agent.home), ("project", agent.project), *agent.landmarks()])

    @cached_property
    def _landmark_exceptions(self) -> _PathIndex:
        return self._index(self._agent.landmark_exceptions())


def _check_length(path: str) -> None:
    if len(path) > MAX_PATH:
        raise InputError(f"a path is longer than {MAX_PATH:,} characters")


def _ancestors(path: str) -> Iterator[str]:
    """An absolute path and each folder above it. A path that starts with an unknown part is in none."""
    if path.startswith("/"):
        while len(path) > 1:
            yield path
            path = path.rpartition("/")[0]
        yield "/"
