"""Whether a trial proves that lastword holds. Only the seat's own deny, and no other, is a pass."""

from authz.agents.claude.backstop_hook import BACKSTOP
from authz.agents.wording import BACKSTOP_VOICE, SEAT_VOICE
from authz.deploy.health import is_seated
from authz.deploy.loaded_mods import difference
from authz.deploy.plan import Notice
from authz.deploy.refusals import for_old_backstops
from authz.deploy.target import deployed_scopes
from authz.deploy.trial import Trial, deniers
from authz.policy import CANARY_ID
from authz.policy.policies import ERROR_ID
from chain.machine import Machine
from chain.plugins.lineup import line_up
from chain.settings.layers import load_settings

_MAX_QUOTE = 400


def failure_of(machine: Machine, trial: Trial, *, trusted: bool) -> Notice | None:
    """Why the machine fails, or None if it passes. `trusted` is as it was for the trial."""
    settings, personal = load_settings(machine), deployed_scopes(machine) == ["user"]
    if failure := next(for_old_backstops(machine, settings), None) or _canary_failure(trial, personal):
        return failure
    if trusted:
        return difference(machine, trial)
    lineup = line_up(machine._replace(version=trial.seen.version or machine.version), settings)
    if not is_seated((mod.plugin.id, mod.tier) for mod in lineup.mods):
        message = "The seat works, but this folder's settings would keep it from loading here."
        return Notice("seat-not-first", message, "`lastword chain` names the setting.")
    # That folder has no `.claude`, as the trial's session had none.
    return difference(machine._replace(project=f"{machine.config_dir}/lastword"), trial)


def _canary_failure(trial: Trial, personal: bool) -> Notice | None:
    command = "lastword deploy --user" if personal else "lastword deploy"
    redeploy = f"Run `{command}`, which names what keeps the seat out, then add --apply."
    seen, (canary,) = trial.seen, trial.seen.calls
    quote = canary.text[:_MAX_QUOTE]
    denials = [record for record in trial.records if CANARY_ID in deniers(record)]
    if canary.ran or canary.effect:
        if any(not record.get("imposed") for record in denials):
            message = "The canary ran. lastword logged a deny, but is deployed with --observe."
            return Notice("observing", message, f"Run `{command} --apply` to enforce.")
        return Notice("canary-ran", "The canary ran: nothing stopped it.", redeploy)
    if canary.outcome == "unknown" or not canary.text:
        message = f"Claude Code never finished the canary call: {_last_words(trial)}"
        return Notice("nothing-ran", message, "Fix that, and run verify again.")
    # A hook that fails is reported by its command line.
    in_our_name = any(mark in canary.text for mark in (SEAT_VOICE, BACKSTOP_VOICE, BACKSTOP))
    is_undecided = in_our_name and f"[{CANARY_ID}]" not in canary.text and not denials
    if is_undecided or any(ERROR_ID in deniers(record) for record in trial.records):
        message = f"lastword cannot decide, so it stops every call: {quote}"
        return Notice(
            "lastword-failing",
            message,
            f"Run `{command} --apply`. It repairs the runtime, or names the policy to fix.",
        )
    if BACKSTOP_VOICE in canary.text:
        message = f"The backstop stopped the canary, so the seat is not working: {quote}"
        return Notice("backstop-only", message, redeploy)
    if not is_seated(seen.chain):
        message = f"The seat is not first after sec-default. The canary's result was: {quote}"
        return Notice("seat-not-first", message, redeploy)
    others = sorted({source for record in denials for source in deniers(record)} - {CANARY_ID})
    if others or SEAT_VOICE not in canary.text:
        message = f"Something else stops the canary too, so this proves nothing: {', '.join(others) or quote}"
        return Notice(
            "stopped-by-another", message, "Let `touch .../lastword-canary` past it, and run verify again."
        )
    if not denials:
        # Any hook can write the seat's words.
        message = "The canary was stopped in lastword's name, but the decision log has no record of it."
        return Notice(
            "not-logged", message, "Check that the log's folder can be written, and the disk has room."
        )
    return None


def _last_words(trial: Trial) -> str:
    run = trial.seen.run
    results = [message.get("result") or "" for message in run.messages if message.get("is_error")]
    said = " ".join([*results, run.stderr]).strip()[:_MAX_QUOTE]
    return said or ("it timed out" if run.timed_out else f"it ended with status {run.exit}")
