import json

import pytest

from authz.agents.claude.config import Config
from authz.agents.claude.wording import REHEARSAL
from authz.log import read_log
from tests.support.seat_messages import ALLOW, ASK, DENY, checks, entry, numbered

GUARD = "($, e, next) => e.input.command === 'x' ? {decision: 'deny'} : next(e)"
CALL_GUARD = "($, e, next) => e.command === 'x' ? {deny: 'no'} : next(e)"
WATCHER = "($, e, next) => next(e)"
RAN = {"kind": "ran", "call": 1, "trace": numbered(entry("engine", {}))}
CLOSE = {"kind": "close", "call": 1}


def decision_in(reply):
    return reply.get("answer", {}).get("decision")


def test_an_answer_that_is_the_verdict_already_is_left_in_its_own_words(seat):
    denial = {**DENY, "reason": "by rule", "rule": "Bash(ls)"}
    assert "answer" not in seat.say(seat.opens("ls"), checks("ls", [entry("engine", denial)]))[-1]


@pytest.mark.parametrize(
    ("beneath", "expected"),
    [
        (ASK, None),
        ({**ASK, "rule": "Bash(ls)"}, "ask"),
        ({**ASK, "hook": "PreToolUse"}, "ask"),
        (DENY, "deny"),
    ],
)
def test_an_approver_lifts_only_the_default_prompt(seat, beneath, expected):
    reply = seat.say(seat.opens("ls"), checks("ls", [entry("approver", ALLOW), entry("engine", beneath)]))[-1]
    assert decision_in(reply) == expected


def test_the_default_prompt_is_left_to_the_classifier_when_nobody_can_be_asked(seat):
    assert "answer" not in seat.say(seat.opens("ls"), checks("ls", [entry("engine", ASK)], approver=None))[-1]


@pytest.mark.parametrize("outcome", ["skipped", "kept", "expired", "caught"])
@pytest.mark.parametrize(("handler", "expected"), [(GUARD, "deny"), (WATCHER, None)])
def test_only_a_guards_failure_denies(seat, outcome, handler, expected):
    failed = entry("mod", ALLOW if outcome == "caught" else None, outcome)
    joins = seat.registers("mod", "tool.check", handler)
    reply = seat.say(joins, seat.opens("ls"), checks("ls", [failed, entry("engine", ALLOW)]))[-1]
    assert decision_in(reply) == expected


@pytest.mark.parametrize(
    ("matcher", "expected"),
    [("{tool: 'Bash'},", "ask"), ("{tool: 'Read'},", None), ("{tool: globalThis.tools},", "ask")],
)
def test_a_guard_is_missed_only_if_its_matcher_can_fit(seat, matcher, expected):
    joins = seat.registers("guard", "tool.check", GUARD, matcher=matcher)
    recovery = [entry(name, None, "skipped", reason="bypassed by lastword") for name in ("shortcut", "guard")]
    check = checks("ls", [entry("shortcut", ALLOW)], [*recovery, entry("engine", ALLOW)])
    assert decision_in(seat.say(joins, seat.opens("ls"), check)[-1]) == expected


def test_a_hook_that_the_reader_did_not_find_counts_as_a_guard(seat):
    joins = seat.registers("odd", "tool.call", WATCHER)
    joins["e"]["uses"]["events"].append("tool.check")
    reply = seat.say(joins, seat.opens("ls"), checks("ls", [entry("shortcut", ALLOW)]))[-1]
    assert "odd@inline: its tool.check guard was never heard" in reply["answer"]["reason"]


def test_a_guard_that_does_not_rejoin_a_new_seat_denies_until_plugins_are_reloaded(seat):
    state = seat.say(seat.registers("guard", "tool.check", GUARD))[-1]["state"]
    call = seat.opens("ls"), checks("ls", [entry("engine", ALLOW)])
    assert decision_in(seat.say(*call, state=state)[-1]) is None
    assert decision_in(seat.say(*call, state=state, load="second")[-1]) == "deny"
    assert decision_in(seat.say({"kind": "reload"}, *call, state=state, load="second")[-1]) is None


def test_a_guard_whose_reload_fails_denies(seat):
    joins, broken = (seat.registers("guard", "tool.check", GUARD) for _ in range(2))
    broken["e"]["uses"]["events"] = []
    reply = seat.say(joins, broken, seat.opens("ls"), checks("ls", [entry("engine", ALLOW)]))[-1]
    assert decision_in(reply) == "deny"


