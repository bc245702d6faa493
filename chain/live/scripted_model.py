"""A Messages API on loopback that asks for a script's tool calls, then stops."""

import json
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from chain.live.script import MAIN, Script
from chain.trace import Json

_TAG = re.compile(r"\[scripted conversation \d+\]")
_DONE = [{"type": "text", "text": "done"}]


class ScriptedModel:
    """Answers each conversation with its next turn, and notes what comes back."""

    def __init__(self, script: Script, run_shell: Callable[[str], object] | None = None) -> None:
        self._turns = {tag: deque(turns) for tag, turns in script.turns.items()}
        self._run_shell = run_shell
        self._asked_at: dict[str, float] = {}
        #: The `tool_result` block of each call, as the model was shown it.
        self.results: dict[str, Json] = {}
        #: Seconds from asking for each call to hearing its result.
        self.seconds: dict[str, float] = {}
        self.was_asked = False

    @property
    def awaited(self) -> str | None:
        """The latest call that has no result yet."""
        return next((call for call in reversed(list(self._asked_at)) if call not in self.results), None)

    @property
    def finished(self) -> bool:
        return self.was_asked and not self._turns[MAIN] and not self.awaited

    @property
    def awaits_person(self) -> bool:
        turns = self._turns[MAIN]
        return self.was_asked and not self.awaited and bool(turns) and turns[0].say is not None

    def prompts(self) -> Iterator[str]:
        """What the person says. Ask for the next only when Claude Code has finished with the last."""
        turns = self._turns[MAIN]
        yield f"go {MAIN}"
        while turns and (said := turns[0].say) is not None:
            turns.popleft()
            yield said
            # A slash command ends without a request to the model.
            if turns and turns[0].say is None:
                yield f"go on {MAIN}"

    def reply(self, request: Json, received: float) -> list[Json]:
        """The content blocks that answer a request. Side requests, such as for a title, get a fixed reply."""
        if not (request.get("tools") and request.get("stream")):
            return _DONE
        self.was_asked = True
        self._note_results(request["messages"], received)
        tags = _TAG.findall(json.dumps(request["messages"][0]))
        turns = self._turns.get(tags[0] if tags else MAIN)
        while turns and turns[0].say is None:
            turn = turns.popleft()
            if turn.shell is not None:
                assert self._run_shell, "only the sandbox plays a script with shell steps"
                self._run_shell(turn.shell)
                continue
            self._asked_at |= {call.id: time.perf_counter() for call in turn.calls}
            return [{"type": "tool_use", "id": c.id, "name": c.tool, "input": c.input} for c in turn.calls]
        return _DONE

    def _note_results(self, messages: list[Json], received: float) -> None:
        for message in reversed(messages):
            if message["role"] == "assistant":
                return
            for block in message["content"] if isinstance(message["content"], list) else ():
                if (call := block.get("tool_use_id")) in self._asked_at and call not in self.results:
                    self.results[call] = block
                    self.seconds[call] = received - self._asked_at[call]


@contextmanager
def serving(model: ScriptedModel, tokens: int = 1) -> Iterator[str]:
    """Serve the model on a free loopback port, and give its address. Each reply bills `tokens`."""

    class Handler(BaseHTTPRequestHandler):
        disable_nagle_algorithm = True

        def log_message(self, format: str, *args: object) -> None:
            pass

        def do_POST(self) -> None:
            received = time.perf_counter()
            try:
                request = json.loads(self.rfile.read(int(self.headers["content-length"])))
                kind, body = _encode(request, model.reply(request, received), tokens)
            except (AttributeError, LookupError, TypeError, ValueError):
                self.send_error(400)
                return
            self.send_response(200)
            self.send_header("content-type", kind)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _encode(request: Json, blocks: list[Json], tokens: int) -> tuple[str, bytes]:
    usage = {"input_tokens": 1, "output_tokens": tokens}
    stop = {"stop_reason": "tool_use" if blocks[0]["type"] == "tool_use" else "end_turn"}
    message = {
        "id": f"msg_{time.time_ns()}",
        "type": "message",
        "role": "assistant",
        "model": request.get("model"),
        "usage": usage,
    }
    if not request.get("stream"):
        # A request to count tokens reads its answer from the top level.
        return "application/json", json.dumps({**message, **usage, **stop, "content": blocks}).encode()
    events = [
        {"type": "message_start", "message": {**message, "content": []}},
        *(event for index, block in enumerate(blocks) for event in _block_events(index, block)),
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]
    stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return "text/event-stream", stream.encode()


def _block_events(index: int, block: Json) -> list[Json]:
    if block["type"] == "tool_use":
        empty = {**block, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    else:
        empty, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
    return [
        {"type": "content_block_start", "index": index, "content_block": empty},
        {"type": "content_block_delta", "index": index, "delta": delta},
        {"type": "content_block_stop", "index": index},
    ]
