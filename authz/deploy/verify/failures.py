"""Why a canary proves nothing, in any agent. Only lastword's own deny, and no other, is a pass."""

from authz.agents.claude.backstop_hook import BACKSTOP
from authz.agents.config import Config
from authz.agents.wording import BACKSTOP_VOICE, SEAT_VOICE
from authz.deploy import agents
from authz.deploy.plan import Notice
from authz.deploy.target import Target
from authz.deploy.verify.canary import MAX_QUOTE, Canary, deniers
from authz.policy import CANARY_ID
from authz.policy.policies import ERROR_ID


def redeploy(target: Target, agent: str) -> str:
    config = agents.config_of(target, agent) or Config(target.is_managed)
    command = config.repair(target.machine.os == "windows", agent)
    return f"Run `{command}`. It puts lastword in place, or names what is in the way."


def canary_failure(canary: Canary, target: Target, agent: str, misplaced: Notice | None) -> Notice | None:
    """`misplaced` says that the agent's own seat or hook is not what stopped the call, if so."""
    told, denials = canary.told or "", [each for each in canary.records if CANARY_ID in deniers(each)]
    if denials and not any(record.get("imposed") for record in denials):
        enforce = Config(target.is_managed).repair(target.machine.os == "windows", agent)
        message = "lastword logged a deny of the canary, but is deployed with --observe."
        return Notice("observing", message, f"Run `{enforce}` to enforce.")
    if canary.ran:
        return Notice("canary-ran", "The canary ran: nothing stopped it.", redeploy(target, agent))
    if canary.told is None:
        message = f"The session never finished the canary call: {canary.output.strip()[-MAX_QUOTE:]}"
        return Notice("nothing-ran", message, "Fix that, and run verify again.")
    # A hook that fails is reported by its command line.
    in_our_name = any(mark in told for mark in (SEAT_VOICE, BACKSTOP_VOICE, BACKSTOP))
    names_canary = f"[{CANARY_ID}]" in told
    if (in_our_name and not names_canary and not denials) or any(
        ERROR_ID in deniers(record) for record in canary.records
    ):
        message = f"lastword cannot decide, so it stops every call: {canary.quote}"
        return Notice("lastword-failing", message, redeploy(target, agent))
    if misplaced:
        return misplaced
    others = ", ".join(sorted({source for record in denials for source in deniers(record)} - {CANARY_ID}))
    if others or SEAT_VOICE not in told or not names_canary:
        message = f"Something else stops the canary too, so this proves nothing: {others or canary.quote}"
        fix = "Let `touch .../lastword-canary` past it, and run verify again."
        return Notice("stopped-by-another", message, fix)
    if not denials:
        # Any hook can write lastword's words.
        message = "The canary was stopped in lastword's name, but the decision log has no record of it."
        fix = "Check that the log's folder can be written, and the disk has room."
        return Notice("not-logged", message, fix)
    return None
