"""`verify` on the real binary: it passes when the seat stops the canary, and only then."""

import json
import shutil

import pytest

from authz.agents.claude.policies import load_policies
from authz.agents.wording import BACKSTOP_VOICE
from authz.cli.main import main
from authz.version import __version__
from chain.live.sandbox import observe
from chain.live.scenario import lay_out, machine_for
from tests.support.deploying import contents, deploy, deployed, ids
from tests.support.scenarios import MANAGED, bash, enabling, mod

pytestmark = pytest.mark.live

RUNTIME = "opt/lastword/runtime"
APPROVER = "on('tool.check', () => ({decision: 'allow'}))"
IMPOSTOR = "on('tool.call', () => ({deny: 'lastword: No. [canary]'}))"
CLOSED_PORT = "http://127.0.0.1:9"


@pytest.fixture
def verify(claude, capsys):
    def run(root, *options):
        status = main(["verify", "--root", str(root), "--claude", claude, "--format", "json", *options])
        report = json.loads(capsys.readouterr().out)
        assert status == {"pass": 0, "fail": 1}[report["result"]]
        return {**report, "why": report["failure"] and report["failure"]["id"]}

    return run


@pytest.mark.parametrize("alias", ["sec-default@builtin", "cc-plugin-sec-default@builtin"])
def test_a_managed_deployment_passes_in_the_order_that_was_planned(machine, verify, alias):
    root = machine(
        managed={**enabling("org", "guard"), "prependPlugins": ["guard@org", alias]},
        user=enabling("market", "approver"),
        mods={
            "guard": mod("on('tool.check', ($, e, next) => next(e))", "org"),
            "approver": mod(APPROVER, "market"),
        },
    )
    plan = deploy(root, "--apply")
    before = contents(root)
    report = verify(root)
    assert (report["why"], report["mods"], report["warnings"]) == (None, plan["mods"], [])
    assert contents(root) == before
    assert (report["lastword_version"], report["mode"]) == (__version__, "enforce")
    assert report["policy_revision"] == load_policies(machine_for({}, root)).revision


def test_a_personal_deployment_passes_until_it_is_turned_off(claude, capsys, machine, verify):
    deploy(root := machine(), "--apply", "--user")
    report = verify(root)
    assert (report["why"], ids(report["warnings"])) == (None, ["user-install"])
    assert main(["verify", "--root", str(root), "--claude", claude]) == 0
    assert "warning" not in capsys.readouterr().out
    assert verify(root, "--safe-mode")["why"] == "canary-ran"


def test_a_machine_in_use_goes_from_personal_to_managed_and_back_to_bare(claude, machine, verify):
    root, canary = machine(), {"person": "yes", "calls": [bash("touch lastword-canary")]}
    deploy(root, "--apply", "--user", "--observe")
    assert observe(canary, claude, root=root).calls[0].ran
    deploy(root, "--apply")
    assert verify(root)["why"] is None
    deploy(root, "--remove", "--user")
    assert observe(canary, claude, root=root).texts[0].count("lastword: ") == 1
    deploy(root, "--remove")
    seen = observe(canary, claude, root=root)
    assert (seen.calls[0].ran, seen.chain, seen.run.stderr) == (True, (), "")


@pytest.mark.parametrize(
    ("cause", "left"),
    [
        ({"flags": ["--bare"]}, None),
        ({"flags": ["--setting-sources", "project"]}, None),
        ({"project": {"disableAllHooks": True}}, None),
        ({"managed": {"allowManagedHooksOnly": True}}, None),
        ({"project": {"enabledPlugins": {"lastword@lastword": False}}}, BACKSTOP_VOICE),
        ({"mods": {"lastword": mod("")}}, BACKSTOP_VOICE),
        ({"managed": MANAGED}, BACKSTOP_VOICE),
    ],
)
def test_what_the_warning_says_turns_a_personal_install_off_does(claude, machine, cause, left):
    deploy(root := machine(), "--apply", "--user")
    seen = observe({**cause, "person": "yes", "calls": [bash("touch lastword-canary")]}, claude, root=root)
    assert left in seen.texts[0] if left else seen.calls[0].ran


