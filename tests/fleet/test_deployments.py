import json
import shutil

import pytest

from authz.version import __version__
from chain.live.scenario import lay_out
from tests.support.auditing import lastword
from tests.support.deploying import deploy, shrink_runtime

POLICY = """@id("no-{0}") @reason("Use the proxy.")
forbid (principal, action == Action::"run", resource) when {{ resource.name == "{0}" }};
"""
MANAGED_POLICY = "etc/claude-code/lastword/policies/acme.cedar"
DROP_IN = "etc/claude-code/managed-settings.d/00-lastword.json"
OWN_POLICY = "home/dev/.claude/lastword/policies/mine.cedar"
SCENARIO = {"managed": {"permissions": {"deny": ["Bash(curl *)"]}}, "files": {"/etc/hostname": "pc-7\n"}}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Machines that were really deployed to, without the libraries that only a live session needs."""
    top = tmp_path_factory.mktemp("machines")
    for program in ("curl", "wget"):
        (top / program).mkdir()
        (top / program / "acme.cedar").write_text(POLICY.format(program))
    current = ["--policy", top / "curl"]
    options = {"enforce": current, "observe": [*current, "--observe"], "old": ["--policy", top / "wget"]}
    with pytest.MonkeyPatch.context() as patch:
        shrink_runtime(patch)
        for name, given in options.items():
            lay_out(SCENARIO, top / name)
            assert deploy(top / name, "--apply", *given)["exit"] == 0
    lay_out(SCENARIO, top / "absent")
    return top


@pytest.fixture
def changed(made, tmp_path):
    """A copy of the enforcing machine with these files written, or removed by None."""

    def make(name, files):
        root = shutil.copytree(made / "enforce", tmp_path / name, symlinks=True)
        for path, content in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).unlink() if content is None else (root / path).write_bytes(content)
        return root

    return make


@pytest.fixture
def audit(capsys, tmp_path):
    """The groups of these machines' snapshots, by their first machine."""

    def run(*roots, options=(), edit=None):
        for root in roots:
            assert lastword(capsys, "snapshot", "--root", root, "-o", tmp_path / "fleet")[0] == 0
            file = tmp_path / f"fleet/{root.name}.json"
            file.write_text(json.dumps((edit or dict)(json.loads(file.read_text()))))
        report = json.loads(lastword(capsys, "audit", tmp_path / "fleet", "--format", "json", *options)[1])
        assert report["damaged"] == []
        return {group["machines"][0]: group for group in report["groups"]}

    return run


def said(report):
    found = [(each["id"], each["severity"]) for each in report["findings"]]
    return report["deployment"]["state"], [each for each in found if each[0].startswith("deployment-")]


def alone(capsys, root, *options):
    return json.loads(lastword(capsys, "audit", "--root", root, "--format", "json", *options)[1])


def test_machines_that_enforce_observe_are_broken_and_lack_lastword_make_four_groups(made, changed, audit):
    broken = changed("broken", {MANAGED_POLICY: b"forbid ("})
    groups = audit(made / "enforce", made / "observe", broken, made / "absent")
    assert {name: said(group) for name, group in groups.items()} == {
        "enforce": ("enforcing", []),
        "observe": ("observing", [("deployment-observing", "medium")]),
        "broken": ("broken", [("deployment-broken", "high")]),
        "absent": ("absent", [("deployment-missing", "medium")]),
    }
    evadable = {name for name, group in groups.items() if "evadable-rule" in str(group["findings"])}
    assert evadable == {"observe", "broken", "absent"}


def test_policies_of_a_users_own_make_no_other_group(made, changed, audit, capsys):
    own = changed("own", {OWN_POLICY: POLICY.format("nc").encode()})
    (group,) = audit(made / "enforce", own).values()
    assert said(group) == ("enforcing", [])
    assert {"id": "no-curl", "layer": "managed", "effect": "deny", "waivers": 0} in group["deployment"][
        "policies"
    ]
    plain, personal = group["snapshots"]
    assert (personal["host"], personal["lastword_version"]) == ("pc-7", __version__)
    listed = json.loads(lastword(capsys, "policy", "list", "--root", own, "--format", "json")[1])
    assert plain["full_revision"] == group["deployment"]["revision"] != listed["revision"]
    assert personal["full_revision"] == listed["revision"]


