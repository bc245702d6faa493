"""Which agents a deployment serves, and its part for each but Claude Code. They share the runtime."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from authz.agents import CLAUDE, NAMES
from authz.agents.adapter import Adapter, Caveat
from authz.agents.adapters import ADAPTERS
from authz.agents.claude import install
from authz.agents.claude.backstop_hook import BACKSTOP
from authz.agents.config import CONFIG_FILE, SPARE_CONFIG_FILE, Config
from authz.agents.config_file import read_config
from authz.deploy.plan import Contents, Notice
from authz.deploy.runtime.versions import RESIDENT, tag
from authz.deploy.settings_edits import as_stored, read_text
from authz.deploy.target import Target
from authz.version import __version__
from chain.errors import InputError, Place

#: The modules that a deployed machine runs, whichever agents it serves.
ENTRY_POINTS = (*install.ENTRY_POINTS, RESIDENT, *(adapter.entry_point for adapter in ADAPTERS.values()))
#: Says which release of lastword is deployed where there is no seat to say so.
RELEASE = "release.json"
#: Names the agent's file that turns the hook on, which a variable may have moved.
_HOOKED_FILE = "hooked-file"


class Part(NamedTuple):
    """What some agents add to a deployment."""

    contents: Contents
    #: By path in the runtime's folder.
    runtime_files: dict[str, bytes]
    refusals: list[Notice]
    warnings: list[Notice]


def folder_of(target: Target, agent: str) -> str:
    """Where the agent's configuration stands."""
    return target.runtime if agent == CLAUDE else f"{target.runtime}/{agent}"


def config_of(target: Target, agent: str) -> Config | None:
    try:
        return read_config(f"{folder_of(target, agent)}/{CONFIG_FILE}", target.machine.files.read)
    except (InputError, OSError):
        return None


def deployed(target: Target) -> list[str]:
    """The agents that have a configuration or a hook, even one that no longer works."""

    def is_deployed(name: str) -> bool:
        if name == CLAUDE:
            return bool(BACKSTOP.encode() in (target.machine.files.read(target.settings_file) or b""))
        return bool(unhooked(target, [name]))

    exists = target.machine.files.exists
    return [name for name in NAMES if exists(f"{folder_of(target, name)}/{CONFIG_FILE}") or is_deployed(name)]


def protocol() -> str:
    """Starts each version's name. How the seat and the authorizer talk changes only with the seat's files."""
    return tag(install.files([], "", Config()))


def seat_files(target: Target, config: Config) -> dict[str, bytes]:
    """Claude Code's part of the runtime, by path in its folder."""
    launcher = (target.shown(target.start), "run", protocol())
    texts = install.files(launcher, target.shown(target.runtime), config)
    return {name: text.encode() for name, text in texts.items()}


def own_paths(target: Target, agent: str) -> list[str]:
    """The runtime's files and folders that only this agent needs."""
    tops = (
        {name.partition("/")[0] for name in install.files([], "", Config())} if agent == CLAUDE else {agent}
    )
    return [f"{target.runtime}/{top}" for top in sorted(tops)]


def part_for(target: Target, configs: dict[str, Config], asked: Iterable[str]) -> Part:
    part = Part({}, {}, [], [])
    for adapter, config in ((ADAPTERS[name], each) for name, each in configs.items() if name != CLAUDE):
        name, folder, start = (
            adapter.name,
            target.shown(folder_of(target, adapter.name)),
            target.shown(target.start),
        )
        if adapter.scope != target.scope:
            part.refusals.append(_wrong_scope(adapter))
            continue
        file = adapter.settings_file(target.machine) if name in asked else _hooked_file(target, adapter)
        try:
            text = adapter.hooked(read_text(target, file), start, folder, config)
            part.contents[file] = as_stored(target, file, text)
        except InputError as error:
            message = f"{adapter.title} cannot be given the hook: {error.message}."
            part.refusals.append(Notice("hook-would-not-hold", message, error.hint or "", Place(file)))
        files = {**adapter.files(start, folder, config), _HOOKED_FILE: file}
        files |= dict.fromkeys((CONFIG_FILE, SPARE_CONFIG_FILE), config.text())
        part.runtime_files.update({f"{name}/{each}": text.encode() for each, text in files.items()})
        part.runtime_files[RELEASE] = json.dumps({"version": __version__}).encode()
        for caveat in adapter.caveats(target.machine, config) if name in asked else ():
            (part.refusals if caveat.refuses else part.warnings).append(notice_of(caveat))
    return part


def notice_of(caveat: Caveat) -> Notice:
    return Notice(caveat.id, caveat.message, caveat.fix, Place(caveat.file) if caveat.file else None)


def unhooked(target: Target, agents: Iterable[str]) -> Contents:
    """Those of the agents' files that have lastword's hook, without it."""
    contents: Contents = {}
    for adapter in (ADAPTERS[name] for name in agents if name != CLAUDE):
        files = {_hooked_file(target, adapter), adapter.settings_file(target.machine)}
        for file in sorted(files) if adapter.scope == target.scope else ():
            with suppress(InputError):
                if (text := read_text(target, file)) and (bare := adapter.unhooked(text)) != text:
                    contents[file] = as_stored(target, file, bare)
    return contents


def still_hooked(after: Target, agents: Iterable[str]) -> Iterator[Notice]:
    """A tool that rewrites a file may drop the comments by which lastword knows its lines."""
    for adapter in (ADAPTERS[name] for name in agents if name != CLAUDE):
        file, folder = _hooked_file(after, adapter), after.shown(folder_of(after, adapter.name))
        if adapter.scope == after.scope and f"{folder}/".encode() in (after.machine.files.read(file) or b""):
            message = (
                f"The hook would stay here. Without the runtime, {adapter.title} would block every call."
            )
            yield Notice("hook-remains", message, f"Take out the hooks that name {folder}.", Place(file))


def problems(target: Target, agent: str) -> Iterator[str]:
    """What differs from a fresh deployment for an agent that is not Claude Code."""
    config, files = config_of(target, agent), target.machine.files
    part = part_for(target, {agent: config or Config(target.is_managed)}, ())
    wanted = {**part.contents, **{f"{target.runtime}/{n}": each for n, each in part.runtime_files.items()}}
    yield from (notice.message for notice in part.refusals)
    if changed := next((path for path, content in wanted.items() if files.read(path) != content), None):
        yield f"{changed} is not as it was deployed."


def _hooked_file(target: Target, adapter: Adapter) -> str:
    recorded = target.machine.files.read(f"{folder_of(target, adapter.name)}/{_HOOKED_FILE}")
    return recorded.decode(errors="replace") if recorded else adapter.settings_file(target.machine)


def _wrong_scope(adapter: Adapter) -> Notice:
    if adapter.scope == "user":
        message, fix = f"{adapter.title} has no managed settings.", "Have each user deploy it, without --out."
    else:
        message = f"{adapter.title} skips a user's hook until it is trusted, and lets other hooks undo it."
        fix = f"Run `sudo lastword deploy --agent {adapter.name} --apply`."
    return Notice("hook-would-not-hold", message, fix)
