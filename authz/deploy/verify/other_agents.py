"""`verify` for pi and Codex: the canary goes through the real agent, and the deployment must be whole."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from authz.agents.adapter import Adapter
from authz.agents.wording import SEAT_VOICE
from authz.deploy import agents
from authz.deploy.plan import Notice
from authz.deploy.target import Target
from authz.deploy.verify.canary import Canary
from authz.deploy.verify.failures import canary_failure, redeploy
from authz.deploy.verify.trial import run_probe


class Proof(NamedTuple):
    canary: Canary
    #: Whether the session ran with no network at all.
    isolated: bool
    failure: Notice | None
    warnings: list[Notice]


def prove(target: Target, adapter: Adapter, program: str) -> Proof:
    job = {"agent": adapter.name, "program": program}
    reply, isolated = run_probe(
        target.machine, "authz.deploy.verify.agent_probe", job, program, binds=needed_by(program)
    )
    canary, config = Canary(*reply[0]), agents.config_of(target, adapter.name)
    caveats = adapter.caveats(target.machine, config) if config else ()
    failure = next(_failures(target, adapter, canary, reply[1]), None)
    warnings = [agents.notice_of(each) for each in caveats if not failure or each.id != failure.id]
    return Proof(canary, isolated, failure, warnings)


def needed_by(program: str) -> list[str]:
    """What a sandbox must show of this machine for a program from npm to run."""
    real, node = Path(program).resolve(), shutil.which("node")
    packages = [folder for folder in real.parents if folder.name == "node_modules"]
    folders = [*packages[-1:], Path(program).parent, *([Path(node).resolve().parents[1]] if node else [])]
    return [os.fspath(folder) for folder in folders if len(folder.parts) > 2]


def _failures(target: Target, adapter: Adapter, canary: Canary, version: str) -> Iterator[Notice]:
    fix, not_ours = redeploy(target, adapter.name), None
    if old := adapter.too_old(version):
        yield agents.notice_of(old)
    if SEAT_VOICE not in (canary.told or ""):
        message = f"lastword did not stop the canary. {adapter.title} said: {canary.quote}"
        not_ours = Notice("canary-ran", message, fix)
    if failure := canary_failure(canary, target, adapter.name, not_ours):
        yield failure
    for problem in agents.problems(target, adapter.name):
        yield Notice("deployment-changed", problem, fix)
