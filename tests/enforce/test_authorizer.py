import json

import pytest

from authz.agents.config import Config
from authz.agents.wording import HALTED
from authz.log import read_log
from tests.support.seat_messages import ALLOW, ASK, DENY, checks, entry, numbered

FLUSH = {"kind": "flush"}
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


@pytest.mark.parametrize("outcome", ["skipped", "kept", "expired"])
@pytest.mark.parametrize(("handler", "expected"), [(GUARD, "deny"), (WATCHER, None)])
def test_only_a_guards_failure_denies(seat, outcome, handler, expected):
    failed = entry("mod", None, outcome)
    joins = seat.registers("mod", "tool.check", handler)
    reply = seat.say(joins, seat.opens("ls"), checks("ls", [failed, entry("engine", ALLOW)]))[-1]
    assert decision_in(reply) == expected


@pytest.mark.parametrize(
    ("managed", "tier", "rescue", "expected"),
    [
        (False, "user", ALLOW, None),
        (False, "prepend", ALLOW, None),
        (True, "user", ALLOW, None),
        (True, "user", ASK, "ask"),
        (True, "prepend", ALLOW, "deny"),
        (True, "append", ALLOW, "deny"),
    ],
)
def test_a_catch_is_a_users_vote_but_no_excuse_for_the_organization(seat, managed, tier, rescue, expected):
    seat.config.write_text(Config(managed=managed).text())
    caught = {**entry("mod", rescue, "caught"), "tier": tier}
    check = checks("ls", [entry("approver", ALLOW), caught, entry("engine", ALLOW)])
    reply = seat.say(seat.registers("mod", "tool.check", GUARD, tier), seat.opens("ls"), check)[-1]
    assert decision_in(reply) == expected


def cut_off(command, guard="guard"):
    """A check in which an approver answers ahead of the guard."""
    recovery = [entry(name, None, "skipped", reason="bypassed by lastword") for name in ("shortcut", guard)]
    return checks(command, [entry("shortcut", ALLOW)], [*recovery, entry("engine", ALLOW)])


@pytest.mark.parametrize(
    ("matcher", "command", "expected"),
    [
        ("{tool: 'Bash'},", "x", "deny"),
        ("{tool: 'Bash'},", "ls", None),
        ("{tool: 'Read'},", "x", None),
        ("{tool: ['Ba' + 'sh']},", "x", "deny"),
        ("{tool: ['Re' + 'ad']},", "x", None),
    ],
)
def test_a_guard_that_is_cut_off_answers_through_its_replica(seat, matcher, command, expected):
    joins = seat.registers("guard", "tool.check", GUARD, matcher=matcher)
    assert decision_in(seat.say(joins, seat.opens(command), cut_off(command))[-1]) == expected


def test_a_guard_whose_replica_does_not_load_is_unheard(seat):
    joins = seat.registers("guard", "tool.check", GUARD, matcher="{tool: globalThis.tools.all},")
    reply = seat.say(joins, seat.opens("ls"), cut_off("ls"))[-1]
    assert decision_in(reply) == "ask"
    assert "guard@inline: its tool.check guard was never heard" in reply["answer"]["reason"]


def test_a_guard_that_has_been_turned_off_is_not_missed(seat):
    joins = seat.registers("guard", "tool.check", GUARD)
    assert decision_in(seat.say(joins, seat.opens("x"), cut_off("x", guard="another"))[-1]) is None


@pytest.mark.parametrize(("missed", "expected"), [(False, None), (True, "ask")])
def test_a_replica_that_has_missed_what_its_mod_heard_cannot_pass_a_call(seat, missed, expected):
    counting = "($, e, next) => (globalThis.n = (globalThis.n ?? 0) + 1) > 3 ? {decision: 'deny'} : next(e)"
    state = seat.say(seat.registers("guard", "tool.check", counting), FLUSH)[-1]["state"]
    assert decision_in(seat.say(seat.opens("ls"), cut_off("ls"), state=state, missed=missed)[-1]) == expected


def test_a_hook_that_the_reader_did_not_find_counts_as_a_guard(seat):
    joins = seat.registers("odd", "tool.call", WATCHER)
    joins["e"]["uses"]["events"].append("tool.check")
    reply = seat.say(joins, seat.opens("ls"), checks("ls", [entry("shortcut", ALLOW)]))[-1]
    assert "odd@inline: its tool.check guard was never heard" in reply["answer"]["reason"]


def test_a_guard_that_does_not_rejoin_a_new_seat_denies_until_plugins_are_reloaded(seat):
    state = seat.say(seat.registers("guard", "tool.check", GUARD), FLUSH)[-1]["state"]
    call = seat.opens("ls"), checks("ls", [entry("engine", ALLOW)])
    assert decision_in(seat.say(*call, state=state)[-1]) is None
    assert decision_in(seat.say(*call, state=state, load="second")[-1]) == "deny"
    assert decision_in(seat.say({"kind": "reload"}, *call, state=state, load="second")[-1]) is None


def test_the_mods_are_saved_once_they_have_all_loaded_and_a_later_one_at_once(seat):
    first, second, late = (seat.registers(name, "tool.check", GUARD) for name in ("a", "b", "late"))
    start = {"kind": "start", "events": [], "prepended": [], "fetch": "most"}
    replies = seat.say(first, second, start, late)
    assert [len(reply["state"]["mods"]) if "state" in reply else None for reply in replies] == [
        None,
        None,
        2,
        3,
    ]
    assert [reply.get("isLoading", False) for reply in replies] == [True, True, False, False]
    assert replies[2]["wanted"]["callers"] == ["a", "b"]


