"""Reads a mod's hooks module, and what it imports, into a `ModSource`."""

import os
from pathlib import Path

from chain.errors import InputError, Place
from chain.mods.source import syntax
from chain.mods.source.answers import behaviour_of
from chain.mods.source.api_calls import ApiCalls
from chain.mods.source.files import File, Files
from chain.mods.source.matchers import label
from chain.mods.source.misreads import matcher_misreads, misreads
from chain.mods.source.model import Behaviour, HookSource, ModSource, Move, Refusal
from chain.mods.source.registrations import Function, Registration, Registrations
from chain.plugins.model import Plugin


def read_source(plugin: Plugin) -> ModSource:
    """The source of a plugin's hooks module, with places on the machine described."""
    if plugin.module is None or plugin.folder is None:
        raise InputError(
            f"`{plugin.id}` has no hooks module", hint="Name one under `modules` in hooks/hooks.json."
        )
    return read_module(plugin.module, plugin.folder, plugin.root)


def read_module(module: Path, folder: Path, shown: str | None = None) -> ModSource:
    """What is wrong with a mod is in the result, and never raised. Places start with `shown`."""
    shown = shown or folder.as_posix()
    entry = Path(os.path.relpath(module, folder)).as_posix()
    try:
        files = Files(entry, folder, shown)
        source = ModSource(
            entry,
            {key: file.source for key, file in files.by_key.items()},
            {key: {name: to.key for name, to in file.links.items()} for key, file in files.by_key.items()},
            refusals=tuple(files.refusals),
        )
        return _with_hooks(source, files) if entry in files.by_key else source
    except RecursionError:
        return ModSource(
            entry,
            {},
            {},
            refusals=(Refusal("its code is nested too deep to read", Place(f"{shown}/{entry}")),),
        )


def _with_hooks(source: ModSource, files: Files) -> ModSource:
    registrations = Registrations(files.by_key[source.entry])
    api = ApiCalls(registrations.found)
    hooks = tuple(_hook(each, api) for each in registrations.found)
    broken: list[File] = [file for file in files.by_key.values() if file.root.has_error]
    # A tree with an error in it may be wrong anywhere, so no refusal rests on it.
    doubtful = {file.shown for file in broken}
    refusals = [each for each in (*registrations.refusals, *api.refusals) if each.place.file not in doubtful]
    return source._replace(
        hooks=hooks,
        refusals=tuple(dict.fromkeys([*source.refusals, *refusals])),
        env_reads=tuple(sorted(api.variables["env.get"])),
        env_writes=tuple(sorted(api.variables["env.set"])),
        unparsed=broken[0].place(syntax.first_error(broken[0].root)) if broken else None,
    )


def _hook(found: Registration, api: ApiCalls) -> HookSource:
    pattern, place = found.pattern, found.file.place(found.call)
    handler = _behaviour(pattern, found.handler, api) if found.handler else Behaviour(opaque=place)
    handler = handler._replace(misreads=(*matcher_misreads(pattern, found.matcher, place), *handler.misreads))
    catch = _behaviour(pattern, found.catch, api) if found.catch else None
    return HookSource(
        pattern, found.matcher, label(pattern, found.matcher), place, handler, catch, found.conditional
    )


def _behaviour(pattern: str, handler: Function, api: ApiCalls) -> Behaviour:
    found, calls = behaviour_of(pattern, handler), api.of(handler)
    questions = [
        Move("ask", call.place) for call in calls if call.name == "ui.ask" and "deny" in found.abilities
    ]
    return found._replace(
        moves=(*found.moves, *questions),
        calls=calls,
        jumps=api.jumps_of(handler),
        misreads=misreads(pattern, handler),
    )