@pytest.mark.parametrize(
    ("files", "severity"),
    [
        ({MANAGED_POLICY: b"// caf\xe9"}, "high"),
        ({OWN_POLICY: b"forbid ("}, "medium"),
        ({DROP_IN: None}, "high"),
        ({f"opt/lastword/runtime/config{each}.json": b"{" for each in ("", ".spare")}, "high"),
        ({"opt/lastword/runtime/lastword-backstop": None}, "high"),
        ({"opt/lastword/runtime/lastword-backstop": b""}, "high"),
        ({"opt/lastword/runtime/lastword-runtime": b"#!/bin/sh\n"}, "high"),
        ({"opt/lastword/runtime/seat/hooks/register.js": b"export function register(on) {}"}, "high"),
        ({f"etc/claude-code/lastword/policies/deployed{each}.json": None for each in ("", ".spare")}, "high"),
        ({"home/dev/.claude/plugins/known_marketplaces.json": b"{"}, "high"),
    ],
    ids=str,
)
def test_a_broken_deployment_is_reported_on_the_machine_and_from_its_snapshot(
    files, severity, changed, audit, capsys
):
    root = changed("m", files)
    assert (
        said(alone(capsys, root)) == said(audit(root)["m"]) == ("broken", [("deployment-broken", severity)])
    )


def test_a_runtime_whose_files_keep_their_size_can_be_broken(changed, audit):
    roots = changed("a", {}), changed("b", {})
    for root in roots:
        next(root.glob("opt/lastword/runtime/versions/*/lib/data")).write_bytes(b"other")
    (group,) = audit(*roots).values()
    assert said(group) == ("broken", [("deployment-broken", "high")])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"hooks": [', '"matcher": "Read", "hooks": ['),
        ('"timeout"', '"async": true, "timeout"'),
        ("onF", "f"),
    ],
)
def test_a_backstop_that_was_narrowed_is_broken(old, new, made, changed, capsys):
    root = changed("m", {DROP_IN: (made / "enforce" / DROP_IN).read_text().replace(old, new).encode()})
    assert said(alone(capsys, root)) == ("broken", [("deployment-broken", "high")])


def test_other_agents_have_states_of_their_own(made, changed, audit, monkeypatch, tmp_path):
    shrink_runtime(monkeypatch)
    both, unhooked, only = changed("both", {}), changed("unhooked", {}), tmp_path / "only"
    lay_out(SCENARIO, only)
    for root, options in ((both, []), (unhooked, []), (only, ["--observe"])):
        assert deploy(root, "--apply", "--agent", "codex", *options)["exit"] == 0
    (unhooked / "etc/codex/requirements.toml").unlink()
    groups = audit(made / "enforce", both, unhooked, only)
    assert {name: (*said(group), group["deployment"]["other_agents"]) for name, group in groups.items()} == {
        "enforce": ("enforcing", [], {}),
        "both": ("enforcing", [], {"codex": "enforcing"}),
        "unhooked": ("enforcing", [("deployment-broken", "high")], {"codex": "broken"}),
        "only": (
            "absent",
            [("deployment-missing", "medium"), ("deployment-observing", "medium")],
            {"codex": "observing"},
        ),
    }
    assert "/etc/codex" not in (tmp_path / "fleet/both.json").read_text()


def test_the_rarer_revision_is_reported_unless_the_expected_one_is_named(made, changed, audit):
    roots = made / "enforce", changed("twin", {}), made / "old", made / "absent"
    groups = audit(*roots)
    assert (said(groups["enforce"])[1], said(groups["old"])[1]) == ([], [("deployment-outdated", "medium")])
    for expected in (made / "wget", groups["old"]["deployment"]["revision"]):
        named = {name: said(group)[1] for name, group in audit(options=["--expect", expected]).items()}
        assert named == {
            "enforce": [("deployment-outdated", "high")],
            "old": [],
            "absent": [("deployment-missing", "high")],
        }


def test_one_machine_is_held_to_an_expected_revision_only(made, capsys):
    assert said(alone(capsys, made / "old")) == ("enforcing", [])
    assert said(alone(capsys, made / "absent")) == ("absent", [])
    assert said(alone(capsys, made / "old", "--expect", made / "curl"))[1] == [
        ("deployment-outdated", "high")
    ]
    status, _, error = lastword(capsys, "audit", "--root", made / "old", "--expect", "v2")
    assert (status, "neither a revision nor a path" in error) == (2, True)


def as_format_1(snapshot):
    """0.1.0 saved neither the policies nor more of the runtime than the seat and `config.json`."""
    entries = {
        path: entry
        for path, entry in snapshot["machine"]["entries"].items()
        if not entry.get("policy") and not path.endswith(("/run.py", "/current", "/lastword-backstop"))
    }
    machine = {key: value for key, value in snapshot["machine"].items() if key != "has_policies"}
    kept = {key: snapshot[key] for key in ("name", "taken")}
    return {"lastword_snapshot": 1, **kept, "machine": {**machine, "entries": entries}}


