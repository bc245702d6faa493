import random

import pytest

from authz.analysis.audit.context import Context
from authz.analysis.audit.registry import run_audits
from authz.analysis.audit.rule_calls import calls_for
from authz.analysis.audit.rules.evasions import spellings_for
from authz.analysis.calls import bash
from authz.analysis.fleet.format import read_snapshot
from authz.analysis.fleet.member import FleetContext, Shared
from authz.analysis.fleet.restore import CodeStore
from authz.analysis.fleet.reuse import Footprint, Results
from chain.machine import Machine
from chain.mods.host import Host
from chain.permissions import Permissions
from chain.settings.documents import Document, Rule
from chain.settings.layers import load_settings
from tests.support.fleets import MANAGED, own_settings, write_fleet

#: Each changes a finding that the machine before it has.
TELLING = [
    {},
    {"permissions": {"allow": ["Bash(bash:*)"]}},
    {"permissions": {"deny": ["Bash(git *)", "Bash(npm test)"]}},
    {"permissions": {"allow": ["Read(a)"], "deny": ["Bash(npm test)"], "ask": ["Bash(make lint)"]}},
    {"permissions": {"deny": ["Bash"]}},
    {"permissions": {"defaultMode": "dontAsk"}},
    {"sandbox": {"enabled": True, "autoAllowBashIfSandboxed": True}},
]


@pytest.mark.parametrize("managed", [MANAGED, None], ids=["managed", "unmanaged"])
def test_a_machine_in_a_fleet_has_the_findings_that_it_has_alone(managed, tmp_path):
    paths = write_fleet(tmp_path, [*TELLING, *map(own_settings, range(3))], managed)
    store, distinct = CodeStore(), set()
    with store, Host() as host:
        shared = Shared(host, Results())
        for snapshot in map(read_snapshot, paths):
            with FleetContext(store.machine(snapshot.machine), snapshot, shared) as member:
                together = run_audits(member)
            with Context(store.machine(snapshot.machine)) as context:
                context.host = host
                assert together == run_audits(context)
            distinct.add(tuple(finding.message for finding in together))
    assert len(distinct) >= len(TELLING) - 2


RULES = [
    *("Bash(rm -rf *)", "Bash(rm:*)", "Bash(r*)", "Bash(*push*)", "Bash(git * main)", "Bash(curl * | sh)"),
    *("Bash(echo 'a b')", "Bash(ls)", "Bash(bash -c *)", "Bash(cat *.en*)", "Bash(*)", "Bash(timeout:5)"),
    *("Read(.env)", "Read(~/.ssh/**)", "Read(//**/*.PEM)", "Read(./a?c)", "Read(../up/**)", "Read([ab].txt)"),
    *("Read(//home/user/**)", "Read(secrets/)", "Read", "Edit(src/**)", "Edit(/gen/*.js)", "Edit", "Write"),
    *("WebFetch(domain:*.a.example)", "WebFetch(domain:B.example)", "WebFetch", "WebSearch", "Agent(Plan)"),
    *("Task", "Skill(x)", "mcp__git", "mcp__git__push", "mcp__*", "Web*"),
]


def test_a_rule_that_is_passed_over_has_no_say_in_the_call():
    machine = Machine.describe(empty=True)
    settings, rules = (
        load_settings(machine),
        [Rule("deny", text, "user", Document("user", ""), 0) for text in RULES],
    )
    calls = [
        call for rule in rules if "*" not in rule.text.partition("(")[0] for call in calls_for(rule, machine)
    ]
    spelled = (spellings_for(rule, machine) for rule in rules)
    others = [bash(command) for each in spelled if each for _, command in each.others]
    calls += random.Random(0).sample(others, 60)
    bare, passed_over = Permissions(machine, settings), 0
    expected = [(call, Footprint([call], machine.project), bare.check(call)) for call in calls]
    for rule in (each._replace(decision=decision) for each in rules for decision in ("deny", "allow")):
        permissions = Permissions(machine, settings._replace(rules=(rule,)))
        for call, footprint, checked in expected:
            if not footprint.may_match(rule.text):
                passed_over += 1
                assert permissions.check(call) == checked, (rule.text, call)
    assert passed_over > len(calls) * len(rules)
