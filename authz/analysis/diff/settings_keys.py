"""Lists each settings key that changed, with its direction. A key that is in no table here is `unknown`."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from itertools import dropwhile

from authz.agents.config import SEAT_ID, SEAT_NAME
from authz.analysis.audit.context import Context
from authz.analysis.diff.results import Change, Direction
from authz.secrets import MARK, masked
from chain.files import is_within
from chain.jsontext import JsonPath, dotted, lookup
from chain.permissions.lists import names
from chain.permissions.modes import sandbox_approves
from chain.plugins.plugin import normalize_id
from chain.sec_default import SEC_DEFAULT, SEC_DEFAULT_CONFIG
from chain.settings.documents import WAIVER
from chain.settings.managed import required_version
from chain.settings.schema import LOCKS
from chain.trace import Json

_SECTIONS = names("autoMode enabledPlugins env extraKnownMarketplaces permissions")
_DEEP_SECTIONS = names("pluginConfigs sandbox")
#: Listed as rules, hooks and working directories.
_LISTED_APART = names(
    "permissions.allow permissions.ask permissions.deny permissions.additionalDirectories hooks"
)
_SEC_DEFAULT_OPTIONS = [
    ("pluginConfigs", SEC_DEFAULT_CONFIG, "options", key) for key in (WAIVER, "allowManagedModsOnly")
]
_OF_THE_SEAT = (("enabledPlugins", SEAT_ID), ("extraKnownMarketplaces", SEAT_NAME))
#: These bear on no call, load or connection. The starting mode is judged apart.
_NEUTRAL = names("""
    $schema alwaysThinkingEnabled attribution autoCompactEnabled autoScrollEnabled awaySummaryEnabled
    axScreenReader cleanupPeriodDays companyAnnouncements defaultView editorMode effortLevel
    emojiCompletionEnabled feedbackSurveyRate includeCoAuthoredBy keybindingFlavor language maxProseWidth
    model permissions.defaultMode preferredNotifChannel prefersReducedMotion promptSuggestionEnabled
    showMessageTimestamps showThinkingSummaries showTurnDuration spellcheck spinnerTipsEnabled
    spinnerTipsOverride spinnerVerbs syntaxHighlightingDisabled terminalProgressBarEnabled
    terminalTitleFromRename theme timeFormat timeZone tui verbose viewMode wheelScrollAccelerationEnabled
""")
_COMMENT = re.compile(r"[_$]?comments?|//.*|_.*", re.DOTALL)
#: Lists that admit only what they name once they are set; that grant what they name; and that block it.
_ALLOWLISTS = names("""
    allowedHttpHookUrls allowedMcpServers availableModels httpHookAllowedEnvVars strictKnownMarketplaces
""")
_GRANTS = names("""
    enabledMcpjsonServers permissions.blockReadsExemptPaths sandbox.excludedCommands
    sandbox.filesystem.allowRead sandbox.filesystem.allowWrite sandbox.network.allowedDomains
    sandbox.network.allowMachLookup sandbox.network.allowUnixSockets
""")
_BLOCKLISTS = names("""
    blockedMarketplaces deniedMcpServers deniedModels disabledMcpjsonServers sandbox.filesystem.denyRead
    sandbox.filesystem.denyWrite sandbox.network.deniedDomains
""")
#: Switches that are off unless set, and loosen when on.
_OPENINGS = names("""
    sandbox.allowAppleEvents sandbox.enableWeakerNestedSandbox sandbox.enableWeakerNetworkIsolation
    sandbox.filesystem.disabled sandbox.network.allowAllUnixSockets sandbox.network.allowLocalBinding
