import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from authz.agents.claude.policies import load_policies
from authz.analysis.calls import bash
from authz.decision import strictest
from authz.policy import CANARY_FILE, CANARY_ID, ModFacts, SessionFacts
from authz.policy.waivers import void_waivers
from chain.errors import InputError
from chain.trace import STRICTNESS, Call, Effect
from tests.support.policies import FOLDERS, HOME, PROJECT, Site, forbid, no_program, said, waive

FORCE_PUSH = bash("git push --force")


def write(path):
    return Call("Write", {"file_path": path, "content": ""})


def decision(policies, call, **options):
    return strictest(policies.votes(call, SessionFacts(**options)))


def test_every_layer_votes(site):
    for layer in FOLDERS:
        site.layer(layer, no_program(layer))
    assert said(site.load().votes(bash("managed; user; project"))) == {
        f"no-{layer}": "deny" for layer in FOLDERS
    }


@pytest.mark.parametrize("owner", FOLDERS)
@pytest.mark.parametrize("waiver", FOLDERS)
def test_only_the_layer_that_holds_a_policy_can_waive_it(site, owner, waiver):
    site.layer(owner, no_program("npm"))
    site.layer(waiver, toml=waive("no-npm"))
    policies = site.load()
    (vote,) = policies.votes(bash("npm i"))
    recourse = " For an exception, the user can send what `/lastword waiver` or `lastword log --waiver`"
    recourse += " prints to an admin."
    assert (vote.decision, vote.reason) == (
        ("allow", "waived: agreed")
        if owner == waiver
        else ("deny", "Do not." + recourse * (owner == "managed"))
    )
    assert len(void_waivers(policies)) == (owner != waiver)


def test_a_lower_layer_gains_nothing_by_reusing_an_id(site):
    site.layer("managed", no_program("npm"))
    site.layer("project", no_program("npm"), waive("no-npm"))
    assert decision(site.load(), bash("npm i")) == "deny"


@pytest.mark.parametrize(
    ("layer", "admin", "expected"),
    [
        ("managed", True, "allow"),
        ("user", False, "allow"),
        ("user", True, "deny"),
        ("project", False, "deny"),
    ],
)
def test_the_baseline_is_waived_by_whoever_turned_it_on(site, layer, admin, expected):
    (vote,) = site.load(baseline=True).votes(FORCE_PUSH)
    site.layer(layer, toml=waive(vote.source))
    assert decision(load_policies(site.machine(), managed=admin), FORCE_PUSH) == expected


def test_a_managed_folder_means_that_an_admin_turned_the_baseline_on(site):
    (vote,) = site.load(baseline=True).votes(FORCE_PUSH)
    site.layer("user", toml=waive(vote.source))
    site.layer("managed", "")
    assert decision(site.load(baseline=True), FORCE_PUSH) == "deny"


def test_the_canary_is_always_on(site):
    site.layer("managed", toml=waive(CANARY_ID))
    for command in (f"touch {CANARY_FILE}", f"touch '/tmp/a b/{CANARY_FILE}'"):
        assert said(site.load().votes(bash(command))) == {CANARY_ID: "deny"}


def test_a_path_waiver_covers_that_path_and_no_link_out_of_it(site):
    site.layer("user", forbid("write"), waive("p", path="./fixtures"))
    site.write(f"{PROJECT}/fixtures/a")
    site.path(f"{PROJECT}/fixtures/out").symlink_to("../src")
    policies = site.load()
    assert decision(policies, write("fixtures/a")) == "allow"
    for call in (write("fixtures-2/a"), write("fixtures/out/a"), bash("touch fixtures/a b")):
        assert decision(policies, call) == "deny"


@pytest.mark.parametrize(
    ("cedar", "toml"),
    [(forbid("write"), waive("p", path="./out")), (forbid("write", '!(resource in Path::"./out")'), None)],
    ids=["waiver", "unless"],
)
def test_a_link_in_the_project_cannot_widen_an_exception(site, cedar, toml):
    site.layer("managed", cedar + forbid("write", 'resource in Path::"./out"', "seen", "@ask"), toml)
    site.path(f"{PROJECT}/out").symlink_to("/")
    assert said(site.load().votes(write("/etc/hosts"))) == {"p": "deny", "seen": "ask"}


