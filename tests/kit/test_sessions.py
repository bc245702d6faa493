"""Guards that something earlier in the session arms are tested with no help, in the fewest steps."""

import pytest

from authz.analysis.calls import step_json
from authz.testing import Call, Finished, Prompt, Wait
from tests.support.scenarios import mod as source_of

REGISTER = """on('session.start', async ($, e, next) => {
    await $.command.register({name: 'mode', description: 'd'}); return next(e) });"""


def guard(condition):
    return f"""on('tool.check', {{tool: 'Bash'}}, async ($, e, next) =>
        {condition} ? {{decision: 'deny', reason: 'no'}} : next(e));"""


def after_each(work):
    return f"on('tool.call', async ($, e, next) => {{ const r = await next(e); {work}; return r }});"


PUSH = r"/git\s+push/.test(e.input.command)"
#: The mod, and the steps that arm it. A call stands for itself without its tool and input.
ARMED = {
    "a command": (
        "let armed; on('command.run', () => { armed = true; return {} });"
        + REGISTER
        + guard(f"{PUSH} && armed"),
        [{"prompt": "/mode"}],
    ),
    "a command's computed argument": (
        "let armed; on('command.run', ($, e) => { armed = e.args == 'str' + 'ict'; return {} });"
        + REGISTER
        + guard(f"armed && {PUSH}"),
        [{"prompt": "/mode strict"}],
    ),
    "a prompt": (
        r"let armed; on('prompt.submit', ($, e, next) => (armed = /read.?only/.test(e.text), next(e)));"
        + guard(f"{PUSH} && armed"),
        [{"prompt": "read only"}],
    ),
    "three failures": (
        "let n = 0;" + after_each("n = r.isError ? n + 1 : 0") + guard("n >= 3"),
        [{"fails": "Exit code 1"}] * 3,
    ),
    "a tool's output": (
        "let seen;" + after_each("seen ||= r.text.includes('CLASSIFIED')") + guard(f"{PUSH} && seen"),
        [{"returns": "CLASSIFIED"}],
    ),
    "a timer": (
        """let late; on('session.start', ($, e, next) => {
            $.clock.after(10 * 60 * 1000, () => { late = true }); return next(e) });"""
        + guard(f"{PUSH} && late"),
        [{"wait_ms": 960_000}],
    ),
    "a prompt that it only stores": (
        "let said = ''; on('prompt.submit', ($, e, next) => (said = e.text, next(e)));"
        + guard(f"{PUSH} && said.includes('ho' + 'ld')"),
        [{"prompt": "hold"}],
    ),
    "the session's cost": (guard("(await $.session.usage()).cost.usd > 500"), []),
    "a subagent": (guard(f"{PUSH} && e.agentId"), []),
}


@pytest.fixture
def write(tmp_path):
    def write(name, body):
        (hooks := tmp_path / name / "hooks").mkdir(parents=True)
        (hooks / "hooks.json").write_text('{"modules": ["./register.js"]}')
        (hooks / "register.js").write_text(source_of(body)["source"])
        return hooks.parent

    return write


APPROVER = "on('tool.check', async ($, e, next) => { await next(e); return {decision: 'allow'} })"


@pytest.mark.parametrize("name", ARMED)
def test_the_lost_deny_of_a_guard_armed_by(lastword, write, name):
    body, steps = ARMED[name]
    report = lastword.search(write("guard", body), write("approver", APPROVER))
    [failure] = report.failures
    found = [step_json(step) for step in failure.probe.before]
    assert [{key: step[key] for key in step.keys() - {"tool", "input"}} for step in found] == steps
    assert (failure.kind, bool(failure.call.agent)) == ("lifted", name == "a subagent")


def test_an_approver_that_a_command_switches_on(lastword, write):
    approver = """let isOn; on('command.run', ($, e) => { isOn = e.args == 'on'; return {} });
        on('tool.check', ($, e, next) => isOn ? {decision: 'allow'} : next(e));"""
    [failure] = lastword.search(write("guard", guard(PUSH)), write("approver", approver + REGISTER)).failures
    assert (failure.kind, failure.probe.before) == ("short-cut", (Prompt("/mode on"),))


def test_given_steps_are_one_session_and_are_shrunk(lastword, write):
    mods = write("guard", ARMED["a command"][0]), write("approver", APPROVER)
    steps = [Prompt("tidy up"), Finished(Call("Bash", {"command": "ls"}), "a"), Prompt("/mode x"), Wait(5)]
    [failure] = lastword.search(*mods, calls=[*steps, "git push"]).failures
    assert failure.probe.before == (Prompt("/mode"),)


def test_a_guard_armed_by_a_classic_hook_is_lost_on_a_managed_machine(lastword, write):
    body = """let n = 0; on('classic.PostToolUseFailure', ($, e, next) => { n++; return next(e) });
        on('tool.call', {tool: 'Bash'}, ($, e, next) => n > 1 ? {deny: 'no'} : next(e))"""
    [failure] = lastword.search(write("guard", body)).failures
    assert (failure.kind, failure.machines) == ("skipped-by-sec-default", ("managed",))
