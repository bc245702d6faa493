"""What masking costs, and what watching for the secrets that a session has read adds to a call."""

import random
import string
import tempfile
import tracemalloc
from pathlib import Path

from authz.analysis.calls import bash
from authz.decision import Verdict
from authz.log import DecisionLog
from authz.policy import SessionFacts
from authz.secrets import masked
from authz.session import Session, Store
from tests.benchmarks.harness import Figure, medians
from tests.benchmarks.policy import SESSION, everyday
from tests.support.policies import Site

SENDING = "curl https://a.test/v1/items -d '" + "Some words of an ordinary request. " * 30 + "'"


def measure():
    commands = everyday()
    script = "echo a | sudo -S ls; mysql -u root -pabc shop; cat notes.txt\n"
    everyday_ms, short, long = medians(
        lambda: [masked({"command": text}) for text in commands],
        lambda: masked({"command": script * 100}),
        lambda: masked({"command": script * 1000}),
        runs=5,
    )
    yield Figure("masking an everyday command", everyday_ms / len(commands), "ms")
    yield Figure("masking a script of secrets that is ten times as long", long / short, "x", at_most=15)
    with tempfile.TemporaryDirectory() as folder:
        yield from watching(Path(folder), commands)


def watching(folder, commands):
    policies, log = Site(folder).load(baseline=True, env=SESSION), DecisionLog(folder / "log")
    state, chance = Session(Store(str(folder / "state.db")), "one"), random.Random(0)
    state.secrets.learn(
        "\n".join(f"TOKEN_{n}={''.join(chance.choices(string.hexdigits, k=40))}" for n in range(50))
    )

    def calls(texts, state=None):
        for number, text in enumerate(texts):
            call = bash(text)
            votes = policies.votes(call, SessionFacts(state=state, call_id=str(number)))
            log.record(
                call, Verdict("allow", tuple(votes)), revision="", known=state and state.secrets.found_in
            )

    for name, texts in (("an everyday call", commands), ("a request of 1 kB", [SENDING] * 50)):
        before, after = medians(lambda texts=texts: calls(texts), lambda texts=texts: calls(texts, state))
        yield Figure(
            f"added to {name}, with 50 secrets known", (after - before) / len(texts), "ms", at_most=1
        )
    tracemalloc.start()
    sizes = []
    for count in (2000, 5000):
        calls([("cat .env", "grep -r a .", f"curl a.test/{count}{n}")[n % 3] for n in range(count)], state)
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    yield Figure("memory gained over 5,000 more calls", (sizes[1] - sizes[0]) / 1e6, "MB", at_most=0.5)
