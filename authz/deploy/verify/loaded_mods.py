"""Whether the mods that loaded in a trial are those that should have."""

from collections.abc import Iterator

from authz.agents.config import SEAT_ID
from authz.deploy.checks.side_effects import admitted
from authz.deploy.plan import Notice
from authz.deploy.verify.canary import deniers
from authz.deploy.verify.trial import Trial
from authz.policy.policies import ERROR_ID
from chain.machine import Machine
from chain.mods.host import Host
from chain.plugins import Lineup
from chain.plugins.plugin import normalize_id
from chain.settings.layers import load_settings

#: For these causes the files do not show whether a mod loads.
_UNCERTAIN = ("unknown", "unread", "unfetched")
#: For these the organization's mod is meant to be out, or may come with the network.
_EXCUSED = ("policy", "switched-off", "unfetched")
_FIX = "`lastword chain` shows what should load, and `claude --debug` why a mod did not."


def difference(machine: Machine, trial: Trial) -> Notice | None:
    """`machine` is as the trial's session found it."""
    machine = machine._replace(version=trial.seen.version or machine.version)
    with Host() as host:
        expected = admitted(machine, host)
    enabled = load_settings(machine).managed.get("enabledPlugins", {})
    required = {normalize_id(name) for name, is_on in enabled.items() if is_on}
    if found := list(_differences(expected, required, trial)):
        return Notice("mods-differ", f"The mods are not those that should load: {'; '.join(found)}.", _FIX)
    return None


def _differences(expected: Lineup, required: set[str], trial: Trial) -> Iterator[str]:
    """The `required` mods are missed even if their own files are why they do not load."""
    loaded = {normalize_id(mod): tier for mod, tier in trial.seen.chain if mod != SEAT_ID}
    forbidden = _forbidden_by_policy(trial)
    for mod in expected.mods:
        tier = loaded.pop(name := normalize_id(mod.plugin.id), None)
        if tier is None and name not in forbidden:
            yield f"`{mod.plugin.id}` did not load"
        elif tier not in (None, mod.tier):
            yield f"`{mod.plugin.id}` loaded as `{tier}` and not as `{mod.tier}`"
    for each in expected.excluded:
        if normalize_id(each.id) in required - loaded.keys() and each.cause not in _EXCUSED:
            yield f"`{each.id}` is missing, as {each.reason}"
    uncertain = {normalize_id(mod.id) for mod in expected.excluded if mod.cause in _UNCERTAIN}
    has_archive = any(mod.cause == "unread" for mod in expected.excluded)
    for name in loaded.keys() - uncertain:
        if not (name.endswith("@synced") or (has_archive and name.endswith("@inline"))):
            yield f"`{name}` loaded"


def _forbidden_by_policy(trial: Trial) -> set[str]:
    return {
        normalize_id(record["input"]["id"])
        for record in trial.records
        if record["tool"] == "plugin.register" and deniers(record) - {ERROR_ID}
    }
