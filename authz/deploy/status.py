"""What is deployed on a machine and whether it is sound, told from its files without starting a session."""

import json
import socket
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from authz.agents import CLAUDE, NAMES
from authz.agents.claude.backstop_hook import runtime_of
from authz.agents.claude.install import SEAT_FOLDER
from authz.agents.config import SEAT_ID, Config
from authz.deploy import agents, damage
from authz.deploy.health import backstop_damage, is_seated
from authz.deploy.policy_files import own_policies
from authz.deploy.runtime.launcher import pointed_at
from authz.deploy.target import Target
from authz.policy.broken import repair_of
from authz.policy.deployed import read_set
from chain.plugins.loader import what_loads
from chain.settings import Settings, SettingsHook
from chain.settings.layers import load_settings


class Identity(NamedTuple):
    """What a fleet's reports are grouped by. All but the host are None where nothing is deployed."""

    host: str | None
    lastword_version: str | None = None
    mode: str | None = None
    #: Of the deployment's own layer and above: the log's, where no user or project adds policies.
    policy_revision: str | None = None
    runtime: str | None = None
    #: The digest of the set that was deployed, without any policies that were placed by hand.
    policy_set: str | None = None

    def lines(self) -> Iterator[str]:
        labels = ("Host", "lastword", "Mode", "Policy revision", "Runtime")
        return (f"{label}: {value or 'none'}" for label, value in zip(labels, self, strict=False))


def deployed_config(target: Target) -> Config | None:
    """Claude Code's, or else that of another agent."""
    return next(filter(None, (agents.config_of(target, name) for name in NAMES)), None)


def identify(target: Target, agent: str | None = None) -> Identity:
    files, host = target.machine.files, socket.gethostname()
    if target.machine.root:
        host = (files.read("/etc/hostname") or b"").decode(errors="replace").strip()
    if not (config := agents.config_of(target, agent) if agent else deployed_config(target)):
        return Identity(host or None)
    version = policy_set = None
    with suppress(OSError, ValueError, LookupError, TypeError):
        manifest = files.read(f"{target.runtime}/{SEAT_FOLDER}/.claude-plugin/plugin.json")
        version = str(
            json.loads(manifest or files.read(f"{target.runtime}/{agents.RELEASE}") or b"")["version"]
        )
    with suppress(OSError, ValueError):
        policy_set = found.digest if (found := read_set(files, target.policies)) else None
    return Identity(
        host or None,
        version,
        "observe" if config.observe else "enforce",
        own_policies(target, config, keep_broken=True).revision,
        pointed_at(str(target.on_host(target.runtime))) or None,
        policy_set,
    )


def problems(target: Target) -> Iterator[str]:
    """Each says what is broken, and what repairs it."""
    served = agents.deployed(target) or [CLAUDE]
    for name in served:
        config = agents.config_of(target, name) or Config(target.is_managed)
        if name == CLAUDE:
            found = list(in_claude(target)) or list(_changes_for_claude(target, config))
        else:
            changed = damage.changed_hook(target, name, config)
            found = [f"lastword is damaged for {name}: {changed}."] if changed else []
        if name == served[0] and not found:
            changed = damage.changed_runtime(target) or damage.missing_policies(target)
            found = [f"The deployment is damaged: {changed}."] if changed else []
        yield from (f"{each} Run {config.remedy(target.machine.os == 'windows', name)}." for each in found)
    if deployed := deployed_config(target):
        for layer in own_policies(target, deployed, keep_broken=True).layers:
            yield from (f"A policy does not load: {each}. {repair_of(layer, each)}" for each in layer.errors)


def _changes_for_claude(target: Target, config: Config) -> Iterator[str]:
    if changed := damage.changed_seat(target, config):
        yield f"The deployment is damaged: {changed}."
    hooks = _backstops(target, load_settings(target.machine))
    if all(causes := [damage.narrowed_backstop(hook, config) for hook in hooks]):
        yield f"The backstop's hook was changed, so {causes[0]}."


def _backstops(target: Target, settings: Settings) -> list[SettingsHook]:
    return [hook for hook in settings.hooks if runtime_of(hook.handler) == target.runtime]


def in_claude(target: Target) -> Iterator[str]:
    """What keeps Claude Code from enforcing."""
    machine = target.machine
    settings = load_settings(machine)
    if not (hooks := _backstops(target, settings)):
        yield f"The settings in force do not name the backstop{_why_not(target, settings)}."
    elif fault := next(filter(None, (backstop_damage(machine, hook) for hook in hooks)), None):
        yield f"The backstop cannot run: {fault.cause}."
    lineup = what_loads(machine, settings)
    if hooks and not is_seated((mod.plugin.id, mod.tier) for mod in lineup.mods):
        order = f"the order is {', '.join(mod.plugin.id for mod in lineup.mods) or 'empty'}"
        cause = next((mod.reason for mod in lineup.excluded if mod.id == SEAT_ID), order)
        yield f"The seat does not load first after sec-default: {cause.removesuffix('.')}."


def _why_not(target: Target, settings: Settings) -> str:
    if settings.refusal:
        return f": {settings.refusal.message.removesuffix('.')}"
    if settings.layer(target.scope).get("disableAllHooks") is True:
        return ": `disableAllHooks` is set"
    ours = (each for each in settings.documents if each.file == target.shown(target.settings_file))
    return next((f": {each.file} is ignored ({each.ignored})" for each in ours if each.ignored), "")
