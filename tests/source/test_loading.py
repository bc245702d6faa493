import pytest

from chain.errors import Place
from chain.mods.hooks import Regex
from chain.mods.source import read_module
from chain.mods.source.hook_index import HookIndex
from chain.mods.source.literals import literals_in
from chain.mods.source.summary import Computed
from chain.versions import Since
from tests.source.cases import LOADED, PASS, REFUSED, files_of, hooking, registering
from tests.support.kit_mods import write_mod


@pytest.mark.parametrize("name", LOADED)
def test_what_claude_code_loads_is_not_refused(read, name):
    source = read(files_of(LOADED[name]))
    assert (source.refusals, source.unparsed) == ((), None)


@pytest.mark.parametrize("name", REFUSED)
def test_what_claude_code_refuses_is_refused_with_its_reason(read, name):
    case, reason = REFUSED[name]
    assert reason in read(files_of(case)).refusals[0].reason


def test_a_link_out_of_the_folder_is_not_read(tmp_path):
    folder = write_mod(tmp_path, "mod", {"register.js": hooking("", "import './k.js'")})
    (tmp_path / "secret.js").write_text("const secret = 1")
    (folder / "hooks/k.js").symlink_to(tmp_path / "secret.js")
    source = read_module(folder / "hooks/register.js", folder)
    assert "outside" in source.refusals[0].reason
    assert list(source.files) == ["hooks/register.js"]


def test_imports_and_helpers_may_form_cycles(read):
    source = read(
        {
            "register.js": hooking("f($)", "import { f } from './a.js'"),
            "a.js": "export * from './b.js'",
            "b.js": "export * from './a.js'; export function f($) { $.ui.log('x'); f($) }",
        }
    )
    assert [(use.name, use.via) for use in source.calls] == [("ui.log", "f")]
    assert source.imports["hooks/b.js"] == {"./a.js": "hooks/a.js"}


def test_places_count_characters_and_use_the_path_shown(tmp_path):
    text = f"\ufeffexport function register(on) {{\r\n  /* é😀 */ on('tool.call', {PASS})\r\n}}"
    folder = write_mod(tmp_path, "mod", {"register.js": text})
    source = read_module(folder / "hooks/register.js", folder, "/opt/mod")
    assert source.hooks[0].place == Place("/opt/mod/hooks/register.js", 2, 12)


def test_syntax_that_the_grammar_lacks_refuses_nothing_and_gates(read):
    source = read({"register.js": hooking("const { ui } = $; let = = 1")})
    assert source.refusals == ()
    assert source.unparsed.line == 2
    assert source.hooks[0].gating


@pytest.mark.parametrize("opening", ["(", "[", "{ a: ", "e.a ? next(e) : ", "await "])
def test_deep_nesting_is_read_without_an_error(read, opening):
    closing = {"(": ")", "[": "]", "{ a: ": "}"}.get(opening, "")
    source = read(f"on('tool.call', async ($, e, next) => ({opening * 400}{{ deny: 'x' }}{closing * 400}))")
    assert [hook.pattern for hook in source.hooks] == ["tool.call"]


def test_helpers_that_double_at_each_step_do_not_take_for_ever(read):
    helpers = "\n".join(f"function f{n}(x) {{ return x.a ? f{n + 1}(x) : f{n + 1}(x) }}" for n in range(40))
    last = "function f40(x) { return { deny: 'x' } }"
    source = read({"register.js": registering("on('tool.call', ($, e) => f0(e))", f"{helpers}\n{last}")})
    assert source.hooks[0].gating


def test_a_hook_registered_at_run_time_is_paired_by_its_matcher(read):
    source = read(
        f"""on('tool.call', {{ tool: 'Bash', command: /x/ }}, {PASS})
        on('tool.call', {{ tool: options.tool }}, () => ({{ deny: 'no' }}))"""
    )
    assert source.hooks[1].matcher == {"tool": Computed("options.tool")}
    candidates = HookIndex(source.hooks).candidates
    assert not any(hook.gating for hook in candidates("tool.call", {"tool": "Bash", "command": Regex("x")}))
    assert any(hook.gating for hook in candidates("tool.call", {"tool": "Read"}))
    assert candidates("tool.check", None) == []


def test_literals_are_unescaped_and_leave_out_imports_and_types(read):
    before = r"import type { A } from './a'; type T = 'type'; const R = [/a\s/i, new RegExp('b+', 'm')]"
    strings, regexes, *_ = literals_in(read({"register.ts": hooking(r"'\x41\u00e9\ud83d\ude00\''", before)}))
    assert set(strings) == {"b+", "m", "tool.call", "Aé😀'"}
    assert regexes == (Regex(r"a\s", "i"), Regex("b+", "m"))


@pytest.mark.parametrize(
    ("event", "loads"), [("session.teleport", True), ("tool.cal", False), ("tool", False)]
)
def test_a_newer_release_may_have_an_unlisted_event_but_not_a_misspelt_one(read, event, loads):
    source = read(
        {"register.js": f"export function register(on) {{ on('{event}', ($, e, next) => next(e)) }}"}
    )
    first = Since.UNLISTED_EVENTS
    assert source.refusals_on(first._replace(patch=first.patch - 1))
    assert (not source.refusals_on(first)) == loads
