"""Lists the changes to mods, rules, hooks and locks between two set-ups."""

import difflib
import json
import shlex
from collections.abc import Iterator, Mapping
from itertools import takewhile

from authz.analysis.audit.context import Context
from authz.analysis.audit.hook_scripts import contents_named
from authz.analysis.calls import bash
from authz.analysis.diff.results import STATES, Change, Direction, comings_and_goings
from authz.analysis.diff.settings_keys import key_changes, lies_in, listed_order
from chain.files import read_limited
from chain.jsontext import lookup
from chain.permissions import Permissions
from chain.permissions.modes import MODES, rules_in_use, sandbox_approves, starting_mode, uses_classifier
from chain.plugins import SEC_DEFAULT, Placement
from chain.plugins.loader import admits_users_mods
from chain.plugins.plugin import normalize_id
from chain.settings.documents import WAIVER
from chain.trace import STRICTNESS, Json

_WIDTH = {"acceptEdits": 1, "auto": 2, "bypassPermissions": 3}
#: The modes that let nothing run which each mode would not.
_NARROWER = {
    "default": ("dontAsk",),
    "acceptEdits": ("default", "dontAsk"),
    "auto": ("acceptEdits", "default", "dontAsk", "plan"),
    "bypassPermissions": MODES,
}
#: How Claude Code was started, as snapshots record it.
_START = ("permission_mode", "os", "env", "safe_mode", "bare", "approver", "team_login")
_RECEIPT = "lastword/receipt.json"
_SERVERS = "managed-mcp.json"
_UNREAD = "Its code was not read; --root can supply it."


def changes_between(old: Context, new: Context) -> Iterator[Change]:
    """Every difference, in the order start, mods, rules, hooks, settings."""
    for compare in (
        _start,
        _modes,
        _mods,
        _unread_mods,
        _rules,
        _hooks,
        _folders,
        _server_lists,
        _user_mod_limits,
    ):
        yield from compare(old, new)
    yield from key_changes(old, new)


def _start(old: Context, new: Context) -> Iterator[Change]:
    if old.lineup.starts and not new.lineup.starts:
        yield Change("start", "Claude Code", f"Claude Code no longer starts: {new.lineup.refusal}", "unknown")
    elif new.lineup.starts and not old.lineup.starts:
        yield Change("start", "Claude Code", "Claude Code now starts.", "unknown")
    if (was := old.machine.version) != (now := new.machine.version):
        yield Change("start", "Claude Code", f"Claude Code goes from {was} to {now}.", "unknown")
    for name in _START:
        if getattr(old.machine, name) != getattr(new.machine, name):
            yield Change("start", name, f"Claude Code starts with another `{name}`.", "unknown")
    for unknown in new.lineup.unknowns if not old.lineup.unknowns else ():
        yield Change("unknown", "policy", unknown, "looser")


def _modes(old: Context, new: Context) -> Iterator[Change]:
    """The starting mode, and the settings' own where a flag hides it."""
    pairs = (
        tuple(
            starting_mode(side.machine._replace(permission_mode=flag), side.settings) for side in (old, new)
        )
        for flag in (new.machine.permission_mode, None)
    )
    for was, now in dict.fromkeys(pairs):
        if was != now:
            yield Change(
                "mode",
                now,
                f"Sessions start in `{now}` mode, not `{was}`.",
                _mode_direction(was, now, old, new),
            )
    if sandbox_approves(new.machine, new.settings) and not sandbox_approves(old.machine, old.settings):
        yield Change("lock", "sandbox", "Commands in the Bash sandbox now run unasked.", "looser")


def _mode_direction(was: str, now: str, old: Context, new: Context) -> Direction:
    if _WIDTH.get(now, 0) > _WIDTH.get(was, 0):
        return "looser"
    if now == "plan" and was in ("default", "acceptEdits"):
        return "unknown" if uses_classifier(now, new.settings) else "tighter"
    # Auto mode sets aside the allow rules for any code, and most others honour them.
    revives_rules = was == "auto" and len(list(rules_in_use(new.settings, classifier=True))) < len(
        new.settings.rules
    )
    return "tighter" if now in _NARROWER.get(was, ()) and not revives_rules else "unknown"


def _mods(old: Context, new: Context) -> Iterator[Change]:
    before, after = old.loaded, new.loaded
    reasons = {each.id: f": {each.reason}" for each in new.excluded}
    for name in (name for name in before if name not in after):
        yield Change(
            "mod-unloaded", name, f"`{name}` no longer loads{reasons.get(name, '').rstrip('.')}.", "unknown"
        )
    kept_before, kept = [name for name in before if name in after], [name for name in after if name in before]
    blocks = difflib.SequenceMatcher(None, kept_before, kept, autojunk=False).get_matching_blocks()
    in_place = {name for _, start, size in blocks for name in kept[start : start + size]}
    for position, (name, mod) in enumerate(after.items(), 1):
        seat = f"position {position} ({mod.tier})"
        if name not in before:
            yield Change(
                "mod-loaded", name, f"`{name}` now loads, at {seat}.", _direction_of_loading(name, new)
            )
        elif name not in in_place or before[name].tier != mod.tier:
            was = f"position {list(before).index(name) + 1} ({before[name].tier})"
            yield Change("mod-moved", name, f"`{name}` moves from {was} to {seat}.", "unknown")
        if gained := sorted(_capabilities(new, mod) - _capabilities(old, before.get(name))):
            yield Change("mod-reach", name, f"`{name}` can now {', '.join(gained)}.", "unknown")
        elif name in before and name != SEC_DEFAULT and _code(old, before[name]) != _code(new, mod):
            yield Change("mod-changed", name, f"The code or the options of `{name}` changed.", "unknown")