def test_a_snapshot_of_the_first_format_opens_and_is_not_taken_for_healthy(made, audit):
    groups = audit(made / "enforce", made / "observe", made / "absent", edit=as_format_1)
    unknown = ("deployment-broken", "medium")
    assert {name: said(group) for name, group in groups.items()} == {
        "enforce": ("unknown", [unknown]),
        "observe": ("unknown", [unknown, ("deployment-observing", "medium")]),
        "absent": ("absent", [("deployment-missing", "medium")]),
    }


def test_a_snapshot_keeps_no_account_and_no_secret_of_a_policy(changed, capsys):
    token = "ghp_" + "aB3dE5" * 6
    files = {"etc/passwd": b"someone:x:5:5::/home/dev:/bin/sh", OWN_POLICY: f"// {token}\nforbid (".encode()}
    text = lastword(capsys, "snapshot", "--root", changed("m", files))[1]
    assert "mine.cedar" in text
    assert [word for word in (token, "someone", "/home/dev") if word in text] == []


def test_a_deployed_policy_still_loads_from_a_snapshot_that_masked_it(tmp_path, audit):
    token = "ghp_" + "aB3dE5" * 6
    (policy := tmp_path / "a.cedar").write_text(f"// {token} is in /home/dev/a\n{POLICY.format('curl')}")
    lay_out(SCENARIO, tmp_path / "m")
    assert deploy(tmp_path / "m", "--apply", "--policy", policy)["exit"] == 0
    assert "evadable-rule" not in str(audit(tmp_path / "m")["m"]["findings"])
    assert token not in (tmp_path / "fleet/m.json").read_text()


def test_an_older_release_of_lastword_is_reported(made, changed, capsys):
    path = "opt/lastword/runtime/seat/.claude-plugin/plugin.json"
    root = changed(
        "m", {path: (made / "enforce" / path).read_bytes().replace(__version__.encode(), b"0.0.9")}
    )
    assert said(alone(capsys, root)) == ("enforcing", [("deployment-outdated", "low")])


def test_the_page_states_its_date_mode_release_and_policies(made, capsys):
    page = lastword(
        capsys, "audit", "--root", made / "observe", "--format", "html", "--claude-version", "2.1.358"
    )[1]
    revision = alone(capsys, made / "observe")["deployment"]["revision"]
    assert [
        word for word in (" UTC", ">observing<", "2.1.358", revision, "no-curl") if word not in page
    ] == []


@pytest.mark.parametrize(("options", "is_reported"), [([], False), (["--no-baseline"], True)])
def test_only_the_policies_that_are_deployed_close_a_spelling(options, is_reported, tmp_path, capsys):
    lay_out({"managed": {"permissions": {"deny": ["Bash(git push --force origin main)"]}}}, tmp_path)
    assert deploy(tmp_path, "--apply", *options)["exit"] == 0
    assert ("evadable-rule" in str(alone(capsys, tmp_path)["findings"])) == is_reported


def test_the_text_gives_a_finding_once_and_ends_with_the_machines_by_state(made, tmp_path, capsys):
    for name in ("enforce", "observe", "old", "absent"):
        lastword(capsys, "snapshot", "--root", made / name, "-o", tmp_path)
    out = lastword(capsys, "audit", tmp_path, "--expect", made / "curl")[1]
    assert out.splitlines()[-4:] == [
        "  enforcing: 1 machine (enforce)",
        "  enforcing other policies: 1 machine (old)",
        "  not deployed: 1 machine (absent)",
        "  observing: 1 machine (observe)",
    ]
    assert (out.count("Bash rules match text"), out.count("[evadable-rule] as in group 1")) == (1, 2)


def test_a_missing_runtime_is_one_finding(changed, capsys):
    shutil.rmtree((root := changed("m", {})) / "opt/lastword")
    assert [each["id"] for each in alone(capsys, root)["findings"] if each["severity"] == "high"] == [
        "deployment-broken"
    ]


def test_an_older_release_is_reported_once_in_a_fleet(made, audit):
    def older(snapshot):
        return {**snapshot, "deployment": {**snapshot["deployment"], "version": "0.0.9"}}

    assert said(audit(made / "enforce", edit=older)["enforce"])[1] == [("deployment-outdated", "low")]
