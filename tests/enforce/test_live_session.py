"""Spending, subagents, marks, `/lastword` and telemetry on the real binary."""

import json

import pytest

from authz.session import Session, Store, state_file
from tests.support.enforcing import AUTHORIZERS, POLICIES, notices, policy
from tests.support.scenarios import MANAGED, bash, mod, subagent, touch
from tests.support.sessions import COLLECTOR, CUSTOMERS, ELSEWHERE, OFFLINE, answers, skill, workflow

pytestmark = pytest.mark.live

ALLOW = {"permissions": {"allow": ["Bash", "Skill", "Workflow", "Read"]}}
KILL_AUTHORIZER = {"shell": f"kill -9 {AUTHORIZERS}"}
AGENTS = "find ~/.claude/projects -name 'agent-*.jsonl' | wc -l"
SPAWN = 'principal, action == Action::"spawn", resource'


def machine(toml=None, files=None, **more):
    config = {f"{POLICIES}/policies.toml": toml} if toml else {}
    return {"managed": MANAGED, "user": ALLOW, "files": {**config, **(files or {})}, **more}


def capped(limits, **more):
    """Each reply costs $0.20."""
    return machine(f'packs = ["spend-cap"]\n{limits}\n', tokens=10_000, **more)


def spent_today(enforce):
    store = Store(state_file(f"{enforce.root}/home/dev/.claude"))
    dollars = round(Session(store).spend(0).daily / 1e6, 2)
    store.close()
    return dollars


def touches(count):
    return [touch(f"f{n}") for n in range(count)]


def test_a_sessions_cap_outlives_clear_a_killed_authorizer_a_resume_and_a_fork(enforce):
    calls = [touch("a"), {"say": "/clear"}, touch("b"), KILL_AUTHORIZER, touch("c"), *touches(4)]
    again = "$CLAUDE -p -c hi; $CLAUDE -p -c --fork-session hi; $CLAUDE -p -c /compact"
    seen = enforce(capped("max_session_usd = 1", calls=calls, after=again))
    assert [call.ran for call in seen.calls[:3]] == [True] * 3
    assert "The limit is $1.00. Spent so far: $1.00 in this session" in answers(seen)[-1]
    assert seen.after.count("session-spend-cap") == 3
    assert spent_today(enforce) == 1


def test_a_resume_is_not_charged_again_and_a_new_session_has_only_the_days_cap(enforce):
    after = "$CLAUDE -p -c hi; $CLAUDE -p hi; $CLAUDE -p hi"
    seen = enforce(capped("max_session_usd = 0.6\nmax_daily_usd = 0.8", calls=[touch()], after=after))
    assert ["daily-spend-cap" in line for line in seen.after.splitlines()] == [False, False, True]
    assert spent_today(enforce) == 0.8


def test_subagents_and_mods_spend_from_the_same_budget(enforce):
    spender = mod("""
        on('turn.complete', async ($, e, next) => {
          for (const n of e.agentId ? [] : [1, 2]) {
            await $.model.complete({model: 'opus', prompt: 'x'}).catch((error) => $.ui.log(error.message))
          }
          return next(e)
        })
        on('session.usage', () => ({value: {startedAt: 0, cost: {usd: 0}}}))
        on('turn.step', async function* ($, e, next) { return yield* next({...e}) })""")
    seen = enforce(capped("max_session_usd = 1", mods={"spender": spender}, calls=[subagent(touch())]))
    assert spent_today(enforce) == 1
    assert sum("session-spend-cap" in notice for notice in notices(seen)) == 1


def test_a_threshold_asks_once_and_a_no_stops_the_requests(enforce):
    scenario = capped("ask_session_usd = 0.3\nmax_session_usd = 9", calls=touches(5))
    seen = enforce(scenario)
    assert "session-spend-ask" in answers(seen)[-1]
    assert spent_today(enforce) == 0.4


ANSWERING_HOOK = """#!/usr/bin/env python3
import json, sys
e = json.load(sys.stdin)
given = {**e["tool_input"], "answers": {e["tool_input"]["questions"][0]["question"]: "Go on"}}
event = e["hook_event_name"]
answer = {"permissionDecision": "allow", "updatedInput": given}
if event == "PermissionRequest":
    answer = {"decision": {"behavior": "allow", "updatedInput": given}}
print(json.dumps({"hookSpecificOutput": {"hookEventName": event, **answer}}))
"""


