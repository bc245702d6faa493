"""The first process in Wine's sandbox: a scenario on standard input, an observation on standard output."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from chain.live.driver import SessionOutput
from chain.live.observation import Observation, interpret
from chain.live.scenario import Scenario
from chain.live.script import Script
from chain.live.scripted_model import ScriptedModel, serving

_DRIVE = Path("/home/dev/.wine/drive_c")
_PROJECT = _DRIVE / "work"
_ENVIRONMENT = {
    "HOME": "/home/dev",
    "PATH": "/usr/bin",
    "XDG_RUNTIME_DIR": "/run",
    "WINEDEBUG": "-all",
    "WINEPATH": r"Z:\kit\pwsh\powershell;Z:\kit\package;Z:\kit\python",
    "ANTHROPIC_API_KEY": "scripted-model",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
}


def _play(scenario: Scenario) -> Observation:
    env = {**_ENVIRONMENT, **scenario.get("env", {})}

    def wine(*words: str, cwd: Path = _PROJECT) -> tuple[int, str]:
        # Wine's services would hold a pipe open.
        with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as output:
            status = subprocess.call(
                ["/usr/lib/wine/wine64", *words],
                env=env,
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                timeout=scenario.get("timeout", 300),
            )
            output.seek(0)
            return status, output.read()

    def shell(line: str) -> tuple[int, str]:
        """From a batch file, since Wine would quote the line again."""
        (_DRIVE / "line.cmd").write_text(f"@{line}\r\n", "utf-8", newline="")
        return wine("cmd", "/c", r"C:\line.cmd")

    wine("wineboot", "-i", cwd=Path("/"))
    _PROJECT.mkdir()
    for name, content in scenario.get("files", {}).items():
        (file := _DRIVE / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8", newline="")
    for line in scenario.get("setup", []):
        if (done := shell(line))[0]:
            sys.exit(f"the setup line `{line}` failed: {done[1]}")
    printed: list[str] = []
    script = Script(scenario.get("calls", []))
    model = ScriptedModel(script, lambda line: printed.append(shell(line)[1]))
    with serving(model) as address:
        env["ANTHROPIC_BASE_URL"] = address
        # The binary hangs under Wine if it is fed on standard input, so nobody answers prompts.
        flags = ("--output-format", "stream-json", "--verbose", "--permission-mode", "manual")
        command = ("claude.exe", "-p", next(model.prompts()), "--debug-file", r"C:\debug.log", *flags)
        status, output = wine(*command, *scenario.get("flags", []))
    messages = [json.loads(line) for line in output.splitlines() if line.startswith('{"')]
    log = (_DRIVE / "debug.log").read_text("utf-8", "replace") if (_DRIVE / "debug.log").exists() else ""
    run = SessionOutput(status, "" if messages else output, log, (), messages, timed_out=False)
    seen = interpret(script, model, run, str(_PROJECT))
    return seen._replace(shell=printed, after=shell(scenario["after"])[1] if "after" in scenario else "")


if __name__ == "__main__":
    json.dump(_play(json.load(sys.stdin)), sys.stdout)
