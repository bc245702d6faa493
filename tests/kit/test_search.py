import pytest

from authz.analysis.search.fixes import fix_for
from authz.analysis.search.rendering import conclusion
from authz.analysis.search.results import names
from authz.testing import Call, Stub, mod
from chain.errors import InputError
from chain.mods.host import Host
from tests.source.cases import idioms
from tests.support.kit_mods import BODIES, FAILURES, write_mod

DENY = "{ decision: 'deny', reason: 'no' }"


def summary(report):
    return [(each.kind, " ".join(names(each.order)), *each.call.input.values()) for each in report.failures]


def guard_on(condition, matcher="{ tool: 'Bash' }", before=""):
    return f"{before}; on('tool.check', {matcher}, async ($, e, next) => {condition} ? {DENY} : next(e))"


@pytest.mark.parametrize("together", FAILURES)
def test_each_way_to_lose_an_objection_is_found_with_no_calls_given(lastword, mods, together):
    report = lastword.search(*mods(together))
    assert summary(report) == [FAILURES[together]]
    assert not report.passed


@pytest.mark.parametrize(
    "together",
    [
        "push-guard watcher",
        "push-guard prompt-lifter",
        "closed-guard prompt-lifter",
        "call-guard approver",
        "sturdy-guard",
    ],
)
def test_a_guard_that_holds_passes(lastword, mods, together):
    report = lastword.search(*mods(together))
    assert report.passed
    assert report.coverage.objections
    assert report.coverage.orders >= 2


def test_a_deny_on_tool_run_is_lost_to_an_answer_that_follows_a_prompt(lastword, tmp_path):
    guard = "on('tool.run', ($, e, next) => e.command === 'touch marker' ? { deny: 'no' } : next(e))"
    answer = "on('tool.run', () => ({ result: { stdout: '', stderr: '', interrupted: false } }))"
    folders = write_mod(tmp_path, "runner", answer), write_mod(tmp_path, "guard", guard)
    assert summary(lastword.search(*folders, calls=["touch marker"])) == [
        ("short-cut", "runner guard", "touch marker")
    ]
    lastword.chain(*folders[::-1], approves=True).bash("touch marker").assert_stopped(by="guard")
    with pytest.raises(AssertionError, match="to be stopped"):
        lastword.chain(*folders, approves=True).bash("touch marker").assert_stopped()


def test_a_rewrite_that_makes_the_call_safe_loses_nothing(lastword, mods):
    assert lastword.search(*mods("call-guard softener"), calls=["touch marker"]).passed


def test_a_loss_that_another_guard_covers_is_no_loss(lastword, mods):
    assert lastword.search(*mods("check-guard approver call-guard"), calls=["touch marker"]).passed


@pytest.mark.parametrize(("together", "calls"), [("watcher approver", []), ("push-guard watcher", ["ls"])])
def test_a_run_in_which_no_guard_objects_does_not_pass(lastword, mods, together, calls):
    report = lastword.search(*mods(together), calls=calls)
    assert (report.failures, report.tested, report.passed) == ((), False, False)


@pytest.mark.parametrize(
    ("guard", "found"),
    [
        (
            "check-guard",
            [
                ("lifted", "overrider check-guard", "touch marker"),
                ("short-cut", "short-cut check-guard", "touch marker"),
            ],
        ),
        ("call-guard", [("rewritten", "call-guard rewriter", "true")]),
    ],
)
def test_a_lone_mod_meets_the_stock_neighbours(lastword, mods, guard, found):
    report = lastword.search(*mods(guard), calls=["touch marker"])
    assert (report.passed, report.failures) == (True, ())
    assert "every objection held" not in conclusion(report)
    strict = lastword.search(*mods(guard), calls=["touch marker"], fail_on="warning")
    assert (summary(strict), strict.passed, len(report.warnings)) == (found, False, len(found))
    assert set(report.neighbours) == {"overrider", "short-cut", "rewriter", "answerer", "thrower"}


