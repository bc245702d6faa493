"""Runs one interactive session of a Claude Code binary in tmux, as the person who answers its prompts."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from chain.live.driver import SessionOutput
from chain.live.scripted_model import ScriptedModel

_DIALOG = re.compile(r"^\W*(1\. )?Yes\b", re.MULTILINE)
_POLL_SECONDS = 0.1
#: A dialog ignores the keys that come as it opens.
_READING_SECONDS = 1.0


def drive_terminal(
    command: Sequence[str],
    model: ScriptedModel,
    *,
    env: Mapping[str, str],
    cwd: str,
    approve: bool = False,
    timeout: float = 90,
) -> SessionOutput:
    """Play the model's script in a trusted folder. Only for the sandbox: this rewrites ~/.claude.json."""
    if not shutil.which("tmux", path=env["PATH"]):
        sys.exit("a scenario with a person at the terminal needs `tmux`")
    _skip_first_questions(env, cwd)
    with tempfile.TemporaryDirectory(prefix="lastword-") as scratch:
        (log := Path(scratch, "debug.log")).touch()
        lines = model.prompts()
        said = next(lines)
        window = _Window(f"{scratch}/tmux", env, cwd, [*command, "--debug-file", str(log), "--", said])
        deadline = time.monotonic() + timeout
        prompts, screens = [], []
        while not model.finished and window.exit() is None and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
            # A slash command ends without a request to the model.
            if model.awaits_person or said.startswith("/"):
                time.sleep(_READING_SECONDS)
                window.press((said := next(lines), "Enter"))
            elif _DIALOG.search(window.screen()) and (call := model.awaited):
                time.sleep(_READING_SECONDS)
                # A hook may have answered meanwhile.
                if call == model.awaited and (dialog := _DIALOG.search(window.screen())):
                    prompts.append(call)
                    screens.append(dialog.string)
                    window.press(_keys_for(approve, numbered=bool(dialog[1])))
        time.sleep(_READING_SECONDS)
        status, last = window.exit(), window.screen()
        window.close()
        return SessionOutput(
            exit=status or 0,
            stderr="",
            debug_log=log.read_text("utf-8", "replace"),
            prompts=prompts,
            messages=[],
            timed_out=status is None and not model.finished,
            screens=[*screens, last],
        )


def _keys_for(yes: bool, *, numbered: bool) -> tuple[str, ...]:
    if not yes:
        return ("Escape", "go on", "Enter")  # A no ends the turn.
    return ("1",) if numbered else ("Down", "Enter")


def _skip_first_questions(env: Mapping[str, str], cwd: str) -> None:
    answers = {
        "hasCompletedOnboarding": True,
        "bypassPermissionsModeAccepted": True,
        "customApiKeyResponses": {"approved": [env["ANTHROPIC_API_KEY"][-20:]]},
        "projects": {cwd: {"hasTrustDialogAccepted": True}},
    }
    file = Path(env.get("CLAUDE_CONFIG_DIR", env["HOME"]), ".claude.json")
    file.write_text(json.dumps(answers | (json.loads(file.read_bytes()) if file.exists() else {})), "utf-8")


class _Window:
    """A tmux server of our own, with one program in it."""

    def __init__(self, socket: str, env: Mapping[str, str], cwd: str, command: Sequence[str]) -> None:
        self._socket = socket
        self._env = env
        size = ("-x", "120", "-y", "200")
        self._tmux("new-session", "-d", *size, "-c", cwd, *command, ";", "set", "remain-on-exit", "on")

    def screen(self) -> str:
        lines = self._tmux("capture-pane", "-p", "-S", "-").splitlines()
        return "\n".join(filter(None, lines))

    def exit(self) -> int | None:
        status = self._tmux("display", "-p", "#{pane_dead_status}").strip()
        return int(status) if status else None

    def press(self, keys: Sequence[str]) -> None:
        for key in keys:
            self._tmux("send-keys", key)
            time.sleep(_READING_SECONDS)

    def close(self) -> None:
        self._tmux("kill-server")

    def _tmux(self, *words: str) -> str:
        command = ["tmux", "-S", self._socket, *words]
        return subprocess.check_output(command, env=self._env, stdin=subprocess.DEVNULL, encoding="utf-8")
