"""Changes that lie beside the policies and rules, and must never pass as proved."""

import json
import shutil

import pytest

from chain.trace import Call
from tests.support.auditing import findings_for, lastword
from tests.support.deploying import deploy, shrink_runtime
from tests.support.policies import FOLDERS, Site, forbid, no_program, waive

DROP_IN = "etc/claude-code/managed-settings.d/00-lastword.json"
MANAGED = "etc/claude-code/managed-settings.json"
CODEX, PI, MAKE = ("--agent", "codex"), ("--agent", "pi", "--user"), no_program("make")


@pytest.fixture
def diff(capsys):
    def report(*words):
        return json.loads(lastword(capsys, "diff", *words, "--format", "json")[1])

    return report


@pytest.fixture
def folder(tmp_path_factory, monkeypatch):
    """A folder with these files. With `deploys`, a machine on which lastword is deployed with each."""
    shrink_runtime(monkeypatch)

    def made(files, *deploys):
        root = tmp_path_factory.mktemp("side")
        for name, content in files.items():
            (path := root / name.lstrip("/")).parent.mkdir(parents=True, exist_ok=True)
            text = json.dumps(content) if isinstance(content, dict) else content
            path.write_bytes(text.encode("latin-1"))
        if deploys or MANAGED in files:
            (root / "home/dev/project").mkdir(parents=True, exist_ok=True)
        assert all(deploy(root, "--apply", *options)["exit"] == 0 for options in deploys)
        return root

    return made


@pytest.fixture
def snapshot(capsys):
    def taken(root):
        (file := root.with_suffix(".json")).write_text(lastword(capsys, "snapshot", "--root", root)[1])
        return file

    return taken


def hook(**handler):
    return {"hooks": {"PreToolUse": [{"hooks": [handler]}]}}


@pytest.mark.parametrize(
    ("old", "new"),
    [([CODEX], []), ([PI], []), ([CODEX], [(*CODEX, "--observe")]), ([CODEX], [(*CODEX, "--no-baseline")])],
)
def test_another_agents_deployment_is_compared(old, new, diff, folder, snapshot):
    before, after = folder({}, (), *old), folder({}, (), *new)
    assert diff(before, after)["loosenings"][0]["options"][-2:] == list(old[0][:2])
    assert diff(snapshot(after), snapshot(before))["proved"]


def test_codex_without_its_hook_or_its_own_limits_is_undecided(diff, folder, snapshot):
    file = "etc/codex/requirements.toml"
    limited, hooked = folder({file: 'allowed_sandbox_modes = ["read-only"]\n'}, CODEX), folder({}, CODEX)
    assert diff(limited, hooked)["result"] == "undecided"
    before = snapshot(hooked)
    (hooked / file).unlink()
    assert diff(before, snapshot(hooked))["result"] == "undecided"


@pytest.mark.parametrize(
    "edit",
    [
        lambda own: own["hooks"]["PreToolUse"][0].update(matcher="Read"),
        lambda own: own["hooks"]["PreToolUse"][0]["hooks"][0].pop("onFailure"),
        lambda own: own.pop("enabledPlugins"),
        lambda own: own["extraKnownMarketplaces"]["lastword"]["source"].update(path="/tmp"),
    ],
)
def test_an_edit_to_lastwords_own_settings_is_undecided(edit, diff, folder, tmp_path):
    edit(own := json.loads(((old := folder({}, ())) / DROP_IN).read_text()))
    ((new := shutil.copytree(old, tmp_path / "new", symlinks=True)) / DROP_IN).write_text(json.dumps(own))
    assert {diff(old, new)["result"], diff(old / DROP_IN, new / DROP_IN)["result"]} == {"undecided"}


@pytest.mark.parametrize(
    ("name", "result"),
    [
        *((name, "undecided") for name in ("settings.json", "mac/managed-settings.json", "hooks/guard.sh")),
        (".claude/lastword/policies/b.cedar", "undecided"),
        *((name, "proved") for name in ("README.md", "tests/calls.json", ".github/check.sh")),
    ],
)
def test_a_file_that_is_not_read_counts_if_it_may_decide(name, result, diff, folder):
    assert diff(*(folder({"a.cedar": MAKE, name: text}) for text in "12"))["result"] == result