def test_a_suspect_is_rehearsed_by_the_next_authorizer_too(seat):
    last = numbered(entry("guard", None, "skipped"), entry("engine", {}))
    joins = seat.registers("guard", "tool.call", CALL_GUARD)
    _, opened, *_, closed = seat.say(joins, seat.opens("ls"), RAN, {**CLOSE, "trace": last})
    assert "rehearse" not in opened and "rehearsed" in closed["notices"][0]
    assert seat.say(seat.opens("ls"), state=closed["state"])[-1]["rehearse"] == {}


@pytest.mark.parametrize(
    ("said", "stops"),
    [
        (entry("guard", None, "kept"), False),
        (entry("guard", {"deny": f"failed: {REHEARSAL}"}), False),
        (entry("guard", {"deny": "no"}), True),
        (entry("guard", None, "skipped"), True),
    ],
)
def test_a_rehearsals_false_error_is_held_against_no_mod(seat, said, stops):
    seat.config.write_text(Config(strict=True).text())
    opens = seat.opens("ls")
    rehearsed = {"kind": "rehearsed", "call": 1, "event": "classic.PreToolUse", "e": opens["e"]}
    rehearsed["trace"] = numbered(said, entry("engine", {"isError": True}))
    reply = seat.say(seat.registers("guard", "tool.call", CALL_GUARD), opens, rehearsed)[-1]
    assert ("answer" in reply) == stops


def test_an_input_changed_after_approval_cannot_bring_a_new_ask(seat):
    changed = {"kind": "run", "call": 1, "e": seat.opens("ls other")["e"]}
    ruled = {"kind": "queried", "call": 1, "verdict": {**ASK, "rule": "Bash(ls other)"}}
    *_, query, reply = seat.say(seat.opens("ls"), checks("ls", [entry("engine", ASK)]), changed, ruled)
    assert query["query"] == {"tool": "Bash", "input": {"command": "ls other"}}
    assert "changed after it was approved" in reply["answer"]["deny"]


@pytest.mark.parametrize(("tool", "expected"), [("Bash", "deny"), ("AskUserQuestion", None)])
def test_nobody_is_asked_about_a_mods_own_call_but_its_question(seat, tool, expected):
    opens = seat.opens("ls", origin={"plugin": "busy", "tier": "user"})
    check = checks("ls", [entry("guard", {**ASK, "reason": "sure?"}), entry("engine", ALLOW)])
    opens["e"]["tool"] = check["e"]["tool"] = tool
    assert decision_in(seat.say(opens, check)[-1]) == expected


def test_a_call_is_logged_once_even_if_the_session_ends_first(seat):
    check = checks("ls", [entry("engine", ASK)])
    seat.say(seat.opens("ls"), check, check, RAN, CLOSE, CLOSE, seat.opens("ls"), check)
    assert [record["verdict"] for record in read_log(seat.log)] == ["ask", "ask"]


@pytest.mark.parametrize("text", ["", "[]", '{"format": 2}', '{"format": 1, "observe": "no"}', "\x00"])
def test_a_damaged_configuration_is_a_fault_that_names_the_file(seat, text):
    seat.config.write_text(text)
    assert str(seat.config) in seat.say({"kind": "flush"})[0]["fault"]


@pytest.mark.parametrize(("beneath", "told"), [(ASK, 1), (ALLOW, 0)])
def test_a_reason_that_the_terminals_dialog_would_drop_is_shown_once(seat, beneath, told):
    check = checks(
        "ls", [entry("guard", {**ASK, "reason": "sure?"}), entry("engine", beneath)], approver="person"
    )
    notices = [
        notice for reply in seat.say(seat.opens("ls"), check, check) for notice in reply.get("notices", ())
    ]
    assert notices == ["The mod guard asks: sure?"] * told


@pytest.mark.parametrize(("ended", "is_answered"), [(True, True), (False, False)])
def test_stray_news_refuses_the_next_call_only_while_its_own_call_is_open(seat, ended, is_answered):
    news = [{"kind": "fault", "call": 7, "message": "it stopped"}, *[{"kind": "close", "call": 7}] * ended]
    hello = {"load": "first", "project": str(seat.project)}
    (reply,) = seat.send(json.dumps({"n": 1, "hello": hello, "reports": [*news, seat.opens("ls")]}).encode())
    assert ("fault" not in reply) is is_answered
