import json
import os

import pytest

from authz.agents.claude.policies import load_policies
from authz.analysis.calls import bash
from authz.policy import ModFacts, SessionFacts
from authz.policy.deployed import COPIES
from chain.trace import Call, Effect
from tests.support.policies import FOLDERS, forbid, no_program, said

CONFLICT = "<<<<<<< HEAD\n"
ASKS, DENIES = {"policy-error": "ask"}, {"policy-error": "deny"}


def live(site):
    return load_policies(site.machine(), baseline=False, keep_broken=True)


@pytest.mark.parametrize("layer", ["user", "project"])
@pytest.mark.parametrize("name", ["a.cedar", "policies.toml"])
def test_a_lower_layer_asks_and_its_file_can_still_be_read(site, layer, name):
    file = f"{FOLDERS[layer]}/{name}"
    site.write(file, CONFLICT)
    site.layer(layer, no_program("yarn"))
    site.layer("managed", no_program("npm"))
    policies = live(site)
    (vote,) = policies.votes(bash("ls"))
    assert (vote.decision, file in vote.reason) == ("ask", True)
    assert said(policies.votes(bash("npm i; yarn"))) == {**ASKS, "no-npm": "deny", "no-yarn": "deny"}
    assert policies.votes(Call("Read", {"file_path": file})) == []
    for call in (Call("Read", {"file_path": "/a"}), Call("SendFile", {"files": [file]})):
        assert said(policies.votes(call)) == ASKS


@pytest.mark.parametrize("layer", FOLDERS)
def test_mods_load_and_only_a_managed_layer_stops_a_users_mod_from_acting(site, layer):
    site.layer(layer, CONFLICT)
    policies = live(site)
    write, read = (Effect("m@x", name, {"path": "/tmp/a"}) for name in ("fs.write", "fs.read"))
    assert policies.load_votes(ModFacts("m@x")) == []
    assert policies.effect_votes(read) == []
    assert policies.effect_votes(write, SessionFacts(tiers={"m@x": "prepend"})) == []
    assert said(policies.effect_votes(write)) == (DENIES if layer == "managed" else {})


@pytest.mark.parametrize("link", ["", "/lastword", "/lastword/policies", "/lastword/policies/team"])
@pytest.mark.parametrize("loops", [False, True])
def test_a_link_that_leads_nowhere_is_a_broken_layer(site, link, loops):
    path = site.path(f"/etc/claude-code{link}")
    path.parent.mkdir(parents=True)
    path.symlink_to(path.name if loops else "/mnt/share")
    policies = live(site)
    assert said(policies.votes(bash("ls"))) == DENIES
    assert not policies.stale()
    if not loops:
        site.path("/mnt/share").mkdir(parents=True)
        assert policies.stale()
        assert live(site).votes(bash("ls")) == []


@pytest.mark.skipif(os.geteuid() == 0, reason="root reads every folder")
@pytest.mark.parametrize("closed", ["/lastword", "/lastword/policies", "/lastword/policies/rules.cedar"])
def test_what_cannot_be_opened_is_a_broken_layer(site, closed):
    site.layer("managed", no_program("npm"))
    site.path(f"/etc/claude-code{closed}").chmod(0)
    votes = live(site).votes(bash("ls"))
    site.path(f"/etc/claude-code{closed}").chmod(0o700)
    assert said(votes) == DENIES


def test_check_predicts_the_ask_and_policy_check_reports_the_error(site, capsys):
    site.layer("project", CONFLICT)
    status, output, _ = site.lastword(capsys, "check", "ls", "--format", "json")
    assert (status, json.loads(output)["verdict"], json.loads(output)["enforced"]) == (1, "ask", "asks")
    assert site.lastword(capsys, "policy", "check")[0] == 2
    assert site.lastword(capsys, "check", "ls", "--policy", site.write("/draft.cedar", CONFLICT))[0] == 2


def test_which_actions_of_mods_are_limited(site):
    site.layer("project", forbid("run"))
    site.layer("user", forbid("fetch") + forbid("read", name="q").replace("principal", "principal is Agent"))
    policies = site.load(baseline=True)
    assert [action for action in ("run", "read", "write", "fetch") if policies.limits_mods(action)] == [
        "fetch"
    ]


@pytest.mark.parametrize(
    ("layer", "names", "command"),
    [
        ("managed", ["a.cedar"], "`lastword policy check`"),
        ("managed", COPIES, "`lastword deploy --policies-only --policy PATH --apply`"),
        ("user", COPIES, "`lastword deploy --user --policies-only --policy PATH --apply`"),
    ],
)
def test_the_vote_names_the_command_that_repairs_it(site, layer, names, command):
    for name in names:
        site.write(f"{FOLDERS[layer]}/{name}", CONFLICT)
    (vote,) = live(site).votes(bash("ls"))
    assert command in vote.reason
