"""Whatever reaches the authorizer or the backstop gets one reply, and what is not understood never runs.

LASTWORD_DAMAGES is how many of the possible damages to each message are tried.
"""

import copy
import io
import json
import os
import random
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from authz.agents.claude import backstop
from tests.support.seat_messages import ALLOW, DENY, ENGINE, checks, entry, numbered

CANARY = "touch lastword-canary"
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=6), inner, max_size=3),
    max_leaves=4,
)
DAMAGES = int(os.environ.get("LASTWORD_DAMAGES", "4"))
GONE = object()
JUNK = (GONE, None, True, -1, 10**30, float("nan"), "", "\ud800\0", [], [[]], ["x"], {}, {"x": None})


def paths_in(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from paths_in(value[key], (*path, key))


def replaced(value, path, junk):
    parent = value = copy.deepcopy(value)
    for step in path[:-1]:
        parent = parent[step]
    if junk is GONE:
        del parent[path[-1]]
    else:
        parent[path[-1]] = junk
    return value


def damaged(data, value):
    """The value with one part of it replaced or left out."""
    path = data.draw(st.sampled_from(list(paths_in(value))[1:]))
    return replaced(value, path, data.draw(st.just(GONE) | JSON))


def damages(value, times=1):
    """A fixed sample of the ways to damage the value. It leaves out those that only make it another call."""
    found = [
        (path, junk)
        for path in list(paths_in(value))[1:]
        for junk in JUNK
        if not (set(path) & {"tool", "tool_name", "command", "argv"} and isinstance(junk, str | list))
        and (path[-1:], junk) != (("command",), GONE)
        and not (path[-1] in ("input", "tool_input") and isinstance(junk, dict))
        and not ("argv" in path[:-1] and junk is GONE)
    ]
    for path, junk in random.Random(0).sample(found, min(DAMAGES * times, len(found))):
        yield replaced(value, path, junk)


def holds(reply):
    return (
        "fault" in reply or (answer := reply.get("answer", {})).get("decision") == "deny" or "deny" in answer
    )


@settings(max_examples=150)
@given(
    lines=st.lists(st.binary(max_size=40) | JSON.map(lambda value: json.dumps(value).encode()), max_size=4)
)
def test_a_line_that_is_no_message_gets_a_fault(seat, lines):
    assert [list(reply) for reply in seat.send(*lines)] == [["fault"]] * len(lines)


def test_extreme_lines_get_a_fault_and_the_next_is_served(seat):
    hello = {"load": "a", "project": str(seat.project)}
    ready = json.dumps({"n": 1, "hello": hello, "reports": [{"kind": "flush"}]}).encode()
    empty = json.dumps({"n": 1, "hello": hello, "reports": []}).encode()
    replies = seat.send(b"[" * 1_000_000, b"9" * 1_000_000, b"\xff\xfe", empty, ready)
    assert ["fault" in reply for reply in replies] == [True] * 4 + [False]


@settings(max_examples=200)
@given(data=st.data())
def test_no_damage_to_one_report_lets_through_a_call_that_a_policy_denies(seat, data):
    reports = [seat.opens(CANARY), checks(CANARY, [entry("approver", ALLOW), entry("engine", ALLOW)])]
    at = data.draw(st.sampled_from((0, 1)))
    reports[at] = damaged(data, reports[at])
    assert holds(seat.say(*reports)[-1])


@settings(max_examples=200)
@given(data=st.data())
def test_no_damage_to_an_entry_hides_its_deny(seat, data):
    check = checks("ls", [entry("approver", ALLOW), entry("guard", DENY)])
    check["traces"][0][1] = damaged(data, check["traces"][0][1])
    assert holds(seat.say(seat.opens("ls"), check)[-1])


def reports_of_every_kind(seat):
    """Those on a call are for `seat.opens("ls")`."""
    opens, passed = seat.opens("ls"), numbered(entry("engine", ALLOW))
    e, check = opens["e"], checks("ls", [entry("engine", ALLOW)])
    gated = {"origin": ENGINE, "session": "s", "meter": {"id": "m", "usd": 1}, "cwd": opens["cwd"]}
    agents = [{"id": "a", "type": "Explore", "status": "running"}]
    heard = {"event": "tool.call", "origin": ENGINE, "since": 0, "now": 0}
    return {
        "register": seat.registers("watcher", "tool.call", "($, e, next) => next(e)"),
        "open": opens,
        "check": {**check, "agents": agents},
        "start": {"events": [], "prepended": [], "fetch": "most", "gates": [], "configs": {"a": {}}},
        "mode": {"mode": "default"},
        "session": {"session": "t", "parent": "s"},
        "status": {"session": "s", "args": "why"},
        "spent": {"session": "s", "meter": gated["meter"]},
        "request": {**gated, "event": "turn.step", "agent": "a", "model": "m", "agents": agents},
        "spawn": {**gated, "event": "agent.spawn", "key": "k", "e": {"subagentType": "x"}, "agents": agents},
        "spawned": {"key": "k", "agent": "a", "model": "m"},
        "agent-end": {"agent": "a"},
        "answer": {"n": 1, "now": 0, "mod": "watcher", "event": "store.get", "e": {"key": "k"}, "result": {}},
        "heard": {**heard, "of": 1, "mods": [{"plugin": "watcher", "e": e, "beneath": {}}]},
        "variable": {"name": "A", "value": "b"},
        "prompt": {
            "e": {"tool_name": "Bash", "tool_input": {"command": "ls"}},
            "trace": passed,
            "result": {},
        },
        "reached": {"call": 1, "e": e, "now": 0},
        "halted": {"call": 1, "trace": passed},
        "hooks": {"call": 1, "e": e, "traces": [passed], "updated": {"command": "pwd"}},
        "performed": {"call": 1, "name": "tool.check", "ms": 1, "value": ALLOW},
        "ran": {"call": 1, "trace": passed, "output": "a"},
        "answered": {"call": 1, "trace": passed, "result": {}},
        "fault": {"call": 1, "message": "no"},
        "close": {"call": 1, "trace": passed},
    }


def test_no_damaged_report_of_any_kind_ends_the_authorizer_or_lets_a_later_call_through(seat):
    (folder := seat.folder / ".claude/lastword/policies").mkdir(parents=True)
    (folder / "policies.toml").write_text('packs = ["spend-cap", "subagent-cap"]\nmax_session_usd = 1e9\n')
    later = [{**each, "call": 2} for each in (seat.opens(CANARY), checks(CANARY, [entry("engine", ALLOW)]))]
    for kind, report in reports_of_every_kind(seat).items():
        rounds = [(seat.opens("ls"), each, *later) for each in damages({"kind": kind, **report})]
        replies = seat.say(*(each for reports in rounds for each in reports))
        assert [r[1] for r, last in zip(rounds, replies[3::4], strict=True) if not holds(last)] == []


@pytest.mark.parametrize("kind", ["run", "effect"])
def test_no_damage_lets_a_denied_command_past_the_last_gate(seat, kind):
    before, opens = (seat.opens("ls"), checks("ls", [entry("engine", ALLOW)])), seat.opens(CANARY)
    effect = {
        "event": "process.run",
        "e": {"argv": CANARY.split()},
        "origin": {"plugin": "a", "tier": "user"},
    }
    report = {**opens, "kind": kind, **(effect if kind == "effect" else {})}
    reports = [report, *damages(report, 10)]
    replies = seat.say(*(each for last in reports for each in (*before, last)))[2::3]
    assert "fault" not in replies[0]
    assert [each for each, reply in zip(reports, replies, strict=True) if not holds(reply)] == []


def test_no_damage_to_the_saved_state_lets_a_denied_call_through(seat):
    state = seat.say(reports_of_every_kind(seat)["register"], {"kind": "flush"})[-1]["state"]
    call = seat.opens(CANARY), checks(CANARY, [entry("engine", ALLOW)])
    assert [each for each in damages(state, 2) if not holds(seat.say(*call, state=each)[-1])] == []


def test_no_damage_to_the_backstops_input_lets_a_denied_call_through(seat, monkeypatch, capsys):
    e = {"tool_name": "Bash", "tool_input": {"command": CANARY}, "tool_use_id": "t", "session_id": "s"}
    e |= {"cwd": str(seat.project), "permission_mode": "default", "agent_id": "a", "transcript_path": "t"}
    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)
    unreadable = [b"", b"\xff", b"[]", b"null", b"[" * 1_000_000]
    wrong = [replaced(e, ("tool_input",), []), replaced(e, ("tool_name",), None), *damages(e, 4)]
    for text in [*unreadable, *(json.dumps(each).encode() for each in wrong)]:
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text)))
        # Any exit is a failure of the hook, and so blocks.
        with suppress(SystemExit):
            backstop.main(str(seat.config))
            assert '"permissionDecision": "deny"' in capsys.readouterr().out, text