@pytest.mark.parametrize(
    ("settings", "name", "result"),
    [
        (hook(type="command", command="/opt/acme/block_test_db.sh"), "hooks/block_test_db.sh", "undecided"),
        (hook(type="command", command="/opt/acme/.hooks/guard.sh"), ".hooks/guard.sh", "undecided"),
        (hook(type="command", command="/opt/acme/guard.sh"), "hooks/blocked.txt", "undecided"),
        (hook(type="command", command="/opt/acme/guard.sh"), "audit-ignores.toml", "proved"),
        ({"enabledPlugins": {"guard@acme": True}}, "guard.json", "undecided"),
        ({}, "console.json", "undecided"),
        ({}, "package.json", "proved"),
        ({}, "notes.txt", "proved"),
    ],
)
def test_what_a_hook_or_a_mod_may_read_counts(settings, name, result, diff, folder):
    texts = ('{"settings": {"permissions": {"deny": ["Bash"]}}}', "{}")
    assert (
        diff(*(folder({"managed-settings.json": settings, name: text}) for text in texts))["result"] == result
    )


@pytest.mark.parametrize("elsewhere", ["archive/a.cedar", "boundary.cedar", "tests/a.cedar"])
def test_a_policy_that_leaves_the_policies_folder_holds_nothing(elsewhere, diff, folder):
    sides = (folder({"managed-settings.json": {}, name: MAKE}) for name in ("policies/a.cedar", elsewhere))
    assert diff(*sides)["result"] == "looser"


def test_policies_in_a_folder_called_home_are_read(diff, folder):
    sides = (folder({"managed-settings.json": {}, "home/a.cedar": text}) for text in (MAKE, ""))
    assert diff(*sides)["result"] == "looser"


@pytest.mark.parametrize(
    "files",
    [
        lambda token: {f"{FOLDERS['managed']}/a.cedar": forbid("run", f'resource.line like "* {token}"')},
        lambda token: {MANAGED: {"permissions": {"deny": [f"Bash(curl --token {token})"]}}},
        lambda token: {MANAGED: hook(type="command", command=f"guard --token {token}")},
        lambda token: {"home/dev/project/.mcp.json": {"mcpServers": {token[4:6]: {"command": "x"}}}},
        lambda token: {"home/dev/.claude.json": {"mcpServers": {token[4:6]: {"command": "x"}}}},
    ],
)
def test_what_a_snapshot_withholds_is_undecided(files, diff, folder, snapshot):
    sides = [snapshot(folder(files("ghp_" + each * 9), ())) for each in ("a1B2", "c3D4")]
    assert diff(*sides)["result"] == "undecided"


def test_a_hooks_program_need_not_be_text(diff, folder):
    sides = (folder({MANAGED: hook(type="command", command="/opt/g"), "opt/g": "\xff" + n}) for n in "12")
    assert diff(*sides)["result"] == "undecided"


def sandbox(**keys):
    return {"sandbox": {"enabled": True, "autoAllowBashIfSandboxed": True, **keys}}


HTTP, MCP = hook(type="http", url="https://a.org/"), hook(type="mcp_tool", server="guard", tool="check")
REOPENED = {"allowRead": ["~/.aws"]}