def _direction_of_loading(name: str, new: Context) -> Direction:
    """sec-default restrains users' mods, and so may silence a user's own guard."""
    return "tighter" if name == SEC_DEFAULT and not any(mod.tier == "user" for mod in new.mods) else "unknown"


def _unread_mods(old: Context, new: Context) -> Iterator[Change]:
    """A draft names the organization's mods without their code, so any one of them may be a guard."""
    before, after = ([each.id for each in side.excluded if each.cause == "unknown"] for side in (old, new))
    reasons = {each.id: f": {each.reason.rstrip('.')}" for each in new.excluded}
    kept = {normalize_id(name) for name in before if name in after}
    for name in before:
        if name not in after and name not in new.loaded:
            message = f"`{name}` no longer loads{reasons.get(name, '')}. {_UNREAD}"
            yield Change("mod-unloaded", name, message, "looser")
        elif name in after and _is_demoted(
            normalize_id(name), listed_order(old, kept), listed_order(new, kept)
        ):
            yield Change("mod-moved", name, f"`{name}` moves inward. {_UNREAD}", "looser")
    for name in after:
        if name not in before and name not in old.loaded:
            yield Change("mod-loaded", name, f"`{name}` now loads. {_UNREAD}", "unknown")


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


def _rules(old: Context, new: Context) -> Iterator[Change]:
    """These have no direction of their own: a proof judges them together."""
    before, after = (dict.fromkeys(rule[:3] for rule in side.settings.rules) for side in (old, new))
    for verb, (decision, text, scope) in comings_and_goings(before, after):
        yield Change(f"rule-{verb}", text, f"The {scope} {decision} rule `{text}` {STATES[verb]}.")


def _hooks(old: Context, new: Context) -> Iterator[Change]:
    """A hook is a program, which may approve as well as block."""
    before, after = (
        {
            (hook.scope, hook.event, hook.matcher, json.dumps(hook.handler, sort_keys=True)): hook
            for hook in side.hooks
        }
        for side in (old, new)
    )
    rewritten = (
        key
        for key in before
        if key in after and contents_named(old, before[key]) != contents_named(new, after[key])
    )
    for verb, key in (*comings_and_goings(before, after), *(("changed", key) for key in rewritten)):
        hook = before.get(key) or after[key]
        name = str(hook.handler.get("command") or hook.handler.get("url") or hook.handler.get("type"))
        state = STATES.get(verb, "runs a file that changed")
        yield Change(f"hook-{verb}", name, f"The {hook.scope} {hook.event} hook `{name}` {state}.", "unknown")


def _folders(old: Context, new: Context) -> Iterator[Change]:
    before, after = (working_folders(side) for side in (old, new))
    for verb, folder in comings_and_goings(before, after):
        if verb == "added":
            is_wider = not any(lies_in(folder, other) for other in (".", *before))
        else:
            # No rule or mode approves removing a working directory, and one may now approve removing this.
            removal = bash(f"rm -rf {shlex.quote(new.machine.locate(folder))}")
            was, now = (Permissions(side.machine, side.settings).decision(removal) for side in (old, new))
            is_wider = STRICTNESS[now] < STRICTNESS[was]
        message = f"The working directory `{folder}` {STATES[verb]}."
        yield Change(
            f"directory-{verb}",
            folder,
            message,
            "looser" if is_wider else "tighter" if verb == "removed" else "neutral",
        )


def working_folders(side: Context) -> list[str]:
    return [
        *(lookup(side.settings.effective, "permissions", "additionalDirectories") or ()),
        *side.machine.added_dirs,
    ]


def _server_lists(old: Context, new: Context) -> Iterator[Change]:
    if _managed_servers(old) != _managed_servers(new):
        yield Change("file", _SERVERS, f"The MCP servers in `{_SERVERS}` changed.", "unknown")
    if _in_drafts(old, _RECEIPT) != _in_drafts(new, _RECEIPT):
        message = "The deployment changed, and its mode is not in the managed folder. Give the whole bundles."
        yield Change("deployment", _RECEIPT, message, "unknown")


def _in_drafts(side: Context, name: str) -> list[bytes]:
    return [read_limited(folder / name) for folder in side.machine.drafts if (folder / name).is_file()]


def _managed_servers(side: Context) -> bytes | None:
    machine = side.machine
    if drafts := _in_drafts(side, _SERVERS):
        return drafts[0]
    path = f"{machine.managed_dir}/{_SERVERS}"
    return machine.files.read(path) if machine.files.is_file(path) else None


def _user_mod_limits(old: Context, new: Context) -> Iterator[Change]:
    """Changes to the limits on users' mods. Each depends on several settings."""
    if not new.lineup.starts:
        return
    was, now = (admits_users_mods(side.machine, side.settings) for side in (old, new))
    if was != now:
        message = "Users can now load mods of their own." if now else "Users' mods no longer load."
        yield Change("lock", "users' mods", message, "looser" if now else "tighter")
    was, now = (side.settings.waives_deny_rules for side in (old, new))
    if was != now:
        message = f"`{WAIVER}` is {'now' if now else 'no longer'} on."
        yield Change("lock", WAIVER, message, "looser" if now else "tighter")
