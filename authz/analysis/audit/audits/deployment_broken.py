"""lastword is deployed, and is damaged, cannot work, or loosens the managed settings."""

from collections.abc import Iterator

from authz.agents.claude.config import SEAT_ID
from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Finding
from authz.deploy.health import backstop_damage
from authz.deploy.settings_edits import HOST_POLICY, has_own_policy
from authz.deploy.target import Target
from authz.deploy.withholding import withholders

_REPAIR = "Run `lastword deploy --apply` again, or copy the bundle with its modes."


def audit(context: Context) -> Iterator[Finding]:
    machine, settings = context.machine, context.settings
    for hook in settings.hooks:
        if damage := backstop_damage(machine, hook):
            effect = "Every tool call is blocked." if damage.blocks else "It judges no call."
            yield Finding("high", f"The backstop cannot run: {damage.cause}. {effect}", hook.place, _REPAIR)
    if any(mod.plugin.id == SEAT_ID for mod in context.lineup.mods):
        for mod in withholders(context.lineup.mods, machine.version):
            yield Finding("high", f"{mod.message} Only the backstop is left.", mod.place, mod.fix)
    target, origin = Target(machine, "managed"), settings.origin(HOST_POLICY, scope="managed")
    is_ours = origin and origin.file == target.settings_file and settings.managed.get(HOST_POLICY) == "merge"
    if origin and is_ours and has_own_policy(target, settings):
        yield Finding(
            "medium",
            f"lastword set `{HOST_POLICY}` for a machine with no managed settings, and this one has some. "
            "A host's settings can now allow calls, and turn off users' rules and the organization's mods.",
            origin.place(HOST_POLICY),
            "Run `lastword deploy --apply` again, or write the bundle with `--managed`.",
        )
