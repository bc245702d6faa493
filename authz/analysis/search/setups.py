"""Builds mods and machines from the arguments of a test."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from authz.analysis.search.orders import loadable
from authz.analysis.search.results import Order
from chain.errors import InputError
from chain.live.scenario import lay_out, machine_for
from chain.machine import Machine
from chain.plugins import Placement, Plugin
from chain.plugins.folder import read_plugin
from chain.plugins.options import first_invalid_option
from chain.trace import Approver, Json, Tier
from chain.versions import NEWEST, Version

#: A mod's folder, a Python `register(on)`, or what `mod` or a stock neighbour gives.
Mod = str | os.PathLike[str] | Callable[..., object] | Plugin | Placement

#: Any managed setting seats sec-default. This one does nothing else to a call.
MANAGED: Mapping[str, Json] = {"cleanupPeriodDays": 30}
#: The settings of the machines that mods are tested on.
MACHINES: Mapping[str, Mapping[str, Json]] = {"unmanaged": {}, "managed": {"managed": MANAGED}}


def mod(
    given: Mod,
    *,
    tier: Tier | None = None,
    options: Mapping[str, Json] | None = None,
    name: str | None = None,
) -> Placement:
    """A mod in a tier (by default the user's), with `options` over its manifest's defaults."""
    placed = given if isinstance(given, Placement) else Placement(_plugin(given), "user")
    plugin = placed.plugin._replace(options={**placed.plugin.options, **(options or {})})
    plugin = plugin._replace(chosen_options=(*plugin.chosen_options, *(options or ())))
    if name:
        plugin = plugin._replace(name=name, id=f"{name}@{plugin.marketplace}")
    if tier not in (None, "prepend", "user", "append"):
        raise InputError(f"`{tier}` is not a tier", hint="Give `prepend`, `user` or `append`.")
    return placed._replace(plugin=plugin, tier=tier or placed.tier)


def order_of(given: Iterable[Mod]) -> Order:
    """The mods outermost first, as far as their tiers and dependencies allow."""
    order = tuple(map(mod, given))
    for name, count in Counter(each.plugin.name for each in order).items():
        if count > 1:
            raise InputError(
                f"{count} of the mods are named `{name}`, and Claude Code loads only one",
                hint="Give each mod once, and each its own name.",
            )
    return loadable(order)


def check_options(order: Order) -> None:
    """Claude Code does not load a mod whose options do not fit its `userConfig`."""
    for plugin in (each.plugin for each in order):
        declared = plugin.manifest.get("userConfig", {})
        if plugin.module and (unknown := [key for key in plugin.chosen_options if key not in declared]):
            raise InputError(
                f"`{plugin.name}` has no option `{unknown[0]}`",
                hint=f"The `userConfig` in its manifest declares {', '.join(declared) or 'none'}.",
            )
        if wrong := first_invalid_option(declared, plugin.options):
            raise InputError(
                f"among the options of `{plugin.name}`, {wrong}",
                hint="Set it with --option, or in a test with `mod(folder, options=...)`.",
            )


def machine_in(
    folder: Path,
    settings: Mapping[str, Json],
    *,
    mode: str | None = None,
    approver: Approver = "person",
    env: Mapping[str, str] | None = None,
    version: Version | str | None = None,
) -> Machine:
    """A machine under `folder` with only these `managed`, `user`, `project` and `local` settings."""
    lay_out(settings, folder)
    machine = machine_for({"env": env or {}}, folder, version or NEWEST)
    return machine._replace(
        permission_mode=mode, approver=approver, mod_files=machine.files if "files" in settings else None
    )


def _plugin(given: str | os.PathLike[str] | Callable[..., object] | Plugin) -> Plugin:
    if isinstance(given, Plugin):
        return given
    if callable(given):
        name = getattr(given, "__name__", "mod").strip("<>")
        return Plugin(f"{name}@python", name, register=given)
    if not Path(given).is_dir():
        raise InputError(
            f"`{given}` is not a folder", hint="Give the folder that holds the mod's hooks/hooks.json."
        )
    if (plugin := read_plugin(given)).module is None:
        listing = Path(given, "hooks", "hooks.json")
        cause = "names no module" if listing.exists() else "is missing"
        raise InputError(
            f"`{given}` is not a mod: `{listing}` {cause}",
            hint='That file lists the hooks module, relative to itself: {"modules": ["./register.ts"]}.',
        )
    return plugin
