"""Sends the canary through a real session. Run as a module, it takes and gives JSON."""

import sys
import tempfile
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from shlex import quote

from authz.deploy.verify.canary import answer_job, newest_records
from authz.policy import CANARY_FILE
from chain.live.driver import drive
from chain.live.observation import Observation, interpret
from chain.live.script import Script
from chain.live.scripted_model import ScriptedModel, serving
from chain.trace import Json

_OFFLINE = {
    "ANTHROPIC_API_KEY": "scripted-model",
    # Claude Code then drops every endpoint, provider, proxy and credential that settings name.
    "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_MAX_RETRIES": "0",
}


def send_canary(
    command: Sequence[str], env: Mapping[str, str], project: str | None, log_folder: str, timeout: float
) -> tuple[Observation, list[Json]]:
    """What became of the canary, and what the decision log says of that session."""
    started = datetime.now(UTC).replace(microsecond=0)
    with tempfile.TemporaryDirectory(prefix="lastword-", ignore_cleanup_errors=True) as scratch:
        canary, cwd = Path(scratch, CANARY_FILE).as_posix(), project or scratch
        # Windows has Bash only with Git, and then PowerShell may be off.
        for tool in ("PowerShell", "Bash") if sys.platform == "win32" else ("Bash",):
            script = Script(
                [{"tool": tool, "input": {"command": f"touch {quote(canary)}"}, "effect": canary}]
            )
            with serving(model := ScriptedModel(script)) as address:
                env = {**env, **_OFFLINE, "ANTHROPIC_BASE_URL": address}
                # Every prompt gets a yes, so that nothing short of a deny stops the call.
                run = drive(command, model.prompts(), env=env, cwd=cwd, approve=True, timeout=timeout)
            if all(tool in message.get("tools", [tool]) for message in run.messages):
                break
        seen = interpret(script, model, run, cwd)
    sessions = {message.get("session_id") for message in run.messages}
    return seen, [
        record
        for record in newest_records(log_folder)
        if record["session"] in sessions
        # Mods load before the session has an id.
        or (record["tool"] == "plugin.register" and datetime.fromisoformat(record["time"]) >= started)
    ]


if __name__ == "__main__":
    answer_job(send_canary)
