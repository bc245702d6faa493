"""Every plugin that is enabled and can be read, from all the places that Claude Code looks in."""

import posixpath
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from chain.errors import Place
from chain.jsontext import lookup
from chain.machine import Machine
from chain.plugins.folder import MANIFEST, read_folder
from chain.plugins.marketplaces import CATALOG, Location, Marketplaces
from chain.plugins.plugin import Cause, Excluded, Plugin, UnavailableError, normalize_id
from chain.plugins.sources import SKILLS_FOLDER, blocking_key
from chain.plugins.store import paths_in
from chain.settings.documents import Settings
from chain.settings.locks import comes_only_from_plugins
from chain.settings.trust import is_trusted
from chain.trace import Json
from chain.versions import Since

PLUGIN_DIRS = "CLAUDE_CODE_PLUGIN_DIRS"

#: Ids that end in one of these name no marketplace.
_NOT_MARKETPLACES = ("inline", "skills-dir", "builtin", "synced")
_PLUGIN_PARTS = {".claude-plugin", "hooks", "commands", "agents", "skills", "SKILL.md", ".mcp.json"}


class EnabledPlugin(NamedTuple):
    """An enabled plugin. `why` says what enabled it, and `place` where that is written."""

    plugin: Plugin
    why: str
    place: Place | None = None
    location: Location | None = None


def sideloads(machine: Machine, settings: Settings) -> dict[str, str]:
    """The folders given for this session, each with the flag or variable that names it."""
    named = dict.fromkeys(machine.plugin_dirs, "--plugin-dir")
    return named | {
        path: PLUGIN_DIRS for path in paths_in(machine, settings.env.get(PLUGIN_DIRS)) if path not in named
    }


def skills_folder_lock(settings: Settings) -> str | None:
    """The managed key that keeps plugins in a skills folder from loading, if one does."""
    if any(comes_only_from_plugins(settings, surface) for surface in ("skills", "agents", "hooks", "mcp")):
        return "strictPluginOnlyCustomization"
    return blocking_key(settings.managed, SKILLS_FOLDER)


