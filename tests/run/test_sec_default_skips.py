import pytest

from chain.sec_default import sec_default_skips


@pytest.mark.parametrize(
    ("event", "tier", "skips"),
    [
        ("classic.PreToolUse", "user", True),
        ("classic.*", "user", True),
        ("settings.read", "user", True),
        ("classic.PreToolUse", "prepend", False),
        ("classic.PreToolUse", "append", False),
        ("tool.check", "user", False),
        ("*", "user", False),
    ],
)
def test_only_users_hooks_on_classic_events_and_settings_are_skipped(event, tier, skips):
    assert sec_default_skips(event, tier) is skips
