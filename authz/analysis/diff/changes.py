"""Lists the changes to mods, rules, hooks and locks between two set-ups."""

import difflib
from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import NamedTuple

from authz.analysis.audit.context import Context
from authz.secrets import masked
from chain.jsontext import dotted, lookup
from chain.permissions.modes import starting_mode
from chain.plugins import SEC_DEFAULT, Placement
from chain.plugins.loader import admits_users_mods
from chain.plugins.plugin import normalize_id
from chain.settings.documents import WAIVER
from chain.settings.managed import required_version
from chain.settings.schema import LOCKS
from chain.trace import Json

_WIDTH = {"acceptEdits": 1, "auto": 2, "bypassPermissions": 3}
#: Managed allowlists and blocklists.
_ALLOWLISTS = ("strictKnownMarketplaces", "allowedMcpServers", "allowedHttpHookUrls")
_BLOCKLISTS = ("blockedMarketplaces", "deniedMcpServers")
_UNREAD = "Its code was not read; --root can supply it."


class Change(NamedTuple):
    """One difference. `loosens` marks a lifted lock or a wider mode, whether or not a call shows it."""

    kind: str
    subject: str
    message: str
    loosens: bool = False


def changes_between(old: Context, new: Context) -> list[Change]:
    """Every difference, in the order start, mods, mode, rules, hooks, locks."""
    comparisons = (_start, _mods, _unread_mods, _entries, _locks, _user_mod_limits, _lists, _oldest_release)
    found = [change for compare in comparisons for change in compare(old, new)]
    return [each._replace(subject=masked(each.subject), message=masked(each.message)) for each in found]


def _start(old: Context, new: Context) -> Iterator[Change]:
    if old.lineup.starts and not new.lineup.starts:
        yield Change("start", "Claude Code", f"Claude Code no longer starts: {new.lineup.refusal}")
    elif new.lineup.starts and not old.lineup.starts:
        yield Change("start", "Claude Code", "Claude Code now starts.")
    modes = [starting_mode(side.machine, side.settings) for side in (old, new)]
    if modes[0] != modes[1]:
        message = f"Sessions start in `{modes[1]}` mode, not `{modes[0]}`."
        yield Change("mode", modes[1], message, loosens=_WIDTH.get(modes[1], 0) > _WIDTH.get(modes[0], 0))
    for unknown in new.lineup.unknowns if not old.lineup.unknowns else ():
        yield Change("unknown", "policy", unknown, loosens=True)


def _mods(old: Context, new: Context) -> Iterator[Change]:
    before, after = old.loaded, new.loaded
    reasons = {each.id: f": {each.reason}" for each in new.excluded}
    for name in (name for name in before if name not in after):
        yield Change("mod-unloaded", name, f"`{name}` no longer loads{reasons.get(name, '').rstrip('.')}.")
    kept_before, kept = [name for name in before if name in after], [name for name in after if name in before]
    blocks = difflib.SequenceMatcher(None, kept_before, kept, autojunk=False).get_matching_blocks()
    in_place = {name for _, start, size in blocks for name in kept[start : start + size]}
    for position, (name, mod) in enumerate(after.items(), 1):
        seat = f"position {position} ({mod.tier})"
        if name not in before:
            yield Change("mod-loaded", name, f"`{name}` now loads, at {seat}.")
        elif name not in in_place or before[name].tier != mod.tier:
            was = f"position {list(before).index(name) + 1} ({before[name].tier})"
            yield Change("mod-moved", name, f"`{name}` moves from {was} to {seat}.")
        if gained := sorted(_capabilities(new, mod) - _capabilities(old, before.get(name))):
            yield Change("mod-reach", name, f"`{name}` can now {', '.join(gained)}.")
        elif name in before and name != SEC_DEFAULT and _code(old, before[name]) != _code(new, mod):
            yield Change("mod-changed", name, f"The code or the options of `{name}` changed.")


def _unread_mods(old: Context, new: Context) -> Iterator[Change]:
    """A draft names the organization's mods without their code, so any one of them may be a guard."""
    before, after = ([each.id for each in side.excluded if each.cause == "unknown"] for side in (old, new))
    reasons = {each.id: f": {each.reason.rstrip('.')}" for each in new.excluded}
    kept = {normalize_id(name) for name in before if name in after}
    for name in before:
        if name not in after and name not in new.loaded:
            message = f"`{name}` no longer loads{reasons.get(name, '')}. {_UNREAD}"
            yield Change("mod-unloaded", name, message, loosens=True)
        elif name in after and _is_demoted(normalize_id(name), _listed(old, kept), _listed(new, kept)):
            yield Change("mod-moved", name, f"`{name}` moves inward. {_UNREAD}", loosens=True)
    for name in after:
        if name not in before and name not in old.loaded:
            yield Change("mod-loaded", name, f"`{name}` now loads. {_UNREAD}")


