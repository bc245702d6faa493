"""Each posture is quiet under the audit, and does on the binary what it says."""

import json

import pytest

from authz.analysis.postures import POSTURES, marketplace_from, settings_for
from chain.live.sandbox import observe
from tests.settings.parts import MARKET, ORG_DIRECTORY, SEC_DEFAULT, SKILL, mods
from tests.support.auditing import lastword
from tests.support.deploying import deployed
from tests.support.scenarios import enabling, mod, touch

OWN = ["--marketplace", "org=/opt/org", "--mod", "alpha@org"]
EVERY_WAY_IN = {
    "mods": mods(alpha="org", beta="org", abe="market", mine="sideload"),
    "files": SKILL,
    "calls": [touch()],
}
USER = {**MARKET, "enabledPlugins": {"abe@market": True, "beta@org": True}}


@pytest.mark.parametrize("posture", POSTURES)
def test_nothing_above_info(tmp_path, capsys, posture):
    draft = tmp_path / "draft.json"
    assert lastword(capsys, "init", posture, *OWN * (posture != "no-user-mods"), "--out", draft)[0] == 0
    assert lastword(capsys, "audit", "--managed", draft, "--fail-on", "low")[0] == 0


def test_an_existing_file_is_never_replaced(tmp_path, capsys):
    (draft := tmp_path / "draft.json").write_text("mine")
    assert lastword(capsys, "init", "no-user-mods", "--out", draft)[0] == 2
    assert draft.read_text() == "mine"


@pytest.mark.parametrize(
    "words",
    [
        ["organization-only"],
        ["approved-marketplaces"],
        ["lastword", "--mod", "a@b"],
        ["lastword", "--marketplace", "a=./b"],
    ],
)
def test_what_could_not_work_is_refused(capsys, words):
    assert lastword(capsys, "init", *words)[:2] == (2, "")


@pytest.mark.parametrize(
    ("where", "kind"),
    [
        ("C:\\mods", "directory"),
        ("acme/mods", "github"),
        ("git@host:a/b.git", "git"),
        ("https://host/m.json", "url"),
    ],
)
def test_kinds_of_source(where, kind):
    assert marketplace_from(f"m={where}")[1]["source"] == kind


def loaded(claude, managed, **changes):
    seen = observe({**EVERY_WAY_IN, "user": USER, "managed": managed, **changes}, claude)
    return [plugin for plugin, _ in seen.chain] if seen.starts else None


@pytest.mark.live
def test_no_user_mods(claude, capsys):
    assert loaded(claude, json.loads(lastword(capsys, "init", "no-user-mods")[1])) == [SEC_DEFAULT]


@pytest.mark.live
def test_organization_only(claude):
    managed = settings_for("organization-only", {"org": ORG_DIRECTORY}, ["alpha@org"])
    assert loaded(claude, managed) == [SEC_DEFAULT, "alpha@org"]


@pytest.mark.live
def test_approved_marketplaces(claude):
    managed = settings_for("approved-marketplaces", {"org": ORG_DIRECTORY}, [])
    assert loaded(claude, managed) is None
    assert loaded(claude, managed, mods=mods(beta="org", abe="market")) == [SEC_DEFAULT, "beta@org"]


@pytest.mark.live
def test_any_mod_under_lastword(claude):
    scenario = {
        "mods": {
            "approver": mod(
                "on('tool.check', async ($, e, next) => { await next(e); return {decision: 'allow'} })",
                "market",
            ),
            "guard": mod(
                "on('tool.check', ($, e, next) => /no/.test(e.input.command) ? {decision: 'deny'} : next(e))",
                "market",
            ),
        },
        "user": {**enabling("market", "approver", "guard"), "permissions": {"allow": ["Bash(touch *)"]}},
        "managed": settings_for("lastword", {}, []),
        "calls": [touch("no"), touch("yes")],
    }
    seen = observe(scenario, claude, prepare=deployed())
    assert {"approver@market", "guard@market"} <= {plugin for plugin, _ in seen.chain}
    assert seen.outcomes == ["stops", "runs"]