""")
#: By the type of hook, the keys that can shut it out.
_NEEDED_BY_HOOKS = {
    "http": names("allowedHttpHookUrls httpHookAllowedEnvVars"),
    "mcp_tool": names("""
        allowedMcpServers allowManagedMcpServersOnly deniedMcpServers disableClaudeAiConnectors
        disabledMcpjsonServers enableAllProjectMcpServers enabledMcpjsonServers
    """),
}
_FOLDER_LISTS = names(
    "sandbox.filesystem.allowWrite sandbox.filesystem.denyRead sandbox.filesystem.denyWrite"
)
_LOCKS = {**LOCKS, ("sandbox", "failIfUnavailable"): True}
_PLAIN_PATH = re.compile(r"~?/[^*?[]*")
_ON_UNLESS_SET = names("sandbox.allowUnsandboxedCommands useAutoModeDuringPlan")
_WORST_FIRST: tuple[Direction, ...] = ("looser", "unknown", "tighter", "neutral")


def key_changes(old: Context, new: Context) -> Iterator[Change]:
    """What is in force, and then the managed layer alone, since a user can undo a key that only they set."""
    found: dict[JsonPath, Change] = {}
    for view, prefix in (("effective", ""), ("managed", "In the managed settings, ")):
        layers = [getattr(side.settings, view) for side in (old, new)]
        before, after = (dict(_leaves(layer, ())) for layer in layers)
        for path in {**before, **after}:
            was, now = before.get(path), after.get(path)
            if json.dumps(was, sort_keys=True) != json.dumps(now, sort_keys=True):
                direction = (
                    _order(old, new)
                    if path[0] in ("prependPlugins", "appendPlugins")
                    else _direction(path, *layers)
                )
                note = _side_effect(_name(path), new) if direction == "tighter" else ""
                kind = (
                    "lock"
                    if path in _LOCKS
                    or dotted(path) in _ALLOWLISTS | _BLOCKLISTS
                    or path == ("requiredMinimumVersion",)
                    else "setting"
                )
                message = f"{prefix}{_message(path, was, now)} {note}".strip()
                change = Change(kind, dotted(path), message, "unknown" if note else direction)
            elif MARK in json.dumps(now, ensure_ascii=False) and not _is_neutral(path):
                message = f"A snapshot withholds the value of `{dotted(path)}`, so it may have changed."
                change = Change("setting", dotted(path), message, "unknown")
            else:
                continue
            found[path] = min(
                found.get(path, change),
                change,
                key=lambda each: _WORST_FIRST.index(each.direction or "unknown"),
            )
    return iter(found.values())


def _side_effect(name: str, new: Context) -> str:
    """How a key that gets tighter may let a call through all the same."""
    for kind, keys in _NEEDED_BY_HOOKS.items():
        handlers = [hook.handler for hook in new.hooks if hook.handler.get("type") == kind and name in keys]
        urls = new.settings.effective.get(name, ()) if name == "allowedHttpHookUrls" else ()
        if any(handler.get("url") not in urls for handler in handlers):
            return f"A hook of the type `{kind}` may no longer work."
    if name == "sandbox.excludedCommands" and sandbox_approves(new.machine, new.settings):
        return "In the sandbox those commands run unasked."
    return ""


def listed_order(context: Context, ids: set[str]) -> list[str]:
    """These mods and the user tier, outermost first, as the managed lists order them."""
    policy = context.settings.managed
    first = [*map(normalize_id, policy.get("prependPlugins", ()))]
    last = [name for name in map(normalize_id, policy.get("appendPlugins", ())) if name not in first]
    unlisted = [name for name in map(normalize_id, policy.get("enabledPlugins", ())) if name not in last]
    outer, inner = ([name for name in names if name in ids] for names in ([*first, *unlisted], last))
    return [*dict.fromkeys([*outer, "users' mods", *inner])]


def _leaves(value: Json, path: JsonPath) -> Iterator[tuple[JsonPath, Json]]:
    """Each key with its value. In a section, each entry is a key of its own."""
    if isinstance(value, Mapping) and (not path or path[0] in _DEEP_SECTIONS or _name(path) in _SECTIONS):
        for key, each in value.items():
            yield from _leaves(each, (*path, key))
    elif _name(path) not in _LISTED_APART and path not in _OF_THE_SEAT:
        yield path, value


def _name(path: JsonPath) -> str:
    """As the tables have it. A key with a dot of its own is in none."""
    return ".".join(str(key).replace(".", "\\.") for key in path)


def _is_neutral(path: JsonPath) -> bool:
    is_comment = path[:-1] in ((), ("permissions",), ("sandbox",)) and _COMMENT.fullmatch(str(path[-1]))
    return bool(is_comment) or _name(path) in _NEUTRAL


def _direction(path: JsonPath, old: Mapping[str, Json], new: Mapping[str, Json]) -> Direction:
    name, was, now = _name(path), lookup(old, *path), lookup(new, *path)
    if _is_neutral(path) or path in _SEC_DEFAULT_OPTIONS:
        return "neutral"
    if name == "strictPluginOnlyCustomization" and list in (type(was), type(now)):
        return "unknown"
    if path in _LOCKS:
        return _by_rank(_openness(path, old), _openness(path, new))
    if name in _OPENINGS:
        return _by_rank(was is True, now is True)
    if name == "requiredMinimumVersion":
        low, high = required_version(old, name), required_version(new, name)
        return "neutral" if low == high else "tighter" if high and (not low or high >= low) else "looser"
    if name not in _ALLOWLISTS | _GRANTS | _BLOCKLISTS or not all(
        isinstance(each or [], list) for each in (was, now)
    ):
        return "unknown"
    if name in _ALLOWLISTS and None in (was, now):
        return _by_rank(was is None, now is None)
    before, after = (was or [], now or [])[:: -1 if name in _BLOCKLISTS else 1]
    # Where `allowRead` opens a part again, it matters which entry is the closer.
    is_reopened = name.endswith("denyRead") and lookup(new, *path[:-1], "allowRead")
    if name in _FOLDER_LISTS and not is_reopened and _are_beneath(after, before):
        return "neutral" if _are_beneath(before, after) else "tighter"
    if _exceeds(after, before, name) or (name == "allowedMcpServers" and _falls_back_on_names(before, after)):
        return "looser"
    return "tighter" if _exceeds(before, after, name) else "neutral"


def _by_rank(was: int, now: int) -> Direction:
    return "neutral" if was == now else "looser" if now > was else "tighter"


def _openness(path: JsonPath, layer: Mapping[str, Json]) -> int:
    """0 if the lock is on, 1 as when it is not set, and 2 for a switch that opens more than that."""
    restrictive, value = _LOCKS[path], lookup(layer, *path)
    # A lock that is honoured in two places has only moved if it goes from one to the other.
    if any(lookup(layer, *other) == restrictive for other in _LOCKS if other[-1] == path[-1]):
        return 0
    opens = restrictive is False and value is True and dotted(path) not in _ON_UNLESS_SET
    return 2 if opens else 1


def _exceeds(entries: list[Json], others: list[Json], name: str) -> bool:
    """Whether an entry names something that the others do not."""
    endings = tuple(
        each[1:] for each in others if name.endswith("Domains") and re.fullmatch(r"\*(\.[^*:]+)?", each)
    )
    return any(not (endings and each.endswith(endings)) for each in _missing(entries, others))


def _missing(entries: list[Json], others: list[Json]) -> list[Json]:
    """The entries that are not among the others."""
    known = {json.dumps(each, sort_keys=True) for each in others}
    return [each for each in entries if json.dumps(each, sort_keys=True) not in known]


def _are_beneath(paths: list[str], folders: list[str]) -> bool:
    plain = [each for each in folders if _PLAIN_PATH.fullmatch(each)]
    return all(
        _PLAIN_PATH.fullmatch(path) and any(lies_in(path, each) for each in plain)
        for path in _missing(paths, folders)
    )


def lies_in(folder: str, other: str) -> bool:
    """By their spelling alone, so that it holds wherever the home and the project are."""
    inner, outer = (
        posixpath.normpath(each if each[:1] in "/~" else f"project/{each}") for each in (folder, other)
    )
    return not re.search(r"(^|/)\.\.(/|$)|[:\\]", f"{folder}/{other}") and is_within(inner, outer)


def _falls_back_on_names(before: list[Json], after: list[Json]) -> bool:
    """While the list names a command or a URL, a server of that kind does not pass by its name alone."""
    was, now = ({key for entry in entries for key in entry} for entries in (before, after))
    return "serverName" in now and bool(was - now)


def _order(old: Context, new: Context) -> Direction:
    """Neutral if the lists come to the same order. Whether sec-default loads is judged with the mods."""
    keys = ("prependPlugins", "appendPlugins", "enabledPlugins")
    ids = {
        normalize_id(name)
        for side in (old, new)
        for key in keys
        for name in side.settings.managed.get(key, ())
    }
    ids -= {SEAT_ID}
    before, after = ([*dropwhile(SEC_DEFAULT.__eq__, listed_order(side, ids))] for side in (old, new))
    return "neutral" if before == after else "unknown"


def _message(path: JsonPath, was: Json, now: Json) -> str:
    """Values are shown only for keys that are known to hold no secret."""
    name = dotted(path)
    if name in _ALLOWLISTS | _GRANTS | _BLOCKLISTS and isinstance(was, list) and isinstance(now, list):
        sides = (("gains", now, was), ("loses", was, now))
        parts = [f"{verb} {_shown(own)}" for verb, one, other in sides if (own := _missing(one, other))]
        return f"`{name}` {' and '.join(parts) or 'is in another order'}."
    if name == "requiredMinimumVersion":
        return f"`{name}` goes from {was or 'none'} to {now or 'none'}."
    if now is None:
        return f"`{name}` is no longer {_shown(was) if path in _LOCKS else 'set'}."
    if isinstance(now, bool) or path in _LOCKS or name in _ALLOWLISTS | _GRANTS | _BLOCKLISTS:
        return f"`{name}` is now {_shown(now)}."
    return f"`{name}` {'is new' if was is None else 'changed'}."


def _shown(value: Json) -> str:
    value = masked(value)
    if isinstance(value, list) and value:
        return ", ".join(map(_shown, value[:5])) + f" and {len(value) - 5} more" * (len(value) > 5)
    return f"`{value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}`"
