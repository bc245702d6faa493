"""A scenario's steps as the turns of each conversation, with an id for every tool call."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from chain.trace import Json

Step = Mapping[str, Json]

MAIN = "[scripted conversation 0]"


class ScriptedCall(NamedTuple):
    """One `tool_use` block. `effect` is a file that exists afterwards if the call took effect."""

    id: str
    tool: str
    input: Json
    effect: str | None = None


class Turn(NamedTuple):
    """One reply of the model: the calls to ask for at once. Or a shell line to run, or a prompt to send."""

    shell: str | None = None
    say: str | None = None
    calls: tuple[ScriptedCall, ...] = ()


class Script:
    """`turns` holds each conversation under a tag that its first prompt carries."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self.turns: dict[str, list[Turn]] = {}
        #: In the order written, so a subagent's calls follow the call that starts it.
        self.calls: list[ScriptedCall] = []
        self._add_conversation(MAIN, steps)

    def _add_conversation(self, tag: str, steps: Sequence[Step]) -> None:
        self.turns[tag] = [
            Turn(shell=step.get("shell"), say=step.get("say"))
            if "shell" in step or "say" in step
            else Turn(calls=tuple(map(self._add_call, step.get("parallel", [step]))))
            for step in steps
        ]

    def _add_call(self, step: Step) -> ScriptedCall:
        number = len(self.calls)
        call = ScriptedCall(f"toolu_{number:04}", step["tool"], step["input"], step.get("effect"))
        tag = f"[scripted conversation {number + 1}]"
        if "calls" in step:
            call = call._replace(input={**call.input, "prompt": f"{call.input.get('prompt', '')} {tag}"})
        self.calls.append(call)
        if "calls" in step:
            self._add_conversation(tag, step["calls"])
        return call