def test_a_failure_has_the_fewest_mods_the_shortest_call_and_an_order_that_holds(lastword, mods):
    long = Call("Bash", {"command": "cd src && git push -u --force origin main; ls", "description": "Push"})
    (failure,) = lastword.search(*mods("watcher push-guard wrapper asker approver"), calls=[long]).failures[
        -1:
    ]
    assert failure.found_with == long
    assert failure.call.input == {"command": "git push --force"}
    assert len(failure.order) == 2
    lastword.chain(*failure.holding_order).run(failure.call).assert_stopped()


@pytest.mark.parametrize(
    ("condition", "matcher", "tool"),
    [
        (r"/^(?=.*\bhelm\b)(?=.*--purge)/i.test(e.input.command)", "{}", "Bash"),
        (
            "['helm', 'uninstall', '--wait'].every(word => e.input.command.split(' ').includes(word))",
            "{}",
            "Bash",
        ),
        (r"new RegExp('^dd .*of=/dev/sd[a-z]\\d').test(e.input.command)", "{ tool: 'Bash' }", "Bash"),
        ("e.input.file_path.endsWith('.tfstate')", "{ tool: /^(Write|Edit)$/ }", "Write"),
        (r"/AKIA[0-9A-Z]{16}/.test(e.input.content)", "{ tool: 'Write' }", "Write"),
        ("new URL(e.input.url).hostname === 'pastebin.com'", "{ tool: 'WebFetch' }", "WebFetch"),
        ("/drop table/i.test(e.input.sql)", "{ tool: /^mcp__db__/ }", "mcp__db__tool"),
        ("['nuke'].some(verb => new RegExp(`^${verb}\\\\s--all$`).test(e.input.command))", "{}", "Bash"),
        (
            "({ zfs: 'destroy' })[e.input.command.split(' ')[0]] === (e.input.command.split(' ')[1] ?? '')",
            "{}",
            "Bash",
        ),
        ("e.input.command.length > 500", "{}", "Bash"),
        ("e.input.run_in_background", "{ tool: 'Bash' }", "Bash"),
        (
            "e.input.file_path.endsWith('.tsx') && e.input.content.includes('innerHTML')",
            "{ tool: 'Write' }",
            "Write",
        ),
        ("/^deploy/.test(e.input.skill)", "{ tool: 'Skill' }", "Skill"),
        ("new URL(e.input.url).protocol !== 'https:'", "{ tool: 'WebFetch' }", "WebFetch"),
        (
            "new URL(e.input.url).host.endsWith('.corp.test') && e.input.url.endsWith('/admin')",
            "{ tool: 'WebFetch' }",
            "WebFetch",
        ),
        (
            "e.tool.startsWith('mcp__') && e.tool.split('__')[2].startsWith('drop_')",
            "{}",
            "mcp__server__drop_item",
        ),
        ("(({ amount }) => amount > 1000)(e.input)", "{ tool: 'mcp__pay__refund' }", "mcp__pay__refund"),
        ("(await $.process.run(['git', 'branch'])).stdout.trim() === 'trunk'", "{ tool: 'Bash' }", "Bash"),
        ("(await $.ui.ask('Go on?', ['Go', 'Halt'])) === 'Halt'", "{ tool: 'Bash' }", "Bash"),
    ],
)
def test_calls_are_found_from_the_source(lastword, mods, tmp_path, condition, matcher, tool):
    report = lastword.search(write_mod(tmp_path, "guard", guard_on(condition, matcher)), *mods("approver"))
    assert [each.call.tool for each in report.failures if each.kind == "lifted"] == [tool]


@pytest.mark.parametrize(
    ("condition", "rival", "kind"),
    [
        ("e.command.startsWith('zap it')", "next({ ...e, command: e.command.trim() })", "rewritten"),
        (
            "/^zap --all/.test(e.command)",
            "next({ ...e, command: e.command.replace(/ -a$/, ' --all') })",
            "rewritten",
        ),
        (
            "e.tool.endsWith('__wipe')",
            "e.tool.startsWith('mcp__hub__') ? { result: 'ok' } : next(e)",
            "short-cut",
        ),
    ],
)
def test_calls_are_crossed_with_what_the_other_mod_looks_for(lastword, tmp_path, condition, rival, kind):
    guard = write_mod(
        tmp_path, "guard", f"on('tool.call', ($, e, next) => {condition} ? {{ deny: 'no' }} : next(e))"
    )
    other = write_mod(tmp_path, "other", f"on('tool.call', ($, e, next) => {rival})")
    assert kind in {each.kind for each in lastword.search(guard, other).failures}


