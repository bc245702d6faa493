"""Deploying loosens nothing: what would be lost is kept, or the plan is refused."""

import json

import pytest

from chain.live.sandbox import observe
from tests.support.deploying import contents, deploy, deployed, ids
from tests.support.scenarios import MANAGED, enabling, mod, touch

DROP_IN = "etc/claude-code/managed-settings.d/00-lastword.json"
MODS_ONLY = {"pluginConfigs": {"cc-plugin-sec-default@builtin": {"options": {"allowManagedModsOnly": True}}}}
WATCHER = "on('tool.call', ($, e, next) => next(e))"
GATEKEEPER = "on('plugin.register', ($, e, next) => e.name === 'other' ? {refuse: 'no'} : next(e))"
NO_HTTP = "on('engine.create', async ($, e, next) => { const {http, ...r} = await next(e); return r })"
FILTERS = [
    "on('prompt.context', async ($, e, next) => ({...await next(e), blocks: []}))",
    "on('prompt.attachment', ($, e, next) => next({...e, text: e.text.replace('key', '')}))",
    "on('prompt.section', async ($, e, next) => { const r = await next(e); r.text = ''; return r })",
    "on('skill.prompt', () => ({text: ''}))",
    "on('classic.UserPromptSubmit', ($, e, next) => /key/.test(e.prompt) ? {block: 'no'} : next(e))",
    "on('classic.*', ($, e, next) => e.hook_event_name === 'Stop' ? {block: 'go on'} : next(e))",
    "on('*', ($, e, next) => next.event === 'prompt.compose' ? {} : next(e))",
]
KEPT = [
    "on('prompt.submit', ($, e, next) => next({...e, text: ''}))",
    "on('classic.PermissionRequest', () => ({decision: {behavior: 'deny'}}))",
    "on('classic.*', ($, e, next) => next.event === 'classic.PreToolUse' ? {deny: 'no'} : next(e))",
    "on('*', ($, e, next) => next.event === 'tool.call' ? {deny: 'no'} : next(e))",
]


def users_mods(first=(), **bodies):
    order = {"prependPlugins": [f"{name}@market" for name in first]} if first else {}
    mods = {name: mod(body, "market") for name, body in bodies.items()}
    return {"user": {**enabling("market", *bodies), **order}, "mods": mods}


def refusals(root, *options):
    before, report = contents(root), deploy(root, "--apply", *options)
    assert (contents(root) == before) == bool(report["refusals"])
    return ids(report["refusals"])


@pytest.mark.parametrize("body", FILTERS + KEPT)
def test_a_filter_that_sec_default_would_skip_is_a_refusal(machine, body):
    root = machine(**users_mods(mine=body))
    assert refusals(root) == ["guard-silenced"] * (body in FILTERS)


def test_the_filter_of_a_user_who_is_not_deploying_counts_too(machine):
    scenario = users_mods(mine=FILTERS[0])
    root = machine(mods=scenario["mods"], files={"/home/other/.claude/settings.json": scenario["user"]})
    assert refusals(root) == ["guard-silenced"]
    assert refusals(root, "--user") == []


def test_a_filter_that_is_skipped_already_or_stays_heard_is_none(machine):
    root = machine(**users_mods(mine=FILTERS[0]))
    assert refusals(root, "--user") == []
    deploy(root, "--user", "--remove")
    assert refusals(machine(managed=MANAGED)) == []


@pytest.mark.parametrize(
    ("scenario", "refusal"),
    [
        ({**users_mods(mine=WATCHER), "managed": {**MODS_ONLY, "prependPlugins": []}}, "mod-dropped"),
        (users_mods(["mine"], mine="on('tool.call', ($, e, next) => next.to(e, 'core'))"), "mod-dropped"),
        (users_mods(lastword=WATCHER), "mod-dropped"),
        (users_mods(["gate"], other=WATCHER, gate=GATEKEEPER), "mod-admitted"),
        (
            users_mods(["mine"], mine=NO_HTTP),
            "mod-dropped",
        ),
    ],
)
def test_a_change_in_what_loads_is_a_refusal(machine, scenario, refusal):
    assert refusals(machine(**scenario)) == [refusal]


@pytest.mark.parametrize(
    ("body", "withheld"),
    [
        ("const {http, process, ...rest} = await next(e); return {...rest}", "`$.process`"),
        ("const built = {...await next(e)}; delete built.state; return built", "`$.state`"),
        ("const {fs, process, state, session, ui, agent} = await next(e); return {fs, process}", "`$.env`"),
        ("const {http, ...rest} = await next(e); return rest", None),
        ("return {...await next(e), voice: {say: async () => 1}}", None),
        ("return next(e)", None),
    ],
)
def test_a_mod_that_withholds_what_the_seat_needs_is_named(machine, body, withheld):
    lockdown = mod(f"on('engine.create', async ($, e, next) => {{ {body} }})", "org")
    found = deploy(machine(managed=enabling("org", "lockdown"), mods={"lockdown": lockdown}))["refusals"]
    assert ids(found) == ["seat-withheld"] * bool(withheld)
    assert all("`lockdown@org`" in each["message"] and withheld in each["message"] for each in found)


@pytest.mark.parametrize(("managed", "merges"), [(None, True), ({}, True), (MANAGED, False)])
def test_a_hosts_policy_counts_afterwards_only_if_it_did_before(machine, managed, merges):
    root = machine(**({} if managed is None else {"managed": managed}))
    before = contents(root)
    for _ in range(2):
        deploy(root, "--apply")
        assert ("parentSettingsBehavior" in json.loads((root / DROP_IN).read_text())) == merges
    deploy(root, "--remove")
    assert contents(root) == before


def test_the_drop_in_goes_whole_without_its_receipt(machine):
    deploy(root := machine(), "--apply")
    (root / "etc/claude-code/lastword/receipt.json").unlink()
    deploy(root, "--remove")
    assert not (root / DROP_IN).exists()


def test_a_bundle_merges_a_hosts_policy_only_for_machines_without_settings(machine, tmp_path):
    (draft := tmp_path / "draft.json").write_text(json.dumps(MANAGED))
    for name, options in (("bare", []), ("managed", ["--managed", draft])):
        report = deploy(machine(), "--out", tmp_path / name, *options)
        merges = "parentSettingsBehavior" in (tmp_path / name / DROP_IN).read_text()
        assert merges == ("host-policy" in ids(report["warnings"])) == (name == "bare")


@pytest.mark.live
@pytest.mark.parametrize(
    ("managed", "outcomes"), [({}, ["stops", "runs"]), ({"managed": MANAGED}, ["asks"] * 2)]
)
def test_a_hosts_policy_has_the_same_effect_with_and_without_lastword(claude, managed, outcomes):
    policy = {"permissions": {"deny": ["Bash(touch secret)"], "allow": ["Bash(touch a)"]}}
    flags = ["--managed-settings", json.dumps(policy)]
    scenario = {**managed, "flags": flags, "calls": [touch("secret"), touch("a")]}
    assert observe(scenario, claude).outcomes == outcomes
    assert observe(scenario, claude, prepare=deployed()).outcomes == outcomes
