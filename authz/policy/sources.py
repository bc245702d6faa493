"""Finds each authority's policy files."""

import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from authz.policy import deployed
from authz.policy.agent import Agent
from authz.policy.definitions import LayerName
from authz.policy.project import Project, find_project
from chain.errors import InputError, Place
from chain.files import Files, read_limited

PathLike = str | os.PathLike[str]

CONFIG_NAME = "policies.toml"
_MAX_ENTRIES = 20_000


class Source(NamedTuple):
    """A policy file: the layer that it belongs to, its name for people, and where it is on this host."""

    layer: LayerName
    name: str
    path: Path
    #: For a project's file, the folder that `./` stands for, and its layer's folder.
    root: str = ""
    folder: str = ""
    #: For a file of a deployed set, its content. `path` is then the set's.
    content: bytes | None = None

    def read(self) -> bytes:
        return read_limited(self.path) if self.content is None else self.content


class Unreachable(NamedTuple):
    """A file or folder that may hold some of a layer's policies, and cannot be read."""

    layer: LayerName
    name: str
    why: str
    root: str = ""
    folder: str = ""

    def error(self) -> InputError:
        repair = deployed.repair(self.layer, self.name) or "Fix or remove it."
        hint = f"A policy that cannot be read is never skipped. {repair}"
        return InputError(self.why, hint=hint, place=Place(self.name))


def find_sources(agent: Agent, paths: Iterable[PathLike] = ()) -> list[Source]:
    """Every file of every layer. Raises InputError if there may be others."""
    return _all_reachable(survey(agent, find_project(agent.files, agent.home, agent.project), paths))


def survey(agent: Agent, project: Project, paths: Iterable[PathLike] = ()) -> list[Source | Unreachable]:
    """Every file of every layer. In a session started at home, the user's are not also the project's."""
    places = agent.policy_folders()
    inside = places.pop("project").removeprefix(agent.project.rstrip("/"))
    found = [source for layer, folder in places.items() for source in _in_folder(agent.files, layer, folder)]
    for root in project.folders:
        # A worktree lacks the policies that its main checkout has not committed.
        for copy in dict.fromkeys((root, project.in_main_checkout(root))):
            if (folder := copy.rstrip("/") + inside) != places["user"]:
                found += [
                    each._replace(root=root, folder=folder)
                    for each in _in_folder(agent.files, "project", folder)
                ]
    given: dict[Path, Source] = {}
    for source in (source for path in paths for source in _given(Path(path))):
        given.setdefault(source.path.resolve() if source.content is None else Path(source.name), source)
    return [*found, *given.values()]


def _all_reachable(found: Iterable[Source | Unreachable]) -> list[Source]:
    sources = []
    for source in found:
        if isinstance(source, Unreachable):
            raise source.error()
        sources.append(source)
    return sources


def _given(path: Path) -> list[Source]:
    if not os.path.isdir(path):
        if not os.path.exists(path):
            raise InputError(f"there is no policy file or folder `{path}`", hint="Check the path.")
        return [Source("given", str(path), path)]
    real = path.resolve()
    folder = f"/{real.relative_to(real.anchor).as_posix()}"
    found = _in_folder(Files({"/": Path(real.anchor)}), "given", folder)
    sources = _all_reachable(each._replace(name=f"{path}{each.name.removeprefix(folder)}") for each in found)
    if not sources:
        raise InputError(f"`{path}` holds no policies", hint=f"Name them `*.cedar` or `{CONFIG_NAME}`.")
    return sources


def _in_folder(files: Files, layer: LayerName, folder: str) -> list[Source | Unreachable]:
    """The deployed set, and the files that were put there by hand."""
    loose, file = list(_loose_files(files, layer, folder)), f"{folder}/{deployed.COPIES[0]}"
    if layer == "project" or any(each.name == files.shown(folder) for each in loose):
        return loose
    try:
        found, host = deployed.read_set(files, folder), files.host_path(file)
    except (OSError, ValueError, InputError) as error:
        why = f"cannot be read: {getattr(error, 'strerror', error)}"
        return [*loose, Unreachable(layer, files.shown(file), why)]
    if found is None or host is None:
        return loose
    gone = {
        files.shown(f"{folder}/{n}") for n in (deployed.superseded(files, folder, found) if loose else ())
    }
    return [
        *(
            Source(layer, files.shown(f"{file}/{name}"), host, content=text)
            for name, text in found.files.items()
        ),
        *(each for each in loose if each.name not in gone),
    ]


def _loose_files(files: Files, layer: LayerName, folder: str) -> Iterator[Source | Unreachable]:
    """Policy files at any depth. Hidden ones are what editors and archivers leave behind."""
    pending, seen = [folder], set()
    for path in pending:
        try:
            real = files.resolve(path)
            mode = _mode(files, real)
            if real in seen:
                continue
            if stat.S_ISDIR(mode):
                seen.add(real)
                pending += [f"{path}/{name}" for name in files.list(real) if not name.startswith(".")]
                if len(pending) > _MAX_ENTRIES:
                    yield Unreachable(layer, files.shown(folder), f"it has over {_MAX_ENTRIES:,} entries")
                    return
            elif not mode:
                # A link to a share that is not mounted must not read as no policies.
                if real != path and (link := _dangling_link(files, path)):
                    yield Unreachable(layer, files.shown(link), "a link that leads nowhere")
            elif path == folder:
                yield Unreachable(layer, files.shown(path), "not a folder")
            elif path.lower().endswith((".cedar", f"/{CONFIG_NAME}")):
                seen.add(real)
                if stat.S_ISREG(mode) and (host := files.host_path(real)):
                    yield Source(layer, files.shown(path), host)
                else:
                    yield Unreachable(layer, files.shown(path), "not a regular file")
        except OSError as error:
            yield Unreachable(layer, files.shown(path), f"cannot be read: {error.strerror}")


def _mode(files: Files, path: str) -> int:
    """0 if nothing is there. Raises OSError if that cannot be told."""
    try:
        return host.stat().st_mode if (host := files.host_path(path)) else 0
    except (FileNotFoundError, NotADirectoryError):
        return 0


def _dangling_link(files: Files, missing: str) -> str | None:
    """The first part of a path that is missing, if that part is a link."""
    folder, _, name = missing.rpartition("/")
    if folder and not files.exists(folder):
        return _dangling_link(files, folder)
    return missing if files.resolve(missing) != f"{files.resolve(folder).rstrip('/')}/{name}" else None
