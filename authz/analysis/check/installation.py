"""Where the seat stands on a machine, or would stand after `lastword deploy`."""

import posixpath
from collections.abc import Mapping
from typing import NamedTuple

from authz.agents.claude.backstop_hook import is_backstop
from authz.agents.claude.config import CONFIG_FILE, SEAT_ID, SEAT_NAME, Config
from chain.jsontext import lookup
from chain.machine import Machine
from chain.plugins import SEC_DEFAULT, Placement, Plugin
from chain.plugins.lineup import is_mods_only, line_up
from chain.sec_default import SEC_DEFAULT_CONFIG
from chain.settings import Settings
from chain.settings.locks import hooks_lock
from chain.trace import Json
from chain.versions import Since


class Installation(NamedTuple):
    """A deployment, real or supposed."""

    config: Config
    #: The mods that would load, the seat among them.
    mods: tuple[Placement, ...] = ()
    #: Why the seat does not work, with the fix, and whether the backstop stands in for it.
    absence: str | None = None
    has_backstop: bool = False


def without_lastword(settings: Settings) -> Settings:
    """The settings with the seat and the backstop turned off."""

    def unseated(layer: Mapping[str, Json]) -> Mapping[str, Json]:
        enabled = layer.get("enabledPlugins", {})
        return {**layer, "enabledPlugins": {**enabled, SEAT_ID: False}} if SEAT_ID in enabled else layer

    hooks = tuple(hook for hook in settings.hooks if not is_backstop(hook.handler))
    return settings._replace(
        effective=unseated(settings.effective), managed=unseated(settings.managed), hooks=hooks
    )


def deployed(machine: Machine, settings: Settings) -> Config | None:
    """How lastword was deployed on this machine, if its seat loads."""
    installation = installation_on(machine, settings)
    return installation.config if _is_installed(settings) and installation.mods else None


def installation_on(machine: Machine, settings: Settings) -> Installation:
    """The machine's own deployment. With none, a managed one if it is managed, and else `--user`."""
    installation = _installed(machine, settings) if _is_installed(settings) else _supposed(machine, settings)
    if not machine.version >= Since.ENFORCEABLE:
        absence = f"The seat does not run on Claude Code {machine.version}. Upgrade to {Since.ENFORCEABLE}."
        return Installation(installation.config, absence=absence)
    return installation


def _is_installed(settings: Settings) -> bool:
    return any(lookup(document.data, "enabledPlugins", SEAT_ID) for document in settings.documents)


def _installed(machine: Machine, settings: Settings) -> Installation:
    lineup = line_up(machine, settings)
    has_backstop = any(is_backstop(hook.handler) for hook in settings.hooks)
    seat = next((mod for mod in lineup.mods if mod.plugin.id == SEAT_ID), None)
    config = Config(managed=settings.is_managed)
    if folder := lookup(settings.effective, "extraKnownMarketplaces", SEAT_NAME, "source", "path"):
        file = posixpath.join(machine.files.absolute(folder), CONFIG_FILE)
        if content := machine.files.read(file):
            from authz.agents.claude.config_file import parse_config

            config = parse_config(content, file)
    if seat is None or seat.tier != "prepend":
        cause = next((mod.reason for mod in lineup.excluded if mod.id == SEAT_ID), "it is not prepended")
        absence = f"The seat does not load: {cause.rstrip('.')}. `lastword deploy` names the fix."
        return Installation(config, absence=absence, has_backstop=has_backstop and not config.observe)
    observing = "lastword only observes here. Deploy it again without --observe."
    return Installation(config, lineup.mods, observing if config.observe else None)


def _supposed(machine: Machine, settings: Settings) -> Installation:
    config = Config(managed=settings.is_managed or machine.team_login)
    if (lock := hooks_lock(machine, settings)) and (lock.kind == "total" or not config.managed):
        fix = "Remove it." if config.managed else "A managed deployment stays on."
        return Installation(config, absence=f"The seat and the backstop are off under {lock.name}. {fix}")
    mods = [mod for mod in line_up(machine, settings).mods if mod.plugin.id != SEC_DEFAULT]
    head = [Plugin(SEAT_ID, SEAT_NAME)]
    if config.managed:
        head.insert(0, Plugin(SEC_DEFAULT, SEC_DEFAULT_CONFIG.partition("@")[0]))
        mods = [mod for mod in mods if mod.tier != "user" or not is_mods_only(settings)]
    return Installation(config, (*(Placement(plugin, "prepend") for plugin in head), *mods))
