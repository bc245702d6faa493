"""Resolves an id in `enabledPlugins` to the folder that Claude Code loads."""

import posixpath
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from chain.errors import Place
from chain.jsontext import lookup
from chain.machine import Machine
from chain.plugins.folder import is_inside, read_document
from chain.plugins.plugin import UnavailableError
from chain.plugins.sources import Source, blocking_key, is_local, same_source
from chain.plugins.store import Store
from chain.settings.documents import Scope, Settings
from chain.settings.schema import known_keys
from chain.settings.trust import is_trusted
from chain.shapes import ANY, STRING, Fields, ListOf
from chain.trace import Json
from chain.versions import Since

CATALOG = ".claude-plugin/marketplace.json"

_DECLARATIONS = "extraKnownMarketplaces"
_SCOPES: tuple[Scope, ...] = ("added", "user", "project", "local", "flag", "managed")
_NEED_TRUST = ("added", "project", "local")
_CATALOG = Fields(
    required={"name": STRING, "owner": Fields(required={"name": STRING}), "plugins": ListOf(ANY)}
)


class Marketplace(NamedTuple):
    name: str
    source: Source
    folder: str
    catalog: Mapping[str, Json]
    entries: Mapping[str, Json]
    #: Managed settings declare it, from the source that is in use.
    is_organizations: bool


class Location(NamedTuple):
    root: str
    entry: Mapping[str, Json]
    marketplace: Marketplace
    #: Its install record if it runs from a copy, and None if it is read in place.
    copy: Mapping[str, Json] | None


class Marketplaces:
    def __init__(self, machine: Machine, settings: Settings) -> None:
        self._machine = machine
        self._settings = settings
        self._store = Store(machine, settings.env)
        self._opened: dict[str, Marketplace] = {}

    def locate(self, name: str, marketplace: str) -> Location:
        """Where a plugin is. Raises UnavailableError."""
        redirects = self._settings.managed.get("pluginRedirects", {})
        target = lookup(redirects, f"{name}@{marketplace}")
        if target and "pluginRedirects" in known_keys(self._machine.version) and target not in redirects:
            with suppress(UnavailableError):
                if (moved := self._locate(*target.partition("@")[::2])).marketplace.is_organizations:
                    return moved
        return self._locate(name, marketplace)

    def _locate(self, name: str, marketplace: str) -> Location:
        if marketplace not in self._opened:
            self._opened[marketplace] = self._open(marketplace)
        market, files = self._opened[marketplace], self._machine.files
        if (entry := market.entries.get(name) or self._renamed(market, name)) is None:
            raise UnavailableError(
                f"the marketplace `{marketplace}` lists no plugin named `{name}`", cause="missing"
            )
        path = entry.get("source")
        if isinstance(path, str) and is_local(market.source):
            is_relative = path.startswith("./") or path == "."
            base = "" if is_relative else lookup(market.catalog, "metadata", "pluginRoot")
            root = isinstance(base, str) and files.absolute(path, files.absolute(base, market.folder))
            if not root or not is_inside(files, root, market.folder):
                reason = f"its source `{path}` must start with `./` and stay inside the marketplace's folder"
                raise UnavailableError(reason, Place(files.shown(f"{market.folder}/{CATALOG}")))
            return Location(root, entry, market, None)
        adopts = self._machine.version >= Since.CACHED_COPIES_ADOPTED
        copy = self._store.installation(entry["name"], marketplace, adopt=adopts)
        if copy is None:
            raise UnavailableError("it is not installed on this machine yet", cause="unfetched")
        return Location(copy["installPath"], entry, market, copy)

    @cached_property
    def _declared(self) -> Mapping[str, Json]:
        declared: dict[str, Json] = {}
        for scope in _SCOPES:
            found = self._settings.layer(scope).get(_DECLARATIONS)
            if found and (scope not in _NEED_TRUST or is_trusted(self._machine)):
                declared |= found
        return declared

    def _open(self, name: str) -> Marketplace:
        source, folder = self._source_and_folder(name)
        if key := blocking_key(self._settings.managed, source):
            reason = (
                f"`{key}` {'blocks' if key == 'blockedMarketplaces' else 'does not admit'} its marketplace"
            )
            raise UnavailableError(reason, self._settings.place(key), cause="policy")
        if self._machine.is_empty:
            raise UnavailableError("its files are on the machines that get these settings", cause="unknown")
        if folder is None:
            raise UnavailableError(
                f"the marketplace `{name}` has not been fetched to this machine yet", cause="unfetched"
            )
        files = self._machine.files
        path = folder if files.is_file(folder) else f"{folder}/{CATALOG}"
        if (document := read_document(files, path, _CATALOG, allow_bom=True)) is None:
            raise UnavailableError(f"there is no {files.shown(path)}", self._place(name), cause="missing")
        if document.written["name"] != name and not self._store.registration(name):
            reason = f"the marketplace declared as `{name}` names itself `{document.written['name']}`"
            raise UnavailableError(reason, document.place("name"))
        listed = [entry for entry in document.written["plugins"] if isinstance(lookup(entry, "name"), str)]
        pinned = lookup(self._settings.managed, _DECLARATIONS, name, "source")
        moved = is_local(source) and not is_inside(files, self._machine.locate(source["path"]), folder)
        return Marketplace(
            name,
            source,
            path.removesuffix(f"/{CATALOG}") if path.endswith(CATALOG) else posixpath.dirname(path),
            document.written,
            {entry["name"]: entry for entry in reversed(listed)},
            is_organizations=pinned is not None and same_source(pinned, source) and not moved,
        )

    def _source_and_folder(self, name: str) -> tuple[Source, str | None]:
        """The source that is in use, and its folder or catalog if it is on this machine."""
        registered, declared = self._store.registration(name), lookup(self._declared, name, "source")
        declared_wins = self._machine.version >= Since.DECLARED_MARKETPLACES_WIN
        pinned = declared_wins and lookup(self._settings.managed, _DECLARATIONS, name)
        is_absolute_folder = (
            declared is not None and is_local(declared) and self._is_absolute(declared["path"])
        )
        if is_absolute_folder and (pinned or not registered):
            return declared, self._machine.locate(declared["path"])
        if registered and declared and not is_local(declared) and not same_source(declared, registered[0]):
            reason = f"the marketplace `{name}` was added from a source that settings do not declare"
            raise UnavailableError(reason, self._place(name))
        if registered:
            return registered
        if declared is None:
            if lookup(self._settings.effective, _DECLARATIONS, name):
                raise UnavailableError(
                    "the project that declares its marketplace is not trusted yet", cause="untrusted"
                )
            if name.startswith(("claude-", "anthropic-")):
                raise UnavailableError(
                    f"the marketplace `{name}` has not been added on this machine yet", cause="unfetched"
                )
            raise UnavailableError(f"no marketplace named `{name}` is declared or added", cause="missing")
        if is_local(declared):
            raise UnavailableError(f"the path of the marketplace `{name}` is not absolute", self._place(name))
        return declared, None

    def _is_absolute(self, path: str) -> bool:
        # A draft does not say which system it is for.
        return self._machine.files.is_absolute(path) or (self._machine.is_empty and path[1:2] == ":")

    def _place(self, name: str) -> Place | None:
        return self._settings.place(_DECLARATIONS, name, "source")

    def _renamed(self, market: Marketplace, name: str) -> Json:
        renamed = lookup(market.catalog, "renames", name)
        return market.entries.get(renamed) if isinstance(renamed, str) else None
