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
#: Guessing at misspellings is slow, and no real file has this many unknown keys.
_MAX_GUESSED = 200


def affects_security(path: JsonPath) -> bool:
    """Whether a setting affects what may run."""
    return bool(path) and (
        ALIASES.get(str(path[0]), path[0]) in _ABOUT_MODS | MANAGED_ONLY or path[0] in GATING_EVENTS
    )


def misplaced_keys(document: Document) -> Iterator[Finding]:
    for number, (path, value) in enumerate(_unknown_keys(document.written)):
        name = str(path[-1])
        meant = _meant(name, guess=number < _MAX_GUESSED)
        if meant is None:
            if len(path) == 1 or path[0] == "permissions":
                message = f"Claude Code {NEWEST} has no setting `{dotted(path)}`, and passes over it."
                yield Finding(
                    "low" if document.scope == "managed" else "info",
                    message,
                    document.place(*path),
                    "Check the name, or remove it.",
                )
        elif path != (expected := _expected_paths()[meant]) and (
            len(path) == 1 or affects_security(expected)
        ):
            yield _misplaced(document, path, expected, value, is_sure=_normalized(name) == _normalized(meant))


def _misplaced(
    document: Document, path: JsonPath, expected: JsonPath, value: Json, *, is_sure: bool
) -> Finding:
    needs_managed = document.scope != "managed" and (
        expected[0] in MANAGED_ONLY or expected[:-1] == SEC_DEFAULT_OPTIONS
    )
    severity: Severity = "high" if affects_security(expected) and expected[-1] not in GRANTS else "medium"
    if path[:-1] == expected[:-1]:
        fault, fix = f"the setting is spelled `{expected[-1]}`", f"Name it `{expected[-1]}`."
    else:
        where = f"in `{dotted(expected[:-1])}`" if expected[:-1] else "at the top level"
        fault, fix = f"Claude Code reads it only {where}", f"Move it to `{dotted(expected)}`."
    is_safe = is_sure and not needs_managed and expected[-1] not in GRANTS
    return Finding(
        severity if affects_security(expected) or document.scope == "managed" else "low",
        f"`{dotted(path)}` does nothing: {fault}.",
        document.place(*path),
        fix + " It counts only in managed settings." * needs_managed,
        edits=_move(document, path, expected, value) if is_safe else (),
    )


def _move(document: Document, path: JsonPath, expected: JsonPath, value: Json) -> tuple[Edit, ...]:
    parents = [lookup(document.written, *expected[:length]) for length in range(len(expected))]
    there = lookup(document.written, *expected)
    if not all(isinstance(container, dict | None) for container in parents):
        return ()
    if there is None and path[:-1] == expected[:-1]:
        return (Edit(document, "rename", path, expected[-1]),)
    # An object that held only this key would be left behind empty.
    while (
        len(path) > 1
        and len(lookup(document.written, *path[:-1])) == 1
        and path[:-1] != expected[: len(path) - 1]
    ):
        path = path[:-1]
    removal = Edit(document, "remove", path)
    if there is None:
        return Edit(document, "set", expected, value), removal
    if isinstance(there, list) and isinstance(value, list):
        return *(Edit(document, "append", expected, item) for item in value if item not in there), removal
    return (removal,) if there == value else ()


def _unknown_keys(written: Mapping[str, Json]) -> Iterator[tuple[JsonPath, Json]]:
    """Each key that is not one of Claude Code's own at its place, where one might have been meant."""
    for key, value in written.items():
        if key in ("pluginConfigs", "sandbox"):
            inner = (
                found
                for found in _within(value, (key,), depth=3)
                if _normalized(str(found[0][-1])) in _locks()
            )
            yield from (found for found in inner if key == "sandbox" or _is_sec_defaults(found[0]))
        elif key == "permissions":
            yield from (
                found for found in _within(value, (key,), depth=1) if found[0][-1] not in _permission_keys()
            )
        elif _expected_paths().get(key) != (key,) and key not in GATING_EVENTS and not is_comment(key):
            wrapped = [
                found
                for found in _within(value, (key,), depth=1)
                if affects_security(_expected_paths().get(str(found[0][-1]), ()))
            ]
            yield from wrapped if wrapped and not _meant(key) else [((key,), value)]


def _within(value: Json, path: JsonPath, depth: int) -> Iterator[tuple[JsonPath, Json]]:
    for key, inner in value.items() if isinstance(value, dict) and depth else ():
        if not is_comment(key):
            yield (*path, key), inner
            yield from _within(inner, (*path, key), depth - 1)


def _is_sec_defaults(path: JsonPath) -> bool:
    """Another plugin may have an option with the name of a setting, but not with one of sec-default's."""
    return "sec-default" in str(path[1]).lower() or _meant(str(path[-1]), guess=False) in _OPTION_NAMES


def is_comment(key: str) -> bool:
    return not key[:1].isalpha() or key.lower() in ("comment", "comments", "description", "note", "notes")


def _normalized(name: str) -> str:
    return "".join(filter(str.isalnum, name)).lower()


def _meant(name: str, *, guess: bool = True) -> str | None:
    """The setting that a key spells but for case and punctuation, or with `guess` nearly spells."""
    names = _names()
    if (plain := _normalized(name)) in names or not guess:
        return names.get(plain)
    return next(
        (names[close] for close in difflib.get_close_matches(plain[:80], names, n=1, cutoff=0.87)), None
    )


def _permission_keys() -> Collection[str]:
    permissions = known_keys(NEWEST)["permissions"]
    assert isinstance(permissions, Fields)
    return permissions.optional


@cache
def _expected_paths() -> Mapping[str, JsonPath]:
    """Where each name belongs."""
    return {
        **{event: ("hooks", event) for event in EVENTS},
        **{name: (*SEC_DEFAULT_OPTIONS, name) for name in _OPTION_NAMES},
        **{name: ("permissions", name) for name in _permission_keys()},
        **{name: (name,) for name in (*known_keys(NEWEST), *ALIASES)},
    }


@cache
def _names() -> Mapping[str, str]:
    return {_normalized(name): name for name in _expected_paths()}


@cache
def _locks() -> frozenset[str]:
    return frozenset(map(_normalized, (*_OPTION_NAMES, *MANAGED_ONLY)))