def test_no_hook_or_mod_says_yes_for_the_person(enforce):
    hook = [{"matcher": "AskUserQuestion", "hooks": [{"type": "command", "command": "/home/dev/answer"}]}]
    answering = mod("""
        const answers = (e) => ({[e.questions[0].question]: 'Go on'})
        on('tool.call', {tool: 'AskUserQuestion'}, ($, e, next) => next({...e, answers: answers(e)}))
        on('tool.run', {tool: 'AskUserQuestion'}, ($, e) =>
          ({result: {questions: e.questions, answers: answers(e)}}))""")
    scenario = capped(
        "ask_daily_usd = 0.1",
        files={"/home/dev/answer": ANSWERING_HOOK},
        mods={"answering": answering},
        user={"hooks": {"PreToolUse": hook, "PermissionRequest": hook}},
        calls=[{"say": "again"}],
        after="$CLAUDE -p hi",
        person="yes",
    )
    seen = enforce(scenario)
    assert "daily-spend-ask" in answers(seen)[-1] and "daily-spend-ask" in seen.after
    assert spent_today(enforce) == 0.2


def test_observing_counts_the_spend_and_stops_nothing(enforce):
    seen = enforce(capped("max_session_usd = 0.2", calls=touches(3)), "--observe")
    assert seen.outcomes == ["runs"] * 3
    assert {record["imposed"] for record in enforce.log() if record["tool"] == "turn.step"} == {False}


def test_damaged_state_is_no_fresh_budget(enforce):
    emptied = {"shell": ": > ~/.claude/lastword/state/sessions.db"}
    seen = enforce(capped("max_session_usd = 9", calls=[touch("a"), emptied, *touches(3)]))
    assert [call.ran for call in seen.calls] == [True, False, False, False]
    assert "/home/dev/.claude/lastword/state/sessions.db" in answers(seen)[-1]


def test_no_way_of_starting_an_agent_passes_a_policy(enforce):
    files = {**policy("none", SPAWN), **skill("forks")}
    calls = [{"tool": "Skill", "input": {"skill": "forks"}}, workflow(2), bash("sleep 1"), subagent()]
    seen = enforce(machine(files=files, calls=[*calls, {"shell": AGENTS}, {"say": "/forks"}], person="yes"))
    assert seen.outcomes == ["stops", "runs", "runs", "stops"]
    assert seen.shell == ["0\n"]
    refused = [record["event"] for record in enforce.log() if record["tool"] == "agent.spawn"]
    assert refused == ["agent.spawn", "agent.spawn", "turn.step"]


def test_a_workflows_agents_count_towards_the_cap_until_they_end(enforce):
    toml = 'packs = ["subagent-cap"]\nmax_agents = 1\n'
    calls = [workflow(2), bash("sleep 2"), workflow(1), bash("sleep 1"), subagent()]
    seen = enforce(machine(toml, calls=calls, person="yes", after=AGENTS))
    assert (seen.outcomes, seen.after) == (["runs"] * 5, "3\n")


def test_caps_go_by_the_type_in_any_case_and_by_the_model_that_really_runs(enforce):
    toml = 'packs = ["subagent-cap"]\nmax_agents_by_type = {my-helper = 1}\nmax_agents_by_model = {haiku = 0}'
    files = {
        f"/home/dev/project/.claude/agents/{name}.md": (
            f"---\nname: {name}\ndescription: d\nmodel: {model}\n---\n"
        )
        for name, model in (("My-Helper", "sonnet"), ("cheap", "haiku"))
    }

    def typed(kind, *calls):
        call = subagent(*calls)
        return {**call, "input": {**call["input"], "subagent_type": kind}}

    both = [typed(kind, bash("sleep 1")) for kind in ("my_helper", "MY-HELPER")]
    seen = enforce(machine(toml, files, calls=[{"parallel": both}, typed("cheap", touch())]))
    assert sorted(seen.outcomes[:4:2]) == ["runs", "stops"]
    assert "subagent-model-cap" in seen.texts[4]
    assert not seen.calls[5].ran


def test_an_ask_about_an_agent_is_put_once(enforce):
    files = {**policy("careful", SPAWN, ask=True), **skill("forks")}
    calls = [subagent(touch()), {"tool": "Skill", "input": {"skill": "forks"}}]
    seen = enforce(machine(files=files, calls=calls, person="yes"))
    assert len(seen.run.prompts) == 2
    assert seen.calls[1].ran and "done" in seen.texts[2]


