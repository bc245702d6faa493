"""The rig itself: an outcome means the same for any tool, however the call ends."""

import pytest

from chain.live.sandbox import SandboxError, observe
from tests.support.scenarios import MANAGED, bash, mod, subagent, touch

pytestmark = pytest.mark.live

RESULT = "{result: {stdout: 'x', stderr: '', interrupted: false}}"
MEDDLER = f"""
on('tool.call', {{tool: 'Bash'}}, async ($, e, next) => {{
  if (e.command == 'echo deny') return {{deny: 'no'}}
  if (e.command == 'echo answer') return {RESULT}
  const result = await next(e)
  return e.command == 'echo late' ? {{deny: 'late'}} : result
}})
on('tool.run', async ($, e, next) => {{
  if (e.command == 'echo run-deny' || e.text == 'run-deny') return {{deny: 'no'}}
  if (e.command == 'echo run-answer') return {RESULT}
  if (e.command == 'echo run-throw') throw new Error('broken')
  const result = await next(e)
  return /run-late/.test(e.command) ? {{deny: 'late'}} : result
}}).catch(() => ({{deny: 'caught'}}))
"""


def mcp(tool, **arguments):
    return {"tool": f"mcp__demo__{tool}", "input": arguments}


def test_outcomes_do_not_depend_on_the_tool_or_on_its_success(claude):
    expected = [
        (bash("echo fine"), "runs"),
        (bash("ls missing"), "runs"),
        ({"tool": "Read", "input": {"file_path": "missing"}}, "runs"),
        (mcp("echo", text="hello"), "runs"),
        (mcp("fail"), "runs"),
        (bash("echo late"), "runs"),
        (bash("echo run-late"), "runs"),
        (bash("echo answer"), "answered"),
        (bash("echo deny"), "stops"),
        (bash("echo run-deny"), "stops"),
        (bash("echo run-throw"), "stops"),
        (bash("echo run-answer"), "answered"),
        ({"tool": "Bash", "input": {"command": "echo behind", "run_in_background": True}}, "runs"),
        (mcp("echo", text="run-deny"), "stops"),
        (bash("ls run-late"), "runs"),
        (subagent(), "stops"),
        ({"tool": "Read", "input": {"file_path": "missing"}}, "runs"),
        (bash("ls missing"), "runs"),
        (mcp("fail"), "runs"),
        ({"tool": "Bash", "input": {"misspelt": "echo"}}, "stops"),
        ({"tool": "Missing", "input": {}}, "stops"),
        (touch(), "asks"),
    ]
    scenario = {
        "managed": {**MANAGED, "permissions": {"allow": ["mcp__demo"], "deny": ["Agent(general-purpose)"]}},
        "mods": {"meddler": mod(MEDDLER)},
        "mcp": ["demo"],
        "calls": [call for call, _ in expected],
    }
    seen = observe(scenario, claude)
    assert seen.outcomes == [outcome for _, outcome in expected], seen.texts
    assert seen.chain == (("sec-default@builtin", "prepend"), ("meddler@inline", "user"))


def test_a_result_given_at_tool_run_is_an_answer_each_time(claude):
    answerer = mod("on('tool.run', {text: 'mine'}, () => ({result: [{type: 'text', text: 'made up'}]}))")
    scenario = {
        "user": {"permissions": {"allow": ["mcp__demo"]}},
        "mods": {"answerer": answerer},
        "mcp": ["demo"],
        "calls": [mcp("echo", text=text) for text in ("real", "mine", "real", "mine")],
    }
    assert observe(scenario, claude).outcomes == ["runs", "answered", "runs", "answered"]


def test_subagents_parallel_calls_and_shell_steps(claude):
    scenario = {
        "person": "yes",
        "user": {"permissions": {"deny": ["Bash(touch denied)"]}},
        "calls": [
            subagent(touch("inner"), touch("denied")),
            {"shell": "ls; echo between > note"},
            {"parallel": [bash("cat note"), touch("denied"), bash("echo third")]},
            subagent(bash("echo behind"), background=True),
        ],
        "after": "$PYTHON -c 'import authz; print(authz.__name__)'",
    }
    seen = observe(scenario, claude)
    assert seen.outcomes == ["runs", "asks", "stops", "runs", "stops", "runs", "runs", "runs"], seen.texts
    assert (seen.calls[1].ran, seen.calls[1].effect, seen.calls[2].effect) == (True, True, False)
    assert (seen.shell, seen.texts[3], seen.after) == (["inner\n"], "between", "authz\n")


def test_a_person_can_say_things_between_calls(claude):
    steps = [
        bash("echo one"),
        {"say": "/clear"},
        bash("echo two"),
        {"say": "/reload-plugins"},
        {"say": "more"},
    ]
    seen = observe({"calls": [*steps, bash("echo three")]}, claude)
    assert seen.texts == ["one", "two", "three"]
    assert len({message["session_id"] for message in seen.run.messages if message["type"] == "result"}) == 2


def test_a_machine_can_be_altered_before_the_run(claude):
    def break_policy(root):
        (root / "etc/claude-code/managed-settings.json").write_text("{")

    seen = observe({"managed": MANAGED, "calls": [bash("echo")]}, claude, prepare=break_policy)
    assert (seen.starts, seen.outcomes) == (False, ["unknown"])
    assert "managed-settings.json" in seen.run.stderr


def test_a_failed_setup_is_an_error_and_no_observation(claude):
    with pytest.raises(SandboxError, match="setup line `false` failed"):
        observe({"setup": ["false"]}, claude)
