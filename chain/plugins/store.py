"""Claude Code's own records of marketplaces and installed copies, under `~/.claude/plugins`."""

import re
from collections.abc import Mapping
from functools import cached_property

from chain.errors import Place
from chain.jsontext import lookup
from chain.machine import Machine
from chain.plugins.folder import read_document
from chain.plugins.plugin import UnavailableError
from chain.plugins.sources import Source
from chain.settings.schema import MARKETPLACE_SOURCE
from chain.shapes import OBJECT, STRING, Fields, MapOf, shape_error
from chain.trace import Json

_REGISTRY = MapOf(Fields(required={"source": OBJECT, "installLocation": STRING, "lastUpdated": STRING}))
_INSTALL = Fields({"projectPath": STRING}, {"installPath": STRING})


def paths_in(machine: Machine, variable: str | None) -> list[str]:
    """The folders that a variable lists. Claude Code ignores relative ones."""
    listed = (variable or "").split(";" if machine.os == "windows" else ":")
    return [
        machine.locate(path) for path in listed if machine.files.is_absolute(path) or path.startswith("~")
    ]


class Store:
    def __init__(self, machine: Machine, env: Mapping[str, str]) -> None:
        self._machine = machine
        self._files = machine.files
        self._root = machine.locate(
            env.get("CLAUDE_CODE_PLUGIN_CACHE_DIR") or f"{machine.config_dir}/plugins"
        )

    def registration(self, marketplace: str) -> tuple[Source, str] | None:
        """Where a marketplace was added from, and its folder. Damaged records raise UnavailableError."""
        record = self._registry.get(marketplace)
        if record is None or shape_error(MARKETPLACE_SOURCE, record["source"]):
            return None
        return record["source"], self._machine.locate(record["installLocation"])

    def installation(self, name: str, marketplace: str, *, adopt: bool) -> Mapping[str, Json] | None:
        """The record of a copy that this project can use, with its folder as `installPath`."""
        records = lookup(self._installs, f"{name}@{marketplace}")
        if records is None:
            return self._unrecorded(name, marketplace) if adopt else None
        for record in records if isinstance(records, list) else [records]:
            if shape_error(_INSTALL, record) is None:
                folder = self._machine.locate(record["installPath"])
                project = self._machine.locate(record.get("projectPath", "."))
                if project == self._machine.project and self._files.is_dir(folder):
                    return {**record, "installPath": folder}
        return None

    @cached_property
    def _registry(self) -> Mapping[str, Json]:
        if self._files.is_file(self._root):
            raise UnavailableError("the plugins' folder is a file", Place(self._files.shown(self._root)))
        document = read_document(self._files, f"{self._root}/known_marketplaces.json", _REGISTRY)
        return document.written if document else {}

    @cached_property
    def _installs(self) -> Json:
        try:
            document = read_document(self._files, f"{self._root}/installed_plugins.json", OBJECT)
        except UnavailableError:  # Claude Code starts its records afresh.
            return None
        return document and document.written.get("plugins")

    def _unrecorded(self, name: str, marketplace: str) -> Mapping[str, Json] | None:
        """A copy that lies in the cache without a record, which Claude Code adopts."""
        folder = "/".join(
            [self._root, "cache", *(re.sub(r"[^\w-]", "-", part) for part in (marketplace, name))]
        )
        copies = [f"{folder}/{version}" for version in self._files.list(folder)]
        current = [copy for copy in copies if not self._files.exists(f"{copy}/.orphaned_at")]
        return {"installPath": current[-1]} if current else None
