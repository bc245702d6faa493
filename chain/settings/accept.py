"""Validates a parsed settings document as Claude Code does.

One invalid value makes it ignore a user's, a project's or a local file. From a managed file it keeps
what it can, and reads an invalid lock or allowlist in the most restrictive way.
"""

from typing import Literal

from chain.jsontext import JsonPath, dotted, lookup
from chain.rule_syntax import parse_rule, why_skipped
from chain.settings.documents import Document
from chain.settings.hooks import GATING_EVENTS, has_gating_hooks, read_hooks
from chain.settings.schema import ALIASES, ALLOWLISTS, LOCKS, MARKETPLACE_SOURCE, known_keys
from chain.shapes import Fields, ListOf, MapOf, Shape, ShapeError, quoted, shape_error
from chain.trace import Json
from chain.versions import Version

_DROPPED = object()

_RULE_LISTS = {("permissions", decision) for decision in ("allow", "ask", "deny")}
_MCP_LISTS = {("allowedMcpServers",), ("deniedMcpServers",)}
_MARKETPLACES = ("extraKnownMarketplaces",)
#: In any file, an invalid entry of the first set or value of the second is dropped, and the rest applies.
_BY_ENTRY = {*_RULE_LISTS, *_MCP_LISTS, _MARKETPLACES}
_DROPPED_ALONE = {
    *_MCP_LISTS,
    _MARKETPLACES,
    *((key,) for key in ("prependPlugins", "appendPlugins", "forceLoginMethod", "pluginRedirects")),
    *((key,) for key in ("policyHelper", "policyHelpers", "strictPluginOnlyCustomization")),
}
_BY_ENTRY_IF_MANAGED = {
    (key,) for key in (*ALLOWLISTS, "blockedMarketplaces", "deniedModels", "enabledPlugins")
}
_SECTIONS = ("permissions", "sandbox", "autoMode")


class _InvalidFileError(Exception):
    def __init__(self, fault: ShapeError) -> None:
        self.fault = fault


def accept(document: Document, written: dict[str, Json], version: Version) -> Document:
    """Fill in the document's data and hooks from what is written, and report what is dropped."""
    document.written = written
    try:
        document.data = _Validator(document, version).read()
    except _InvalidFileError as invalid:
        document.hooks, path = (), invalid.fault.path
        document.ignore(str(invalid.fault), "Correct the value.", document.place(*path), path)
    return document


