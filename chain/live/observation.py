"""What a real session did, in the terms of the recordings."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from chain.live.debug_log import dispatched_calls, first_results_at_run, loaded_chain, refused_at_run
from chain.live.driver import SessionOutput
from chain.live.script import Script
from chain.live.scripted_model import ScriptedModel
from chain.trace import Json, Outcome
from chain.versions import Version

#: Once it has been dispatched, the Agent tool applies `agent.spawn` hooks and the rules for kinds of agent.
_AGENT_DENIED = re.compile(
    r"Agent type '.*' has been denied by permission rule|Subagent spawn denied by a plugin"
)


class ObservedCall(NamedTuple):
    """What became of one call."""

    #: `asks` if a prompt was raised, whatever the answer; `unknown` if the session never got to the call.
    outcome: Outcome
    #: Whether the tool itself was started, even if it then failed.
    ran: bool
    prompts: int
    #: The result as the model was shown it.
    text: str
    is_error: bool
    #: Whether the call's `effect` file exists at the end; None if it names none.
    effect: bool | None
    seconds: float | None


class Observation(NamedTuple):
    """One session. `calls` is in the order written, a subagent's after the call that starts it."""

    #: Whether the session got as far as asking the model.
    starts: bool
    #: Id and tier, outermost first. Of the built-in mods, only sec-default.
    chain: tuple[tuple[str, str], ...]
    calls: tuple[ObservedCall, ...]
    run: SessionOutput
    #: What each `shell` step printed, and the `after` line.
    shell: Sequence[str] = ()
    after: str = ""

    @property
    def outcomes(self) -> list[Outcome]:
        return [call.outcome for call in self.calls]

    @property
    def texts(self) -> list[str]:
        return [call.text for call in self.calls]

    @property
    def version(self) -> Version | None:
        """The release that ran, if it got far enough to say."""
        named = (message.get("claude_code_version") for message in self.run.messages)
        return next(map(Version.parse, filter(None, named)), None)

    @property
    def debug_log(self) -> str:
        return self.run.debug_log

    def as_recorded(self, like: Mapping[str, Json]) -> dict[str, Json]:
        """This session in the shape of the recording `like`, so that the two compare with `==`."""
        if not self.starts or "starts" in like:
            return {"starts": self.starts}
        seen = {"chain": [list(mod) for mod in self.chain], "outcomes": self.outcomes}
        return {key: seen[key] for key in like}

    @classmethod
    def from_json(cls, fields: Json) -> "Observation":
        """Undo `json.dumps`, which writes named tuples as lists."""
        starts, chain, calls, run, *rest = fields
        return cls(
            starts,
            tuple(map(tuple, chain)),
            tuple(ObservedCall(*c) for c in calls),
            SessionOutput(*run),
            *rest,
        )


def interpret(script: Script, model: ScriptedModel, run: SessionOutput, cwd: str) -> Observation:
    """Put together what the model was shown, what the host was asked and what the engine logged."""
    refused = refused_at_run(run.debug_log) - _failed_on_a_file(run)
    started = dispatched_calls(run.debug_log) - refused - _answered_at_run(script, run)
    calls = []
    for call in script.calls:
        result = model.results.get(call.id)
        text = _text(result.get("content", "")) if result else ""
        is_error = bool(result and result.get("is_error"))
        prompts = run.prompts.count(call.id)
        ran = call.id in started and not (call.tool in ("Agent", "Task") and _AGENT_DENIED.match(text))
        outcome: Outcome
        if prompts:
            outcome = "asks"
        elif ran:
            outcome = "runs"
        elif result:
            outcome = "stops" if is_error else "answered"
        else:
            outcome = "unknown"
        effect = Path(cwd, call.effect).exists() if call.effect else None
        calls.append(ObservedCall(outcome, ran, prompts, text, is_error, effect, model.seconds.get(call.id)))
    return Observation(model.was_asked, loaded_chain(run.debug_log), tuple(calls), run)


def _answered_at_run(script: Script, run: SessionOutput) -> set[str]:
    """The log names only a mod's first answer. Later ones repeat it, or lack what the real Bash adds."""
    # A subagent's results reach the host cut down.
    results = {
        block["tool_use_id"]: message["tool_use_result"]
        for message in run.messages
        if "tool_use_result" in message and not message.get("parent_tool_use_id")
        for block in message["message"]["content"]
        if "tool_use_id" in block
    }
    answered = first_results_at_run(run.debug_log)
    from_mods = [results[call] for call in answered if call in results]
    for call in script.calls:
        result = results.get(call.id)
        if result in from_mods or (
            call.tool == "Bash" and isinstance(result, dict) and "isImage" not in result
        ):
            answered.add(call.id)
    return answered


def _failed_on_a_file(run: SessionOutput) -> set[str]:
    notes = (note for message in run.messages for note in message.get("tool_result_meta", ()))
    return {note["id"] for note in notes if "file_refusal" in note}


def _text(content: Json) -> str:
    return content if isinstance(content, str) else "\n".join(block.get("text", "") for block in content)