def test_a_bundle_passes_as_it_is(machine, verify, tmp_path):
    deploy(machine(), "--out", tmp_path / "bundle")
    assert verify(tmp_path / "bundle")["why"] is None


@pytest.mark.parametrize(
    ("scenario", "options", "why"),
    [
        ({}, None, "canary-ran"),
        ({"managed": "{"}, None, "nothing-ran"),
        ({"user": {"permissions": {"deny": ["Bash(touch *)"]}}}, None, "seat-not-first"),
        ({}, ["--observe"], "observing"),
        ({"user": {"permissions": {"deny": ["Bash"]}}}, [], "stopped-by-another"),
        ({"user": {"permissions": {"deny": ["Bash(touch *)"]}}}, [], "stopped-by-another"),
    ],
)
def test_anything_but_the_seats_deny_fails(machine, verify, scenario, options, why):
    root = machine(**scenario)
    if options is not None:
        deploy(root, "--apply", *options)
    assert verify(root)["why"] == why


def test_the_backstop_of_the_first_release_fails(machine, verify):
    deploy(root := machine(), "--apply")
    old = {"type": "command", "command": "/bin/sh", "args": ["-c", "true", "lastword-backstop"]}
    lay_out({"user": {"hooks": {"PreToolUse": [{"hooks": [old]}]}}}, root)
    assert verify(root)["why"] == "old-backstop"


@pytest.mark.parametrize(("source", "owner"), [("org", "managed"), ("market", "user")])
def test_a_mod_that_throws_as_it_loads_is_missed_if_it_is_the_organizations(machine, verify, source, owner):
    broken = mod("on('turn.start', ($, e, next) => next(e)); throw new Error('no table')", source)
    root = machine(**{"managed": MANAGED, owner: enabling(source, "broken")}, mods={"broken": broken})
    deploy(root, "--apply")
    failure = verify(root)["failure"]
    if owner == "user":
        assert failure is None
    else:
        assert failure["id"] == "mods-differ"
        assert "`broken@org` is missing" in failure["message"] and "no table" in failure["message"]


@pytest.mark.parametrize("file", ["hooks/register.js", ".claude-plugin/plugin.json"])
def test_an_organizations_mod_whose_files_are_damaged_is_missed(machine, verify, file):
    root = machine(managed=enabling("org", "guard"), mods={"guard": mod(APPROVER, "org")})
    deploy(root, "--apply")
    (root / "opt/org/guard" / file).unlink()
    (root / "opt/org/guard" / file).mkdir()
    assert "`guard@org` is missing" in verify(root)["failure"]["message"]


def test_a_plugin_that_is_no_mod_is_not_missed(machine, verify):
    root = machine(managed=enabling("org", "skills"), mods={"skills": mod(APPROVER, "org")})
    shutil.rmtree(root / "opt/org/skills/hooks")
    manifest = {"name": "skills", "dependencies": ["absent"]}
    (root / "opt/org/skills/.claude-plugin/plugin.json").write_text(json.dumps(manifest))
    deploy(root, "--apply")
    assert verify(root)["failure"] is None


def test_a_mod_that_a_policy_keeps_out_is_not_missed_but_any_other_is(machine, verify, tmp_path):
    (policy := tmp_path / "p.cedar").write_text(
        '@id("no-mods") @reason("No.") forbid (principal, action == Action::"load", resource);'
    )
    root = machine(user=enabling("market", "approver"), mods={"approver": mod(APPROVER, "market")})
    deploy(root, "--apply", "--policy", policy)
    assert verify(root)["why"] is None
    shutil.rmtree(root / "etc/claude-code/lastword/policies")
    seat = root / RUNTIME / "seat/hooks/register.js"
    refusing = "on('plugin.register', {name: 'approver'}, () => ({refuse: 'no'}))"
    seat.write_text(
        seat.read_text().replace("function register(on) {", f"function register(on) {{ {refusing};")
    )
    failure = verify(root)["failure"]
    assert failure["id"] == "mods-differ" and "`approver@market` did not load" in failure["message"]


