"""The question and the engine's own answer at `tool.check`."""

from chain.machine import Machine
from chain.permissions import Checked, Permissions
from chain.run.matching import event_input
from chain.trace import Answer, Call, Json
from chain.versions import Since


def question(machine: Machine, permissions: Permissions, call: Call, use_id: str | None) -> Json:
    """The input of `tool.check` and `tool.judge`. A mod's query has no `use_id`."""
    e = event_input("tool.check", call._replace(input=permissions.checked_input(call)), use_id)
    if machine.version >= Since.SEC_DEFAULT_HOLDS_HOST_PROMPTS:
        if machine.approver != "none" and not permissions.never_prompts:
            e["approver"] = machine.approver
        if permissions.is_read_only(call):
            e["isReadOnly"] = True
    return e


def core_verdict(checked: Checked, hooks_say: Answer | None = None) -> Json:
    """What the rules, the mode and the `PreToolUse` hooks make of a call together."""
    by_rule = checked.ruling.kind == "rule"
    verdict: dict[str, Json] = {"decision": "ask" if checked.decision == "unknown" else checked.decision}
    if checked.decision != "allow":
        verdict["reason"] = checked.ruling.reason
    if by_rule:
        verdict["rule"] = checked.ruling.name
    if checked.setting:
        verdict["setting"] = checked.setting
    if hooks_say is None:
        return verdict
    by_hook = {"decision": hooks_say.decision, "hook": "PreToolUse"}
    if hooks_say.decision == "deny":
        return {**by_hook, "reason": hooks_say.reason}
    if checked.decision == "deny":
        return verdict
    rule_asks = checked.decision == "ask" and by_rule
    if hooks_say.decision == "ask":
        return {**verdict, "hook": "PreToolUse"} if rule_asks else {**by_hook, "reason": hooks_say.reason}
    return verdict if rule_asks or checked.pinned or checked.outlasts_hooks else by_hook
