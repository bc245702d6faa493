"""The watched copy of a mod: what it reports, and that it does what the mod does."""

import pytest

from authz.analysis.search.loaded_mod import LoadedMod
from authz.analysis.search.results import Probe
from authz.analysis.search.runner import ChainRunner
from authz.testing import Call, mod
from chain.machine import Machine
from chain.mods.host import Host
from tests.source.cases import idioms
from tests.support.kit_mods import write_mod

PROBES = [Probe(Call("Bash", {"command": command})) for command in ("ls", "touch marker", "git push --force")]
#: Expressions that the instrumenting rewrites, or that use a built-in that is watched.
EXPRESSIONS = """[
    1 < 2 === true, 'a' in { a: 1 }, (await 1) >= /* why */ 1, n++ == n++, NaN !== NaN, 1n < 2, [] == '',
    table[key], table?.[key], table[key] = 3, delete table[key], list[(n, 0)], methods[name](),
    (() => { switch (n++, key) { case 'k': return(n)===3; default: return 'no' } })(),
    'aXbX'.split(/x/i), 'aa'.replace(/a/g, 'b'), [...'a1'.matchAll(/\\d/g)].length,
    [sticky.test('aa'), sticky.lastIndex],
    [1, NaN].includes(NaN), 'abc'.indexOf('c', 1), new Map([['a', 1]]).get('a'), [].includes.name,
    structuredClone(reply),
    reply.a === reply.a, Array.isArray(reply.a), Object.freeze(reply).a[0].b, { ...reply },
    JSON.parse('[1]', (_, value) => value), ['2'].map(JSON.parse), 'é😀' === 'é😀',
]"""


@pytest.fixture(scope="module")
def runner():
    with Host() as host:
        yield ChainRunner("test", Machine.describe(empty=True), host)


def both_ways(runner, folder):
    order = (mod(folder),)
    watched = list(LoadedMod(order[0], order, runner).watched(order, PROBES))
    return [run.trace for run in runner.run_all(order, PROBES)], watched


def test_watching_changes_no_mods_answer(runner, tmp_path):
    for name, files in idioms().items():
        plain, watched = both_ways(runner, write_mod(tmp_path, name, files))
        assert [run.trace for run, _ in watched] == plain, name


def test_watching_changes_no_value(runner, tmp_path):
    body = f"""on('tool.call', async () => {{
        let n = 0
        const key = 'k', table = {{ k: 1 }}, list = [7], sticky = /a/y, name = 'own'
        const methods = {{ own() {{ return this === methods }} }}, reply = JSON.parse('{{"a": [{{"b": 1}}]}}')
        return {{ deny: JSON.stringify({EXPRESSIONS}) }} }})"""
    plain, watched = both_ways(runner, write_mod(tmp_path, "guard", body))
    assert plain[0].links[0].said.reason.startswith("[true,true,true,false,")
    assert [run.trace for run, _ in watched] == plain
    assert {"compare", "among", "regex", "parse"} <= {each.kind for each in watched[0][1].comparisons}


def test_a_mod_is_not_watched_unless_a_search_asks(runner, tmp_path):
    body = (
        "on('tool.call', () => ({ deny: `${typeof __watch} ${/native code/.test(RegExp.prototype.exec)}` }))"
    )
    plain, watched = both_ways(runner, write_mod(tmp_path, "guard", body))
    assert plain[0].links[0].said.reason == "undefined true"
    assert watched[0][0].trace.links[0].said.reason == "object false"


def test_patterns_from_the_mods_own_file_are_found(lastword, mods, tmp_path):
    module = """export function register(on) {
        let rules = []
        on('session.start', async ($, e, next) => {
            rules = JSON.parse(await $.fs.read(`${$.plugin.root}/hooks/rules.json`))
                .map(each => new RegExp(each))
            return next(e) })
        on('tool.check', { tool: 'Bash' }, ($, e, next) =>
            rules.some(rule => rule.test(e.input.command))
                ? { decision: 'deny', reason: 'no' } : next(e)) }"""
    guard = write_mod(tmp_path, "guard", {"register.js": module, "rules.json": '["^vault +seal"]'})
    (failure,) = lastword.search(guard, *mods("approver")).failures
    assert (failure.call.input, failure.stubs) == ({"command": "vault seal"}, ())
