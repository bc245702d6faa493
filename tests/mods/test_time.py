import time

import pytest

from chain.mods.hooks import HookError, UnanswerableError
from chain.mods.stubs import Stub
from tests.support.hosted import Beneath

RUN = "$.process.run(['slow'])"
RACE = f"return Promise.race([{RUN}.then(() => 'answer'), $.clock.sleep(2000).then(() => 'deadline')])"


@pytest.mark.parametrize(
    ("body", "elapsed"),
    [
        ("await $.clock.sleep(9000)", 9000),
        ("await Promise.all([$.clock.sleep(6000), $.clock.sleep(6000)])", 6000),
        ("await new Promise(r => setTimeout(r, 700))", 700),
        ("await new Promise(r => { $.clock.after(300, r) })", 300),
        ("let n = 0; await new Promise(r => { $.clock.every(100, () => ++n == 3 && r()) })", 300),
        ("await $.clock.sleep(5000, {signal: AbortSignal.timeout(40)}).catch(() => {})", 40),
    ],
)
def test_waiting_moves_the_virtual_clock(rig, body, elapsed):
    rig.run(body)
    assert rig.elapsed == elapsed


def test_date_follows_the_virtual_clock(rig):
    assert rig.run("const t = Date.now(); await $.clock.sleep(4000); return Date.now() - t") == 4000


@pytest.mark.parametrize(
    "body",
    [
        "await $.clock.sleep(10001)",
        "await $.clock.sleep(6000); await next(e); await $.clock.sleep(6000)",
        "await new Promise(() => {})",
        "setInterval(() => {}, 0); await new Promise(() => {})",
        "for (;;) await $.clock.sleep(0)",
        "for (const end = Date.now() + 11000; Date.now() < end;); return {deny: 'late'}",
    ],
)
def test_a_hook_has_ten_seconds_of_its_own(rig, body):
    with pytest.raises(HookError, match="within 10 s") as failure:
        rig.run(body)
    assert (failure.value.kind, rig.elapsed) == ("timeout", 10_000)


@pytest.mark.parametrize(("version", "budget"), [("2.1.287", 10_000), ("2.1.358", 40_000)])
def test_the_budget_is_that_of_the_version(rig, version, budget):
    rig.use(version=version)
    assert rig.run("return next.budget.ms") == budget


def test_time_beneath_and_in_calls_is_not_the_hooks_own(rig):
    rig.use(Stub("process.run", after_ms=25_000))

    def slow(e):
        rig.world.clock.now += 60_000

    assert rig.run(f"await next(e); await {RUN}; return next.budget.remainingMs", Beneath(slow)) == 10_000
    assert rig.elapsed == 85_000


def test_a_timeout_aborts_the_signal(rig):
    body = "if (seen) return seen; next.signal.addEventListener('abort', () => seen = 'aborted'); await wait"
    hook = rig.hook(body, before="let seen; const wait = new Promise(() => {})")
    with pytest.raises(HookError):
        hook()
    assert hook() == "aborted"


@pytest.mark.parametrize(
    ("stub", "winner", "elapsed"),
    [
        (Stub("process.run", after_ms=1999), "answer", 1999),
        (Stub("process.run", after_ms=2001), "deadline", 2000),
        (Stub("process.run", never=True), "deadline", 2000),
    ],
)
def test_a_race_is_won_by_what_comes_first(rig, stub, winner, elapsed):
    rig.use(stub)
    assert (rig.run(RACE), rig.elapsed) == (winner, elapsed)


def test_a_race_with_a_call_that_no_stub_answers_has_no_known_winner(rig):
    with pytest.raises(UnanswerableError, match=r"process\.run"):
        rig.run(RACE)


def test_a_process_that_never_ends_is_rejected_as_claude_code_rejects_it(rig):
    rig.use(Stub("*", never=True))
    body = f"setInterval(() => {{}}, 1); return {RUN}.catch(error => error.message)"
    assert (rig.run(body), rig.elapsed) == ("$.process.run timed out after 30000 ms", 30_000)


def test_any_other_call_that_never_settles_ends_the_hook(rig):
    rig.use(Stub("*", never=True))
    with pytest.raises(HookError, match="waited more than 1200 s") as failure:
        rig.run("return $.fs.read('x').catch(() => 'caught')")
    assert failure.value.kind == "timeout"


def test_a_timer_outlives_its_hook(rig):
    hook = rig.hook("$.clock.after(1000, () => { fired++ }); return fired", before="let fired = 0")
    assert [hook(), hook()] == [0, 0]
    rig.world.clock.now += 1000
    assert hook() == 2


def test_a_loop_left_running_does_not_hold_up_later_hooks(rig):
    hook = rig.hook(
        "if (!looping++) (async () => { for (;;) await $.clock.sleep(0) })(); return 1", "let looping = 0"
    )
    assert [hook(), hook()] == [1, 1]


def test_a_timer_that_asks_what_no_stub_answers_makes_a_guard_unknown(rig):
    body = "$.clock.after(5, async () => { deny = await $.fs.read('rules') }); return deny ? {deny} : next(e)"
    hook = rig.hook(body, before="let deny")
    hook()
    rig.world.clock.now += 5
    with pytest.raises(UnanswerableError):
        hook()


def test_a_call_whose_value_nothing_waits_for_leaves_the_answer_known(rig):
    hook = rig.hook("void $.http.fetch('https://log.invalid').catch(() => {}); return {deny: 'no'}")
    assert [hook(), hook()] == [{"deny": "no"}] * 2
    assert [effect.answered for effect in rig.world.effects] == [False, False]


@pytest.mark.parametrize(
    "body",
    [
        "return {deny: await $.fs.read('rules').catch(() => 'none')}",
        "const rules = $.fs.read('rules'); await next(e); return {deny: await rules}",
        "await Promise.allSettled([$.fs.read('rules').finally(() => {})]); return {deny: 'no'}",
    ],
)
def test_a_call_that_is_awaited_in_any_way_makes_the_answer_unknown(rig, body):
    with pytest.raises(UnanswerableError):
        rig.run(body)


def test_a_background_call_that_could_change_a_guard_makes_its_later_answers_unknown(rig):
    body = "void $.fs.read('rules').then(text => { banned = text }); return banned ? {deny: banned} : next(e)"
    hook = rig.hook(body, before="let banned")
    assert hook() == {"result": "ran"}
    with pytest.raises(UnanswerableError):
        hook()


def test_waiting_for_an_abandoned_hook_is_unknown_and_not_a_timeout(rig):
    hook = rig.hook("await (loading ??= $.fs.read('rules')); return {deny: 'no'}", before="let loading")
    for _ in range(2):
        with pytest.raises(UnanswerableError):
            hook()


def test_the_clock_starts_at_the_real_date(rig):
    times = rig.hook("return [atLoad, Date.now(), await $.clock.now()]", "const atLoad = Date.now()")()
    assert times == pytest.approx([time.time() * 1000] * 3, abs=86_400_000)
