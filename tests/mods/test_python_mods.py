import contextlib
import re

import pytest

from chain.mods.hooks import HookError, Regex, UnanswerableError
from chain.mods.host import ModLoadError
from chain.mods.stubs import Stub
from chain.plugins.plugin import Plugin
from tests.support.hosted import CALL, Beneath


def test_a_python_mod_registers_as_a_javascript_one_does(rig):
    def register(on, options):
        on("tool.call", {"tool": re.compile("bash", re.I)}, lambda api, e, next: options).catch(print)
        on("tool.check", lambda api, e, next: next(e), gating=False)

    plugin = Plugin("p@inline", "p", options={"deny": "no"}, register=register)
    guard, logger = rig.host.load(plugin)
    assert (guard.matcher, guard.gating, logger.gating) == ({"tool": Regex("bash", "i")}, True, False)
    assert guard.catch and guard.handler(rig.api(plugin), CALL, Beneath()) == {"deny": "no"}


@pytest.mark.parametrize(
    "register", [lambda on: 1 / 0, lambda on: on("tool.call"), lambda on: on("a", "b", id)]
)
def test_a_register_that_fails_does_not_load(rig, register):
    with pytest.raises(ModLoadError):
        rig.host.load(Plugin("p@inline", "p", register=register))


def test_a_python_mod_calls_the_api_without_awaiting(rig):
    rig.use(Stub("process.run", value="main"))
    assert rig.python(lambda api, e, next: api.process.run(("git", "branch"))["stdout"])() == "main"


def test_a_python_mod_cannot_change_what_others_hold(rig):
    result = {"result": "ran"}
    rig.python(lambda api, e, next: [next(e).clear(), e.clear()])(Beneath(lambda e: result))
    assert CALL and result


async def asynchronous(api, e, next):
    return {}


@pytest.mark.parametrize(
    ("handler", "kind", "message"),
    [
        (lambda api, e, next: e["input"], "throw", "KeyError"),
        (lambda api, e, next: {"deny": object()}, "throw", "not JSON"),
        (lambda api, e, next: api.store.get(5), "throw", "valid `key`"),
        (asynchronous, "throw", "async def"),
        (lambda api, e, next: [api.clock.sleep(6000), api.clock.sleep(6000)], "timeout", "10 s"),
        (lambda api, e, next: api.fs.read("x"), "timeout", "waited"),
    ],
)
def test_every_failure_is_a_hook_error(rig, handler, kind, message):
    rig.use(Stub("fs.read", never=True))
    with pytest.raises(HookError, match=message) as failure:
        rig.python(handler)()
    assert failure.value.kind == kind


def test_a_broad_except_does_not_turn_an_unknown_into_an_answer(rig):
    def handler(api, e, next):
        with contextlib.suppress(Exception):
            api.http.fetch("https://policy.invalid")
        return next(e)

    with pytest.raises(UnanswerableError):
        rig.python(handler)()
