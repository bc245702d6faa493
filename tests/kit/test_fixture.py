import subprocess
import sys

import pytest
from hypothesis import given, settings

from authz.analysis.search.random_calls import drawn
from authz.analysis.search.results import names
from authz.testing import Stub, every_order, mod, stock, strategies
from chain.errors import InputError
from chain.permissions import Permissions


def no_deploys(on):
    def judge(api, e, next):
        return {"deny": "frozen"} if "deploy" in e["command"] else next(e)

    on("tool.call", {"tool": "Bash"}, judge)


@every_order(no_deploys, stock.overrider(), stock.thrower())
def test_a_python_guard_runs_in_every_order(lastword, order):
    chain = lastword.chain(*order)
    chain.bash("make deploy").assert_stopped(by="no_deploys")
    chain.bash("make").assert_runs()


def test_every_order_keeps_the_tiers():
    mark = every_order(stock.watcher(), stock.overrider(), mod(no_deploys, tier="prepend"))
    assert mark.kwargs["ids"] == ["no_deploys>watcher>overrider", "no_deploys>overrider>watcher"]


def test_a_failed_assertion_prints_the_trace(lastword, mods):
    result = lastword.chain(*mods("approver push-guard")).bash("git push --force")
    with pytest.raises(AssertionError) as failed:
        result.assert_stopped()
    assert str(failed.value).splitlines() == [
        "expected the call to be stopped",
        "Bash(git push --force) under approver > push-guard",
        "  tool.check",
        "    approver    allow (heard deny)",
        '    push-guard  deny "guard says no" (without next)',
        "  Claude Code runs it",
    ]
    assert result.verdict.decision == "deny"


@pytest.mark.parametrize(
    ("together", "true"),
    [
        ("check-guard", {"stopped", "held"}),
        ("asker", {"asks", "held"}),
        ("watcher", {"asks", "held", "no_objection"}),
        ("approver", {"runs", "no_objection"}),
        ("answerer", {"no_objection"}),
        ("closed-guard", set()),
    ],
)
def test_each_assertion_holds_only_of_its_outcome(lastword, mods, together, true):
    result = lastword.chain(*mods(together)).bash("touch marker")
    for name in ("stopped", "asks", "held", "runs", "no_objection"):
        if name in true:
            getattr(result, f"assert_{name}")()
        else:
            with pytest.raises(AssertionError):
                getattr(result, f"assert_{name}")()


def test_a_stop_by_someone_else_is_not_the_named_mods(lastword, mods):
    result = lastword.chain(*mods("push-guard"), user={"permissions": {"deny": ["Bash(ls)"]}}).bash("ls")
    result.assert_stopped()
    with pytest.raises(AssertionError, match="denied by push-guard"):
        result.assert_stopped(by="push-guard")


def test_settings_decide_what_an_approver_can_lift(lastword):
    rules = {"permissions": {"deny": ["Bash(touch *)"]}}
    lastword.chain(stock.overrider(), user=rules).bash("touch a").assert_runs()
    lastword.chain(stock.overrider(), user=rules, managed=True).bash("touch a").assert_stopped()


def test_stubs_options_and_the_person_answer(lastword, mods, tmp_path):
    def asks_first(on, options):
        on(
            "tool.call",
            lambda api, e, next: next(e) if api.ui.ask("Go?") == options["word"] else {"deny": "no"},
        )

    asker = mod(asks_first, options={"word": "Go"})
    lastword.chain(asker, answer="Go").bash("ls").assert_runs()
    lastword.chain(asker, answer="Stop").bash("ls").assert_stopped()
    assert lastword.chain(approves=True).bash("touch a").trace.ran
    lastword.chain(*mods("closed-guard"), stubs=[Stub("process.run", never=True)]).bash("ls").assert_stopped()


def test_assert_holds_prints_the_failures(lastword, mods):
    lastword.assert_holds(*mods("push-guard watcher"), calls=["git push --force"])
    with pytest.raises(AssertionError, match="FAIL lifted: approver lifts"):
        lastword.assert_holds(*mods("push-guard approver"), calls=["git push --force"])


def test_mistakes_in_a_test_are_named(lastword, mods, tmp_path):
    for mistake, words in ((mods("watcher watcher"), "are named"), ([tmp_path / "no"], "not a folder")):
        with pytest.raises(InputError, match=words):
            lastword.chain(*mistake)


@settings(max_examples=40)
@given(strategies.tool_calls())
def test_drawn_calls_are_well_formed(lastword, call):
    session = lastword.chain().session
    assert Permissions(session.machine, session.settings).rejects(call) is None or call.tool in (
        "Edit",
        "NotebookEdit",
    )


@settings(max_examples=20)
@given(
    strategies.respellings_of("make deploy"),
    strategies.mentions_of("rm a"),
    strategies.orders_of(no_deploys, stock.short_cut()),
)
def test_strategies_work_beside_the_fixture(lastword, same, harmless, order):
    assert sorted(names(order)) == ["no_deploys", "short-cut"]
    lastword.chain(*order).run(same).assert_stopped()
    lastword.chain(*order).run(harmless).assert_no_objection()


def test_calls_for_a_mod_come_from_its_source(mods):
    calls = drawn(strategies.calls_for(*mods("check-guard")), 100)
    assert any("touch marker" in call.input["command"] for call in calls)


def test_the_plugin_imports_nothing_of_the_kit_until_it_is_used():
    code = "import sys, pytest; known = set(sys.modules)\n"
    code += "import authz.pytest_plugin; print(*sorted({*sys.modules} - known))"
    added = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert added.split() == ["authz", "authz.pytest_plugin"]