def test_a_guard_whose_reload_fails_denies(seat):
    joins, broken = (seat.registers("guard", "tool.check", GUARD) for _ in range(2))
    broken["e"]["uses"]["events"] = []
    reply = seat.say(joins, broken, seat.opens("ls"), checks("ls", [entry("engine", ALLOW)]))[-1]
    assert decision_in(reply) == "deny"


def reaches(seat, command="ls"):
    opens = seat.opens(command)
    return opens, {"kind": "reached", "call": 1, "e": opens["e"], "now": 0}


def halted(said):
    return {"kind": "halted", "call": 1, "trace": numbered(said, entry("engine", {"isError": True}))}


def test_a_guard_that_failed_unforeseen_is_halted_by_the_next_authorizer_too_until_it_passes(seat):
    last = numbered(entry("guard", None, "skipped"), entry("engine", {}))
    joins = seat.registers("guard", "tool.call", CALL_GUARD)
    _, _, reached, _, closed = seat.say(joins, *reaches(seat), RAN, {**CLOSE, "trace": last})
    assert "halt" not in reached and "ran before this could be seen" in closed["notices"][0]
    assert [(each["verdict"], each["outcome"], each["imposed"]) for each in read_log(seat.log)] == [
        ("deny", "ran", False)
    ]
    _, reached, passed = seat.say(*reaches(seat), halted(entry("guard", {})), state=closed["state"])
    assert reached["halt"] and "answer" not in passed and passed["state"]["suspects"] == []


@pytest.mark.parametrize(
    ("said", "stops"),
    [
        (entry("guard", None, "kept"), True),
        (entry("guard", None, "skipped"), True),
        (entry("guard", {"isError": True}), False),
        (entry("guard", {"deny": f"failed: {HALTED}"}), False),
        (entry("other", None, "kept"), False),
        (entry("other", {"deny": "no"}), False),
    ],
)
def test_a_replicas_failure_denies_only_if_the_real_guard_failed_too(seat, said, stops):
    joins = seat.registers("guard", "tool.call", "($, e, next) => e.a.b ? {deny: 'no'} : next(e)")
    *_, reached, reply = seat.say(joins, *reaches(seat), halted(said))
    assert reached["halt"] and ("answer" in reply) == stops
    assert not stops or "reading 'b'" in reply["answer"]["deny"]


@pytest.mark.parametrize(("verdict", "refusal"), [("deny", "Restart Claude Code"), ("allow", None)])
def test_a_mod_that_loaded_unjudged_stops_calls_only_if_a_policy_is_against_it(seat, verdict, refusal):
    (policy := seat.folder / ".claude/lastword/policies/a.cedar").parent.mkdir(parents=True)
    mod = "late@inline" if verdict == "deny" else "other@inline"
    policy.write_text(
        f'@id("a") @reason("No.") forbid (principal, action == Action::"load", resource == Mod::"{mod}");'
    )
    late = {**seat.registers("late", "tool.check", WATCHER), "kind": "unjudged"}
    reply = seat.say(late, seat.opens("ls"), checks("ls", [entry("engine", ALLOW)]))[-1]
    assert refusal in reply["answer"]["reason"] if refusal else "answer" not in reply


def test_an_input_changed_after_approval_cannot_bring_a_new_ask(seat):
    changed = {"kind": "run", "call": 1, "e": seat.opens("ls other")["e"], "now": 0}
    ruled = {
        "kind": "performed",
        "call": 1,
        "ms": 0,
        "name": "tool.check",
        "value": {**ASK, "rule": "Bash(ls other)"},
    }
    *_, query, reply = seat.say(seat.opens("ls"), checks("ls", [entry("engine", ASK)]), changed, ruled)
    assert query["perform"]["args"] == [{"tool": "Bash", "input": {"command": "ls other"}}]
    assert "changed after it was approved" in reply["answer"]["deny"]


@pytest.mark.parametrize(
    ("changes", "is_covered"),
    [({}, True), ({"description": "Tidy up"}, True), ({"command": "git clean -fdx"}, False)],
)
def test_a_yes_covers_only_the_command_that_was_shown(seat, changes, is_covered):
    shown = "git stash drop"
    run = {"kind": "run", "call": 1, "e": {**seat.opens(shown)["e"], **changes}, "now": 0}
    ruled = [{"kind": "performed", "call": 1, "ms": 0, "name": "tool.check", "value": ALLOW}] * bool(changes)
    _, asked, *_, reply = seat.say(seat.opens(shown), checks(shown, [entry("engine", ALLOW)]), run, *ruled)
    assert decision_in(asked) == "ask"
    assert "answer" not in reply if is_covered else "changed after it was approved" in reply["answer"]["deny"]


@pytest.mark.parametrize(("tool", "expected"), [("Bash", "deny"), ("AskUserQuestion", None)])
def test_nobody_is_asked_about_a_mods_own_call_but_its_question(seat, tool, expected):
    opens = seat.opens("ls", origin={"plugin": "busy", "tier": "user"})
    check = checks("ls", [entry("guard", {**ASK, "reason": "sure?"}), entry("engine", ALLOW)])
    opens["e"]["tool"] = check["e"]["tool"] = tool
    assert decision_in(seat.say(opens, check)[-1]) == expected


@pytest.mark.parametrize(
    ("key", "is_refused"), [("busy.level", False), ("guard.level", True), ("theme", True)]
)
def test_a_mod_may_set_only_its_own_options(seat, key, is_refused):
    about = {"kind": "effect", "event": "config.set", "e": {"key": key, "value": 1}}
    effect = {**seat.opens("", origin={"plugin": "busy", "tier": "user"}), **about}
    assert ("answer" in seat.say(seat.registers("busy", "turn.start", WATCHER), effect)[-1]) == is_refused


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
