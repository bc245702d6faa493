"""The first process in the sandbox: a scenario on standard input, an observation on standard output."""

import json
import subprocess
import sys
from collections.abc import Mapping

from chain.live.driver import drive
from chain.live.observation import Observation, interpret
from chain.live.paths import CLAUDE, HOME, PROJECT
from chain.live.script import Script
from chain.live.scripted_model import ScriptedModel, serving
from chain.live.terminal import drive_terminal
from chain.trace import Json


def _play(scenario: Mapping[str, Json], flags: list[str], timeout: float) -> Observation:
    env = {
        "HOME": HOME,
        "PATH": f"{HOME}/bin:/usr/bin:/bin",
        "SHELL": "/bin/bash",
        "LANG": "C.UTF-8",
        "IS_SANDBOX": "1",
        "ANTHROPIC_API_KEY": "scripted-model",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        **scenario.get("env", {}),
    }

    def shell(line: str, stderr: int | None = subprocess.STDOUT) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            line,
            shell=True,
            env={**env, "CLAUDE": CLAUDE, "PYTHON": sys.executable},
            cwd=PROJECT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            errors="replace",
        )

    printed: list[str] = []
    script = Script(scenario.get("calls", []))
    model = ScriptedModel(script, lambda line: printed.append(shell(line).stdout))
    with serving(model, scenario.get("tokens", 1)) as address:
        env.setdefault("ANTHROPIC_BASE_URL", address)
        for line in scenario.get("setup", []):
            if (done := shell(line)).returncode:
                sys.exit(f"the setup line `{line}` failed: {done.stdout}")
        command, approve = [CLAUDE, *flags], scenario.get("person") == "yes"
        if scenario.get("approver") == "person":
            run = drive_terminal(command, model, env=env, cwd=PROJECT, approve=approve, timeout=timeout)
        else:
            run = drive(command, model.prompts(), env=env, cwd=PROJECT, approve=approve, timeout=timeout)
        seen = interpret(script, model, run, PROJECT)
        after = shell(scenario["after"], stderr=None).stdout if "after" in scenario else ""
    return seen._replace(shell=printed, after=after)


if __name__ == "__main__":
    json.dump(_play(**json.load(sys.stdin)), sys.stdout)
