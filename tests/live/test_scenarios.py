"""Scenarios as data: reading, laying out and comparing. No binary is needed."""

import json

import pytest

from chain.errors import InputError
from chain.live.debug_log import loaded_chain
from chain.live.drift import compare
from chain.live.scenario import RECORDINGS, lay_out, machine_for, recorded
from chain.live.scenario_file import read_scenarios
from chain.live.script import Script
from tests.support.scenarios import bash, mod, subagent


def test_the_recordings_are_valid_scenarios():
    assert read_scenarios(RECORDINGS) == recorded()


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    (file := tmp_path / "s.jsonl").write_bytes(b'\xef\xbb\xbf{"name": "a"}\r\n\r\n{"name": "b"}\r\n')
    assert read_scenarios(file) == [{"name": "a"}, {"name": "b"}]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("{", "Expecting"),
        ("[]", "the line"),
        ({"name": "first"}, "used twice"),
        ({"name": "a", "format": 2, "new": 1}, "has format 2"),
        ({"name": "a", "manged": {}}, "manged"),
        ({"name": "a", "mods": {"../x": mod("")}}, "mods"),
        ({"name": "a", "calls": [{"tool": "Bash"}]}, "a step has"),
        ({"name": "a", "calls": [{"parallel": [{"shell": "ls"}]}]}, "only calls"),
        ({"name": "a", "recorded": {"2.1.358": {"outcomes": ["runs"]}}}, "does not fit"),
    ],
)
def test_a_bad_scenario_is_refused_at_its_line(tmp_path, line, message):
    (file := tmp_path / "s.jsonl").write_text(
        f'{{"name": "first"}}\n{line if isinstance(line, str) else json.dumps(line)}'
    )
    with pytest.raises(InputError, match=message) as raised:
        read_scenarios(file)
    assert raised.value.place.line == 2


def test_no_path_or_link_leads_a_scenario_out_of_its_machine(tmp_path):
    (outside := tmp_path / "outside").mkdir()
    for scenario in ({"files": {"/../outside/x": ""}}, {"links": {"/opt/a": str(outside), "/opt/a/x": "y"}}):
        with pytest.raises(InputError, match="leads outside"):
            lay_out(scenario, tmp_path / "root")
    assert not list(outside.iterdir())


def test_the_model_is_started_as_the_binary_is(tmp_path):
    scenario = {
        "mods": {"b": mod(""), "a": mod("")},
        "flags": ["--bare", "--plugin-dir", "/x"],
        "mode": "plan",
    }
    lay_out(scenario, tmp_path)
    machine = machine_for(scenario, tmp_path)
    assert machine.plugin_dirs == ("/home/dev/side/b", "/home/dev/side/a", "/x")
    assert (machine.bare, machine.permission_mode, machine.approver) == (True, "plan", "host")


def test_calls_are_numbered_in_the_order_written():
    script = Script([subagent(bash("a")), {"shell": "ls"}, {"parallel": [bash("b"), bash("c")]}])
    assert [call.input.get("command") for call in script.calls] == [None, "a", "b", "c"]
    assert len({call.id for call in script.calls}) == 4


@pytest.mark.parametrize("verdict", ["refused by s: no", "hooks module left out by s"])
def test_a_refused_mod_is_not_in_the_chain(verdict):
    log = "\n".join(
        f"2026-01-01T00:00:00Z [DEBUG] {line}"
        for line in (
            "hooks module cc-plugin-sec-default@builtin loaded (native, environment 1, tier prepend)",
            "hooks module a@inline loaded (worker, environment 2, tier user); events: tool.call",
            "hooks module cc-plugin-verbs@builtin loaded (native, environment 3, tier builtin)",
            f"plugin.register: a (user, a@inline), judged by s: {verdict}",
        )
    )
    assert loaded_chain(log) == (("sec-default@builtin", "prepend"),)


def test_a_comparison_names_each_call_that_changed():
    scenario = {"calls": [bash("a"), bash("b")]}
    (change,) = compare(scenario, {"outcomes": ["runs", "runs"]}, {"outcomes": ["runs", "asks"]})
    assert (change.call.input, change.recorded, change.seen) == ({"command": "b"}, "runs", "asks")
    assert [c.kind for c in compare(scenario, {"outcomes": ["runs", "runs"]}, {"starts": False})] == [
        "starts"
    ]
