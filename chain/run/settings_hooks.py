"""`PreToolUse` and `PermissionRequest` hooks from settings: which fit a call, and what they say."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from chain.jsontext import lookup
from chain.machine import Machine
from chain.mods.hooks import Regex
from chain.permissions import Permissions
from chain.run.matching import regex_finds
from chain.settings.documents import SettingsHook
from chain.trace import STRICTNESS, Answer, Call, Decision, Json, Ruling
from chain.versions import Since

if TYPE_CHECKING:
    from chain.run.hook_runner import Reply

#: Ends the reason of a hook that failed, and was ignored for it.
BLOCKS_NOTHING = ", which blocks nothing"

_NAME_LIST = re.compile(r"[\w ,|-]+", re.ASCII)
_LEGACY_NAMES = {"Agent": "Task"}
_LEGACY_DECISIONS: Mapping[str, Decision] = {"approve": "allow", "block": "deny"}


class HookResults(NamedTuple):
    """What some hooks said together: the strictest answer that the engine takes, and the last rewrite."""

    answer: Answer | None = None
    updated_input: Json = None
    #: Each hook's own decision. One that was not run is `unknown`.
    rulings: tuple[Ruling, ...] = ()


class SettingsHooks:
    """The hooks in force. They are only run when `run` is true, and under the command `wrapper`."""

    def __init__(
        self,
        machine: Machine,
        permissions: Permissions,
        hooks: Iterable[SettingsHook],
        *,
        run: bool,
        wrapper: Sequence[str] = (),
    ) -> None:
        self._machine, self._permissions, self._enabled = machine, permissions, run
        self._wrapper = wrapper
        self._hooks = deciding_hooks(hooks)

    def run(self, event: str, call: Call, use_id: str, *, managed: bool | None = None) -> HookResults:
        """Run the hooks on an event: the managed ones, the others, or by default all."""
        results = [
            self._run_one(hook, call, use_id)
            for hook in self._hooks
            if hook.event == event and managed in (None, hook.scope == "managed") and self._fits(hook, call)
        ]
        return HookResults(
            strictest_answer(result.answer for result in results),
            next(
                (result.updated_input for result in reversed(results) if result.updated_input is not None),
                None,
            ),
            tuple(ruling for result in results for ruling in result.rulings),
        )

    def _fits(self, hook: SettingsHook, call: Call) -> bool:
        condition = hook.handler.get("if")
        return tool_fits(hook.matcher, call.tool) and (
            not condition or self._permissions.fits(condition, call)
        )

    def _run_one(self, hook: SettingsHook, call: Call, use_id: str) -> HookResults:
        def rulings(decision: Decision, reason: str) -> tuple[Ruling]:
            return (Ruling("hook", hook_name(hook), decision, reason, hook.place),)

        if hook.handler.get("type") not in (("command",) if self._wrapper else ("command", "http")):
            return HookResults(
                rulings=rulings("unknown", f"a `{hook.handler.get('type')}` hook cannot be run here")
            )
        if not self._enabled:
            return HookResults(
                rulings=rulings("unknown", f"this {hook.event} hook runs only with --run-hooks")
            )
        from chain.run.hook_runner import run_hook

        reply = run_hook(self._machine, hook, self._payload(hook.event, call, use_id), self._wrapper)
        output, failure = _output_of(reply, hook.event)
        if failure and hook.handler.get("onFailure") == "block":
            blocks = self._machine.version >= Since.HOOK_ON_FAILURE
            return HookResults(Answer("deny", failure) if blocks else None, None, rulings("deny", failure))
        answer, updated = _answer_of(output, hook.event)
        if answer:
            return HookResults(answer, updated, rulings(*answer))
        return HookResults(None, updated, rulings("allow", failure + BLOCKS_NOTHING) if failure else ())

    def _payload(self, event: str, call: Call, use_id: str) -> dict[str, Json]:
        return {
            **hook_payload(event, self._permissions.cwd),
            "permission_mode": self._permissions.mode,
            "tool_name": call.tool,
            "tool_input": self._permissions.checked_input(call),
            **({"tool_use_id": use_id} if event == "PreToolUse" else {}),
            **({"agent_id": call.agent} if call.agent else {}),
        }


def deciding_hooks(hooks: Iterable[SettingsHook]) -> list[SettingsHook]:
    """A handler that several settings files repeat runs once; an async one cannot decide."""
    distinct = {
        (hook.event, hook.matcher, hook.plugin, hook.scope == "managed", json.dumps(hook.handler)): hook
        for hook in hooks
        if hook.event in ("PreToolUse", "PermissionRequest") and not hook.is_async
    }
    return list(distinct.values())


def hook_payload(event: str, cwd: str) -> dict[str, Json]:
    """The fields that every settings hook, and every `classic.*` hook of a mod, receives."""
    return {"session_id": "lastword", "transcript_path": "", "cwd": cwd, "hook_event_name": event}


def hook_name(hook: SettingsHook) -> str:
    """What people know a hook by: its command, its address or its prompt."""
    return str(
        next((hook.handler[key] for key in ("command", "url", "prompt", "tool") if key in hook.handler), "")
    )


def tool_fits(matcher: str, tool: str) -> bool:
    """A matcher is everything, a list of exact names, or else an unanchored regular expression."""
    if matcher in ("", "*"):
        return True
    names = (tool, _LEGACY_NAMES.get(tool, tool))
    if _NAME_LIST.fullmatch(matcher):
        return any(name.strip() in names for name in re.split("[,|]", matcher))
    return any(regex_finds(Regex(matcher), name) for name in names)


def strictest_answer(answers: Iterable[Answer | None]) -> Answer | None:
    return max(filter(None, answers), key=lambda answer: STRICTNESS[answer.decision], default=None)


def _output_of(reply: "Reply", event: str) -> tuple[Json, str | None]:
    """A hook's JSON, and how it failed if it did. A failed hook's JSON still counts."""
    if reply.status == 2:
        blocked = {"decision": "block", "reason": reply.stderr.strip()}
        return (blocked if event == "PreToolUse" else {}), None
    failure = None
    if reply.status is None:
        failure = f"it failed: {reply.stderr}"
    elif reply.status:
        failure = f"it exited with status {reply.status}"
    text = reply.stdout.strip()
    if not (text.startswith("{") and text.endswith("}")):
        return {}, failure
    try:
        output = json.loads(text)
    except ValueError:
        return {}, failure or "it printed malformed JSON"
    if "hookSpecificOutput" in output and lookup(output, "hookSpecificOutput", "hookEventName") != event:
        return {}, failure or f"its `hookSpecificOutput` does not name {event}"
    return output, failure


def _answer_of(output: Json, event: str) -> tuple[Answer | None, Json]:
    specific = output.get("hookSpecificOutput") or {}
    if event == "PermissionRequest":
        specific = specific["decision"] if isinstance(specific.get("decision"), dict) else {}
        decision, reason = specific.get("behavior"), specific.get("message")
    else:
        decision = specific.get("permissionDecision") or _LEGACY_DECISIONS.get(str(output.get("decision")))
        reason = specific.get("permissionDecisionReason") or output.get("reason")
    if decision == "defer":
        decision, reason = "deny", "it deferred the call"
    answer = Answer(decision, str(reason or "")) if decision in ("allow", "ask", "deny") else None
    return answer, specific.get("updatedInput")
