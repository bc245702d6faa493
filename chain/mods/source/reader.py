"""Reads a mod's hooks module, and what it imports, into a `ModSource`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from chain.errors import InputError, Place
from chain.mods.source import syntax
from chain.mods.source.answers import behaviour_of
from chain.mods.source.api_calls import ApiCalls
from chain.mods.source.changes import Changes
from chain.mods.source.events import OUTSIDE_CALLS, RUNNING_EVENTS
from chain.mods.source.files import File, Files
from chain.mods.source.filters import judges_result, reads_result, reads_state_late
from chain.mods.source.jumps import jumps_of
from chain.mods.source.matchers import label
from chain.mods.source.misreads import matcher_misreads, misreads, reads_event
from chain.mods.source.registrations import Registration, Registrations
from chain.mods.source.state import keeps_state
from chain.mods.source.summary import Behaviour, Capability, HookSource, ModSource, Refusal
from chain.mods.source.tracking import Function, Tracker

if TYPE_CHECKING:  # The live authorizer reads mods, and must not load settings or plugins for that.
    from chain.plugins import Plugin


def read_source(plugin: "Plugin") -> ModSource:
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
        refusal = Refusal("its code is nested too deep to read", Place(f"{shown}/{entry}"))
        return ModSource(entry, {}, {}, refusals=(refusal,))


def _with_hooks(source: ModSource, files: Files) -> ModSource:
    reader = _HookReader(list(files.by_key.values()))
    has_state = reader.keeps_state()
    hooks = tuple(map(reader.hook, reader.registrations))
    broken = [file for file in files.by_key.values() if file.root.has_error]
    # A tree with an error in it may be wrong anywhere, so no refusal is based on it.
    broken_paths = {file.shown for file in broken}
    refusals = [each for each in reader.tracker.refusals if each.place.file not in broken_paths]
    return source._replace(
        hooks=hooks,
        refusals=tuple(dict.fromkeys([*source.refusals, *refusals])),
        env_reads=tuple(sorted(reader.api.variables["env.get"])),
        env_writes=tuple(sorted(reader.api.variables["env.set"])),
        unparsed=broken[0].place(syntax.first_error(broken[0].root)) if broken else None,
        keeps_state=bool(source.refusals or refusals) or has_state,
    )


class _HookReader:
    def __init__(self, files: list[File]) -> None:
        self._files = files
        self.tracker = Tracker()
        self.registrations = Registrations(files[0], self.tracker).found
        self._hooks = {
            hook.node for each in self.registrations for hook in (each.handler, each.catch) if hook
        }
        self.api = ApiCalls(self.tracker, self._hooks)
        # Every `$` call is known first, so that `$.store.set` is not taken for a write to a map.
        handlers = (hook for each in self.registrations for hook in (each.handler, each.catch) if hook)
        self._calls = {handler.node: self.api.of(handler) for handler in handlers}
        self._changes = Changes(files, self.api.nodes, self._hooks)

    def hook(self, found: Registration) -> HookSource:
        pattern, matcher, place = found.pattern, found.matcher, found.file.place(found.call)
        handler = self._behaviour(pattern, found.handler) if found.handler else Behaviour(opaque=place)
        handler = handler._replace(misreads=(*matcher_misreads(pattern, matcher, place), *handler.misreads))
        catch = self._behaviour(pattern, found.catch) if found.catch else None
        return HookSource(pattern, matcher, label(pattern, matcher), place, handler, catch, found.conditional)

    def keeps_state(self) -> bool:
        return keeps_state(self._files, self._changes, {each.call for each in self.registrations})

    def _behaviour(self, pattern: str, handler: Function) -> Behaviour:
        calls = list(self._calls[handler.node])
        looks_outside = any(call.name.startswith(OUTSIDE_CALLS) for call in calls)
        found = behaviour_of(pattern, handler, self._changes, looks_outside=looks_outside)
        if pattern == "engine.create":
            calls += self.api.while_creating(handler)
        # A question is an objection only if some answer to it leads to a deny.
        questions = [call for call in calls if call.name == "ui.ask"] if "deny" in found.abilities else []
        return found._replace(
            capabilities=(*found.capabilities, *(Capability("ask", call.place) for call in questions)),
            calls=tuple(calls),
            jumps=tuple(jumps_of(handler, self.tracker, self._hooks)),
            misreads=misreads(pattern, handler),
            reads_event=reads_event(handler),
            reads_result=pattern not in RUNNING_EVENTS or reads_result(handler),
            reads_state_late=pattern not in RUNNING_EVENTS or reads_state_late(handler),
            judges_result=pattern not in RUNNING_EVENTS or (found.may_object and judges_result(handler)),
        )
