"""Finds each authority's policy files and reads them into layers."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from authz.policy import shipped
from authz.policy.agent import Agent
from authz.policy.definitions import Layer, LayerName, Policy
from chain.errors import InputError, Place
from chain.files import Files, read_limited

PathLike = str | os.PathLike[str]

CONFIG_NAME = "policies.toml"
_MAX_ENTRIES = 20_000
_SHELL_ACTIONS = frozenset(("run", "read", "write", "fetch"))


class Source(NamedTuple):
    """A policy file: the layer that it belongs to, its name for people, and where it is on this host."""

    layer: LayerName
    name: str
    path: Path


def find_sources(agent: Agent, paths: Iterable[PathLike] = ()) -> list[Source]:
    """Every file of every layer. In a session started at home, the user's are not also the project's."""
    places = agent.policy_folders()
    if places["project"] == places["user"]:
        del places["project"]
    found = {
        (layer, path): Source(layer, agent.files.shown(name), path)
        for layer, folder in places.items()
        if _is_there(agent.files, folder)
        for name, path in _files_under(agent.files, folder)
    }
    for given in paths:
        for source in _given(Path(given)):
            found.setdefault(("given", source.path.resolve()), source)
    return list(found.values())


def read_layers(sources: Iterable[Source], *, baseline: bool) -> list[Layer]:
    """The layers that have anything in them, highest first. Raises InputError."""
    grouped: dict[LayerName, list[Source]] = {"managed": [], "given": [], "user": [], "project": []}
    for source in sources:
        grouped[source.layer].append(source)
    layers = [_read_layer(name, files) for name, files in grouped.items() if files]
    if baseline:
        packs = (shipped.pack("baseline", name) for name in shipped.names_in("baseline"))
        layers.insert(0, Layer("baseline", tuple(policy for pack in packs for policy in pack)))
    builtin = shipped.pack("builtin", "canary")
    # With no policy about what a command does, a command that cannot be read hides nothing.
    if any(_SHELL_ACTIONS.intersection(policy.actions) for layer in layers for policy in layer.policies):
        builtin += shipped.pack("builtin", "unreadable")
    return [Layer("builtin", builtin), *layers]


def _is_there(files: Files, folder: str) -> bool:
    parent, _, name = folder.rpartition("/")
    if name not in map(str.lower, files.list(parent)):
        return False
    if not files.is_dir(folder):  # A link to a share that is not mounted must not read as no policies.
        raise InputError("not a folder", hint="Fix or remove it.", place=Place(folder))
    return True


def _given(path: Path) -> list[Source]:
    if not path.is_dir():
        if not path.exists():
            raise InputError(f"there is no policy file or folder `{path}`", hint="Check the path.")
        return [Source("given", str(path), path)]
    real = path.resolve()
    folder = f"/{real.relative_to(real.anchor).as_posix()}"
    files = _files_under(Files({"/": Path(real.anchor)}), folder)
    found = [Source("given", f"{path}{name.removeprefix(folder)}", host) for name, host in files]
    if not found:
        raise InputError(f"`{path}` holds no policies", hint=f"Name them `*.cedar` or `{CONFIG_NAME}`.")
    return found


def _files_under(files: Files, folder: str) -> Iterator[tuple[str, Path]]:
    """Policy files at any depth. Hidden ones are what editors and archivers leave behind."""
    pending, seen, entries = [folder], set(), 0
    while pending:
        current = pending.pop(0)
        if (real := files.resolve(current)) in seen:
            continue
        seen.add(real)
        for name in files.list(current):
            path = f"{current}/{name}"
            if (entries := entries + 1) > _MAX_ENTRIES:
                raise InputError(
                    f"`{folder}` has over {_MAX_ENTRIES:,} entries", hint="Keep only policies there."
                )
            if name.startswith("."):
                continue
            if files.is_dir(path):
                pending.append(path)
            elif name.lower().endswith(".cedar") or name.lower() == CONFIG_NAME:
                if not files.is_file(path) or not (host := files.host_path(path)):
                    raise InputError("not a regular file", hint="Fix or remove it.", place=Place(path))
                yield path, host


def _read_layer(name: LayerName, sources: list[Source]) -> Layer:
    configs = [source for source in sources if source.name.lower().endswith(".toml")]
    layer = _configured(name, configs) if configs else Layer(name)
    policies = list(layer.policies)
    for source in sources:
        if source not in configs:
            from authz.policy.compiler import compile_policies

            policies += compile_policies(_text_of(source), source.name)
    _check_policies(name, policies)
    return layer._replace(policies=tuple(policies))


def _configured(name: LayerName, sources: list[Source]) -> Layer:
    from authz.policy.config import read_config

    if len(sources) > 1:
        message = f"the {name} layer already has `{sources[0].name}`"
        raise InputError(message, hint="Merge the two files.", place=Place(sources[1].name))
    return read_config(name, _text_of(sources[0]), sources[0].name)


def _check_policies(layer: LayerName, policies: list[Policy]) -> None:
    first: dict[str, Policy] = {}
    for policy in policies:
        if (other := first.setdefault(policy.id, policy)) is not policy:
            message = f"the id `{policy.id}` is also used at {other.place}"
            raise InputError(message, hint="Give each policy its own.", place=policy.place)
        if layer == "project" and policy.actions == ("load",):
            hint = "It could shut out a guard. Move the policy to the user's or the managed folder."
            raise InputError("a project cannot say which mods load", hint=hint, place=policy.place)


def _text_of(source: Source) -> str:
    try:
        return read_limited(source.path).decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        place = Place(source.name, error.object.count(b"\n", 0, error.start) + 1)
        raise InputError("the file is not UTF-8", hint="Save it as UTF-8.", place=place) from None
