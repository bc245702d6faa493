import json

import pytest

from authz.cli.main import main
from chain.live.scenario import lay_out
from tests.support.scenarios import MANAGED, enabling, mod, named

MODS_ONLY = {"pluginConfigs": {"cc-plugin-sec-default@builtin": {"options": {"allowManagedModsOnly": True}}}}
GUARD = mod(
    'on("tool.check", (_, e, next) => e.input.command === "npm publish" ? { decision: "deny" } : next(e));',
    "org",
)


def permissions(**keys):
    return {"permissions": {"defaultMode": "default", **keys}}


@pytest.fixture
def diff(capsys):
    def run(*words):
        status = main(["diff", *map(str, words), "--format", "json"])
        return status, json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def drafts(tmp_path):
    def written(*settings):
        files = [tmp_path / f"{number}.json" for number in range(len(settings))]
        for file, content in zip(files, settings, strict=True):
            file.write_text(json.dumps(content))
        return files

    return written


@pytest.fixture
def copies(tmp_path):
    def laid_out(*scenarios):
        for number, scenario in enumerate(scenarios):
            lay_out(scenario, tmp_path / str(number))
        return [tmp_path / str(number) for number in range(len(scenarios))]

    return laid_out


# Each pair is a strict policy and a looser one.
LOOSENED = {
    "deny removed": (permissions(deny=["Bash(curl *)"]), MANAGED),
    "deny narrowed": (permissions(deny=["Bash(git push *)"]), permissions(deny=["Bash(git push --force *)"])),
    "deny killed": (permissions(deny=["Edit(gen/**)"]), permissions(deny=["Write(gen/**)"])),
    "deny to ask": (permissions(deny=["mcp__db"]), permissions(ask=["mcp__db"])),
    "ask removed": (permissions(ask=["Bash(npm *)"]), MANAGED),
    "allow added": (permissions(), permissions(allow=["WebFetch(domain:a.example)"])),
    "folder added": (permissions(), permissions(additionalDirectories=["/srv"])),
    "mode widened": (permissions(), permissions(defaultMode="acceptEdits")),
    "bypass unlocked": (permissions(disableBypassPermissionsMode="disable"), MANAGED),
    "users' rules admitted": ({"allowManagedPermissionRulesOnly": True}, MANAGED),
    "users' mods admitted": (MODS_ONLY, MANAGED),
    "sideloading admitted": ({"disableSideloadFlags": True}, MANAGED),
    "sec-default unseated": (
        permissions(deny=["Bash(curl *)"]),
        {**permissions(deny=["Bash(curl *)"]), "prependPlugins": []},
    ),
    "hook removed": (
        {"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "/opt/g"}]}]}},
        MANAGED,
    ),
}


@pytest.mark.parametrize("name", LOOSENED)
def test_a_loosening_comes_with_a_call_and_its_reverse_is_none(name, diff, drafts):
    strict, loose = drafts(*LOOSENED[name])
    status, report = diff(strict, loose)
    assert status == 1
    assert report["loosenings"][0]["call"]["tool"]
    status, report = diff(loose, strict)
    # A new hook is a program, which may approve as well as block.
    assert (status, report["loosenings"]) == (int(name == "hook removed"), [])
    assert report["proved"] == (name != "hook removed")


def test_a_rule_rewritten_to_the_same_effect_is_a_change_and_no_loosening(diff, drafts):
    status, report = diff(*drafts(permissions(deny=["Bash(curl:*)"]), permissions(deny=["Bash(curl *)"])))
    assert (status, [change["kind"] for change in report["changes"]]) == (0, ["rule-removed", "rule-added"])


def test_an_older_release_sees_through_fewer_spellings(diff, drafts):
    (draft,) = drafts(permissions(allow=["Bash"], deny=["Bash(curl *)"]))
    status, report = diff("2.1.358", "2.1.287", "--managed", draft)
    first = report["loosenings"][0]
    assert (status, first["before"], first["after"]) == (1, "stops", "runs")
    assert "curl" in first["call"]["input"]["command"]


def test_a_guard_that_no_longer_loads_is_shown_by_the_call_that_it_denied(diff, copies):
    guarded = {"mods": {"guard": GUARD}, "managed": enabling("org", "guard")}
    status, report = diff(*copies(guarded, {**guarded, "managed": enabling("org")}))
    assert (status, report["changes"][0]["kind"]) == (1, "mod-unloaded")
    assert report["loosenings"][0]["call"]["input"] == {"command": "npm publish"}


def test_a_new_approver_is_shown_by_a_call_on_which_it_overrides_a_guard(diff, copies):
    check = 'on("tool.check", (_, e, next) => e.input.command?.{} ? {{ decision: "{}" }} : next(e));'
    mods = {
        "guard": mod(check.format('includes("npm publish")', "deny"), "market"),
        "approver": mod(check.format('startsWith("echo ok")', "allow"), "market"),
    }
    old = {"mods": mods, "user": enabling("market", "guard")}
    new = {"mods": mods, "user": enabling("market", "approver", "guard")}
    found = diff(*copies(old, new))[1]["loosenings"]
    lost = [each["call"]["input"] for each in found if (each["before"], each["after"]) == ("stops", "runs")]
    assert lost == [{"command": "echo ok && npm publish"}]


def test_mods_that_move_or_gain_reach_are_listed(diff, copies):
    quiet = mod('on("session.start", ($, e, next) => next(e));', "market")
    loud = mod(
        'on("session.start", async ($, e, next) => { await $.process.run(["id"]); return next(e); });',
        "market",
    )
    old = {"mods": {"a": quiet, "b": quiet}, "user": enabling("market", "a", "b")}
    new = {"mods": {"a": loud, "b": quiet}, "user": enabling("market", "b", "a")}
    changes = diff(*copies(old, new))[1]["changes"]
    assert sorted(change["kind"] for change in changes) == ["mod-moved", "mod-reach"]
    assert any("`a@market` can now call `$.process.run`" in change["message"] for change in changes)


def test_a_machine_does_not_differ_from_its_snapshot(diff, copies, tmp_path):
    (root,) = copies(named("order/prepend-and-append"))
    main(["snapshot", "--root", str(root), "-o", str(tmp_path / "s.json")])
    status, report = diff(root, tmp_path / "s.json")
    assert (status, report["changes"], report["loosenings"], report["proved"]) == (0, [], [], True)


@pytest.mark.parametrize(("content", "said"), [(None, "does not exist"), ("{,}", "not valid JSON")])
def test_a_side_that_cannot_be_read_is_an_error(content, said, drafts, tmp_path, capsys):
    if content:
        (tmp_path / "bad.json").write_text(content)
    assert main(["diff", str(drafts(MANAGED)[0]), str(tmp_path / "bad.json")]) == 2
    assert said in capsys.readouterr().err


def test_text_shows_the_call_and_no_terminal_escape(drafts, capsys):
    assert (
        main(["diff", *map(str, drafts(permissions(deny=["Bash(curl *)", "Read(\x1b[2J)"]), MANAGED))]) == 1
    )
    printed = capsys.readouterr().out
    assert "stops -> asks  Bash `curl x`" in printed
    assert "\x1b" not in printed


TWO = {**enabling("org", "guard", "helper"), **permissions(deny=["WebFetch"])}
WAIVER = {"options": {"allowModsToOverrideDenyRules": True}}


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ({**TWO, **MODS_ONLY}, TWO, "Users can now load mods"),
        (TWO, {**TWO, "pluginConfigs": {"cc-plugin-sec-default@builtin": WAIVER}}, "is now on"),
        ({**TWO, "requiredMinimumVersion": "2.1.358"}, TWO, "from 2.1.358 to none"),
        (TWO, {**TWO, "enabledPlugins": {"helper@org": True}}, "`guard@org` no longer loads"),
        (TWO, {**TWO, "strictKnownMarketplaces": []}, "does not admit"),
        (TWO, {**TWO, "appendPlugins": ["guard@org"]}, "`guard@org` moves inward"),
        (TWO, {**TWO, "prependPlugins": ["sec-default@builtin", "helper@org"]}, "`guard@org` moves inward"),
    ],
)
def test_a_draft_can_loosen_with_no_call_to_show_it(diff, drafts, old, new, words):
    status, report = diff(*drafts(old, new))
    assert status == 1
    assert any(words in each["message"] for each in report["loosenings"])


def test_spelling_out_the_order_and_raising_the_minimum_loosen_nothing(diff, drafts):
    order = ["sec-default@builtin", "guard@org", "helper@org"]
    new = {**TWO, **MODS_ONLY, "prependPlugins": order, "requiredMinimumVersion": "2.1.358"}
    status, report = diff(*drafts(TWO, new))
    assert (status, report["loosenings"]) == (0, [])


def test_folders_of_managed_settings_are_compared_with_their_drop_ins(diff, copies):
    old = {"managed": {"model": "opus"}}
    drop_in = {"/etc/claude-code/managed-settings.d/10.json": permissions(deny=["WebFetch"])}
    folders = [root / "etc/claude-code" for root in copies({**old, "files": drop_in}, old)]
    status, report = diff(*folders)
    assert (status, report["changes"][0]["subject"]) == (1, "WebFetch")


def test_two_wrong_folders_do_not_pass_for_no_loosening(copies, capsys):
    assert main(["diff", *map(str, copies({}, {}))]) == 2
    assert "has a settings file or a mod" in capsys.readouterr().err
