"""Someone other than an administrator can change the managed settings, or what they run.

A managed file, one of the organization's mods or a managed hook's script is open by its mode, owner or parent
folder, or lies in a home or temporary folder. High. Medium for a guard's option that managed `pluginConfigs`
does not give: a user's value of the wrong type unloads the guard. Access lists are read only on Windows.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Finding
from authz.analysis.audit.hook_scripts import command_words
from authz.deploy.writable import opening_to
from chain.errors import Place
from chain.files import Files
from chain.jsontext import lookup
from chain.plugins import Plugin
from chain.plugins.folder import HOOKS_FILE, MANIFEST
from chain.plugins.marketplaces import CATALOG
from chain.plugins.sources import is_local
from chain.settings import SettingsHook
from chain.settings.hooks import GATING_EVENTS
from chain.settings.managed import DROP_INS

_USERS_OWN = re.compile(r"~|\./|\$\{?(HOME|CLAUDE_PROJECT_DIR)\b|%USERPROFILE%|\.claude/")
_INTERPRETER = re.compile(
    r"(.*[/\\])?(env|(ba|z|da)?sh|python[\d.]*|node|deno|bun|ruby|perl|pwsh|powershell)(\.exe)?"
)


class _Asset(NamedTuple):
    what: str
    path: str
    place: Place | None


def audit(context: Context) -> Iterator[Finding]:
    machine, settings = context.machine, context.settings
    reported: set[str] = set()
    for asset in _assets(context):
        opening = opening_to(machine.files, asset.path)
        if opening and not any(f"{opening.path}/".startswith(f"{path}/") for path in reported):
            reported.add(opening.path)
            yield Finding(
                "high",
                f"A user can change {asset.what}: {machine.files.shown(opening.path)} {opening.why}.",
                asset.place,
                "Keep it where it and every folder above it belong to an administrator, "
                "and no one else can write.",
            )
    for hook in settings.hooks:
        if (
            hook.scope == "managed"
            and hook.event in GATING_EVENTS
            and _USERS_OWN.match(script := _script(hook))
        ):
            message = (
                f"A user can change what this managed hook runs: `{script}` is in their home or project."
            )
            yield Finding(
                "high", message, hook.place, "Run it from a folder that only administrators can write."
            )
    for document in settings.applied("managed"):
        if document.source == "user-registry":
            message = "The policy is in the user's own registry hive, where they can change it."
            yield Finding("high", message, document.place(), "Deliver it under HKEY_LOCAL_MACHINE.")
    yield from _open_options(context)


def _assets(context: Context) -> Iterator[_Asset]:
    machine, settings, files = context.machine, context.settings, context.machine.files
    installed = [
        doc for doc in settings.documents if doc.scope == "managed" and doc.source in ("file", "mdm")
    ]
    if installed and not machine.drafts:
        for folder in (machine.managed_dir, f"{machine.managed_dir}/{DROP_INS}"):
            yield _Asset("the managed settings", folder, installed[0].place())
        yield from (
            _Asset("the managed settings", files.absolute(d.file), d.place())
            for d in installed
            if d.host_path
        )
    for name, declared in settings.managed.get("extraKnownMarketplaces", {}).items():
        if is_local(source := declared["source"]) and (path := _absolute(source["path"])):
            place = settings.place("extraKnownMarketplaces", name, "source", "path", scope="managed")
            for part in (path, f"{path}/{CATALOG}") if source["source"] == "directory" else (path,):
                yield _Asset(f"the mods of the marketplace `{name}`", part, place)
    for plugin in _organization_mods(context):
        # A copy from a remote source lies in the user's home by design, under a hash.
        if not plugin.root.startswith(f"{machine.config_dir}/plugins/cache/"):
            for part in (MANIFEST, HOOKS_FILE, *context.source(plugin).files):
                yield _Asset(
                    f"the mod `{plugin.id}`",
                    f"{plugin.root}/{part}",
                    settings.place("enabledPlugins", plugin.id),
                )
    if path := _absolute(lookup(settings.managed, "policyHelper", "path") or ""):
        yield _Asset("the program that supplies the policy", path, settings.place("policyHelper", "path"))
    for hook in settings.hooks:
        if hook.scope == "managed" and hook.event in GATING_EVENTS and (path := _absolute(_script(hook))):
            yield _Asset("what this managed hook runs", path, hook.place)


def _open_options(context: Context) -> Iterator[Finding]:
    """A user's `pluginConfigs` reach the organization's mods too, unless managed settings give the value."""
    for plugin in _organization_mods(context):
        pinned = lookup(context.settings.managed, "pluginConfigs", plugin.id, "options") or {}
        unpinned = [name for name in plugin.manifest.get("userConfig", {}) if name not in pinned]
        if unpinned and any(hook.gating for hook in context.source(plugin).hooks):
            yield Finding(
                "medium",
                f"A user can set the option `{unpinned[0]}` of `{plugin.id}`, and a value of the wrong type "
                "keeps the mod from loading.",
                context.settings.place("enabledPlugins", plugin.id),
                f"Give {', '.join(f'`{name}`' for name in unpinned)} in managed "
                f'`pluginConfigs["{plugin.id}"].options`.',
            )


def _organization_mods(context: Context) -> list[Plugin]:
    return [mod.plugin for mod in context.mods if mod.tier != "user" and context.settings.is_managed]


def _script(hook: SettingsHook) -> str:
    """The program or script that a command hook starts."""
    words = command_words(hook)
    return next((word for word in words if not _INTERPRETER.fullmatch(word) and not word.startswith("-")), "")


def _absolute(path: str) -> str | None:
    """A machine path, on whichever system `path` is written for: a draft does not say."""
    windows = Files({}, "windows")
    return windows.absolute(path) if windows.is_absolute(path) or path.startswith("/") else None