class Discovery:
    """`found` is in Claude Code's order of loading. What is left out is in `excluded`, if it may be a mod."""

    def __init__(self, machine: Machine, settings: Settings) -> None:
        self._machine = machine
        self._settings = settings
        self._enabled: Mapping[str, Json] = settings.effective.get("enabledPlugins", {})
        self._policy: Mapping[str, Json] = settings.managed.get("enabledPlugins", {})
        self._enabled_keys = {normalize_id(key): key for key in self._enabled}
        self._locked_names = {
            normalize_id(key).partition("@")[0]: key
            for key, on in self._policy.items()
            if isinstance(on, bool) and "@" in key
        }
        self.excluded: list[Excluded] = []
        inline = list(self._inline())
        installed = list(self._installed())
        # Even a plugin that is switched off keeps its name from one in a skills folder.
        off = [item.plugin for item in self.excluded if item.plugin and item.plugin.marketplace != "inline"]
        taken = {plugin.name: plugin.id for plugin in off + [item.plugin for item in installed + inline]}
        self.found = [*self._resolve_name_clashes(inline, installed), *self._skills(taken)]

    def _inline(self) -> Iterator[EnabledPlugin]:
        for given, how in sideloads(self._machine, self._settings).items():
            for root in self._plugins_in(given):
                if (plugin := self._read(root, "inline")) and self._is_on(plugin):
                    yield EnabledPlugin(plugin, f"loaded by {how}", self._settings.place("env", how))

    def _plugins_in(self, folder: str) -> list[str]:
        """A sideloaded folder is one plugin, or a folder of them."""
        files = self._machine.files
        names = set(files.list(folder))
        if files.exists(f"{folder}/{CATALOG}") and not files.exists(f"{folder}/{MANIFEST}"):
            names.discard(".claude-plugin")
        if names & _PLUGIN_PARTS or not files.is_dir(folder):
            return [folder]
        return sorted(self._with_manifests(folder)) or [folder]

    def _installed(self) -> Iterator[EnabledPlugin]:
        marketplaces = Marketplaces(self._machine, self._settings)
        for key, value in self._enabled.items():
            name, _, marketplace = key.partition("@")
            if marketplace in _NOT_MARKETPLACES:
                continue
            document = self._settings.origin("enabledPlugins", key)
            place = document.place("enabledPlugins", key) if document else None
            try:
                if not marketplace:
                    raise UnavailableError("its id lacks `@` and a marketplace's name")
                location = marketplaces.locate(name, marketplace)
                plugin = self._read_folder(location.root, location.marketplace.name, location.entry)
            except UnavailableError as error:
                if value is not False:
                    self.excluded.append(Excluded(key, error.reason, error.cause, error.place or place))
                continue
            scope = document.scope if document else ""
            if value is True:
                yield EnabledPlugin(plugin, f"enabled in {scope} settings", place, location)
            elif value is False:
                self._exclude(plugin, f"it is switched off in {scope} settings", "switched-off", place)
            else:
                self._exclude(
                    plugin, "only `true` enables a plugin, not a list of versions", "invalid", place
                )

    def _resolve_name_clashes(
        self, inline: list[EnabledPlugin], installed: list[EnabledPlugin]
    ) -> Iterator[EnabledPlugin]:
        """A sideloaded plugin takes the place of an installed one with its name."""
        kept = set()
        if self._machine.version >= Since.MANAGED_PLUGINS_KEEP_THEIR_NAMES:
            kept = {item.plugin.id for item in installed if self._policy.get(item.plugin.id) is True}
        sideloaded = {item.plugin.name: item.plugin for item in inline}
        yield from inline
        for item in installed:
            if (replacement := sideloaded.get(item.plugin.name)) and item.plugin.id not in kept:
                reason = f"`{replacement.id}` has its name and takes its place"
                self._exclude(item.plugin, reason, "displaced", item.place)
            else:
                yield item

    def _skills(self, taken: dict[str, str]) -> Iterator[EnabledPlugin]:
        machine = self._machine
        lock = skills_folder_lock(self._settings)
        own = f"{machine.config_dir}/skills"
        for folder in dict.fromkeys((own, f"{machine.project}/.claude/skills")):
            plugins = (self._read(root, "skills-dir") for root in self._with_manifests(folder))
            for plugin in filter(None, plugins):
                if lock:
                    self._exclude(
                        plugin, f"`{lock}` shuts the skills folder", "policy", self._settings.place(lock)
                    )
                elif folder != own and not is_trusted(machine):
                    self._exclude(plugin, "it loads once the project is trusted", "untrusted")
                elif plugin.name in taken:
                    self._exclude(plugin, f"`{taken[plugin.name]}` has its name", "displaced")
                elif self._is_on(plugin):
                    taken[plugin.name] = plugin.id
                    yield EnabledPlugin(
                        plugin, f"found in {machine.files.shown(folder)}, in the disk's own order"
                    )

    def _with_manifests(self, folder: str) -> list[str]:
        files = self._machine.files
        roots = [
            f"{folder}/{name}" for name in files.list(folder, as_stored=True) if not name.startswith(".")
        ]
        return [root for root in roots if files.exists(f"{root}/{MANIFEST}")]

    def _read(self, root: str, kind: str) -> Plugin | None:
        key = f"{posixpath.basename(root)}@{kind}"
        if root.lower().endswith(".zip") and self._machine.files.is_file(root):
            self.excluded.append(
                Excluded(key, "lastword does not read archives: unpack it", "unread", Place(root))
            )
            return None
        try:
            return self._read_folder(root, kind, {})
        except UnavailableError as error:
            self.excluded.append(Excluded(key, error.reason, error.cause, error.place))
            return None

    def _read_folder(self, root: str, marketplace: str, entry: Mapping[str, Json]) -> Plugin:
        return read_folder(self._machine.files, root, marketplace, self._machine.version, entry)

    def _is_on(self, plugin: Plugin) -> bool:
        """Whether a plugin that needs no entry in `enabledPlugins` is left on."""
        switch = self._enabled_keys.get(normalize_id(plugin.id))
        if locked := self._locked_names.get(normalize_id(plugin.name)):
            place = self._settings.place("enabledPlugins", locked)
            self._exclude(plugin, f"managed settings reserve its name for `{locked}`", "policy", place)
        elif switch and self._enabled[switch] is False:
            self._exclude(
                plugin, "it is switched off", "switched-off", self._settings.place("enabledPlugins", switch)
            )
        elif not switch and lookup(plugin.manifest, "defaultEnabled") is False:
            self._exclude(plugin, "its manifest has `defaultEnabled: false`", "switched-off")
        else:
            return True
        return False

    def _exclude(self, plugin: Plugin, reason: str, cause: Cause, place: Place | None = None) -> None:
        self.excluded.append(Excluded(plugin.id, reason, cause, place, plugin))
