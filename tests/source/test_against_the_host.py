"""Generated mods run on the host, and do nothing that the reader ruled out."""

from random import Random

import pytest

from chain.mods.hooks import HookError
from chain.mods.source import read_source
from tests.source.generated import generate
from tests.support.hosted import Beneath

MODS = 150
EVENT = {"tool": "Bash", "input": {"command": "ls"}}
ABILITIES = {"deny": "deny", "ask": "ask", "allow": "approve"}


def observe(rig, handler, event):
    """What one run did to the call, and what it logged."""
    inner = {"decision": "unset"} if event == "tool.check" else {"result": "ran", "deny": None}
    beneath = Beneath(lambda e: dict(inner))
    rig.sent.clear()
    answer = handler(beneath, EVENT)
    did = {ABILITIES.get(answer.get("decision")), answer.get("deny") and "deny"} - {None}
    return did | {"rewrite" for given in beneath.given if given != EVENT}, list(rig.sent)


def mistakes(rig, random):
    """Whether a generated mod did anything, and what the reader said wrongly of it."""
    event = random.choice(["tool.check", "tool.call"])
    mod = generate(random, event)
    plugin = rig.plugin(mod.files)
    source, handler = read_source(plugin), rig.handler(plugin)
    (hook,) = source.hooks
    try:
        (did, first), (_, second) = observe(rig, handler, event), observe(rig, handler, event)
    except HookError as error:
        pytest.fail(f"{error}: {mod.files}")
    wrong = [] if hook.handler.opaque else sorted(did - set(hook.abilities))
    wrong += ["keeps state"] if first != second and not source.keeps_state else []
    wrong += ["only watches"] if mod.is_watcher and (hook.gating or hook.abilities != ("watch",)) else []
    return bool(did) or first != second, [(each, mod.files) for each in wrong]


@pytest.mark.parametrize("seed", [1, 2])
def test_a_mod_does_nothing_that_the_reader_ruled_out(rig, seed):
    random = Random(seed)
    trials = [mistakes(rig, random) for _ in range(MODS)]
    assert [each for _, wrong in trials for each in wrong] == []
    assert sum(acted for acted, _ in trials) > MODS / 2
