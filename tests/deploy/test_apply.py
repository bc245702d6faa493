"""Deploying and removing: nothing is lost, nothing is half done, and twice is once."""

import itertools
import json
import os
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from authz.cli.main import main
from authz.deploy import transaction
from chain.live.paths import SETTINGS_FILES
from chain.live.scenario import lay_out
from tests.support.deploying import contents, deploy, ids, in_force, policy
from tests.support.scenarios import MANAGED, enabling, mod

SEAT, SEC_DEFAULT = "lastword@lastword", "sec-default@builtin"
BASE = "etc/claude-code/managed-settings.json"
DROP_IN = "etc/claude-code/managed-settings.d/00-lastword.json"
USER = "home/dev/.claude/settings.json"
RECEIPT = "etc/claude-code/lastword/receipt.json"
POLICIES = "etc/claude-code/lastword/policies"
OWN_HOOK = {"matcher": "Bash", "hooks": [{"type": "command", "command": "true"}]}
WITH_GUARD = {"mods": {"guard": mod("", "org")}}


def order(report):
    return [entry["id"] for entry in report["mods"]]


def read(root, file):
    return json.loads((root / file).read_bytes())


def test_a_plan_shows_the_diff_and_changes_nothing(machine, capsys):
    root = machine(managed=MANAGED)
    before = contents(root)
    assert main(["deploy", "--root", str(root)]) == 0
    printed = capsys.readouterr().out
    assert f"+++ /{DROP_IN}" in printed
    assert f'+    "{SEAT}": true' in printed
    assert contents(root) == before


def test_a_drop_in_is_enough_when_nothing_else_sets_the_order(machine):
    root = machine(managed={**MANAGED, **enabling("org", "guard")}, **WITH_GUARD)
    base = (root / BASE).read_bytes()
    assert order(deploy(root, "--apply")) == [SEC_DEFAULT, SEAT, "guard@org"]
    assert (root / BASE).read_bytes() == base


@pytest.mark.parametrize("file", [BASE, "etc/claude-code/managed-settings.d/00-a.json"])
@pytest.mark.parametrize("listed", [["guard@org"], [SEC_DEFAULT, "guard@org"], ["guard@org", SEC_DEFAULT]])
def test_an_earlier_order_is_edited_and_the_plan_says_so(machine, file, listed):
    root = machine(files={f"/{file}": {**enabling("org", "guard"), "prependPlugins": listed}}, **WITH_GUARD)
    report = deploy(root, "--apply")
    assert order(report) == read(root, file)["prependPlugins"] == [SEC_DEFAULT, SEAT, "guard@org"]
    assert "order-changed" in ids(report["warnings"])


def test_a_list_of_sec_default_alone_is_left_as_it_is(machine):
    root = machine(managed={"prependPlugins": [SEC_DEFAULT]})
    assert order(deploy(root, "--apply")) == [SEC_DEFAULT, SEAT]
    assert read(root, BASE) == {"prependPlugins": [SEC_DEFAULT]}


def test_a_later_deployment_is_weaker_only_if_asked(machine):
    root = machine()
    configs = [
        deploy(root, "--apply", *options)["config"] for options in (["--observe", "--no-baseline"], [])
    ]
    assert [(config["observe"], config["baseline"]) for config in configs] == [(True, False), (False, True)]


SETTINGS = st.fixed_dictionaries(
    {},
    optional={
        "model": st.just("é"),
        "prependPlugins": st.lists(st.sampled_from(["a@org", "b@org", SEC_DEFAULT]), unique=True),
        "enabledPlugins": st.sampled_from([{}, {"a@org": True}]),
        "hooks": st.sampled_from([{}, {"PreToolUse": []}, {"PreToolUse": [OWN_HOOK]}, {"Stop": [OWN_HOOK]}]),
    },
)


@settings(max_examples=40)
@given(
    SETTINGS,
    st.sampled_from([None, 2, "\t"]),
    st.sampled_from([None, "utf-8", "utf-16-le"]),
    st.sampled_from(["managed", "user"]),
)
def test_twice_is_once_and_removing_restores_every_byte(tmp_path_factory, written, indent, windows, scope):
    text = json.dumps(written, indent=indent, ensure_ascii=False)
    root = tmp_path_factory.mktemp("root")
    lay_out({scope: text}, root)
    if windows:
        (root / SETTINGS_FILES[scope][1:]).write_text("\ufeff" + text, windows, newline="\r\n")
    flags = ["--user"] if scope == "user" else []
    original = contents(root)
    assert deploy(root, "--apply", *flags)["status"] == "applied"
    once = contents(root)
    assert deploy(root, "--apply", *flags)["status"] == "unchanged"
    assert contents(root) == once
    assert deploy(root, "--remove", *flags)["status"] == "removed"
    assert contents(root) == original


