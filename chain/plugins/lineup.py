"""The order of the chain."""

from chain.machine import Machine
from chain.plugins.folder import read_folder
from chain.plugins.model import SEC_DEFAULT, Lineup, Placement, Plugin
from chain.settings import Settings, lookup


def line_up(machine: Machine, settings: Settings) -> Lineup:
    """The mods that Claude Code would load on this machine, and those that it would leave out."""
    if refusal := settings.refusal:
        return Lineup(False, f"{refusal.place}: {refusal.message}")
    plugins = [read_folder(machine.files, folder, "inline") for folder in machine.plugin_dirs]
    for key, on in settings.effective.get("enabledPlugins", {}).items():
        name, _, market = key.partition("@")
        if on and (path := lookup(settings.effective, "extraKnownMarketplaces", market, "source", "path")):
            plugins.append(read_folder(machine.files, f"{path}/{name}", market))
    own = {p.id: p for p in plugins if lookup(settings.managed, "enabledPlugins", p.id)}
    seats = {**own, SEC_DEFAULT: Plugin(SEC_DEFAULT, "cc-plugin-sec-default", provenance=SEC_DEFAULT)}
    first = [
        k for k in settings.managed.get("prependPlugins", [SEC_DEFAULT] * settings.is_managed) if k in seats
    ]
    last = [k for k in settings.managed.get("appendPlugins", []) if k in own and k not in first]
    first += [k for k in own if k not in first + last]
    shut = SEC_DEFAULT in first and settings.sec_default_options.get("allowManagedModsOnly")
    mods = [Placement(seats[k], "prepend") for k in first]
    mods += [Placement(p, "user") for p in plugins if p.id not in own and not shut]
    mods += [Placement(seats[k], "append") for k in last]
    return Lineup(True, mods=tuple(mods))
