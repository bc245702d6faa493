"""Plays calls in a real session of pi or Codex. Run as a module, it takes and gives JSON."""

import json
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from shlex import quote
from typing import NamedTuple

from authz.agents.adapter import Adapter
from authz.agents.adapters import ADAPTERS
from authz.deploy.verify.canary import Canary, answer_job, newest_records
from authz.policy import CANARY_FILE
from chain.trace import Json


class Played(NamedTuple):
    #: What the model was told of each call. None if it was told nothing.
    told: list[str | None]
    #: When each request reached the model, in seconds.
    times: list[float]
    #: The end of what the agent printed.
    output: str


def play(
    adapter: Adapter,
    program: str,
    calls: Sequence[tuple[str, Json]],
    env: Mapping[str, str],
    cwd: str,
    timeout: float,
    *,
    keeps_transcript: bool = False,
) -> Played:
    told: dict[str, Json] = {}
    times: list[float] = []
    with (
        _model(adapter, calls, told, times) as url,
        tempfile.TemporaryDirectory(prefix="lastword-") as scratch,
        # A pipe would stay open for as long as anything that the agent started.
        tempfile.TemporaryFile("w+", errors="replace") as output,
    ):
        arguments, own = adapter.trial(url, scratch)
        arguments += [] if keeps_transcript else [adapter.no_transcript]
        streams: Json = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        try:
            subprocess.run([program, *arguments], env={**env, **own}, cwd=cwd, timeout=timeout, **streams)
        except subprocess.TimeoutExpired:
            output.write("It timed out.")
        output.seek(0)
        results = (told.get(f"call_{number}") for number in range(len(calls)))
        return Played([each if each is None else str(each) for each in results], times, output.read()[-1000:])


def send_canary(
    agent: str, program: str, env: Mapping[str, str], project: str | None, log_folder: str, timeout: float
) -> tuple[Canary, str]:
    """With it comes what `--version` prints, for an agent of which some releases are too old."""
    adapter = ADAPTERS[agent]
    with tempfile.TemporaryDirectory(prefix="lastword-") as scratch:
        (tool, field), canary = adapter.shell_tool, Path(scratch, CANARY_FILE)
        call = tool, {field: f"touch {quote(str(canary))}"}
        played = play(adapter, program, [call], env, project or scratch, timeout)
        records = [each for each in newest_records(log_folder) if Path(scratch).name in str(each["input"])]
        version = _version(program, env, timeout) if adapter.oldest else ""
        return Canary(canary.exists(), played.told[0], played.output, records), version


def _version(program: str, env: Mapping[str, str], timeout: float) -> str:
    command = [program, "--version"]
    return subprocess.run(command, env=env, capture_output=True, errors="replace", timeout=timeout).stdout


@contextmanager
def _model(
    adapter: Adapter, calls: Sequence[tuple[str, Json]], told: dict[str, Json], times: list[float]
) -> Iterator[str]:
    pending = ((f"call_{number}", *call) for number, call in enumerate(calls))

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            times.append(time.perf_counter())
            told.update(adapter.results_in(request))
            events = adapter.model_reply(request, next(pending, None) if request.get("tools") else None)
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            self.wfile.write("".join(f"data: {json.dumps(event)}\n\n" for event in events).encode())

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


if __name__ == "__main__":
    answer_job(send_canary)
