"""Where the seat stands on a machine, or would stand after `lastword deploy`."""

import posixpath
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from authz.agents.claude.backstop_hook import is_backstop, runs_its_input
from authz.agents.claude.unloaded_guards import UnloadedGuard, unloaded_guards
from authz.agents.config import CONFIG_FILE, SEAT_ID, SEAT_NAME, Config
from authz.agents.config_file import read_config
from authz.deploy.withholding import withholders
from authz.policy import Policies, SessionFacts
from chain.jsontext import lookup
from chain.machine import Machine
from chain.plugins import SEC_DEFAULT, Lineup, Placement, Plugin
from chain.plugins.lineup import line_up
from chain.plugins.loader import is_mods_only
from chain.sec_default import SEC_DEFAULT_CONFIG
from chain.settings import Settings, SettingsHook
from chain.settings.locks import hooks_lock
from chain.trace import Json, Outcome, Trace
from chain.versions import Since


class Backstop(NamedTuple):
    """The backstop of a deployment whose seat does not work."""

    unloaded: Sequence[UnloadedGuard] = ()
    #: Why it blocks every call, with the fix, if it does.
    failure: str | None = None

    def outcome(self, trace: Trace, policies: Policies, session: SessionFacts) -> Outcome:
        """What becomes of a call that is `trace` without lastword."""
        from authz.agents.claude.backstop import unjudged, verdict_on

        if self.failure:
            return "stops"
        sent = Trace(trace.call, trace.call, "pending", mode=trace.mode, approver=trace.approver)
        votes = [*policies.votes(trace.call, session), *unjudged(trace.call, policies)]
        decision = verdict_on(sent, votes, self.unloaded).decision
        if decision == "deny":
            return "stops"
        return "asks" if decision == "ask" and trace.outcome == "runs" else trace.outcome


class Installation(NamedTuple):
    """The machine's deployment, or the one that `lastword deploy` would make."""

    config: Config
    #: The mods that would load, the seat among them.
    mods: tuple[Placement, ...] = ()
    #: Why the seat does not work, with the fix, and the backstop if it then stands in.
    absence: str | None = None
    backstop: Backstop | None = None

    @property
    def notes(self) -> tuple[str, ...]:
        """Why calls stop that nobody objects to."""
        if not self.backstop:
            return ()
        lost = (
            f"The backstop stops the calls that {guard.id} would judge: {guard.cause}."
            for guard in self.backstop.unloaded
            if guard.hooks != []
        )
        return (self.backstop.failure,) if self.backstop.failure else tuple(lost)


def without_lastword(settings: Settings) -> Settings:
    """The settings with the seat and the backstop turned off."""

    def unseated(layer: Mapping[str, Json]) -> Mapping[str, Json]:
        enabled = layer.get("enabledPlugins", {})
        return {**layer, "enabledPlugins": {**enabled, SEAT_ID: False}} if SEAT_ID in enabled else layer

    hooks = tuple(hook for hook in settings.hooks if not is_backstop(hook.handler))
    return settings._replace(
        effective=unseated(settings.effective), managed=unseated(settings.managed), hooks=hooks
    )


def installation_on(machine: Machine, settings: Settings, bare: Lineup | None = None) -> Installation:
    """The machine's own deployment. With none, a managed one if it is managed, and else `--user`.

    `bare` is the machine's lineup without lastword, if the caller has it.
    """
    if is_installed(settings):
        return _installed(machine, settings)
    return _planned(machine, settings, bare or line_up(machine, settings))


def is_installed(settings: Settings) -> bool:
    is_enabled = any(lookup(document.data, "enabledPlugins", SEAT_ID) for document in settings.documents)
    return is_enabled or any(is_backstop(hook.handler) for hook in settings.hooks)


def _installed(machine: Machine, settings: Settings) -> Installation:
    from authz.deploy.health import backstop_damage

    hooks = [hook for hook in settings.hooks if is_backstop(hook.handler)]
    damages = [backstop_damage(machine, hook) for hook in hooks]
    if damage := next((each for each in damages if each and each.blocks), None):
        failure = f"The backstop blocks every call, as {damage.cause}. Run `lastword deploy --apply` again."
        return Installation(
            Config(managed=settings.is_managed), absence=failure, backstop=Backstop((), failure)
        )
    config, lineup = _config(machine, settings), line_up(machine, settings)
    absence = _too_old(machine) or _not_prepended(lineup) or _withheld(machine, lineup.mods)
    if absence := absence or _outdated(hooks):
        stands_in = None in damages and not config.observe
        backstop = Backstop(unloaded_guards(machine, settings)) if stands_in else None
        return Installation(config, absence=absence, backstop=backstop)
    observing = "lastword only observes here. Deploy it again without --observe."
    return Installation(config, lineup.mods, observing if config.observe else None)


def _config(machine: Machine, settings: Settings) -> Config:
    if folder := lookup(settings.effective, "extraKnownMarketplaces", SEAT_NAME, "source", "path"):
        file = posixpath.join(machine.files.absolute(folder), CONFIG_FILE)
        if machine.files.exists(file):
            return read_config(file, machine.files.read)
    return Config(managed=settings.is_managed)


def _too_old(machine: Machine) -> str | None:
    if machine.version >= Since.ENFORCEABLE:
        return None
    return f"The seat does not run on Claude Code {machine.version}. Upgrade to {Since.ENFORCEABLE}."


def _outdated(hooks: Sequence[SettingsHook]) -> str | None:
    if not any(runs_its_input(hook.handler) for hook in hooks):
        return None
    return (
        "Some denies get past the seat of 0.1.0: rely only on policies. Run `lastword deploy --apply` again."
    )


def _not_prepended(lineup: Lineup) -> str | None:
    if any(mod.plugin.id == SEAT_ID and mod.tier == "prepend" for mod in lineup.mods):
        return None
    cause = next((mod.reason for mod in lineup.excluded if mod.id == SEAT_ID), "it is not prepended")
    return f"The seat does not load: {cause.rstrip('.')}. `lastword deploy` names the fix."


def _withheld(machine: Machine, mods: Sequence[Placement]) -> str | None:
    return next((f"{mod.message} {mod.fix}" for mod in withholders(mods, machine.version)), None)


def _planned(machine: Machine, settings: Settings, lineup: Lineup) -> Installation:
    config = Config(managed=settings.is_managed or machine.team_login)
    if absence := _too_old(machine):
        return Installation(config, absence=absence)
    if (lock := hooks_lock(machine, settings)) and (lock.kind == "total" or not config.managed):
        fix = "Remove it." if config.managed else "A managed deployment stays on."
        return Installation(config, absence=f"The seat and the backstop are off under {lock.name}. {fix}")
    mods = [mod for mod in lineup.mods if mod.plugin.id != SEC_DEFAULT]
    if absence := _withheld(machine, mods):
        return Installation(config, absence=absence)
    head = [Plugin(SEAT_ID, SEAT_NAME)]
    if config.managed:
        head.insert(0, Plugin(SEC_DEFAULT, SEC_DEFAULT_CONFIG.partition("@")[0]))
        mods = [mod for mod in mods if mod.tier != "user" or not is_mods_only(settings)]
    return Installation(config, (*(Placement(plugin, "prepend") for plugin in head), *mods))
