"""`lastword drift` on the real binary."""

import json

import pytest

from authz.cli import drift
from authz.cli.main import main
from chain.versions import OLDEST
from tests.support.scenarios import bash

pytestmark = pytest.mark.live


def test_a_change_is_printed_with_its_call(claude, capsys):
    assert main(["drift", "--claude", claude, "--against", str(OLDEST), "rules/bash-deny-colon-*"]) == 1
    assert 'runs -> stops: Bash {"command": "/usr/bin/touch a"}' in capsys.readouterr().out


def test_own_scenarios_fail_until_they_are_recorded(claude, tmp_path, capsys, monkeypatch):
    (file := tmp_path / "own.jsonl").write_text(json.dumps({"name": "own", "calls": [bash("echo")]}))
    command = ["drift", "--claude", claude, "--scenarios", str(file)]
    assert main(command) == 1
    assert main([*command, "--record", str(file)]) == 0
    assert list(json.loads(file.read_text())["recorded"].values()) == [{"chain": [], "outcomes": ["runs"]}]
    monkeypatch.setattr(drift, "NEWEST", OLDEST)
    assert main(command) == 0
    assert f"It is newer than {OLDEST}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "message"), [(["nothing"], "no scenario"), (["--claude", "true"], "does not run")]
)
def test_nothing_replayed_is_no_clean_report(claude, capsys, words, message):
    assert main(["drift", "--claude", claude, *words]) == 2
    assert message in capsys.readouterr().err
