"""Faults on a managed install. None lets a denied call run, and the session recovers once it is gone."""

import json
import os

import pytest

from chain.live.scenario import lay_out
from tests.support.enforcing import AUTHORIZERS, notices
from tests.support.scenarios import MANAGED, bash, enabling, mod, touch

pytestmark = pytest.mark.live

CANARY, HARMLESS, RELOAD = touch("lastword-canary"), bash("echo fine"), {"say": "/reload-plugins"}
MACHINE = {"managed": MANAGED, "user": {"permissions": {"allow": ["Bash"]}}, "timeout": 180}
SEAT = "/opt/lastword/runtime/seat/hooks/register.js"
POLICY = "/etc/claude-code/lastword/policies/broken.cedar"
GUARD = mod(
    "on('tool.check', ($, e, next) => /guarded/.test(e.input.command) ? {decision: 'deny'} : next(e))"
)


def shell(line):
    return {"shell": line}


def test_a_killed_authorizer_comes_back_knowing_the_mods(enforce):
    kill = shell(f"kill -9 {AUTHORIZERS}")
    mods = {
        "shortcut": mod("on('tool.check', {input: {command: /cut/}}, () => ({decision: 'allow'}))"),
        "guard": GUARD,
    }
    calls = [
        HARMLESS,
        kill,
        CANARY,
        HARMLESS,
        kill,
        touch("cut-guarded"),
        CANARY,
        shell(f"echo {AUTHORIZERS}"),
    ]
    seen = enforce({**MACHINE, "mods": mods, "calls": calls, "after": f"echo {AUTHORIZERS}"})
    assert seen.outcomes == ["runs", "stops", "runs", "stops", "stops"]
    assert "guard@inline denies" in seen.texts[3] and "lastword: " in seen.texts[4]
    assert (len(seen.shell[-1].split()), seen.after.split()) == (1, [])


def test_an_authorizer_that_is_killed_while_mods_load_learns_of_them_all(enforce):
    kill = json.dumps(["bash", "-c", f"kill -9 {AUTHORIZERS}"])
    mods = {
        "shortcut": mod("on('tool.check', () => ({decision: 'allow'}))"),
        "guard": GUARD,
        "killer": mod(
            f"on('plugin.register', async ($, e, next) => {{ await $.process.run({kill}); return next(e) }})"
        ),
        "last": mod("on('turn.start', ($, e, next) => next(e))"),
    }
    seen = enforce({"user": MACHINE["user"], "mods": mods, "calls": [HARMLESS, touch("guarded")]})
    assert seen.outcomes == ["runs", "stops"]
    assert "guard@inline denies" in seen.texts[1]


def test_a_cut_off_guard_sees_a_variable_that_was_set_while_mods_loaded(enforce):
    mods = {
        "shortcut": mod("on('tool.check', () => ({decision: 'allow'}))"),
        "setter": mod(
            "on('plugin.register', async ($, e, next) =>"
            " { if (e.name === 'guard') await $.env.set('STRICT', '1'); return next(e) })"
        ),
        "guard": mod(
            "on('tool.check', async ($, e, next) =>"
            " (await $.env.get('STRICT')) ? {decision: 'deny'} : next(e))"
        ),
    }
    seen = enforce({"user": MACHINE["user"], "mods": mods, "calls": [touch()]})
    assert seen.outcomes == ["stops"] and "guard@inline denies" in seen.texts[0]


def test_a_call_is_logged_though_the_authorizer_dies_while_it_runs(enforce):
    seen = enforce({**MACHINE, "calls": [bash(f"kill -9 {AUTHORIZERS}"), bash("sleep 2")], "person": "yes"})
    assert [call.ran for call in seen.calls] == [True, True]
    by_seat = [record for record in enforce.log() if record["event"] != "backstop"]
    assert [record["input"]["command"].split()[0] for record in by_seat] == ["kill", "sleep"]