class _Validator:
    def __init__(self, document: Document, version: Version) -> None:
        self.document = document
        self.version = version
        self.managed = document.scope == "managed"

    def read(self) -> dict[str, Json]:
        written, shapes = self.document.written, known_keys(self.version)
        data = {}
        for spelling, value in written.items():
            key = ALIASES.get(spelling, spelling)
            if key != spelling and (value is None or written.get(key) is not None):
                self._drop(ShapeError((spelling,), f"is another name for `{key}`, which counts instead"))
            elif key == "hooks":
                data[key] = self._hooks(value)
            elif key in GATING_EVENTS and has_gating_hooks(written):
                self._reject(ShapeError((key,), "belongs under `hooks`"))
            else:
                data[key] = self._value(shapes[key], value, (key,), (spelling,)) if key in shapes else value
        if self.managed and isinstance(data.get("permissions"), dict):
            self._withhold_grants(data["permissions"])
        return {key: value for key, value in data.items() if value is not _DROPPED}

    def _value(self, shape: Shape, value: Json, name: JsonPath, path: JsonPath) -> Json:
        """The accepted value, or `_DROPPED`. `name` is `path` with any alias resolved."""
        if value is None and (self.managed or (name in LOCKS and len(name) == 1)):
            return _DROPPED
        if name[0] in _SECTIONS and isinstance(shape, Fields) and isinstance(value, dict):
            taken = {
                key: self._value(shape.optional[key], item, (*name, key), (*path, key))
                for key, item in value.items()
                if key in shape.optional
            }
            return {key: item for key, item in {**value, **taken}.items() if item is not _DROPPED}
        if name in _RULE_LISTS and isinstance(value, list) and set(map(type, value)) <= {str}:
            return value  # Thousands of rules, none of them wrong, is the usual case.
        if not (fault := shape_error(shape, value, path)):
            return value
        if name in _BY_ENTRY or (self.managed and (name in _BY_ENTRY_IF_MANAGED or name[0] in _SECTIONS)):
            if isinstance(shape, ListOf) and isinstance(value, list):
                return [
                    item for index, item in enumerate(value) if self._keeps(shape.item, item, (*path, index))
                ]
            if isinstance(shape, MapOf) and isinstance(value, dict):
                return {
                    key: item for key, item in value.items() if self._keeps(shape.value, item, (*path, key))
                }
        if self.managed:
            return self._fail_closed(fault, value, name)
        return self._drop(fault) if name in _DROPPED_ALONE else self._reject(fault)

    def _keeps(self, shape: Shape, entry: Json, path: JsonPath) -> bool:
        if fault := shape_error(shape, entry, path):
            kind = lookup(entry, "source", "source")
            is_unknown_source = isinstance(kind, str) and kind not in MARKETPLACE_SOURCE.variants
            (self._reject if is_unknown_source else self._drop)(fault, path)
        return fault is None

    def _fail_closed(self, fault: ShapeError, value: Json, name: JsonPath) -> Json:
        lock = LOCKS.get(name)
        substitute: Json
        if (
            isinstance(lock, bool)
            and value in ("true", "false")
            and name != ("strictPluginOnlyCustomization",)
        ):
            substitute = value == "true"
        elif lock is not None and not (lock == "disable" and (value is False or value == "false")):
            substitute = lock
        elif name == ("permissions", "defaultMode"):
            substitute = "default"
        elif name[0] in ALLOWLISTS:
            substitute = []
        else:
            return self._drop(fault, fault.path[: len(name)])
        reading = "an empty list, which admits nothing" if substitute == [] else quoted(substitute)
        self._report("replaced", fault, f"Claude Code reads it as {reading}")
        return substitute

    def _hooks(self, value: Json) -> Json:
        if value is None:
            return _DROPPED
        declared = read_hooks(self.document, value, ("hooks",), self.version)
        if declared.fatal:
            return self._reject(declared.fatal, ("hooks",))
        for fault in declared.skipped:
            self._drop(fault)
        self.document.hooks = declared.hooks
        return value if isinstance(value, dict) else _DROPPED

    def _withhold_grants(self, permissions: dict[str, Json]) -> None:
        """A managed file's grants do not apply if its deny or ask list has no valid rule."""
        grants = [key for key in ("allow", "additionalDirectories") if permissions.get(key)]
        widens = permissions.get("defaultMode") in ("acceptEdits", "auto", "bypassPermissions")
        if not grants and not widens:
            return
        for decision in ("deny", "ask"):
            if lookup(self.document.written, "permissions", decision) in (None, []):
                continue
            if all(why_skipped(rule, parse_rule(rule), decision) for rule in permissions.get(decision, ())):
                for key in [*grants, *["defaultMode"] * widens]:
                    del permissions[key]
                    problem = f"stands beside a `{decision}` with no readable rule"
                    self._drop(ShapeError(("permissions", key), problem))
                permissions |= {"defaultMode": "default"} if widens else {}
                return

    def _reject(self, fault: ShapeError, lost: JsonPath | None = None) -> Json:
        """Reject the whole file, or in a managed file only the value."""
        if not self.managed:
            raise _InvalidFileError(fault)
        return self._drop(fault, lost)

    def _drop(self, fault: ShapeError, lost: JsonPath | None = None) -> Json:
        what = "it" if lost in (None, fault.path) else f"all of `{dotted(lost or ())}`"
        self._report("dropped", fault, f"Claude Code drops {what}")
        return _DROPPED

    def _report(self, effect: Literal["dropped", "replaced"], fault: ShapeError, consequence: str) -> None:
        self.document.report(
            effect, f"{fault}, so {consequence}.", "Correct or remove the value.", fault.path
        )
