"""Loads mods, JavaScript and Python alike, as hooks that the dispatcher can call."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Self

from chain.errors import Place
from chain.mods import program, python
from chain.mods.hooks import Hook, HookError, ModStoppedError
from chain.mods.javascript import JavaScriptMod, PrivateCalls
from chain.mods.realms import Realm, Realms
from chain.mods.registry import Registry
from chain.mods.source import ModSource, read_source
from chain.mods.source.files import Files
from chain.mods.source.footprints import Footprint, footprints_of, joined
from chain.mods.source.hook_index import HookIndex
from chain.plugins.plugin import Plugin
from chain.trace import Json
from chain.versions import NEWEST, Version


class ModLoadError(Exception):
    """The mod does not load. It is not `certain` that Claude Code agrees if our own limits stopped it."""

    def __init__(self, reason: str, *, certain: bool = True) -> None:
        super().__init__(reason)
        self.reason = reason
        self.certain = certain


class Hooks(tuple[Hook, ...]):
    """The hooks that `register` added. The `registry` gains any that the mod adds later."""

    registry: Registry


class _Embedded(partial[None]):
    """Loads a mod that `Host.embed` made."""


class Host:
    """Runs mods for any number of sessions on one thread. It reads each mod's files once."""

    def __init__(self, *, for_search: bool = False, for_check: bool = False) -> None:
        """Both trade memory for speed. In a check, instances that hear the same share their answers."""
        self._realms = Realms("search" if for_search else "check" if for_check else "session")
        self._shares_answers = for_check
        self._sources: dict[tuple[Path, str], ModSource] = {}
        self._footprints: dict[tuple[Path, str], tuple[dict[Place, Footprint], HookIndex]] = {}
        self._files: dict[tuple[Path, str], Json] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        """Start Deno without waiting for it, so that it is ready when the first mod loads."""
        self._realms.process()

    def close(self) -> None:
        self._realms.close()

    def source(self, plugin: Plugin) -> ModSource | None:
        """What the mod's source says. None for a mod written in Python."""
        if plugin.register or plugin.module is None:
            return None
        if (key := (plugin.module, plugin.root)) not in self._sources:
            self._sources[key] = read_source(plugin)
        return self._sources[key]

    def footprint(self, plugin: Plugin, hook: Hook) -> Footprint | None:
        """What a hook reads and writes of lasting state. None if the source does not say."""
        if (source := self.source(plugin)) is None:
            return None
        assert plugin.module and plugin.folder
        if (key := (plugin.module, plugin.root)) not in self._footprints:
            files = Files(source.entry, plugin.folder, plugin.root)
            self._footprints[key] = footprints_of(list(files.by_key.values())), HookIndex(source.hooks)
        by_place, index = self._footprints[key]
        return joined([by_place.get(each.place) for each in index.candidates(hook.pattern, hook.matcher)])

    def load(self, plugin: Plugin, version: Version = NEWEST) -> Hooks:
        """Run `register` in a fresh instance of the mod. Raises ModLoadError."""
        if plugin.module and not plugin.register:
            self.start()
        registry = Registry(source := self.source(plugin))
        if source and (refusals := source.refusals_on(version)):
            raise ModLoadError(str(refusals[0]))
        try:
            if source:
                self._load_module(plugin, source, registry)
            elif isinstance(plugin.register, _Embedded):
                plugin.register(registry)
            elif plugin.register:
                python.register(plugin, registry)
            registry.refuse_repeats()
        except HookError as error:
            where = (
                f"{source.unparsed}: "
                if source and source.unparsed and "does not parse" in str(error)
                else ""
            )
            raise ModLoadError(f"{where}{error}", certain=not isinstance(error, ModStoppedError)) from error
        hooks = Hooks(registry.hooks)
        hooks.registry = registry
        return hooks

    def embed(self, plugin: Plugin, modules: Mapping[str, str], entry: str, calls: PrivateCalls) -> Plugin:
        """`plugin` as a mod made of JavaScript modules in one folder, given as text by file name.

        They are trusted to load, so their source is not read.
        """
        imports = {f"./{name}": name for name in modules}
        files = {name: {"source": text, "imports": imports} for name, text in modules.items()}
        return self.embed_files(plugin, files, entry, calls)

    def embed_files(self, plugin: Plugin, files: Json, entry: str, calls: PrivateCalls) -> Plugin:
        """The same, for files in the form that `program.files_of` gives."""

        def load(registry: Registry) -> None:
            mod = JavaScriptMod(self._realms.new(plugin.id), registry, calls, reads_trace=True)
            mod.load({"entry": entry, "files": files, "setup": program.setup_of(plugin)})

        return plugin._replace(register=_Embedded(load), module=None)

    def forget(self, plugin: Plugin) -> None:
        """Read the mod's files again when they are next needed."""
        if plugin.module:
            self._sources.pop((plugin.module, plugin.root), None)
            self._footprints.pop((plugin.module, plugin.root), None)
            self._files.pop((plugin.module, plugin.root), None)

    def realm_for(self, plugin: Plugin, source: ModSource) -> tuple[Realm, Json]:
        """A new realm, and the message that loads the mod in it. Raises HookError."""
        assert plugin.module
        if (key := (plugin.module, plugin.root)) not in self._files:
            self._files[key] = program.files_of(plugin, source)
        message = {"entry": source.entry, "files": self._files[key], "setup": program.setup_of(plugin)}
        return self._realms.new(str(plugin.module), shares_all=self._shares_answers), message

    def _load_module(self, plugin: Plugin, source: ModSource, registry: Registry) -> None:
        realm, message = self.realm_for(plugin, source)
        reads_trace = any("trace" in text for text in source.files.values())
        JavaScriptMod(realm, registry, {}, reads_trace=reads_trace).load(message)
