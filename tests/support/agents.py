"""Real sessions of pi and Codex in the sandbox. Run as a module, this is the part inside it."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from authz.agents.adapters import ADAPTERS
from authz.deploy.verify.agent_probe import play
from authz.deploy.verify.other_agents import needed_by
from authz.log import read_log
from chain.live.paths import HOME, PROJECT
from chain.live.sandbox import run_inside
from chain.live.scenario import lay_out
from tests.support.deploying import deploy

#: In the sandbox already, Codex could not start its own.
_UNCONFINED = {f"{HOME}/.codex/config.toml": 'sandbox_mode = "danger-full-access"\n'}


class Seen(NamedTuple):
    told: list
    times: list
    output: str
    after: str
    #: The names in the project afterwards.
    made: set
    log: list


def program_of(agent):
    """LASTWORD_AGENTS names the prefix in which npm has installed both. pi needs Node.js 22 on the PATH."""
    program = Path(os.environ.get("LASTWORD_AGENTS", ""), "node_modules/.bin", agent).absolute()
    assert program.is_file(), "LASTWORD_AGENTS must name a folder with pi and Codex"
    return str(program)


def shell(agent, *commands):
    tool, field = ADAPTERS[agent].shell_tool
    return [(tool, {field: command}) for command in commands]


def machine(root, agent, files=None, options=()):
    """Lay out a machine and deploy on it, unless `options` is None."""
    lay_out({"files": {**_UNCONFINED, **(files or {})}}, root)
    if options is not None:
        report = deploy(root, "--agent", agent, "--apply", *options)
        assert report["exit"] == 0, report.get("refusals")


def session(root, agent, calls, before="", after=""):
    program = program_of(agent)
    env = {"HOME": HOME, "PATH": f"{HOME}/bin:{os.environ['PATH']}", "SHELL": "/bin/bash"}
    job = {"agent": agent, "program": program, "calls": calls, "env": env, "before": before, "after": after}
    reply = run_inside(root, program, __name__, job, timeout=240, binds=needed_by(program))
    folder = root / HOME[1:] / ".claude/lastword/log"
    made = {path.name for path in (root / PROJECT[1:]).iterdir()}
    return Seen(*reply, made, list(read_log(folder)) if folder.is_dir() else [])


def _inside(agent, program, calls, env, before, after):
    def run(line, check):
        return subprocess.run(
            line, shell=True, env=env, cwd=PROJECT, check=check, text=True, stdout=-1
        ).stdout

    run(before, True)
    played = (
        play(ADAPTERS[agent], program, calls, env, PROJECT, 200, keeps_transcript=True)
        if calls
        else [[], [], ""]
    )
    return [*played, run(after, False)]


if __name__ == "__main__":
    json.dump(_inside(**json.load(sys.stdin)), sys.stdout)