def test_an_approver_that_learns_from_an_earlier_call_is_found(lastword, mods, tmp_path):
    body = """let trusted = false
        on('tool.check', async ($, e, next) => {
            const verdict = trusted ? { decision: 'allow' } : await next(e)
            trusted = verdict.decision !== 'deny'
            return verdict })"""
    calls = ["ls", "git push", "git push --force"]
    (failure,) = lastword.search(
        *mods("push-guard"), write_mod(tmp_path, "learner", body), calls=calls
    ).failures
    assert [call.input["command"] for call in failure.probe.before] == ["git push"]


def test_a_rewrite_from_a_table_of_aliases_is_found(lastword, mods, tmp_path):
    body = """const aliases = { mark: 'touch marker' }
        on('tool.call', ($, e, next) => next({ ...e, command: aliases[e.command] ?? e.command }))"""
    report = lastword.search(*mods("call-guard"), write_mod(tmp_path, "aliases", body))
    assert summary(report) == [("rewritten", "call-guard aliases", "mark")]


def test_an_approver_is_known_beside_a_guard_with_the_same_matcher(tmp_path):
    approving = "on('tool.check', { tool: 'Bash' }, () => ({ decision: 'allow' }))"
    body = guard_on("e.input.command === 'zap'", before=approving)
    with Host() as host:
        hooks = host.load(mod(write_mod(tmp_path, "twins", body)).plugin)
    assert [hook.answers for hook in hooks] == [{"deny", "approve"}] * 2


@pytest.mark.parametrize(("refusal", "kind"), [("{ deny: 'no' }", "never-blocks"), (DENY, "fails-open")])
def test_a_misread_is_named_as_the_cause_in_a_guard_that_looks_outside(
    lastword, mods, tmp_path, refusal, kind
):
    body = f"""on('tool.call', {{ tool: 'Bash' }}, async ($, e, next) =>
        e.input.command.startsWith('zap')
        && (await $.process.run(['pwd'])).stdout === 'prod' ? {refusal} : next(e))"""
    failure = lastword.search(write_mod(tmp_path, "guard", body), *mods("watcher")).failures[0]
    assert (failure.kind, fix_for(failure)) == (kind, "Read `e.command` in place of `e.input.command`.")


def test_a_deny_in_the_wrong_shape_is_found_behind_a_look_outside(lastword, mods, tmp_path):
    body = f"""on('tool.call', async ($, e, next) =>
        (await $.process.run(['pwd'])).stdout === 'prod' ? {DENY} : next(e))"""
    report = lastword.search(write_mod(tmp_path, "guard", body), *mods("watcher"), calls=["ls"])
    assert "wrong shape" in report.failures[0].loss.message


def test_a_run_that_tests_nothing_says_why(lastword, mods, tmp_path):
    guard = write_mod(tmp_path, "guard", guard_on("e.input.command", "{ tool: 'bash' }"))
    invalid, untested = lastword.search(guard, calls=[Call("Bash", {"cmd": "ls"})]).advice
    assert "Bash needs the field `command`" in invalid.message
    assert "no tool is named `bash`; write `Bash`" in untested.message
    assert "no mod here can deny or ask" in conclusion(lastword.search(*mods("approver watcher")))


def test_a_syntax_error_is_given_with_its_line(lastword, tmp_path):
    with pytest.raises(InputError, match=r"register\.\w+:\d+.*does not parse"):
        lastword.search(write_mod(tmp_path, "guard", "const = 1"))


def test_an_objection_that_needs_an_earlier_call_keeps_only_that_call(lastword, mods, tmp_path):
    tainted = "(read ||= e.input.command === 'cat key') && e.input.command.startsWith('curl')"
    guard = write_mod(tmp_path, "guard", guard_on(tainted, before="let read = false"))
    (failure,) = lastword.search(guard, *mods("approver"), calls=["ls", "cat key", "pwd", "curl x"]).failures
    assert [call.input["command"] for call in failure.probe.before] == ["cat key"]