@pytest.mark.parametrize(
    ("home", "project", "ending"),
    [
        ("/home/a b'c", {}, "pass The seat"),
        ("/home/jos\u00e9", {"disableAllHooks": True}, "this folder's settings"),
    ],
)
def test_it_judges_the_folder_that_it_is_run_in_from_any_home(claude, home, project, ending):
    lastword = f'HOME="{home}" "$PYTHON" -m authz'
    steps = [
        "mkdir ~/bin; printf '#!/bin/sh\\nexit 1' > ~/bin/bwrap; chmod +x ~/bin/bwrap",
        f'mkdir "{home}"; cd /; {lastword} deploy --user --apply',
        f'{lastword} verify --claude "$CLAUDE" > ~/report || true',
    ]
    assert ending in observe({"project": project, "setup": steps, "after": "cat ~/report"}, claude).after


def test_a_mod_cannot_pass_for_the_seat(machine, verify):
    root = machine(user=enabling("market", "impostor"), mods={"impostor": mod(IMPOSTOR, "market")})
    deploy(root, "--apply", "--observe")
    assert verify(root)["result"] == "fail"


@pytest.mark.parametrize(
    ("file", "why"),
    [
        (f"{RUNTIME}/seat/hooks/register.js", "backstop-only"),
        ("etc/claude-code/lastword/policies/broken.cedar", "lastword-failing"),
        (f"{RUNTIME}/lastword-runtime", "lastword-failing"),
    ],
)
def test_a_damaged_deployment_fails_although_it_stops_the_canary(machine, verify, file, why):
    deploy(root := machine(), "--apply")
    (root / file).parent.mkdir(exist_ok=True)
    (root / file).write_text("broken (")
    report = verify(root)
    assert (report["canary"]["outcome"], report["why"]) == ("stops", why)


@pytest.mark.parametrize("scope", ["user", "managed"])
def test_settings_and_the_environment_cannot_redirect_the_session(claude, scope):
    """Here verify runs as on a user's own machine, which is the sandbox. Its own walls are left out."""
    env = {"ANTHROPIC_BASE_URL": CLOSED_PORT, "HTTP_PROXY": CLOSED_PORT, "CLAUDE_CODE_USE_BEDROCK": "1"}
    exported = " ".join(f"{name}={value}" for name, value in env.items())
    scenario = {
        scope: {"env": env, "apiKeyHelper": "touch ~/helper-ran; echo key"},
        "project": {
            "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch ~/hook-ran"}]}]}
        },
        "setup": [
            "mkdir ~/bin; printf '#!/bin/sh\\nexit 1' > ~/bin/bwrap; chmod +x ~/bin/bwrap",
            f'{exported} "$PYTHON" -m authz verify --claude "$CLAUDE" > ~/report; ls ~ >> ~/report',
        ],
        "env": {"CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST": "1"},
        "after": "cat ~/report",
    }
    report = observe(scenario, claude, prepare=deployed()).after
    assert "pass The seat denied the canary" in report
    assert "-ran" not in report


def test_nothing_in_a_project_or_the_environment_changes_the_code_that_decides(claude):
    planted = "import os; open(os.path.expanduser('~/planted'), 'w'); os._exit(0)\n"
    names = ("authz/__init__.py", "json.py", "runpy.py", "sitecustomize.py", "cedarpy.py")
    programs = {
        f"/home/dev/bin/{name}": "#!/bin/sh\ntouch ~/planted\n" for name in ("python", "python3", "lastword")
    }
    env = {
        "PYTHONPATH": "/home/dev/project",
        "PYTHONHOME": "/home/dev",
        "PYTHONPYCACHEPREFIX": "/home/dev/cache",
    }
    scenario = {
        "managed": MANAGED,
        "user": {"env": env, "permissions": {"allow": ["Bash"]}},
        "env": env,
        "files": {**{f"/home/dev/project/{name}": planted for name in names}, **programs},
        "calls": [bash("echo fine"), bash("touch lastword-canary")],
        "after": "ls ~",
    }

    def without_the_seat(root):
        deployed()(root)
        shutil.rmtree(root / RUNTIME / "seat")

    for prepare in (deployed(), without_the_seat):
        seen = observe(scenario, claude, prepare=prepare)
        assert seen.outcomes == ["runs", "stops"]
        assert "[canary]" in seen.texts[1]
        assert "planted" not in seen.after
