"""All audits together on the recordings: each loss has its finding, and sound machines have none."""

import re

import pytest

from chain.live.scenario import recorded
from tests.support.auditing import findings_for, grave
from tests.support.scenarios import named

NEWEST, OLDEST = "2.1.358", "2.1.287"

#: The settings that silently fail, by the audit that must say so.
FAILED_SETTINGS = {
    "ignored-setting": """prepend-is-a-string user-prepend-managed mods-only-at-top-level
        mods-only-under-short-id mods-only-without-options mods-only-as-string-false
        mods-only-in-user-settings
        mods-only-beside-null-option no-sideload-in-user-settings file-with-key-twice file-with-one-bad-value
        three-mistakes-at-once managed-rules-only lock-inside-permissions""",
    "ignored-file": """drop-in-not-json-suffix drop-in-broken file-with-comment file-empty
        user-file-with-one-bad-value""",
    "sec-default-missing": """prepend-omits-guard prepend-empty guard-in-append mods-only-guard-not-seated
        three-mistakes-at-once""",
    "mod-not-loaded": """dependency-missing in-both-lists unknown-id listed-but-not-enabled
        managed-lists-users-plugin all-hooks-off-managed marketplace-allowlist-omits-org
        three-mistakes-at-once""",
    "sideload-open": "no-sideload-skills-dir no-sideload-installed-mod",
    "dead-rule": """read-deny-one-slash-user read-deny-one-slash-absolute write-rule-named-write
        deny-lower-case-tool deny-space-before-paren deny-regex deny-spans-a-pipe""",
    "evadable-rule": "bash-deny-wildcard bash-deny-exact bash-deny-middle-star",
}
#: Where a call gets through in a scenario so named, an objection was lost.
LOST_OBJECTIONS = {
    "ask-auto-answered": r".*-vs-default-prompt",
    "deny-overridable": r"(org-)?(overrider|shortcut|polite)-(above|vs)-",
    "guard-bypassed": r"(answerer|runner|rewriter|wrapper)-|late-guard|classic-guard",
    "guard-fails-open": r".*thrower|call-wrong-shape|catch-passes|hook-exits-1",
}
SOUND = """mods-only hooks-only drop-in-adds-mods-only file-with-bom org-unlisted prepend-and-append
    id-in-other-case sideload-takes-org-name user-prepend-unmanaged dependency-chain
    caught-thrower/personal caught-thrower/managed"""

BY_SHORT_NAME = {scenario["name"].partition("/")[2]: scenario for scenario in recorded()}


def losses(version):
    for name, scenario in BY_SHORT_NAME.items():
        outcomes = scenario["recorded"][version].get("outcomes", ())
        is_new = version == NEWEST or scenario["recorded"][NEWEST] != scenario["recorded"][version]
        audit = next((audit for audit, names in LOST_OBJECTIONS.items() if re.match(names, name)), None)
        if is_new and audit and {"runs", "answered"} & set(outcomes):
            yield name, audit, version


@pytest.mark.parametrize(
    ("name", "audit", "version"),
    [
        *((name, audit, NEWEST) for audit, names in FAILED_SETTINGS.items() for name in names.split()),
        *losses(NEWEST),
        *losses(OLDEST),
    ],
)
def test_a_loss_has_the_fitting_finding(tmp_path, name, audit, version):
    assert grave(findings_for(BY_SHORT_NAME[name], tmp_path, audit, version=version)) == {audit}


def test_an_old_safe_mode_loses_the_organizations_mod(tmp_path):
    assert grave(findings_for(named("order/safe-mode"), tmp_path, version=OLDEST)) == {"mod-not-loaded"}


@pytest.mark.parametrize("name", SOUND.split())
def test_a_sound_machine_has_nothing_above_info(tmp_path, name):
    assert [f.message for f in findings_for(BY_SHORT_NAME[name], tmp_path) if f.reaches("low")] == []
