"""A policy decision beside one bash-and-jq hook process, and what loading and logging cost."""

import json
import sys
import tempfile
from itertools import count
from pathlib import Path

from authz.analysis.calls import bash
from authz.decision import Verdict, Vote
from authz.log import DecisionLog
from tests.benchmarks.harness import Figure, command, medians
from tests.benchmarks.shell import EVERYDAY
from tests.support.cookbook import equip
from tests.support.policies import Site, forbid

HOOK = "jq -r .tool_input.command | grep -qE 'rm -rf|git push.*--force' && exit 2; exit 0"
#: A session names its shell. Without that, each command is read both as bash and as zsh.
SESSION = {"SHELL": "/bin/bash"}
SHAPES = (
    ("run", 'resource.name == "tool{}" && resource.flags.contains("--force")'),
    ("run", 'resource == Program::"tool{}" && resource.subcommand == "push"'),
    ("run", 'resource.line like "tool{} * --prod*"'),
    ("write", 'context.program == "tool{}" && resource in Path::"."'),
)
START = "import sys, authz.analysis.calls, chain.machine as m; here = m.Machine.describe(root=sys.argv[1])"
DECIDE = "; authz.load_policies(here).votes(authz.analysis.calls.bash({!r}))"


def everyday():
    return [line.replace("⏎", "\n") for line in EVERYDAY.read_text(encoding="utf-8").split("\n")[1:-1]]


def measure():
    with tempfile.TemporaryDirectory() as folder:
        site = Site(Path(folder))
        yield from decisions(site)
        yield from cookbook(Site(Path(folder, "cookbook")))
        yield from start_up(site)
        yield from logging(site)


def deciding(policies):
    commands, serial = everyday(), count()
    # Trailing text that never repeats keeps any cache from answering.
    return lambda: [policies.votes(bash(f"{text}\n# {next(serial)}")) for text in commands]


def hook():
    event = json.dumps({"tool_name": "Bash", "tool_input": {"command": everyday()[0]}}).encode()
    return command("bash", "-c", HOOK, input=event, statuses=(0,))


def cookbook(site):
    equip(site)
    process, total = medians(hook(), deciding(site.load(baseline=True, env=SESSION)), runs=15)
    decision = total / len(everyday())
    yield Figure("a decision with the baseline and the cookbook", decision, "ms")
    yield Figure("the hook process over that decision", process / decision, "x", at_least=50)


def decisions(site):
    commands = everyday()
    others = [forbid(SHAPES[n % 4][0], SHAPES[n % 4][1].format(n), f"p{n}") for n in range(1000)]
    loaded = []
    [loading] = medians(lambda: loaded.append(site.load(*others, baseline=True, env=SESSION)), runs=1)

    process, baseline, crowded = medians(
        hook(), deciding(site.load(baseline=True, env=SESSION)), deciding(loaded[0]), runs=15
    )
    decision = baseline / len(commands)
    yield Figure("one bash-and-jq hook process", process, "ms")
    yield Figure("a decision on an unseen command, with the baseline", decision, "ms")
    yield Figure("the hook process over a decision", process / decision, "x", at_least=50)
    yield Figure("with 1,000 more policies, over the baseline alone", crowded / baseline, "x", at_most=3)
    yield Figure("loading and validating 1,000 policies", loading, "ms")


def start_up(site):
    programs = (START, START + DECIDE.format("git status"), START + DECIDE.format("git push -f"))
    bare, passed, denied = medians(
        *(command(sys.executable, "-c", p, site.root, statuses=(0,)) for p in programs)
    )
    yield Figure("start-up added by the baseline and a harmless command", passed - bare, "ms")
    yield Figure("the same for a command that Cedar must judge", denied - bare, "ms")


def logging(site):
    log, calls = DecisionLog(site.path("/log")), list(map(bash, everyday()))
    verdict = Verdict("allow", (Vote("engine", "claude-code", "allow", "Claude Code alone: runs"),))
    [total] = medians(lambda: [log.record(call, verdict, revision="r") for call in calls])
    assert log.failure is None
    yield Figure("one record of the decision log", total / len(calls), "ms")
