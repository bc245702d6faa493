"""Whatever comes down the pipe gets one reply, and what is not understood never lets a call run."""

import copy
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.seat_messages import ALLOW, DENY, checks, entry

CANARY = "touch lastword-canary"
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=6), inner, max_size=3),
    max_leaves=4,
)


def paths_in(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from paths_in(value[key], (*path, key))


def damaged(data, value):
    """The value with one part of it replaced or left out."""
    *above, key = data.draw(st.sampled_from(list(paths_in(value))[1:]))
    parent = value = copy.deepcopy(value)
    for step in above:
        parent = parent[step]
    if data.draw(st.booleans()):
        del parent[key]
    else:
        parent[key] = data.draw(JSON)
    return value


def holds(reply):
    return "fault" in reply or reply.get("answer", {}).get("decision") == "deny"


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