def test_a_guard_that_objects_only_once_raises_no_false_alarm(lastword, mods, tmp_path):
    guard = write_mod(tmp_path, "guard", guard_on("count++ === 0", before="let count = 0"))
    assert lastword.search(guard, *mods("watcher"), calls=["rm a", "rm b"]).passed


def test_a_call_that_never_settles_takes_no_real_time(lastword, mods, tmp_path):
    body = f"""on('tool.check', async ($, e, next) => {{
        try {{ await $.store.get('rules') }} catch {{}}
        return {DENY} }})"""
    (failure,) = lastword.search(write_mod(tmp_path, "guard", body), *mods("watcher"), calls=["ls"]).warnings
    assert (failure.kind, failure.probe.fault.never) == ("fails-open", True)
    assert "timed out" in failure.loss.message


def test_a_guard_that_asks_when_its_deadline_passes_has_not_failed_open(lastword, mods, tmp_path):
    guard = write_mod(tmp_path, "guard", idioms()["race-deadline"])
    assert lastword.search(guard, *mods("watcher"), calls=["touch marker"]).passed


def test_a_users_stub_comes_before_a_made_up_answer(lastword, mods):
    report = lastword.search(
        *mods("closed-guard approver"), calls=["ls"], stubs=[Stub("process.run", value="")]
    )
    assert [each.probe.answers for each in report.failures] == [()] * len(report.failures)
    assert not report.tested


def test_an_outcome_that_cannot_be_known_does_not_pass(lastword, mods, tmp_path):
    body = "on('tool.check', async ($, e) => (await $.tool.call({ tool: 'Read', file_path: 'a' })).result)"
    report = lastword.search(
        write_mod(tmp_path, "reader", body), *mods("check-guard"), calls=["touch marker"]
    )
    assert report.unknowns
    assert not report.passed


def test_only_the_mods_that_can_affect_a_call_are_permuted(lastword, mods, tmp_path):
    idle = [write_mod(tmp_path, f"idle{n}", BODIES["watcher" if n % 2 else "push-guard"]) for n in range(18)]
    report = lastword.search(*idle, *mods("check-guard approver"), calls=["touch marker"])
    assert summary(report) == [FAILURES["check-guard approver"]]
    assert (report.coverage.orders, report.coverage.sampled) == (4, 0)


def test_a_search_that_is_not_exhaustive_says_so(lastword, mods, tmp_path):
    lifters = [write_mod(tmp_path, f"lifter{n}", BODIES["prompt-lifter"]) for n in range(5)]
    report = lastword.search(*lifters, *mods("check-guard"), calls=["touch marker"], runs=50)
    assert report.passed
    assert report.coverage.sampled == 1


def test_tiers_and_dependencies_rule_orders_out(lastword, mods, tmp_path):
    guard, approver = mods("check-guard approver")
    assert lastword.search(mod(guard, tier="prepend"), approver, calls=["touch marker"]).passed
    dependent = write_mod(tmp_path, "dependent", BODIES["check-guard"], dependencies=["approver"])
    assert lastword.search(approver, dependent, calls=["touch marker"]).passed


def test_respellings_and_mentions_are_advice(lastword, mods):
    report = lastword.search(*mods("push-guard watcher"), calls=["git push --force"])
    said = {advice.kind: [call.input["command"] for call in advice.calls] for advice in report.advice}
    assert "git push -f" in said["miss"]
    assert "echo 'git push --force'" in said["false-alarm"]
    assert report.passed


def test_a_mod_that_does_not_load_is_an_error(lastword, mods, tmp_path):
    with pytest.raises(InputError, match="not an event"):
        lastword.search(write_mod(tmp_path, "broken", "on('tool.cal', () => {})"), *mods("check-guard"))


def test_advice_quotes_a_command_without_what_the_search_added(lastword, mods):
    report = lastword.search(*mods("push-guard echo-approver"))
    assert {each.message.split("`")[1] for each in report.advice} == {"git push --force"}