def test_an_exception_holds_in_a_project_that_is_reached_by_a_link(site):
    site.layer(
        "managed",
        forbid("write") + forbid("write", '!(resource in Path::"./out")', "q"),
        waive("p", path="./out"),
    )
    site.path("/work").symlink_to(PROJECT)
    assert said(site.load(project="/work").votes(write("out/a"))) == {"p": "allow"}


def test_a_project_waiver_follows_the_project_and_not_the_shell(site):
    site.layer("user", no_program("npm"), waive("no-npm", project="~/scratch"))
    site.write(f"{HOME}/scratch/one/a")
    assert decision(site.load(project=f"{HOME}/scratch/one"), bash("npm i")) == "allow"
    assert decision(site.load(), bash("npm i"), cwd=f"{HOME}/scratch") == "deny"


def test_waivers_that_do_nothing_fail_the_check(site, capsys):
    site.layer(
        "user", no_program("npm", '@match("npm") @no_match("ls")'), waive("no-npm", path="x") + waive("typo")
    )
    status, output, _ = site.lastword(capsys, "policy", "check", "--no-baseline")
    assert status == 1
    assert "policies.toml:1: no-npm: this waiver does nothing: the policy is not about files" in output
    assert "policies.toml:5: typo: this waiver does nothing: no policy in force" in output


def test_a_lower_layer_cannot_widen_an_allowlist_or_raise_a_cap(site):
    packs = 'packs = ["network-allowlist", "subagent-cap"]\n'
    site.layer("managed", toml=packs + 'allowed_hosts = ["a.test", "b.test"]\nmax_agents = 2')
    site.layer("project", toml=packs + 'allowed_hosts = ["b.test", "c.test"]\nmax_agents = 9')
    policies = site.load()
    stopped = [bool(policies.votes(Call("WebFetch", {"url": f"https://x.{h}.test/"}))) for h in "abc"]
    assert stopped == [True, False, True]
    assert [bool(policies.votes(Call("Agent", {}), SessionFacts(running_agents=n))) for n in (1, 2)] == [
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("layer", "tiers"), [("managed", {"prepend", "user", "append"}), ("user", {"user"}), ("project", set())]
)
def test_no_layer_can_block_the_guards_of_a_higher_one(site, layer, tiers):
    site.layer(layer, forbid(None))
    policies, effect = site.load(), Effect("guard@org", "fs.read", {"path": "rules.json"})
    every = ("prepend", "user", "append")
    assert {tier for tier in every if policies.load_votes(ModFacts("guard@org", tier))} == tiers
    assert {
        tier for tier in every if policies.effect_votes(effect, SessionFacts(tiers={effect.mod: tier}))
    } == tiers


def test_a_project_is_told_that_it_cannot_choose_the_mods(site):
    site.layer("project", forbid("load"))
    with pytest.raises(InputError, match="cannot say which mods load"):
        site.load()


PROGRAMS = st.lists(st.sampled_from("abc"), unique=True)


@settings(max_examples=40)
@given(upper=PROGRAMS, lower=PROGRAMS, waived=PROGRAMS, layer=st.sampled_from(["user", "project"]))
def test_a_lower_layer_only_tightens(tmp_path_factory, upper, lower, waived, layer):
    site = Site(tmp_path_factory.mktemp("root"))
    site.layer("managed", "".join(map(no_program, upper)))
    before = site.load()
    site.layer(
        layer, "".join(no_program(p, "@ask") for p in lower), "".join(waive(f"no-{p}") for p in waived)
    )
    after = site.load()
    for call in map(bash, [*"abc", "$x"]):
        assert STRICTNESS[decision(after, call)] >= STRICTNESS[decision(before, call)]