def _listed(context: Context, ids: set[str]) -> list[str]:
    """These mods and the user tier, outermost first, as the managed lists order them."""
    policy = context.settings.managed
    first = [*map(normalize_id, policy.get("prependPlugins", ()))]
    last = [name for name in map(normalize_id, policy.get("appendPlugins", ())) if name not in first]
    unlisted = [name for name in map(normalize_id, policy.get("enabledPlugins", ())) if name not in last]
    outer, inner = ([name for name in names if name in ids] for names in ([*first, *unlisted], last))
    return [*dict.fromkeys([*outer, "users' mods", *inner])]


def _is_demoted(name: str, before: list[str], after: list[str]) -> bool:
    """Whether another mod, which may approve, has moved above this one."""
    was_above, is_above = (set(takewhile(name.__ne__, order)) for order in (before, after))
    return bool(is_above - was_above)


def _capabilities(context: Context, mod: Placement | None) -> set[str]:
    if mod is None or mod.plugin.module is None:
        return set()
    source = context.source(mod.plugin)
    moves = {
        f"{ability} on `{hook.pattern}`"
        for hook in source.hooks
        for ability in hook.abilities
        if ability != "watch"
    }
    outside = ("process.", "http.", "fs.", "env.", "model.", "mcp.", "tool.")
    return moves | {f"call `$.{use.name}`" for use in source.calls if use.name.startswith(outside)}


def _code(context: Context, mod: Placement) -> tuple[Mapping[str, str], Mapping[str, Json]]:
    return context.source(mod.plugin).files if mod.plugin.module else {}, mod.plugin.options


def _entries(old: Context, new: Context) -> Iterator[Change]:
    before, after = _described_entries(old), _described_entries(new)
    for side, other, verb in ((before, after, "removed"), (after, before, "added")):
        for key, (kind, subject, what) in side.items():
            if key not in other:
                state = "is no longer in force" if verb == "removed" else "is new"
                yield Change(f"{kind}-{verb}", subject, f"{what} `{subject}` {state}.")


def _described_entries(context: Context) -> dict[str, tuple[str, str, str]]:
    described = {
        f"{rule.scope} {rule.decision} {rule.text}": (
            "rule",
            rule.text,
            f"The {rule.scope} {rule.decision} rule",
        )
        for rule in context.settings.rules
    }
    for hook in context.hooks:
        name = str(hook.handler.get("command") or hook.handler.get("url") or hook.handler.get("type"))
        key = f"{hook.scope} {hook.event} {hook.matcher} {sorted(hook.handler.items())}"
        described[key] = ("hook", name, f"The {hook.scope} {hook.event} hook")
    for folder in lookup(context.settings.effective, "permissions", "additionalDirectories") or ():
        described[f"folder {folder}"] = ("directory", folder, "The working directory")
    return described


def _locks(old: Context, new: Context) -> Iterator[Change]:
    for path, restrictive in LOCKS.items():
        # A lock that is honoured in two places has only moved if it goes from one to the other.
        places = [other for other in LOCKS if other[-1] == path[-1]]
        was, now = (
            any(lookup(side.settings.effective, *at) == restrictive for at in places) for side in (old, new)
        )
        if was != now and path == places[0] and new.lineup.starts:
            name = dotted(path)
            state = "is no longer" if was else "is now"
            yield Change("lock", name, f"`{name}` {state} `{str(restrictive).lower()}`.", loosens=was)


def _user_mod_limits(old: Context, new: Context) -> Iterator[Change]:
    """Changes to the limits on users' mods. Each depends on several settings."""
    if not new.lineup.starts:
        return
    was, now = (admits_users_mods(side.machine, side.settings) for side in (old, new))
    if was != now:
        message = "Users can now load mods of their own." if now else "Users' mods no longer load."
        yield Change("lock", "users' mods", message, loosens=now)
    was, now = (side.settings.waives_deny_rules for side in (old, new))
    if was != now:
        yield Change("lock", WAIVER, f"`{WAIVER}` is {'now' if now else 'no longer'} on.", loosens=now)


def _oldest_release(old: Context, new: Context) -> Iterator[Change]:
    key = "requiredMinimumVersion"
    before, after = (required_version(side.settings.managed, key) for side in (old, new))
    if before != after:
        loosens = before is not None and not (after and after >= before)
        yield Change("lock", key, f"`{key}` goes from {before or 'none'} to {after or 'none'}.", loosens)


def _lists(old: Context, new: Context) -> Iterator[Change]:
    for key in (*_ALLOWLISTS, *_BLOCKLISTS) if new.lineup.starts else ():
        before, after = old.settings.managed.get(key), new.settings.managed.get(key)
        if key in _BLOCKLISTS:
            loosens = any(entry not in (after or ()) for entry in before or ())
        else:
            loosens = before is not None and (after is None or any(entry not in before for entry in after))
        if (
            loosens
            or any(entry not in (after or ()) for entry in before or ())
            or (before is None) != (after is None)
        ):
            yield Change("lock", key, f"`{key}` now admits {'more' if loosens else 'less'}.", loosens)