@pytest.mark.parametrize("flags", [[], ["--user"]])
def test_removing_from_a_bare_machine_leaves_it_bare(machine, flags):
    original = contents(root := machine())
    deploy(root, "--apply", "--observe", *flags)
    deploy(root, "--apply", "--no-baseline", *flags)
    deploy(root, "--remove", *flags)
    assert contents(root) == original
    assert deploy(root, "--remove", *flags)["status"] == "unchanged"


def test_removing_keeps_what_was_changed_since(machine):
    root = machine(user={"model": "a", "hooks": {"PreToolUse": [OWN_HOOK]}})
    deploy(root, "--apply", "--user")
    changed = read(root, USER)
    changed["model"] = "b"
    changed["enabledPlugins"]["new@market"] = True
    changed["hooks"]["PreToolUse"][1]["hooks"][0]["timeout"] = 5
    (root / USER).write_text(json.dumps(changed))
    (log := root / "home/dev/.claude/lastword/log").mkdir()
    deploy(root, "--remove", "--user")
    kept = {"model": "b", "hooks": {"PreToolUse": [OWN_HOOK]}, "enabledPlugins": {"new@market": True}}
    assert read(root, USER) == kept
    assert log.is_dir()


def test_removing_never_unseats_sec_default_from_a_list_that_has_grown(machine):
    root = machine(managed=MANAGED)
    deploy(root, "--apply")
    grown = read(root, DROP_IN)
    grown["prependPlugins"].append("guard@org")
    (root / DROP_IN).write_text(json.dumps(grown))
    deploy(root, "--remove")
    assert read(root, DROP_IN) == {"prependPlugins": [SEC_DEFAULT, "guard@org"]}


def test_removing_without_a_receipt_leaves_no_backstop_behind(machine):
    root = machine(user={"model": "a"})
    deploy(root, "--apply", "--user")
    (root / "home/dev/.claude/lastword/receipt.json").unlink()
    deploy(root, "--remove", "--user")
    assert read(root, USER) == {"model": "a"}


def test_removing_is_refused_while_another_file_holds_the_backstop(machine):
    root = machine()
    deploy(root, "--apply")
    (root / BASE).write_bytes((root / DROP_IN).read_bytes())
    report = deploy(root, "--remove")
    assert (report["exit"], ids(report["refusals"])) == (1, ["backstop-remains"])


def test_a_reformatted_file_is_left_alone(machine):
    root = machine(user={"model": "a"})
    deploy(root, "--apply", "--user")
    (root / USER).write_text(json.dumps({**read(root, USER), "theme": "dark"}, sort_keys=True))
    assert deploy(root, "--apply", "--user")["status"] == "unchanged"


def test_deploying_again_repairs_a_changed_runtime(machine):
    deploy(root := machine(), "--apply")
    once = contents(root)
    (next(root.glob("opt/lastword/runtime/versions/*")) / "lib/json.py").write_text("")
    (root / "opt/lastword/runtime/seat/hooks/other.js").write_text("")
    (root / "opt/lastword/runtime/seat/hooks/hooks.json").write_text("{")
    assert deploy(root, "--apply")["status"] == "applied"
    assert contents(root) == once


@pytest.mark.parametrize("failing", range(0, 18, 3))
@pytest.mark.parametrize("upgrade", [False, True])
def test_a_failure_at_any_write_changes_nothing(machine, monkeypatch, tmp_path, capsys, failing, upgrade):
    root = machine(managed={"prependPlugins": ["a@org"]})
    if upgrade:
        deploy(root, "--apply", "--observe")
    (tmp_path / "new.cedar").write_text(policy("new"))
    before, writes = contents(root), itertools.count()

    def fsync(_):
        if next(writes) == failing:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(transaction.os, "fsync", fsync)
    assert deploy(root, "--apply", "--policy", tmp_path / "new.cedar")["exit"] == 2
    assert "No space left" in capsys.readouterr().err
    assert contents(root) == before


def test_users_can_read_a_deployment_whatever_the_umask(machine):
    root = machine()
    umask = os.umask(0o077)
    try:
        deploy(root, "--apply")
    finally:
        os.umask(umask)
    assert {mode & 0o022 | ~mode & 0o044 for mode, _ in contents(root).values()} == {0}


