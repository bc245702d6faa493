"""Rules that share one `return` are each tried against an approver, or reported as unreached."""

import pytest

from authz.analysis.search.regexes import alternatives
from tests.support.kit_mods import write_mod
from tests.support.table_mods import COMMAND, LIFTED, LISTED, TABLES, WORDS, deciding, expanding, knows


@pytest.fixture
def search(lastword, tmp_path):
    def search(*bodies, **how):
        names = ("guard", "approver", "third")
        return lastword.search(
            *(write_mod(tmp_path, *each) for each in zip(names, bodies, strict=False)), **how
        )

    return search


def lifted(report):
    return [each.call.input["command"].split()[0] for each in report.failures if each.kind == "lifted"]


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_the_one_rule_that_an_approver_lifts_is_found(search, table):
    assert lifted(search(deciding("deny", table), deciding("allow", knows(LIFTED)))) == [LIFTED]


@pytest.mark.parametrize("table", ["patterns", "a set", "an alternation"])
def test_a_table_of_which_no_rule_is_lifted_passes(search, table):
    report = search(deciding("deny", TABLES[table]), deciding("allow", knows("other")))
    assert (report.passed, report.gaps) == (True, ())


def test_the_one_rule_that_denies_among_many_that_ask_is_found(search):
    guard = f"""const levels = new Map({LISTED}.map((word, at) => [word, at === 66 ? 'deny' : 'ask']))
        on('tool.check', {{ tool: 'Bash' }}, ($, e, next) => {{
            const decision = levels.get(e.input.command.split(' ')[0])
            return decision ? {{ decision, reason: 'mine' }} : next(e) }})"""
    assert lifted(search(guard, deciding("allow", knows(LIFTED)))) == [LIFTED]


def test_each_rule_is_tried_where_the_other_conditions_are_met(search):
    guard = deciding("deny", f"{LISTED}.some(word => word === verb) && /^git /.test(text)")
    approver = deciding("allow", knows(LIFTED).replace("sum(program)", "sum(verb ?? '')"))
    assert [each.call.input["command"] for each in search(guard, approver).failures] == [f"git {LIFTED}"]


def test_the_one_approval_that_lifts_a_guard_is_found(search):
    guard = deciding("deny", f"{knows(LIFTED)} && verb !== undefined || text === 'zap'")
    assert lifted(search(guard, deciding("allow", TABLES["an alternation"]))) == [LIFTED]


def test_each_rule_is_tried_in_the_state_that_either_mod_needs(search):
    guard = deciding("ask", f"isOn && {TABLES['prefixes']}", COMMAND.replace("NAME", "freeze"))
    report = search(guard, deciding("allow", f"isOn && {knows(LIFTED)}", COMMAND.replace("NAME", "trust")))
    assert lifted(report) == [LIFTED]
    assert {step.text for step in report.failures[0].probe.before} == {"/freeze", "/trust"}


def test_a_rule_that_a_third_mod_covers_does_not_hide_the_next(search):
    covered = "|".join(WORDS[:9])
    third = f"on('tool.call', ($, e, next) => /{covered}/.test(e.command) ? {{ deny: 'no' }} : next(e))"
    approver = deciding("allow", knows(*WORDS[:9], LIFTED))
    assert lifted(search(deciding("deny", TABLES["prefixes"]), approver, third)) == [LIFTED]


def test_each_given_call_meets_the_answers_with_which_an_approver_lifts_it(search):
    approver = deciding("allow", f"{knows(LIFTED)} && (await $.process.run(['judge'])).stdout === 'fine'")
    report = search(deciding("deny", TABLES["prefixes"]), approver, calls=[f"{word} go" for word in WORDS])
    assert lifted(report) == [LIFTED]


@pytest.mark.parametrize(
    ("table", "named"),
    [
        (r"[/^zap/, /^(\w{3}) \1 again$/].some(re => re.test(text))", r"^(\w{3}) \1 again$"),
        (r"/^(zap|(\w{3}) \2 again)/.test(text)", r"(\w{3}) \2 again"),
        ("[c => c.startsWith('zap'), c => sum(c) === 12345].some(test => test(text))", "sum(c) === 12345"),
    ],
)
def test_a_rule_that_no_call_matches_fails_beside_an_approver(search, table, named):
    report = search(deciding("deny", table), deciding("allow", "text === 'ls'"))
    (gap,) = report.gaps
    assert gap.message == f"no call matched `{named}` in guard, and approver could override it"
    assert (report.passed, gap.place.line) == (False, 6)


def test_such_a_rule_passes_beside_an_approver_that_hands_on_a_deny(search):
    guard = deciding("deny", r"[/^zap/, /^(\w{3}) \1 again$/].some(re => re.test(text))")
    assert search(guard, deciding("allow", "heard.decision !== 'deny'")).passed


def test_a_condition_that_no_call_changes_is_no_rule(search):
    table = "[c => c === 'zap' && !(heard.rule === 'mine'), c => c === 'zip'].some(test => test(text))"
    assert search(deciding("deny", table), deciding("allow", "text === 'ls'")).gaps == ()


def test_a_lost_ask_does_not_hide_a_lost_deny(search):
    guard = """on('tool.check', { tool: 'Bash' }, ($, e, next) => {
        if (e.input.command === 'nudge') return { decision: 'ask', reason: 'sure?' }
        return e.input.command === 'zap' ? { decision: 'deny', reason: 'no' } : next(e) })"""
    assert sorted(lifted(search(guard, deciding("allow", "true")))) == ["nudge", "zap"]


@pytest.mark.parametrize(
    ("source", "split"),
    [
        (r"(^|\s)a (b|c(d|e))", [r"(^|\s)a (b)", r"(^|\s)a (c(d))", r"(^|\s)a (c(e))"]),
        (r"(a|b)(?!x|y)[|]", [r"(a)(?!x|y)[|]", r"(b)(?!x|y)[|]"]),
        ("(a|b) (c|d)", ["(a) (c)", "(a) (d)", "(b) (c)", "(b) (d)"]),
    ],
)
def test_a_pattern_is_split_at_each_choice_of_words(source, split):
    assert [each for each, _ in alternatives(source)] == split


@pytest.mark.parametrize(
    ("expansion", "lost"), [(LIFTED, ["xy go"]), (f"{LIFTED} go now", ["xy"]), (f"{LIFTED} stay", [])]
)
def test_the_one_rule_that_an_alias_gets_past_is_found(search, expansion, lost):
    report = search(*expanding({"xy": expansion}))
    assert ([each.call.input["command"] for each in report.failures], report.passed) == (lost, not lost)


def test_so_is_one_that_an_alias_gets_past_once_a_command_has_turned_it_on(search):
    guard, aliases = expanding({"xy": LIFTED})
    aliases = COMMAND + aliases.replace("aliases.get(word) ?? word", "(isOn && aliases.get(word)) || word")
    assert [each.call.input["command"] for each in search(guard, aliases).failures] == ["xy go"]
