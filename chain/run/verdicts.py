"""The input of `tool.check`, and the engine's own verdict there."""

from chain.machine import Machine
from chain.permissions import Checked, Permissions
from chain.run.matching import event_input
from chain.trace import Answer, Call, Json
from chain.versions import Since


def check_input(machine: Machine, permissions: Permissions, call: Call, use_id: str | None) -> Json:
    """The input of `tool.check` and `tool.judge`. A mod's query has no `use_id`."""
    e = event_input("tool.check", call._replace(input=permissions.checked_input(call)), use_id)
    if machine.version >= Since.SEC_DEFAULT_HOLDS_HOST_PROMPTS:
        if machine.approver != "none" and not permissions.never_prompts:
            e["approver"] = machine.approver
        if permissions.is_read_only(call):
            e["isReadOnly"] = True
    return e


def core_verdict(checked: Checked, hook_answer: Answer | None = None) -> Json:
    """What the rules, the mode and the `PreToolUse` hooks decide together."""
    by_rule = checked.ruling.kind == "rule"
    verdict: dict[str, Json] = {"decision": "ask" if checked.decision == "unknown" else checked.decision}
    if checked.decision != "allow":
        verdict["reason"] = checked.ruling.reason
    if by_rule:
        verdict["rule"] = checked.ruling.name
    if checked.setting:
        verdict["setting"] = checked.setting
    if hook_answer is None:
        return verdict
    by_hook = {"decision": hook_answer.decision, "hook": "PreToolUse"}
    if hook_answer.decision == "deny":
        return {**by_hook, "reason": hook_answer.reason}
    if checked.decision == "deny":
        return verdict
    rule_asks = checked.decision == "ask" and by_rule
    if hook_answer.decision == "ask":
        return {**verdict, "hook": "PreToolUse"} if rule_asks else {**by_hook, "reason": hook_answer.reason}
    return verdict if _outlasts_an_allow(checked) else by_hook


def hook_counts(checked: Checked, hook_answer: Answer | None) -> bool:
    """Whether `PreToolUse` answered, and no ask by a rule or a safety check takes that answer's place."""
    if hook_answer is None:
        return False
    return hook_answer.decision == "deny" or not (checked.decision == "ask" and _outlasts_an_allow(checked))


def _outlasts_an_allow(checked: Checked) -> bool:
    rule_asks = checked.decision == "ask" and checked.ruling.kind == "rule"
    return rule_asks or checked.pinned or checked.outlasts_hooks