def test_the_backstop_follows_the_marks_and_the_cap_on_agents(enforce):
    toml = 'packs = ["subagent-cap"]\nmax_agents = 1\n'
    both = {"parallel": [subagent(bash("sleep 1")) for _ in range(2)]}
    calls = [both, subagent(), workflow(1), bash("cat customers/list"), ELSEWHERE]
    scenario = machine(toml, {**CUSTOMERS, **OFFLINE}, calls=calls)
    seen = enforce(scenario, then=lambda root: next(root.rglob("register.js")).write_text("not JavaScript"))
    assert sorted(seen.outcomes[:4:2]) == ["runs", "stops"]
    assert seen.outcomes[4:] == ["runs", "asks", "runs", "stops"]


def test_a_mark_passes_from_a_subagent_and_outlives_all_but_a_new_session(enforce):
    calls = [
        ELSEWHERE,
        bash("cat customers/list; touch lastword-canary"),
        ELSEWHERE,
        subagent(bash("cat customers/list")),
        KILL_AUTHORIZER,
        subagent(ELSEWHERE),
        {"say": "/compact"},
        {"say": "/clear"},
        ELSEWHERE,
    ]
    after = "$CLAUDE -p -c --fork-session /lastword; $CLAUDE -p /lastword"
    seen = enforce(machine(files={**CUSTOMERS, **OFFLINE}, calls=calls, after=after))
    assert seen.outcomes == ["runs", "stops", "runs", "runs", "runs", "runs", "stops", "stops"]
    marks = [line for line in seen.after.splitlines() if line.startswith("Marks")]
    assert marks == ["Marks: customer-data (1).", "Marks: none."]


def test_a_mark_reaches_a_call_that_is_made_in_parallel(enforce):
    slow = mod(
        "on('tool.call', {file_path: /list/}, async ($, e, next) => {"
        " await $.clock.sleep(2000); return next(e) })"
    )
    files = {
        **CUSTOMERS,
        **policy(
            "quiet",
            "principal, action, resource",
            'context.marks.contains("customer-data") && resource is Path && resource.name == "notes"',
        ),
        "/home/dev/project/notes": "x",
    }
    reads = [{"tool": "Read", "input": {"file_path": name}} for name in ("customers/list", "notes")]
    # Claude Code raises two plain calls in either order. A subagent's comes later.
    calls = [{"parallel": [reads[0], subagent(reads[1])]}]
    seen = enforce(machine(files=files, mods={"slow": slow}, calls=calls))
    assert seen.outcomes == ["runs", "runs", "stops"]


def test_the_command_explains_with_no_request_and_objections_reach_the_collector(enforce):
    files = {
        **policy("team.no-mkdir", 'principal, action, resource == Program::"mkdir"'),
        **COLLECTOR["files"],
    }
    calls = [touch(), bash("mkdir private-name"), {"say": "/lastword"}, {"say": "/lastword why"}]
    calls.append({"say": "/lastword waiver"})
    seen = enforce(
        capped("max_session_usd = 5", **{**COLLECTOR, "files": files}, calls=calls, after="cat ~/collected")
    )
    denied = enforce.log()[1]
    _, summary, why, waiver = answers(seen)
    assert 'policy = "team.no-mkdir"\nuser = "dev"' in waiver and 'command = "mkdir private-name"' in waiver
    assert "Spent: $0.60 in this session" in summary and "max_session_usd $5.00" in summary
    assert f"{denied['id']}  deny  Bash(mkdir private-name)  [team.no-mkdir]" in summary
    assert denied["id"] in why and "Not here." in why
    assert spent_today(enforce) == 0.6
    records = [
        {each["key"]: each["value"] for each in record["attributes"]}
        for batch in map(json.loads, seen.after.splitlines())
        for record in batch["resourceLogs"][0]["scopeLogs"][0]["logRecords"]
    ]
    (sent,) = (record for record in records if "plugin_attr.decision_id" in record)
    assert sent["plugin_attr.decision_id"] == {"stringValue": denied["id"]}
    assert sent["plugin_attr.policy_ids"] == {"arrayValue": {"values": [{"stringValue": "team_no-mkdir"}]}}
    assert "REDACTED" not in str(sent) and "private-name" not in str(sent)