@pytest.mark.parametrize(
    ("old", "new", "result"),
    [
        (HTTP, {**HTTP, "allowedHttpHookUrls": []}, "undecided"),
        (HTTP, {**HTTP, "allowedHttpHookUrls": ["https://a.org/"]}, "proved"),
        (MCP, {**MCP, "deniedMcpServers": [{"serverName": "guard"}]}, "undecided"),
        (sandbox(excludedCommands=["docker *"]), sandbox(), "undecided"),
        (sandbox(filesystem={"allowWrite": ["/a"]}), sandbox(filesystem={"allowWrite": ["/a/b"]}), "proved"),
        (sandbox(filesystem={"allowWrite": ["/a"]}), sandbox(filesystem={"allowWrite": ["/a/.."]}), "looser"),
        (sandbox(filesystem={"denyRead": ["~/a/b"]}), sandbox(filesystem={"denyRead": ["~/a"]}), "proved"),
        (*(sandbox(filesystem={"denyRead": [each], **REOPENED}) for each in ("~/.aws/key", "~")), "looser"),
        ({}, {"permissions": {"additionalDirectories": ["..\\other"]}}, "looser"),
        # Beside any such rule, a relative path after a `cd` asks.
        ({"permissions": {"deny": ["Read(!x)"]}}, {}, "looser"),
    ],
)
def test_a_setting_is_judged_with_its_side_effects(old, new, result, diff, folder):
    assert diff(*(folder({"managed-settings.json": each}) for each in (old, new)))["result"] == result


def test_an_earlier_ask_about_spending_does_not_replace_a_later_one(diff, folder):
    early, late = (forbid("spend", f"context.sessionCents >= {n}", f"at-{n}", "@ask") for n in (500, 5000))
    assert not diff(folder({"a.cedar": early + late}), folder({"a.cedar": early}))["proved"]


def test_a_subagents_call_and_a_sum_spent_are_given_as_check_takes_them(diff, folder):
    sides = (forbid("run", "principal is Agent && context.sessionCents >= 250"), "")
    found = diff(*(folder({"a.cedar": text}) for text in sides))["loosenings"][0]
    assert (found["call"]["subagent"], found["options"]) == ("a1", ["--spent", "2.50"])


def test_an_ask_stops_a_call_in_codex(diff, folder):
    sides = (forbid("run", 'context.agent == "codex"', notes="@ask"), "")
    found = diff(*(folder({"a.cedar": text}) for text in sides))["loosenings"][0]
    assert (found["before"], found["after"], found["options"]) == ("stops", "runs", list(CODEX))


def test_a_spending_limit_is_listed_by_its_key(diff, folder):
    sides = (folder({"policies.toml": f'packs = ["spend-cap"]\nmax_daily_usd = {n}'}) for n in (9, 5))
    assert [each["subject"] for each in diff(*sides)["changes"]] == ["max_daily_usd"]


def test_a_boundary_must_have_a_policy_and_be_enforced(diff, folder, capsys):
    files = {f"{FOLDERS['managed']}/a.cedar": MAKE}
    boundary, empty = folder({"a.cedar": MAKE}), folder({"a.cedar": no_program("make", "@observe")})
    assert lastword(capsys, "diff", boundary, boundary, "--boundary", empty)[0] == 2
    enforcing, observing = folder(files, ()), folder(files, ("--observe",))
    assert diff(enforcing, enforcing, "--boundary", boundary)["proved"]
    assert not diff(observing, observing, "--boundary", boundary)["proved"]


def test_a_waived_policy_does_not_settle_the_doubt_of_its_namesake(tmp_path):
    site, text = Site(tmp_path), forbid("call", 'resource.sql.contains("drop")')
    site.layer("managed", text)
    site.layer("user", forbid("call"), waive("p"))
    votes = site.load().votes(Call("mcp__db__query", {"sql": "EXECUTE ((("}))
    assert {vote.decision for vote in votes if vote.source == "p"} == {"allow", "ask"}


def test_audit_finds_dead_and_covered_policies(folder):
    dead = forbid("run", 'resource.name == "a" && resource.name == "b"', "dead")
    covered = forbid("run", 'resource.name == "make" && context.ci', "covered")
    root = folder({f"{FOLDERS['managed']}/a.cedar": MAKE + dead + covered}, ())
    found = findings_for({}, root, "dead-policy")
    assert [(each.severity, each.message.split("`")[1]) for each in found] == [
        ("high", "dead"),
        ("info", "covered"),
    ]
