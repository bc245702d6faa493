"""The organization's guards that should run in a session and do not. The backstop denies in their place."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from authz.agents.config import SEAT_ID
from authz.decision import Vote
from chain.errors import Place
from chain.machine import Machine
from chain.plugins import Excluded, Plugin
from chain.plugins.loader import what_loads
from chain.plugins.plugin import normalize_id
from chain.plugins.tiers import TIER_LISTS
from chain.run.matching import event_input, matcher_fits, pattern_fits
from chain.settings import Settings
from chain.trace import Call
from chain.versions import Since

if TYPE_CHECKING:  # Reading mods takes a tenth of the backstop's time, and is seldom needed.
    from chain.mods.source import HookSource

_WORKER_IS_DOWN = "Claude Code has turned off this session's mods. Run /reload-plugins, or restart it"


class UnloadedGuard(NamedTuple):
    id: str
    #: Why it does not run, and how to repair that.
    cause: str
    #: None if its source cannot be found, so that it may guard any call.
    hooks: Sequence[HookSource] | None
    place: Place | None = None

    def would_hear(self, call: Call) -> bool:
        from authz.agents.claude.roster import widest
        from chain.mods.source.events import CALL_EVENTS

        return self.hooks is None or any(
            pattern_fits(hook.pattern, event)
            and matcher_fits(widest(hook.matcher), event_input(event, call, ""))
            for hook in self.hooks
            for event in CALL_EVENTS
        )


def unloaded_guards(
    machine: Machine, settings: Settings, *, worker_is_down: bool = False
) -> list[UnloadedGuard]:
    """Those that the user's files, the session's flags or the loss of the mods' worker keep from running."""
    enabled = {
        normalize_id(key) for key, on in settings.managed.get("enabledPlugins", {}).items() if on is True
    }
    if enabled <= {SEAT_ID} or machine.version < Since.MODS:
        return []
    lineup = what_loads(machine, settings)
    guards = [
        UnloadedGuard(mod.plugin.id, _WORKER_IS_DOWN, _gating_hooks(mod.plugin))
        for mod in (lineup.mods if worker_is_down else ())
        if mod.tier != "user" and mod.plugin.module and mod.plugin.id != SEAT_ID
    ]
    if missing := [each for each in lineup.excluded if normalize_id(each.id) in enabled - {SEAT_ID}]:
        guards += _lost_by_this_user(machine, settings, missing)
    return guards


def votes_for(guards: Sequence[UnloadedGuard], call: Call) -> list[Vote]:
    reason = "the organization's guard would judge this call, and is not running. Tell the user: {}"
    return [
        Vote("unheard", guard.id, "deny", reason.format(guard.cause), guard.place)
        for guard in guards
        if guard.would_hear(call)
    ]


def _lost_by_this_user(
    machine: Machine, settings: Settings, missing: Sequence[Excluded]
) -> Iterator[UnloadedGuard]:
    """A mod that no user could load is the admin's to fix, and stops nothing without lastword either."""
    # This folder holds no `.claude`, so it serves as a new user's home.
    nowhere = f"{machine.managed_dir}/lastword"
    new_user = machine.without_flags()._replace(
        home=nowhere, project=nowhere, env={}, safe_mode=False, bare=False
    )
    policy = settings._replace(
        documents=tuple(settings.applied("managed")), effective=settings.managed, env={}
    )
    fresh = what_loads(new_user, policy)
    loading = {normalize_id(mod.plugin.id): mod.plugin for mod in fresh.mods if mod.tier != "user"}
    # A mod from a remote marketplace is the organization's only if it is listed, and only users have copies.
    listed = {normalize_id(mod) for key in TIER_LISTS.values() for mod in settings.managed.get(key, ())}
    remote = listed & {normalize_id(each.id) for each in fresh.excluded if each.cause == "unfetched"}
    for mod in missing:
        if plugin := loading.get(normalize_id(mod.id)):
            yield UnloadedGuard(mod.id, _repair(mod), _gating_hooks(plugin), mod.place)
        elif normalize_id(mod.id) in remote and mod.cause == "invalid":
            yield UnloadedGuard(mod.id, _repair(mod), mod.plugin and _gating_hooks(mod.plugin), mod.place)


def _gating_hooks(plugin: Plugin) -> list[HookSource]:
    from chain.mods.source import read_source

    return [hook for hook in read_source(plugin).hooks if hook.gating] if plugin.module else []


def _repair(mod: Excluded) -> str:
    reason = mod.reason.rstrip(".")
    if mod.place and mod.place.file.endswith("known_marketplaces.json"):
        return f"{reason}. Delete {mod.place.file}, which Claude Code writes anew, and run /reload-plugins"
    return f"{reason}{f' ({mod.place})' if mod.place else ''}. Undo that, and restart Claude Code"