def test_a_private_linked_settings_file_stays_private_and_linked(machine):
    root = machine(
        files={"/home/dev/dotfiles.json": {"model": "a"}}, links={f"/{USER}": "/home/dev/dotfiles.json"}
    )
    (real := root / "home/dev/dotfiles.json").chmod(0o600)
    deploy(root, "--apply", "--user")
    assert (root / USER).is_symlink()
    assert json.loads(real.read_text())["prependPlugins"] == [SEAT]
    receipt = root / "home/dev/.claude/lastword/receipt.json"
    assert real.stat().st_mode & 0o777 == receipt.stat().st_mode & 0o777 == 0o600


def test_a_link_never_leads_a_write_out_of_the_root(machine, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    deploy(machine(links={"/opt/lastword": str(outside)}), "--apply")
    assert not list(outside.iterdir())


def test_policies_stay_until_others_are_given(machine, tmp_path):
    root = machine(files={f"/{POLICIES}/own.cedar": policy("own")})
    for name in ("one", "two"):
        (tmp_path / f"{name}.cedar").write_text(policy(name))

    def installed(*options):
        assert deploy(root, *options)["exit"] == 0
        return in_force(root)

    assert installed("--apply", "--policy", tmp_path / "one.cedar") == ["one", "own"]
    assert installed("--apply") == ["one", "own"]
    assert installed("--apply", "--policy", tmp_path / "two.cedar") == ["own", "two"]
    assert installed("--remove") == ["own"]


def test_a_policy_written_by_hand_is_never_lost(machine, tmp_path):
    (source := tmp_path / "one.cedar").write_text(policy("one"))
    deploy(root := machine(), "--apply", "--policy", source)
    (copy := root / POLICIES / "one.cedar").write_text(policy("edited"))
    assert ids(deploy(root, "--apply", "--policy", source)["refusals"]) == ["policy-in-the-way"]
    assert deploy(root, "--remove")["status"] == "removed"
    assert copy.read_text() == policy("edited")


def test_a_broken_policy_is_named_where_it_was_given(machine, tmp_path, capsys):
    (source := tmp_path / "bad.cedar").write_text("forbid (")
    before = contents(root := machine())
    assert deploy(root, "--apply", "--policy", source)["exit"] == 2
    assert f"{source}:1" in capsys.readouterr().err
    assert contents(root) == before


@pytest.mark.parametrize(
    ("receipt", "message"),
    [
        ({"format": 2, "more": 1}, "has format 2"),
        ("{", "damaged"),
        ({"format": 1, "policies": {"/etc/claude-code/../passwd": ""}}, "is not in /etc/claude-code"),
    ],
)
def test_a_receipt_that_cannot_be_trusted_stops_everything(machine, capsys, receipt, message):
    assert deploy(machine(files={f"/{RECEIPT}": receipt}), "--remove")["exit"] == 2
    assert message in capsys.readouterr().err


def test_a_bundle_is_what_applying_would_write(machine, tmp_path):
    root = machine(managed={"prependPlugins": ["a@org"]})
    before = contents(root)
    assert deploy(root, "--out", tmp_path / "bundle")["status"] == "bundled"
    assert contents(root) == before
    deploy(root, "--apply")
    # A bundle names its version for the whole bundle, and has its steps.
    own = re.compile(r"opt/lastword/(bundle|runtime/(current|versions/))")
    bundle = {name: entry for name, entry in contents(tmp_path / "bundle").items() if not own.match(name)}
    assert bundle.items() <= contents(root).items()
    assert {BASE, DROP_IN, RECEIPT, "opt/lastword/runtime/lastword-runtime"} <= bundle.keys()
    versions = (next(top.glob("opt/lastword/runtime/versions/*")) for top in (root, tmp_path / "bundle"))
    applied, bundled = (set((version / "manifest").read_text().splitlines()) for version in versions)
    assert [line.split()[-1] for line in applied ^ bundled] == ["policies.json"]
    assert deploy(root, "--out", tmp_path / "bundle")["exit"] == 2


def test_a_draft_goes_into_its_bundle_and_is_itself_left_alone(tmp_path, capsys):
    (draft := tmp_path / "draft.json").write_text(text := '{"prependPlugins": ["a@org"], "model": "a"}')
    assert main(["deploy", "--managed", str(draft), "--out", str(tmp_path / "bundle")]) == 0
    assert read(tmp_path / "bundle", BASE) == {"prependPlugins": [SEC_DEFAULT, SEAT, "a@org"], "model": "a"}
    assert draft.read_text() == text
