"""A classic guard's refusal in a shape that Claude Code passes over still counts, and only its own."""

import pytest

from chain.run.shapes import ignored_refusal

BEFORE, PROMPT = "classic.PreToolUse", "classic.PermissionRequest"
NO = {"behavior": "deny", "message": "no"}


@pytest.mark.parametrize(
    ("event", "result", "heard"),
    [
        (BEFORE, {"block": "no"}, None),
        (BEFORE, {"block": "mine"}, {"block": "theirs"}),
        (BEFORE, {"decision": NO}, {}),
        (BEFORE, {"allow": True, "block": "no"}, {"allow": True}),
        (BEFORE, {"ask": "sure?", "block": "no"}, {"ask": "sure?"}),
        (PROMPT, {"decision": {"behavior": "allow"}, "deny": "no"}, {"decision": {"behavior": "allow"}}),
        (PROMPT, {"deny": "no"}, {}),
        (PROMPT, NO, None),
        (PROMPT, {"hookSpecificOutput": {"decision": NO}}, None),
    ],
)
def test_a_refusal_in_another_shape_is_a_failure(event, result, heard):
    assert "wrong shape" in ignored_refusal(event, result, heard)


@pytest.mark.parametrize(
    ("event", "result", "heard"),
    [
        (BEFORE, {"block": "no", "additionalContext": ["seen"]}, {"block": "no"}),
        (BEFORE, {"block": "no"}, {"block": "no", "decision": "block"}),
        (BEFORE, {"deny": "no"}, None),
        (BEFORE, {"block": False, "decision": ["deny"], "hookSpecificOutput": "deny"}, None),
        (BEFORE, {"updatedInput": {"block": "a", "decision": "deny"}}, None),
        (PROMPT, {"decision": NO}, None),
        (PROMPT, None, {"block": "no"}),
        ("classic.Stop", {"block": "go on"}, None),
        ("classic.Stop", 7, None),
    ],
)
def test_a_sound_or_borrowed_answer_is_none(event, result, heard):
    assert ignored_refusal(event, result, heard) is None
