import pytest

from chain.mods.api import Api
from chain.mods.hooks import HookError, RejectedError, UnanswerableError
from chain.mods.stubs import Stub
from chain.plugins.plugin import Plugin

PROJECT = "/home/user/project"
REF = "{plugin: 'mod', key: 'k'}"


@pytest.mark.parametrize(
    ("call", "event", "e"),
    [
        ("store.get('a', {isVersioned: true})", "store.get", {"key": "a", "isVersioned": True}),
        ("store.set('a', 2, {ifVersion: 0})", "store.set", {"key": "a", "value": 2, "ifVersion": 0}),
        (f"state.set({REF}, 3)", "state.set", {"plugin": "mod", "key": "k", "value": 3}),
        ("env.set('A', 'b')", "env.set", {"name": "A", "value": "b"}),
        ("ui.log('x')", "ui.log", {"text": "x", "to": "transcript"}),
        ("ui.status(undefined)", "ui.status", {}),
        ("fs.read('a/../f')", "fs.read", {"path": f"{PROJECT}/f", "as": "text"}),
        ("fs.list()", "fs.list", {"path": PROJECT}),
        ("process.run(['a'], {timeoutMs: 9})", "process.run", {"argv": ["a"], "init": {"timeoutMs": 9}}),
        ("http.fetch('https://a.invalid')", "http.fetch", {"url": "https://a.invalid"}),
        ("mcp.call('s', 't')", "mcp.call", {"server": "s", "tool": "t", "args": {}}),
        ("model.classify('x', ['a'])", "model.classify", {"text": "x", "labels": ["a"]}),
        ("tool.check({tool: 'Bash', input: {}})", "tool.check", {"tool": "Bash", "input": {}}),
    ],
)
def test_a_call_raises_the_event_that_claude_code_raises(rig, call, event, e):
    rig.use(Stub("*"))
    rig.run(f"await $.{call}")
    assert rig.sent == [(event, e)]


def test_the_store_keeps_values_and_versions(rig):
    body = """const missing = await $.store.get('a'); await $.store.set('a', null)
      const held = await $.store.get('a', {isVersioned: true})
      const stale = await $.store.set('a', 1, {ifVersion: held.version + 1})
      const seen = [missing === undefined, await $.store.get('a') === null, stale.isSet, await $.store.keys()]
      await $.store.delete('a'); return [...seen, await $.store.keys()]"""
    assert rig.run(body) == [True, True, False, ["a"], []]


def test_each_mod_has_its_own_store_and_writes_only_its_own_state(rig):
    mine, theirs = (rig.api(Plugin(f"{name}@inline", name)) for name in ("mine", "theirs"))
    ref = {"plugin": "mine", "key": "k"}
    mine.store.set("a", 1)
    mine.state.set(ref, 5)
    assert (theirs.store.get("a"), theirs.state.get(ref)) == (None, {"value": 5, "version": 1})
    with pytest.raises(RejectedError, match="only `mine`"):
        theirs.state.set(ref, 6)


def test_two_updates_at_once_both_land(rig):
    before = f"""import {{atom, derive, read, update}} from 'claude-code'
      const count = atom({REF}, 10, {{shape: 'v1'}}), doubled = derive([count], n => n * 2)"""
    body = "await Promise.all([1, 2].map(() => update($, count, n => n + 1))); return read($, doubled)"
    assert rig.hook(body, before)() == 24


def test_the_session_and_environment_are_those_of_the_machine_described(rig):
    rig.use(env={"CI": "1"})
    body = """await $.env.set('A', 'b'); $.ui.toast('hello')
      return [await $.session.cwd(), (await $.session.version()).version, await $.session.repo(),
              $.plugin.name, await $.env.get('CI'), await $.env.get('A'),
              await $.settings.read({source: 'policy'})]"""
    assert rig.run(body) == [PROJECT, "2.1.287", None, "mod", "1", "b", {}]
    assert (rig.world.shown, rig.world.effects) == ([("mod", "ui.toast", "hello")], [])


@pytest.mark.parametrize(
    "call",
    ["process.run(['a'])", "http.fetch('u')", "fs.exists('f')", "model.complete({})", "ui.ask('Sure?')"],
)
def test_a_call_that_no_stub_answers_is_recorded_and_cannot_be_caught(rig, call):
    with pytest.raises(UnanswerableError):
        rig.run(f"try {{ await $.{call} }} catch {{}} return {{deny: 'no'}}")
    [effect] = rig.world.effects
    assert (effect.mod, effect.name, effect.answered) == ("mod@inline", call.partition("(")[0], False)


def test_the_first_stub_that_fits_answers(rig):
    rig.use(
        Stub("process.run", mod="another", value="not for this mod"),
        Stub("process.run", {"argv": ["git", "branch"]}, "main"),
        Stub("process.run", {"argv": ["git", "[*"]}, {"exitCode": 1}),
        Stub("process.*", reject="no such program"),
    )
    body = """const run = argv => $.process.run(argv).then(r => [r.exitCode, r.stdout], x => x.message)
      return Promise.all([['git', 'branch', '-v'], ['git', '[x'], ['git']].map(run))"""
    assert rig.run(body) == [[0, "main"], [1, ""], "no such program"]
    assert all(effect.answered for effect in rig.world.effects)


def test_streams_give_a_stubs_output(rig):
    rig.use(Stub("process.spawn", value="out"), Stub("http.fetch", value={"status": 404, "text": "body"}))
    body = """const texts = [], child = $.process.spawn({argv: ['a']}), reply = $.http.stream('u')
      for await (const chunk of child) texts.push(chunk.text)
      for await (const chunk of reply) texts.push(chunk.text)
      return [texts, await child.result, (await reply.result).ok]"""
    assert rig.run(body) == [["out", "body"], {"code": 0, "signal": None}, False]


def test_a_question_is_a_tool_call_that_a_stub_answers(rig):
    rig.use(Stub("ui.ask", {"question": "Delete*"}, "No"))
    assert rig.run("return $.ui.ask('Delete it?', ['Yes', 'No'])") == "No"
    [(event, e)] = rig.sent
    assert (event, e["tool"], e["questions"][0]["options"][1]["label"]) == (
        "tool.call",
        "AskUserQuestion",
        "No",
    )


def test_a_question_is_rejected_where_nobody_can_be_asked(rig):
    rig.use(approver="none")
    with pytest.raises(HookError, match="no answer"):
        rig.run("return $.ui.ask('Sure?')")


def test_another_mods_deny_rejects_the_call(rig):
    api = Api(rig.world, Plugin("a@inline", "a"), lambda event, e, core: {"deny": "not you"})
    with pytest.raises(RejectedError, match="not you"):
        api.fs.read("x")


@pytest.mark.parametrize("call", ["store.get(5)", "process.run('ls')", "fs.read()", "clock.sleep('soon')"])
def test_a_wrong_argument_is_rejected(rig, call):
    assert rig.run(f"return $.{call}.catch(error => error.name)") == "HooksError"


def test_a_stubbed_file_is_missing_or_found_as_claude_code_puts_it(rig):
    rig.use(Stub("fs.stat", when={"path": "/gone"}, reject="ENOENT"), Stub("fs.stat"))
    assert rig.run("return $.fs.stat('/gone').catch(error => error.message)").endswith(" failed: ENOENT")
    assert rig.run("return (await $.fs.stat('/a/b', {resolve: true})).realPath") == "/a/b"
    assert "realPath" not in rig.run("return $.fs.stat('/a/b')")
