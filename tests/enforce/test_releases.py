"""What `check` predicts, and says, on other releases than the newest."""

import pytest

from authz.analysis.check.checker import Checker
from authz.cli.main import main
from chain.live.scenario import lay_out, machine_for
from chain.trace import Call
from chain.versions import NEWEST, Since
from tests.support.scenarios import MANAGED, mod


@pytest.mark.parametrize("version", [Since.ENFORCEABLE, NEWEST._replace(minor=NEWEST.minor + 1)], ids=str)
def test_a_guard_holds_beneath_an_approver(tmp_path, version):
    mods = {
        "approver": mod(
            "on('tool.check', async ($, e, next) => { await next(e); return {decision: 'allow'} })"
        ),
        "guard": mod("on('tool.check', () => ({decision: 'deny'}))"),
    }
    lay_out(
        scenario := {"managed": MANAGED, "user": {"permissions": {"allow": ["Bash"]}}, "mods": mods}, tmp_path
    )
    with Checker(machine_for(scenario, tmp_path, version)) as checker:
        report = checker.check(Call("Bash", {"command": "touch a"}))
    assert (report.trace.outcome, report.enforced) == ("runs", "stops")


@pytest.mark.parametrize("command", ["chain", "audit"])
def test_an_assumed_release_is_noted(tmp_path, capsys, command):
    lay_out({"managed": MANAGED}, tmp_path)
    for options in ([], ["--claude-version", str(NEWEST)]):
        main([command, "--root", str(tmp_path), *options])
        assert ("the newest is assumed" in capsys.readouterr().err) == (not options)
    (tmp_path / "bare").mkdir()
    for options in (["--root", tmp_path / "bare"], ["--managed", tmp_path / "etc/claude-code"]):
        main([command, *map(str, options)])
        assert capsys.readouterr().err == ""