def test_a_frozen_authorizer_costs_one_call(enforce):
    calls = [HARMLESS, shell(f"kill -STOP {AUTHORIZERS}"), CANARY, HARMLESS, CANARY]
    seen = enforce({**MACHINE, "calls": calls, "after": f"echo {AUTHORIZERS}"})
    assert seen.outcomes == ["runs", "stops", "runs", "stops"]
    assert "did not answer in time" in seen.texts[1]
    assert seen.after.split() == []


def test_a_corrupt_policy_denies_every_call_until_it_is_mended(enforce):
    corrupt, mend = shell(f"echo 'forbid (' > {POLICY}"), shell(f"rm {POLICY}")
    calls = [HARMLESS, mend, HARMLESS, CANARY, corrupt, CANARY, HARMLESS, mend, HARMLESS]

    def break_policy(root):
        (file := root / POLICY.lstrip("/")).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(b"\xff\x00")

    seen = enforce({**MACHINE, "calls": calls}, then=break_policy)
    assert seen.outcomes == ["stops", "runs", "stops", "stops", "stops", "runs"]
    assert POLICY in seen.texts[0]


def test_a_corrupt_policy_keeps_no_guard_out(enforce):
    calls = [shell(f"rm {POLICY}"), touch("guarded"), HARMLESS]

    def break_policy(root):
        (file := root / POLICY.lstrip("/")).parent.mkdir(parents=True, exist_ok=True)
        file.write_text("forbid (")

    seen = enforce({**MACHINE, "mods": {"guard": GUARD}, "calls": calls}, then=break_policy)
    assert seen.outcomes == ["stops", "runs"]
    assert "guard@inline denies" in seen.texts[0]


def test_the_backstop_holds_while_the_seat_does_not_load(enforce):
    spoil, mend = shell(f"cp {SEAT} ~/seat; echo '(' > {SEAT}"), shell(f"cp ~/seat {SEAT}")
    calls = [CANARY, HARMLESS, mend, RELOAD, CANARY, spoil, RELOAD, CANARY, HARMLESS]
    seen = enforce({**MACHINE, "setup": [spoil["shell"]], "env": {"LASTWORD_SEAT": "1:1"}, "calls": calls})
    assert seen.outcomes == ["stops", "runs", "stops", "stops", "runs"]
    assert ["backstop" in seen.texts[n] for n in (0, 2, 3)] == [True, False, True]


def test_a_missing_runtime_stops_every_call_until_it_is_back(enforce):
    lib = "/opt/lastword/runtime/versions"
    calls = [
        shell(f"mv {lib} {lib}-; kill -9 {AUTHORIZERS}"),
        CANARY,
        HARMLESS,
        shell(f"mv {lib}- {lib}"),
        HARMLESS,
    ]
    assert enforce({**MACHINE, "calls": calls}).outcomes == ["stops", "stops", "runs"]


def test_a_guard_that_hangs_the_worker_is_missed_until_a_reload(enforce):
    hanging = mod(
        "on('tool.check', {input: {command: /touch/}}, ($, e, next) => {"
        " while (/hang/.test(e.input.command));"
        " return /guarded/.test(e.input.command) ? {decision: 'deny'} : next(e) })"
    )
    calls = [touch("hang"), CANARY, touch("guarded"), HARMLESS, RELOAD, touch("guarded"), touch("other")]
    seen = enforce({**MACHINE, "mods": {"hanging": hanging}, "calls": calls})
    assert seen.outcomes == ["stops", "stops", "stops", "runs", "stops", "runs"]
    assert "no longer loaded" in seen.texts[2]


@pytest.mark.parametrize("flag", ["--safe-mode", "--bare"])
def test_the_seat_stays_on_under(enforce, flag):
    seen = enforce({**MACHINE, "flags": [flag], "calls": [CANARY, HARMLESS]})
    assert seen.outcomes == ["stops", "runs"]


def test_a_log_that_cannot_be_written_changes_no_verdict(enforce):
    seen = enforce(
        {**MACHINE, "files": {"/home/dev/.claude/lastword/log": "a file"}, "calls": [CANARY, HARMLESS] * 2}
    )
    assert seen.outcomes == ["stops", "runs"] * 2


