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
from authz.deploy import agents
from authz.deploy.health import backstop_damage, is_seated
from authz.deploy.policy_files import own_policies
from authz.deploy.runtime.launcher import VERSIONS, pointed_at
from authz.deploy.runtime.versions import damage_to
from authz.deploy.target import Target
from authz.policy.broken import repair_of
from authz.policy.deployed import read_set
from chain.plugins.loader import what_loads
from chain.settings import Settings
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
    """Each says what is broken, and the command that repairs it."""
    folder = target.on_host(target.runtime)
    config = deployed_config(target)
    served, on_windows = agents.deployed(target) or [CLAUDE], target.machine.os == "windows"

    def command(agent: str) -> str:
        return (agents.config_of(target, agent) or Config(target.is_managed)).repair(on_windows, agent)

    repair = f"Run `{command(served[0])}`{', or the `install` of the bundle' * target.is_managed}."
    found = list(in_claude(target)) if CLAUDE in served else []
    if not found and (changed := damage_to(folder / VERSIONS / pointed_at(str(folder)))):
        found.append(f"The runtime is damaged: {changed}.")
    yield from (f"{each} {repair}" for each in found)
    for name in (name for name in served if name != CLAUDE):
        yield from (f"{each} Run `{command(name)}`." for each in agents.problems(target, name))
    if config:
        for layer in own_policies(target, config, keep_broken=True).layers:
            yield from (f"A policy does not load: {each}. {repair_of(layer, each)}" for each in layer.errors)


def in_claude(target: Target) -> Iterator[str]:
    """What keeps Claude Code from enforcing."""
    machine = target.machine
    settings = load_settings(machine)
    if not (hooks := [hook for hook in settings.hooks if runtime_of(hook.handler) == target.runtime]):
        yield f"The settings in force do not name the backstop{_why_not(target, settings)}."
    elif damage := next(filter(None, (backstop_damage(machine, hook) for hook in hooks)), None):
        yield f"The backstop cannot run: {damage.cause}."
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
