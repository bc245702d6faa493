"""Why a deployment would not hold. Each reason comes with its fix."""

import json
from collections.abc import Iterator

from authz.agents.claude.backstop_hook import is_backstop
from authz.agents.config import SEAT_ID
from authz.deploy.health import is_seated, old_backstops
from authz.deploy.plan import Notice
from authz.deploy.target import Target
from authz.deploy.withholding import withholders
from chain.machine import Machine
from chain.plugins.lineup import line_up
from chain.plugins.plugin import Lineup
from chain.sec_default import SEC_DEFAULT
from chain.settings.documents import Settings
from chain.settings.layers import load_settings
from chain.settings.managed import required_version
from chain.versions import Since


def to_deploy(target: Target, settings: Settings, lineup: Lineup) -> Iterator[Notice]:
    """Judge the machine as it would be, with these settings and this line-up."""
    needed, limit = Since.ENFORCEABLE, required_version(settings.managed, "requiredMaximumVersion")
    if not target.machine.version >= needed:
        message = f"Claude Code {target.machine.version} lacks gates that the seat needs."
        yield Notice("claude-too-old", message, f"Upgrade it to {needed} or later: `claude update`")
    if limit and not limit >= needed:
        yield Notice(
            "claude-too-old",
            f"`requiredMaximumVersion` is {limit}, which lacks gates that the seat needs.",
            f"Raise it to {needed} or later, or remove it.",
            settings.place("requiredMaximumVersion", scope="managed"),
        )
        # Only an allowed release starts, and so shows what else is in the way.
        settings = load_settings(allowed := target.machine._replace(version=limit))
        lineup = line_up(allowed, settings)
    if problem := settings.refusal:
        yield Notice(
            "does-not-start", f"Claude Code does not start: {problem.message}", problem.hint, problem.place
        )
    elif not target.is_managed and (settings.is_managed or target.machine.team_login):
        yield Notice(
            "machine-is-managed",
            "On a managed machine Claude Code ignores a user's `prependPlugins`, so their seat is not first.",
            "Have an admin run `lastword deploy` without --user.",
        )
    elif settings.managed.get("policyHelper"):
        yield Notice(
            "policy-helper",
            "A `policyHelper` can replace all managed settings, so no file shows whether the seat loads.",
            "Have the helper print lastword's keys. Save its `managedSettings` as a file, "
            "and install the bundle from `lastword deploy --managed FILE --out DIR`.",
            settings.place("policyHelper", scope="managed"),
        )
    elif not (lineup.starts and is_seated((mod.plugin.id, mod.tier) for mod in lineup.mods)):
        causes = list(_known_causes(target, settings, lineup))
        yield from causes or [_not_seated(lineup)]
    elif not any(is_backstop(hook.handler) for hook in settings.hooks):
        yield Notice(
            "backstop-not-loaded",
            "The seat would load, but not the backstop that applies the policies when the seat is down.",
            "Put the drop-in's `hooks` in the settings in force; `lastword audit` names dropped ones.",
        )
    else:
        for mod in withholders(lineup.mods, target.machine.version):
            yield Notice("seat-withheld", mod.message, mod.fix, mod.place)


def for_old_backstops(machine: Machine, settings: Settings) -> Iterator[Notice]:
    for hook in old_backstops(machine, settings):
        personal = "`lastword deploy --user` replaces a personal one, or with --remove takes it out"
        yield Notice(
            "old-backstop",
            f"The backstop of lastword 0.1.0 is set here. On Claude Code before {Since.HOOK_ARGS} it runs "
            "a tool's input as a script.",
            f"Deploy again, and take any copy of this hook out of other settings. {personal}.",
            hook.place,
        )


def _known_causes(target: Target, settings: Settings, lineup: Lineup) -> Iterator[Notice]:
    ours = next(
        (document for document in settings.documents if document.file == target.shown(target.settings_file)),
        None,
    )
    if ours and ours.ignored and not target.is_managed:
        problem = next(problem for problem in settings.problems if problem.document is ours)
        message = f"Claude Code ignores this whole file: {ours.ignored}"
        yield Notice("settings-ignored", message, problem.hint, problem.place)
    elif ours and ours.ignored and any(each.source == "server" for each in settings.applied("managed")):
        yield Notice(
            "settings-outranked",
            "Claude Code takes its managed settings from the server, and then reads no managed file.",
            "Save them as OLD, run `lastword deploy --server-managed OLD --for-server NEW`, and paste NEW.",
        )
    elif ours is None or ours.ignored:
        yield Notice(
            "settings-outranked",
            "Claude Code takes its managed settings from a profile or the registry, "
            "and then reads no managed file.",
            "Export that source as FILE, and run `lastword deploy --managed FILE --out DIR`. "
            "The bundle has the profile or registry keys to use in its place.",
        )
    if settings.layer(target.scope).get("disableAllHooks") is True or (
        not target.is_managed and settings.effective.get("disableAllHooks") is True
    ):
        instead = " `allowManagedHooksOnly: true` shuts out all but the organization's hooks and mods."
        yield Notice(
            "hooks-disabled",
            "`disableAllHooks` turns off every mod and hook, the seat and the backstop too.",
            f"Remove it.{instead if target.is_managed else ''}",
            settings.place("disableAllHooks", scope="managed" if target.is_managed else None),
        )
    excluded = next((mod for mod in lineup.excluded if mod.id == SEAT_ID), None)
    if excluded and "strictKnownMarketplaces" in excluded.reason:
        yield Notice(
            "marketplace-not-allowed",
            "`strictKnownMarketplaces` does not admit the folder that holds the seat.",
            f"Add {json.dumps({'source': 'directory', 'path': target.shown(target.runtime)})} to it.",
            excluded.place,
        )


def _not_seated(lineup: Lineup) -> Notice:
    if not lineup.starts:
        return Notice("does-not-start", f"Claude Code does not start: {lineup.refusal}", "Fix that first.")
    if excluded := next((mod for mod in lineup.excluded if mod.id == SEAT_ID), None):
        fix = f"Change that so that `{SEAT_ID}` may load."
        return Notice("seat-not-loaded", f"The seat would not load: {excluded.reason}", fix, excluded.place)
    order = ", ".join(mod.plugin.id for mod in lineup.mods) or "empty"
    return Notice(
        "seat-not-first",
        f"The seat would not be first after sec-default. The order would be: {order}.",
        f"Make the `prependPlugins` in force begin with `{SEC_DEFAULT}` and `{SEAT_ID}`.",
    )
