"""`verify` for pi and Codex: the canary goes through the real agent, and the deployment must be whole."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from authz.agents.adapter import Adapter
from authz.agents.config import Config
from authz.deploy import agents
from authz.deploy.agent_probe import Canary
from authz.deploy.plan import Notice
from authz.deploy.target import Target
from authz.deploy.trial import deniers, run_probe
from authz.policy import CANARY_ID

_MAX_QUOTE = 400


class Proof(NamedTuple):
    canary: Canary
    #: Whether the session ran with no network at all.
    isolated: bool
    failure: Notice | None
    warnings: list[Notice]


def prove(target: Target, adapter: Adapter, program: str) -> Proof:
    job = {"agent": adapter.name, "program": program}
    reply, isolated = run_probe(
        target.machine, "authz.deploy.agent_probe", job, program, binds=needed_by(program)
    )
    canary, config = Canary(*reply), agents.config_of(target, adapter.name)
    caveats = adapter.caveats(target.machine, config) if config else ()
    failure = next(_failures(target, adapter, canary), None)
    warnings = [agents.notice_of(each) for each in caveats if not failure or each.id != failure.id]
    return Proof(canary, isolated, failure, warnings)


def needed_by(program: str) -> list[str]:
    """What a sandbox must show of this machine for a program from npm to run."""
    real, node = Path(program).resolve(), shutil.which("node")
    packages = [folder for folder in real.parents if folder.name == "node_modules"]
    folders = [*packages[-1:], Path(program).parent, *([Path(node).resolve().parents[1]] if node else [])]
    return [os.fspath(folder) for folder in folders if len(folder.parts) > 2]


def _failures(target: Target, adapter: Adapter, canary: Canary) -> Iterator[Notice]:
    fix = f"Run `{Config(target.is_managed).repair(target.machine.os == 'windows', adapter.name)}`."
    denials = [record for record in canary.records if CANARY_ID in deniers(record)]
    quote = (canary.told or canary.output).strip()[-_MAX_QUOTE:]
    if old := adapter.too_old(canary.version):
        yield agents.notice_of(old)
    elif any(not record.get("imposed") for record in denials):
        yield Notice("observing", "lastword logged a deny, but is deployed with --observe.", fix)
    elif canary.told is None and not canary.ran:
        message = f"{adapter.title} never finished the canary call: {quote}"
        yield Notice("nothing-ran", message, "Fix that, and run verify again.")
    elif canary.ran or "lastword: " not in (canary.told or ""):
        yield Notice("canary-ran", f"lastword did not stop the canary. {adapter.title} said: {quote}", fix)
    elif f"[{CANARY_ID}]" not in (canary.told or "") or any(deniers(r) != {CANARY_ID} for r in denials):
        yield Notice("lastword-failing", f"lastword stops more than the canary: {quote}", fix)
    elif not denials:
        message = "The canary was stopped in lastword's name, but the decision log has no record of it."
        yield Notice(
            "not-logged", message, "Check that the log's folder can be written, and the disk has room."
        )
    for problem in agents.problems(target, adapter.name):
        yield Notice("deployment-changed", problem, fix)
