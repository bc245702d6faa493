"""An authorizer's dependencies on a real machine. Files are read afresh, since each is seldom wanted."""

import json
from collections.abc import Iterable, Mapping
from functools import partial
from hashlib import sha256
from pathlib import Path

from authz.agents.claude.dependencies import Dependencies
from authz.agents.claude.roster import Member
from authz.agents.deployment import Deployment
from authz.session import Session
from chain.errors import InputError
from chain.machine import Machine
from chain.mods.host import Host
from chain.mods.source import ModSource
from chain.plugins import Plugin
from chain.settings import Settings
from chain.trace import Call, Json, Ruling


def live_dependencies(deployment: Deployment) -> Dependencies:
    machine, host = deployment.machine, Host()

    def source_of(mod: Member) -> ModSource | None:
        host.forget(plugin := _plugin_of(machine, mod))
        return host.source(plugin)

    return Dependencies(
        deployment.config,
        deployment.policies,
        machine,
        host,
        settings=lambda: _settings(machine),
        rules_on=lambda call, cwd: _rules_on(machine, call, cwd),
        plugin_of=partial(_plugin_of, machine),
        source_of=source_of,
        options_of=lambda plugin, flagged: _options_of(machine, plugin, flagged),
        store_of=lambda mod: _store_of(machine, mod),
        session_of=partial(Session, deployment.store),
        record=deployment.record,
    )


def _settings(machine: Machine) -> Settings:
    from chain.settings.layers import load_settings

    return load_settings(machine)


def _rules_on(machine: Machine, call: Call, cwd: str) -> Iterable[Ruling]:
    from chain.permissions import Permissions

    permissions = Permissions(machine, _settings(machine))
    permissions.cwd = cwd
    return permissions.check(call).rulings


def _plugin_of(machine: Machine, mod: Member) -> Plugin:
    return Plugin(
        mod.id, mod.name, machine.files.absolute(mod.root), Path(mod.root), Path(mod.root, mod.module)
    )


def _options_of(machine: Machine, plugin: Plugin, flagged: Json) -> Mapping[str, Json] | None:
    from chain.plugins.folder import read_folder
    from chain.plugins.loader import configured_options

    try:
        manifest = read_folder(machine.files, plugin.root, plugin.marketplace, machine.version).manifest
    except InputError:
        return None
    if not (fields := manifest.get("userConfig")):
        return {}
    # Claude Code keeps the value of a sensitive option among its credentials.
    if flagged is False or any(field.get("sensitive") for field in fields.values()):
        return None
    return configured_options(plugin._replace(manifest=manifest), _settings(machine), flagged)


def _store_of(machine: Machine, mod: Member) -> Mapping[str, Json]:
    """Raises InputError if the file is damaged."""
    root = machine.locate(machine.env.get("CLAUDE_CODE_PLUGIN_CACHE_DIR") or f"{machine.config_dir}/plugins")
    for file in Path(machine.files.shown(root), "store").glob(
        f"*-{sha256(mod.id.encode()).hexdigest()[:12]}.json"
    ):
        try:
            return dict(json.loads(file.read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"cannot read `{file}`: {error}") from None
    return {}
