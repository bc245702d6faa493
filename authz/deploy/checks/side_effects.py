"""What deploying would do to the mods that a machine has. A loss is a refusal, and the rest are warnings."""

import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from authz.agents.config import SEAT_ID
from authz.deploy.plan import Notice
from chain import layout
from chain.machine import Machine
from chain.mods.host import Host
from chain.mods.source import HookSource, ModSource
from chain.plugins import SEC_DEFAULT, Lineup, Placement
from chain.plugins.lineup import line_up
from chain.run.matching import pattern_fits
from chain.run.session import Session
from chain.sec_default import SKIPPED_PROMPT_EVENTS
from chain.settings.hooks import EVENTS, GATING_EVENTS
from chain.settings.layers import load_settings

#: sec-default skips users' hooks on these. It skips those on the gating events too, but the seat hears them.
_SILENCED = (
    *SKIPPED_PROMPT_EVENTS,
    "settings.read",
    *(f"classic.{event}" for event in sorted(EVENTS) if event not in GATING_EVENTS),
)
_KEEP_IT = "Make it the organization's mod, or turn it off if it is not needed."


class SideEffects(NamedTuple):
    refusals: Sequence[Notice] = ()
    warnings: Sequence[Notice] = ()


def side_effects(today: Machine, deployed: Machine, *, for_all: bool) -> SideEffects:
    """Compare the machine as it is with the machine as it would be. `for_all` is for every user in reach."""
    found = [_for_one_user(today, deployed), SideEffects(list(_displaced_policy(today, deployed)))]
    for home in _other_homes(today) if for_all else ():
        theirs = (
            each.without_flags()._replace(home=home, project=home, env={}) for each in (today, deployed)
        )
        with suppress(PermissionError):
            found.append(_for_one_user(*theirs))
    refusals, warnings = (
        tuple(dict.fromkeys(itertools.chain(*notices))) for notices in zip(*found, strict=True)
    )
    return SideEffects(refusals, warnings)


def _displaced_policy(today: Machine, deployed: Machine) -> Iterator[Notice]:
    """Windows' per-user registry policy counts only while there is no other."""
    if today.os != "windows":
        return
    before, after = (
        [doc for doc in load_settings(each).applied("managed") if doc.source == "user-registry" and doc.data]
        for each in (today, deployed)
    )
    for document in before if not after else ():
        yield Notice(
            "policy-dropped",
            "The policy in the user's registry is in force, and any managed file would take its place.",
            f"Save its `Settings` as {today.files.shown(f'{today.managed_dir}/managed-settings.json')}.",
            document.place(),
        )


def _other_homes(machine: Machine) -> list[str]:
    folder = layout.HOMES[machine.os]
    with suppress(PermissionError):
        homes = (f"{folder}/{name}" for name in machine.files.list(folder))
        return [home for home in homes if home != machine.home and machine.files.is_dir(f"{home}/.claude")]
    return []


def _for_one_user(today: Machine, deployed: Machine) -> SideEffects:
    lineups = [line_up(machine, load_settings(machine)) for machine in (today, deployed)]
    before, after = ([(mod.plugin.id, mod.tier) for mod in _unseated(lineup)] for lineup in lineups)
    if before == after or not all(lineup.starts for lineup in lineups):
        return SideEffects()
    with Host() as host:
        old, new = admitted(today, host), admitted(deployed, host)
        refusals = list(_changes_in_loading(old, new))
        warnings: list[Notice] = []
        for mod in _newly_under_sec_default(old, new):
            if source := host.source(mod.plugin):
                for hook in source.hooks:
                    refusals += _lost_filter(mod, hook, source)
                    warnings += _disturbance(mod, hook, source)
    return SideEffects(refusals, warnings)


def admitted(machine: Machine, host: Host) -> Lineup:
    """The mods other than the seat that load once their code has run. `lineup` knows only their files."""
    settings = load_settings(machine)
    lineup = line_up(machine, settings)
    with Session(machine, settings=settings, lineup=lineup, mods=_unseated(lineup), host=host) as session:
        return session.lineup


def _unseated(lineup: Lineup) -> list[Placement]:
    return [mod for mod in lineup.mods if mod.plugin.id != SEAT_ID]


def _changes_in_loading(old: Lineup, new: Lineup) -> Iterator[Notice]:
    was_loaded, is_loaded = ({mod.plugin.id for mod in each.mods} - {SEC_DEFAULT} for each in (old, new))
    for mod in {mod.id: mod for mod in new.excluded if mod.id in was_loaded - is_loaded}.values():
        message = f"`{mod.id}` loads today and would not: {mod.reason}"
        yield Notice("mod-dropped", message, _KEEP_IT, mod.place)
    for mod in {mod.id: mod for mod in old.excluded if mod.id in is_loaded - was_loaded}.values():
        if mod.cause == "policy":
            message = f"`{mod.id}` would load, and today it is kept out: {mod.reason}"
            fix = "Turn it off, or make the mod that keeps it out the organization's."
            yield Notice("mod-admitted", message, fix, mod.place)


def _newly_under_sec_default(old: Lineup, new: Lineup) -> list[Placement]:
    had_it, has_it = (any(mod.plugin.id == SEC_DEFAULT for mod in each.mods) for each in (old, new))
    return [mod for mod in new.mods if mod.tier == "user"] if has_it and not had_it else []


def _silenced_events(hook: HookSource, source: ModSource) -> list[str]:
    """A hook on many events is taken to serve those that its source names, if it names any."""
    text = "\n".join(source.files.values())
    named = {
        event
        for event in (*_SILENCED, *(f"classic.{event}" for event in GATING_EVENTS))
        if pattern_fits(hook.pattern, event)
        and re.search(rf"\b{re.escape(event.removeprefix('classic.'))}\b", text)
    }
    if named or hook.pattern.startswith(("*", "!")):
        return [event for event in _SILENCED if event in named]
    return [event for event in _SILENCED if pattern_fits(hook.pattern, event)]


def _only_watches(hook: HookSource) -> bool:
    return all(each.hands_on for each in hook.behaviours)


def _lost_filter(mod: Placement, hook: HookSource, source: ModSource) -> Iterator[Notice]:
    if not _only_watches(hook) and _silenced_events(hook, source):
        yield Notice(
            "guard-silenced",
            f"Deploying seats sec-default, which would skip the `{hook.pattern}` hook of `{mod.plugin.id}`. "
            "That hook can change or stop what it hears.",
            f"{_KEEP_IT} On an unmanaged machine, `deploy --user` leaves it as it is.",
            hook.place,
        )


def _disturbance(mod: Placement, hook: HookSource, source: ModSource) -> Iterator[Notice]:
    if _only_watches(hook) and _silenced_events(hook, source):
        message = f"Deploying seats sec-default, so `{mod.plugin.id}` would no longer hear `{hook.pattern}`."
        yield Notice("hook-silenced", message, _KEEP_IT, hook.place)
    if "approve" in hook.abilities:
        message = f"Deploying seats sec-default, which overrules some approvals by `{mod.plugin.id}`."
        yield Notice(
            "approver-limited", message, "Allow those calls by a rule if they now prompt.", hook.place
        )
