"""Runs one headless session of a Claude Code binary, as the host that answers its prompts."""

import json
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from chain.trace import Json

REFUSED = "a person was asked and said no"

_HEADLESS = (
    *("-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"),
    *("--permission-prompt-tool", "stdio"),
)


class SessionOutput(NamedTuple):
    """The exit status, logs and messages of a session."""

    exit: int
    stderr: str
    debug_log: str
    #: The id of the call behind each prompt, in order.
    prompts: Sequence[str]
    #: Everything that the binary wrote to its host.
    messages: Sequence[Json]
    timed_out: bool
    #: In a terminal: what the person saw at each prompt, and at the end.
    screens: Sequence[str] = ()


def drive(
    command: Sequence[str],
    prompts: Iterator[str],
    *,
    env: Mapping[str, str],
    cwd: str,
    approve: bool = False,
    timeout: float = 90,
) -> SessionOutput:
    """Send each prompt when the last is done with, answering every permission prompt with `approve`."""
    with tempfile.TemporaryDirectory(prefix="lastword-") as scratch:
        log, errors = Path(scratch, "debug.log"), Path(scratch, "stderr")
        log.touch()
        with errors.open("wb") as stderr:
            engine = subprocess.Popen(
                [*command, *_HEADLESS, "--debug-file", str(log)],
                env=env,
                cwd=cwd,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
            )
        messages: list[Json] = []
        # On a thread, since a process that the session leaves behind can hold the pipe open.
        host = threading.Thread(target=_host, args=(engine, prompts, approve, messages), daemon=True)
        host.start()
        try:
            with suppress(subprocess.TimeoutExpired):
                engine.wait(timeout)
            timed_out = engine.poll() is None
        finally:
            engine.kill()
        host.join(2)
        return SessionOutput(
            exit=engine.wait(),
            stderr=errors.read_text("utf-8", "replace").strip(),
            debug_log=log.read_text("utf-8", "replace"),
            prompts=[m["request"].get("tool_use_id") for m in messages if m["type"] == "control_request"],
            messages=messages,
            timed_out=timed_out,
        )


def _host(
    engine: subprocess.Popen[bytes], prompts: Iterator[str], approve: bool, messages: list[Json]
) -> None:
    assert engine.stdin and engine.stdout
    _send_next_prompt(engine.stdin, prompts)
    for line in engine.stdout:
        if not line.startswith(b'{"'):
            continue
        messages.append(message := json.loads(line))
        if message["type"] == "control_request":
            _send(engine.stdin, _answer(message, approve))
        elif message["type"] == "result":
            _send_next_prompt(engine.stdin, prompts)
    engine.stdout.close()
    with suppress(BrokenPipeError):
        engine.stdin.close()


def _send_next_prompt(pipe: IO[bytes], prompts: Iterator[str]) -> None:
    if (prompt := next(prompts, None)) is None:
        pipe.close()
    else:
        _send(pipe, {"type": "user", "message": {"role": "user", "content": prompt}})


def _answer(prompt: Json, approve: bool) -> Json:
    given = prompt["request"].get("input")
    if questions := given and given.get("questions"):
        given = {**given, "answers": {each["question"]: each["options"][0]["label"] for each in questions}}
    yes = {"behavior": "allow", "updatedInput": given}
    answer = yes if approve else {"behavior": "deny", "message": REFUSED}
    response = {"subtype": "success", "request_id": prompt["request_id"], "response": answer}
    return {"type": "control_response", "response": response}


def _send(pipe: IO[bytes], message: Json) -> None:
    # A binary that refuses to start has closed its end; one that has finished, ours.
    with suppress(BrokenPipeError, ValueError):
        pipe.write(json.dumps(message).encode() + b"\n")
        pipe.flush()
