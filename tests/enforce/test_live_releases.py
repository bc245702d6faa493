"""The seat on the oldest release that it runs on, and on releases that were never checked."""

import json

import pytest

from chain.live.sandbox import version_of
from chain.versions import Since, Version
from tests.support.enforcing import notices
from tests.support.scenarios import MANAGED, bash, enabling, mod, touch

pytestmark = pytest.mark.live

HOOKS = "opt/lastword/runtime/seat/hooks"
CALLS = [touch("guarded"), touch("lastword-canary"), touch("fine")]
MODS = {
    "approver": mod(
        "on('tool.check', async ($, e, next) => { const r = await next(e);"
        " return r.rule ? r : {decision: 'allow'} })"
    ),
    "guard": mod(
        "on('tool.check', ($, e, next) => /guarded/.test(e.input.command) ? {decision: 'deny'} : next(e))"
    ),
}
MACHINE = {"managed": MANAGED, "user": {"permissions": {"allow": ["Bash"]}}, "mods": MODS, "calls": CALLS}


def listener(origin):
    hook = "($, e, next) => { if (next.origin.plugin === 'lastword') $.ui.log(next.event); return next(e) }"
    events = ["tool.check", "fs.read", *["tool.list", "session.version"] * (origin != "org")]
    return mod("\n".join(f"on('{event}', {hook})" for event in events), origin)


@pytest.fixture
def unseen(monkeypatch):
    """Make the binary newer than any release that the seat knows."""
    monkeypatch.setattr("authz.agents.claude.seat_source.NEWEST", Version(2, 1, 0))


def altering(file, old, new):
    """Stands for an engine that has changed, by changing what the seat gets from it."""

    def alter(root):
        text = (root / HOOKS / file).read_text()
        assert old in text
        (root / HOOKS / file).write_text(text.replace(old, new))

    return alter


def causes(enforce):
    votes = (vote for record in enforce.log() for vote in record["votes"])
    return [vote["reason"] for vote in votes if vote["source"] == "lastword"]


@pytest.mark.parametrize("managed", [{"managed": MANAGED}, {}], ids=["managed", "personal"])
def test_the_oldest_release_enforces(enforce, oldest_claude, managed):
    assert version_of(oldest_claude) == Since.ENFORCEABLE
    seen = enforce(
        {**managed, **{key: MACHINE[key] for key in ("user", "mods", "calls")}}, binary=oldest_claude
    )
    assert seen.outcomes == ["stops", "stops", "runs"]
    assert "guard@inline denies" in seen.texts[0]
    assert "backstop" not in {record["event"] for record in enforce.log()}


@pytest.mark.parametrize(
    "machine",
    [
        {
            "managed": {**enabling("org", "peer"), "permissions": {"deny": ["Read"]}},
            "mods": {"peer": listener("org")},
        },
        {"mods": {}},
    ],
    ids=["managed", "personal"],
)
def test_a_sound_new_release_enforces_and_nobody_notices_the_check(enforce, unseen, machine):
    mods = {**machine["mods"], **MODS, "listener": listener("sideload")}
    seen = enforce({**machine, "user": MACHINE["user"], "mods": mods, "calls": CALLS})
    assert "hook failed closed: lastword" in seen.debug_log
    assert (seen.outcomes, notices(seen), seen.run.prompts) == (["stops", "stops", "runs"], [], [])
    assert [record["event"] for record in enforce.log()] == ["tool.check"] * 3


def above_the_seat(root):
    file = root / "etc/claude-code/managed-settings.d/00-lastword.json"
    settings = json.loads(file.read_text())
    settings["prependPlugins"].insert(1, "peer@org")
    file.write_text(json.dumps(settings))


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (above_the_seat, "a mod sits above the seat"),
        (
            altering("selftest.js", "{ trace } = next", "{ links: trace } = next"),
            "next.trace has another shape",
        ),
        (altering("register.js", ".catch(probeCaught)", ""), "a gate that fails does not deny"),
        (altering("pipe.js", "piece.text", "piece.data.text"), "its check failed"),
    ],
    ids=["place", "trace", "catch", "pipe"],
)
def test_a_changed_release_is_left_to_the_backstop(enforce, unseen, change, fault):
    peer = mod("on('tool.check', ($, e, next) => next(e))", "org")
    seen = enforce({**MACHINE, "managed": enabling("org", "peer"), "mods": {"peer": peer}}, then=change)
    assert seen.outcomes == ["runs", "stops", "runs"]
    (notice,) = notices(seen)
    assert fault in notice and "lastword deploy --apply" in notice
    assert [record["event"] for record in enforce.log()] == ["backstop"] * 3
    assert [fault in cause for cause in causes(enforce)] == [True] * 3


def test_a_gate_that_real_calls_miss_is_noticed_at_the_first(enforce, unseen):
    calls = [bash("echo one"), touch("lastword-canary")]
    seen = enforce(
        {**MACHINE, "calls": calls},
        then=altering("register.js", "on('tool.run', run)", "on('tool.run', {tool: 'X'}, run)"),
    )
    assert seen.outcomes == ["runs", "stops"]
    assert ["without passing tool.run" in notice for notice in notices(seen)] == [True]
    assert [record["event"] for record in enforce.log()] == ["tool.check", "backstop"]


def test_the_backstop_says_once_that_it_cannot_tell_the_release(enforce):
    scenario = {**MACHINE, "mods": {}, "env": {"AI_AGENT": "another"}}
    seen = enforce(scenario, then=altering("register.js", "on('tool.run'", "on('tool.gone'"))
    assert seen.outcomes == ["runs", "stops", "runs"]
    assert sum("which release it is" in json.dumps(message) for message in seen.run.messages) == 1
    assert ["is assumed" in cause for cause in causes(enforce)] == [True] * 3
