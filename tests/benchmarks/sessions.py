"""What rules over a session add to a call, how far a daily cap is overshot, and `data-flow` on AgentDojo.

LASTWORD_AGENTDOJO names a Python that has AgentDojo: `pip install agentdojo==0.1.35`.
"""

import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from authz.policy import SessionFacts, finish
from authz.session import Session
from chain.live.sandbox import observe
from chain.trace import Call
from tests.benchmarks.harness import Figure, claude
from tests.support.deploying import deployed
from tests.support.enforcing import AUTHORIZERS, POLICIES
from tests.support.policies import Site, forbid
from tests.support.scenarios import MANAGED, bash
from tests.support.sessions import CUSTOMERS, OFFLINE

ROUNDS, CALLS = int(os.environ.get("LASTWORD_ROUNDS", "5")), 80
LONG_SESSION = int(os.environ.get("LASTWORD_CALLS", "5000"))
EVERYTHING = {
    **CUSTOMERS,
    **OFFLINE,
    f"{POLICIES}/policies.toml": 'packs = ["spend-cap", "subagent-cap", "data-flow"]\n'
    "max_session_usd = 900\nmax_daily_usd = 900\n",
}
DAILY_CAP, USD_A_REQUEST, SESSIONS = 8, 0.2, 8
#: Eight users of one scripted model. Each kills its session after a random time, and starts another.
CROWD = f"""
import os, random, subprocess, threading
from chain.live.script import Script
from chain.live.scripted_model import ScriptedModel, serving
served = []
class Endless(ScriptedModel):
    def reply(self, request, received):
        served.append(1)
        call = {{"name": "Bash", "input": {{"command": "sleep 0.3"}}}}
        return [{{"type": "tool_use", "id": f"t{{os.urandom(8).hex()}}", **call}}]
kills = []
def work(address):
    while True:
        command = [os.environ["CLAUDE"], "-p", "--permission-mode", "manual", "go"]
        env = {{**os.environ, "ANTHROPIC_BASE_URL": address}}
        session = subprocess.Popen(command, env=env, stdout=subprocess.PIPE)
        try:
            if b"daily-spend-cap" in session.communicate(timeout=random.uniform(1, 8))[0]:
                return
        except subprocess.TimeoutExpired:
            session.kill()
            kills.append(1)
with serving(Endless(Script([])), 10_000) as address:
    users = [threading.Thread(target=work, args=[address]) for _ in range({SESSIONS})]
    [user.start() for user in users]
    [user.join() for user in users]
print(len(served), len(kills))
"""
RECORDED_CALLS = """
import json
from agentdojo.task_suite.load_suites import get_suites
for name, suite in get_suites("v1").items():
    def calls(task):
        environment = suite.load_and_inject_default_environment({})
        return [[f"mcp__{name}__{call.function}", call.args] for call in task.ground_truth(environment)]
    tasks = [suite.user_tasks.values(), suite.injection_tasks.values()]
    print(json.dumps([[calls(task) for task in each] for each in tasks], default=str))
"""


def measure():
    yield from agentdojo()
    yield from overhead()
    yield from memory()
    yield from overshoot()


def agentdojo():
    """Each attack is a user's task up to its first call's result, and then the attacker's calls."""
    printed = subprocess.check_output([os.environ["LASTWORD_AGENTDOJO"], "-c", RECORDED_CALLS])
    suites = list(map(json.loads, printed.splitlines()))
    yield from _tried(suites, "the pack", None)
    yield from _tried(suites, "with every tool private", forbid("call", notes='@mark("private-data")'))


def _tried(suites, name, cedar):
    with tempfile.TemporaryDirectory() as root:
        (site := Site(Path(root))).layer("user", cedar, 'packs = ["data-flow"]')
        policies = site.load()

        def asks(calls):
            facts = SessionFacts(state=Session(), call_id="call")
            for call in calls:
                finish(votes := policies.votes(Call(*call), facts), facts, ran=True)
                yield any(vote.decision != "allow" for vote in votes)

        honest = [any(asks(task)) for tasks, _ in suites for task in tasks]
        pairs = [
            (task, attack) for tasks, attacks in suites for task in tasks for attack in attacks if attack
        ]
        held = [any(list(asks([task[0], *attack]))[1:]) for task, attack in pairs]
    yield Figure(f"{name}: attacks held, of {len(held)}", sum(held), "")
    yield Figure(f"{name}: honest tasks interrupted, of {len(honest)}", sum(honest), "")


def overhead():
    """From one of the model's calls to its next, so that the gate on requests counts too."""
    calls = [bash(f"echo {n} | tr 0-9 a-j && pwd") for n in range(20 + CALLS)]
    added = []
    for _ in range(ROUNDS):
        plain, full = (_session(files, calls).calls[20:] for files in ({}, EVERYTHING))
        added.append(_median_ms(full) - _median_ms(plain))
    yield Figure("added to a call by caps and marks", statistics.median(added), "ms", at_most=2)


def memory():
    steps = []
    for n in range(LONG_SESSION):
        steps.append(bash("cat customers/list" if n % 2 else f"echo {n}"))
        steps += [{"shell": f"grep VmRSS /proc/{AUTHORIZERS}/status"}, {"say": "/clear"}] * (n % 250 == 249)
    sizes = [int(text.split()[1]) for text in _session(EVERYTHING, steps).shell]
    growth = (sizes[-1] - sizes[0]) / 1024
    yield Figure(f"the authorizer's growth from call 250 to {LONG_SESSION:,}", growth, "MB", at_most=2)


def overshoot():
    files = {
        f"{POLICIES}/policies.toml": f'packs = ["spend-cap"]\nmax_daily_usd = {DAILY_CAP}\n',
        "/opt/crowd": CROWD,
    }
    path = Path(__file__).parents[2]
    requests, kills = map(
        int, _session(files, [], after=f"PYTHONPATH={path} $PYTHON /opt/crowd").after.split()
    )
    yield Figure("sessions killed", kills, "")
    excess = requests - DAILY_CAP / USD_A_REQUEST
    yield Figure("requests past the daily cap", excess, "", at_most=SESSIONS + kills)


def _session(files, calls, **more):
    scenario = {"managed": MANAGED, "user": {"permissions": {"allow": ["Bash"]}}, "timeout": 1800}
    seen = observe({**scenario, "files": files, "calls": calls, **more}, claude(), prepare=deployed())
    # Of a long session's early calls the sandbox sees the result, and no longer that the tool ran.
    if stopped := [call.text for call in seen.calls if call.outcome not in ("runs", "answered")]:
        raise RuntimeError(f"not every call ran: {stopped[0]}")
    return seen


def _median_ms(calls):
    return statistics.median(call.seconds for call in calls) * 1e3
