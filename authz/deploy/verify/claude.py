"""Whether a trial proves that lastword holds in Claude Code."""

from collections.abc import Iterator

from authz.agents import CLAUDE
from authz.agents.wording import BACKSTOP_VOICE
from authz.deploy.checks.refusals import for_old_backstops
from authz.deploy.checks.warnings import USER_INSTALL, about_the_release
from authz.deploy.health import is_seated
from authz.deploy.plan import Notice
from authz.deploy.target import deployed_scopes, deployed_target
from authz.deploy.verify.canary import MAX_QUOTE, Canary
from authz.deploy.verify.failures import canary_failure, redeploy
from authz.deploy.verify.loaded_mods import difference
from authz.deploy.verify.trial import Trial
from chain.machine import Machine
from chain.plugins.lineup import line_up
from chain.settings.layers import load_settings


def failure_of(machine: Machine, trial: Trial, *, trusted: bool) -> Notice | None:
    """Why the machine fails, or None if it passes. `trusted` is as it was for the trial."""
    settings = load_settings(machine)
    if failure := next(for_old_backstops(machine, settings), None) or _canary_failure(machine, trial):
        return failure
    if trusted:
        return difference(machine, trial)
    lineup = line_up(machine._replace(version=trial.seen.version or machine.version), settings)
    if not is_seated((mod.plugin.id, mod.tier) for mod in lineup.mods):
        message = "The seat works, but this folder's settings would keep it from loading here."
        return Notice("seat-not-first", message, "`lastword chain` names the setting.")
    # That folder has no `.claude`, as the trial's session had none.
    return difference(machine._replace(project=f"{machine.config_dir}/lastword"), trial)


def about_a_trial(machine: Machine, trial: Trial) -> Iterator[Notice]:
    """Warnings that apply even if the canary was denied."""
    if trial.seen.version:
        yield from about_the_release(trial.seen.version)
    if deployed_scopes(machine) == ["user"]:
        yield USER_INSTALL
    if machine.files.exists(f"{machine.config_dir}/remote-settings.json"):
        yield Notice(
            "server-managed",
            "This user's login may fetch server-managed settings, which can replace the managed files. "
            "The canary's session has no login, so it ran without them.",
            "Save them as OLD, run `lastword deploy --server-managed OLD --for-server NEW`, and paste NEW.",
        )


def _canary_failure(machine: Machine, trial: Trial) -> Notice | None:
    (call,), run, target = trial.seen.calls, trial.seen.run, deployed_target(machine)
    errors = [message.get("result") or "" for message in run.messages if message.get("is_error")]
    ending = "it timed out" if run.timed_out else f"it ended with status {run.exit}"
    told = call.text if call.text and call.outcome != "unknown" else None
    output = " ".join([*errors, run.stderr]).strip()[:MAX_QUOTE] or ending
    canary, misplaced = Canary(bool(call.ran or call.effect), told, output, trial.records), None
    if BACKSTOP_VOICE in call.text:
        message = f"The backstop stopped the canary, so the seat is not working: {canary.quote}"
        misplaced = Notice("backstop-only", message, redeploy(target, CLAUDE))
    elif not is_seated(trial.seen.chain):
        message = f"The seat is not first after sec-default. The canary's result was: {canary.quote}"
        misplaced = Notice("seat-not-first", message, redeploy(target, CLAUDE))
    return canary_failure(canary, target, CLAUDE, misplaced)
