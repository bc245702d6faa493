"""Keys that Claude Code never looks at: in the wrong object, under the wrong id, or misspelled."""

import difflib
from collections.abc import Collection, Iterator, Mapping
from functools import cache

from authz.analysis.audit.finding import Edit, Finding, Severity
from authz.analysis.audit.keys.repair import GRANTS
from chain.jsontext import JsonPath, dotted, lookup
from chain.sec_default import SEC_DEFAULT_CONFIG
from chain.settings import Document
from chain.settings.hooks import EVENTS, GATING_EVENTS
from chain.settings.schema import ALIASES, MANAGED_ONLY, known_keys
from chain.shapes import Fields
from chain.trace import Json
from chain.versions import NEWEST

SEC_DEFAULT_OPTIONS: JsonPath = ("pluginConfigs", SEC_DEFAULT_CONFIG, "options")

_OPTION_NAMES = (
    "allowManagedModsOnly",
    "allowModsToOverrideDenyRules",
    "allowModsToWriteUserSettings",
    "forceHotReloadPrompt",
)
_ABOUT_MODS = {
    "appendPlugins",
    "disableAllHooks",
    "enabledPlugins",
    "extraKnownMarketplaces",
    "hooks",
    "permissions",
    "pluginConfigs",
    "prependPlugins",
    "sandbox",
}
#: Telling a misspelling is slow, and no real file has this many.
_MAX_STRAYS = 200


def guards_something(path: JsonPath) -> bool:
    """Whether a value bears on what may run."""
    return bool(path) and (
        ALIASES.get(str(path[0]), path[0]) in _ABOUT_MODS | MANAGED_ONLY or path[0] in GATING_EVENTS
    )


def misplaced_keys(document: Document) -> Iterator[Finding]:
    for number, (path, value) in enumerate(_strays(document.written)):
        name = str(path[-1])
        meant = _meant(name, guess=number < _MAX_STRAYS)
        if meant is None:
            if len(path) == 1 or path[0] == "permissions":
                message = f"Claude Code {NEWEST} has no setting `{dotted(path)}`, and passes over it."
                yield Finding(
                    "low" if document.scope == "managed" else "info",
                    message,
                    document.place(*path),
                    "Check the name, or remove it.",
                )
        elif path != (home := _homes()[meant]) and (len(path) == 1 or guards_something(home)):
            yield _misplaced(document, path, home, value, is_sure=_plainly(name) == _plainly(meant))


def _misplaced(document: Document, path: JsonPath, home: JsonPath, value: Json, *, is_sure: bool) -> Finding:
    needs_managed = document.scope != "managed" and (
        home[0] in MANAGED_ONLY or home[:-1] == SEC_DEFAULT_OPTIONS
    )
    severity: Severity = "high" if guards_something(home) and home[-1] not in GRANTS else "medium"
    if path[:-1] == home[:-1]:
        fault, fix = f"the setting is spelled `{home[-1]}`", f"Name it `{home[-1]}`."
    else:
        where = f"in `{dotted(home[:-1])}`" if home[:-1] else "at the top level"
        fault, fix = f"Claude Code reads it only {where}", f"Move it to `{dotted(home)}`."
    is_safe = is_sure and not needs_managed and home[-1] not in GRANTS
    return Finding(
        severity if guards_something(home) or document.scope == "managed" else "low",
        f"`{dotted(path)}` does nothing: {fault}.",
        document.place(*path),
        fix + " It counts only in managed settings." * needs_managed,
        edits=_move(document, path, home, value) if is_safe else (),
    )


def _move(document: Document, path: JsonPath, home: JsonPath, value: Json) -> tuple[Edit, ...]:
    around = [lookup(document.written, *home[:length]) for length in range(len(home))]
    there = lookup(document.written, *home)
    if not all(isinstance(container, dict | None) for container in around):
        return ()
    if there is None and path[:-1] == home[:-1]:
        return (Edit(document, "rename", path, home[-1]),)
    # An object that held only this key would be left behind empty.
    while (
        len(path) > 1
        and len(lookup(document.written, *path[:-1])) == 1
        and path[:-1] != home[: len(path) - 1]
    ):
        path = path[:-1]
    removal = Edit(document, "remove", path)
    if there is None:
        return Edit(document, "set", home, value), removal
    if isinstance(there, list) and isinstance(value, list):
        return *(Edit(document, "append", home, item) for item in value if item not in there), removal
    return (removal,) if there == value else ()


def _strays(written: Mapping[str, Json]) -> Iterator[tuple[JsonPath, Json]]:
    """Each key that is not one of Claude Code's own at its place, where one might have been meant."""
    for key, value in written.items():
        if key in ("pluginConfigs", "sandbox"):
            inner = (
                found for found in _within(value, (key,), depth=3) if _plainly(str(found[0][-1])) in _locks()
            )
            yield from (found for found in inner if key == "sandbox" or _is_sec_defaults(found[0]))
        elif key == "permissions":
            yield from (
                found for found in _within(value, (key,), depth=1) if found[0][-1] not in _permission_keys()
            )
        elif _homes().get(key) != (key,) and key not in GATING_EVENTS and not _is_remark(key):
            wrapped = [
                found
                for found in _within(value, (key,), depth=1)
                if guards_something(_homes().get(str(found[0][-1]), ()))
            ]
            yield from wrapped if wrapped and not _meant(key, guess=True) else [((key,), value)]


def _within(value: Json, path: JsonPath, depth: int) -> Iterator[tuple[JsonPath, Json]]:
    for key, inner in value.items() if isinstance(value, dict) and depth else ():
        if not _is_remark(key):
            yield (*path, key), inner
            yield from _within(inner, (*path, key), depth - 1)


def _is_sec_defaults(path: JsonPath) -> bool:
    """Another plugin may have an option with the name of a setting, but not with one of sec-default's."""
    return "sec-default" in str(path[1]).lower() or _meant(str(path[-1]), guess=False) in _OPTION_NAMES


def _is_remark(key: str) -> bool:
    return not key[:1].isalpha() or key.lower() in ("comment", "comments", "description", "note", "notes")


def _plainly(name: str) -> str:
    return "".join(filter(str.isalnum, name)).lower()


def _meant(name: str, *, guess: bool) -> str | None:
    names = _names()
    if (plain := _plainly(name)) in names or not guess:
        return names.get(plain)
    return next(
        (names[close] for close in difflib.get_close_matches(plain[:80], names, n=1, cutoff=0.87)), None
    )


def _permission_keys() -> Collection[str]:
    permissions = known_keys(NEWEST)["permissions"]
    assert isinstance(permissions, Fields)
    return permissions.optional


@cache
def _homes() -> Mapping[str, JsonPath]:
    """Where each name belongs."""
    return {
        **{event: ("hooks", event) for event in EVENTS},
        **{name: (*SEC_DEFAULT_OPTIONS, name) for name in _OPTION_NAMES},
        **{name: ("permissions", name) for name in _permission_keys()},
        **{name: (name,) for name in (*known_keys(NEWEST), *ALIASES)},
    }


@cache
def _names() -> Mapping[str, str]:
    return {_plainly(name): name for name in _homes()}


@cache
def _locks() -> frozenset[str]:
    return frozenset(map(_plainly, (*_OPTION_NAMES, *MANAGED_ONLY)))