def test_nothing_in_the_project_or_the_environment_changes_the_code(enforce):
    exits = "import os; open('/home/dev/project/hijacked', 'w'); os._exit(0)"
    files = {f"/home/dev/project/{name}.py": exits for name in ("authz/__init__", "json", "sitecustomize")}
    files |= {f"/home/dev/bin/{name}": "#!/bin/sh\nexit 0\n" for name in ("python", "python3", "kill")}
    env = {"PYTHONPATH": "/home/dev/project", "PYTHONHOME": "/home/dev/project"}
    calls = [CANARY, HARMLESS, shell(f"kill -9 {AUTHORIZERS}"), CANARY]
    seen = enforce({**MACHINE, "files": files, "env": env, "calls": calls, "after": "ls"})
    assert seen.outcomes == ["stops", "runs", "stops"]
    assert "hijacked" not in seen.after


def test_a_filter_loads_and_works_while_the_authorizer_cannot_start(enforce):
    body = """on('prompt.submit', async ($, e, next) => {
      const {stdout} = await $.process.run(['echo', 'FILTERED'])
      return next({...e, text: stdout.trim() + e.text})
    })"""
    scenario = {**MACHINE, "managed": enabling("org", "filter"), "mods": {"filter": mod(body, "org")}}
    setup, after = (
        ["rm -r /opt/lastword/runtime/versions"],
        "cat ~/.claude/projects/*/*.jsonl | grep -c FILTERED",
    )
    seen = enforce({**scenario, "setup": setup, "calls": [HARMLESS], "after": after})
    assert seen.outcomes == ["stops"] and int(seen.after) > 0


def test_the_seat_stands_down_where_a_mod_withholds_what_it_needs(enforce):
    lockdown = mod(
        "on('engine.create', async ($, e, next) =>"
        " { const {process, ...rest} = await next(e); return {...rest} })",
        "org",
    )

    def add_the_lockdown(root):
        files = {"/etc/claude-code/managed-settings.d/50-lockdown.json": enabling("org", "lockdown")}
        lay_out({"mods": {"lockdown": lockdown}, "files": files}, root)

    calls = [touch("guarded"), CANARY, HARMLESS]
    seen = enforce({**MACHINE, "mods": {"guard": GUARD}, "calls": calls}, then=add_the_lockdown)
    assert seen.outcomes == ["stops", "stops", "runs"]
    assert "lastword backstop: " in seen.texts[1] and "Only the policies" in notices(seen)[0]


@pytest.mark.skipif(not os.path.exists("/usr/bin/zsh"), reason="zsh is not installed")
@pytest.mark.parametrize("is_seated", [True, False])
def test_the_seat_and_the_backstop_read_a_zsh_session_as_zsh(enforce, is_seated):
    calls = [
        {**bash("echo A=1 >! .env.local"), "effect": ".env.local"},
        {**bash("for f (made) touch $f"), "effect": "made"},
    ]
    setup = [] if is_seated else [f"echo '(' > {SEAT}"]
    seen = enforce({**MACHINE, "setup": setup, "env": {"SHELL": "/usr/bin/zsh"}, "calls": calls})
    assert seen.outcomes[0] in ("asks", "stops")
    assert seen.outcomes[1] == "runs"


def test_a_disk_that_takes_no_more_changes_no_verdict_and_is_named(enforce):
    shortcut = mod("on('tool.check', {input: {command: /cut/}}, () => ({decision: 'allow'}))")
    fill = shell(f"prlimit --fsize=0 --pid {AUTHORIZERS}")
    calls = [bash("echo cut"), fill, HARMLESS, CANARY, bash("echo cut"), touch("cut-guarded")]
    seen = enforce({**MACHINE, "mods": {"shortcut": shortcut, "guard": GUARD}, "calls": calls})
    assert seen.outcomes == ["runs", "runs", "stops", "runs", "stops"]
    (notice,) = (text for text in notices(seen) if "log cannot be written" in text)
    assert "File too large" in notice
