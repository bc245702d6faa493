"""The events around tool calls: a session's start, prompts, slash commands, turns and subagents."""

import json
import re
from collections.abc import Callable
from typing import NamedTuple

from chain.jsontext import lookup
from chain.machine import Machine
from chain.mods.history import ToolUse
from chain.mods.stubs import NO_TOKENS
from chain.mods.world import SESSION_ID
from chain.permissions import Permissions
from chain.run import results
from chain.run.dispatch import Dispatcher
from chain.run.record import Record
from chain.run.refusals import Refusal, call_in_reply, ends_turn, refusal_in, text_in_reply
from chain.run.settings_hooks import hook_payload
from chain.trace import Call, Json

#: The prompt before a call that was given none. Claude Code sends no empty one.
PLAIN_PROMPT = "hello"
_ANSWER = "done"
_COMMAND = re.compile(r"/(\S+)\s*(.*)", re.DOTALL)


class Reply(NamedTuple):
    """What the person is told: a command's output, or why a prompt was dropped."""

    text: str = ""
    reaches_model: bool = False


class _Turn:
    """One loop's work on one prompt. `ids` are the fields that name it in events."""

    def __init__(self, number: int, agent: str | None, now: float) -> None:
        self.ids = {"turnId": str(number), **({"agentId": agent} if agent else {})}
        self.agent, self.started, self.requests = agent, now, 0


class Conversation:
    """Raises each event as Claude Code does. Settings hooks on these events are not run."""

    def __init__(
        self, machine: Machine, permissions: Permissions, dispatcher: Dispatcher, *, retries: bool
    ) -> None:
        self._retries = retries
        self._machine, self._permissions, self._dispatcher = machine, permissions, dispatcher
        self._world, self._history = dispatcher.world, dispatcher.world.history
        self._origin = {"kind": "composer" if machine.approver == "person" else "sdk"}
        #: The turns under way, by subagent. None is the main loop.
        self._turns: dict[str | None, _Turn] = {}
        #: Why a loop that has no turn makes no call.
        self._refusals: dict[str | None, Refusal] = {}
        self._count = 0
        #: The subagent that the latest call started, or tried to. It takes the next new name in the steps.
        self._unnamed: str | None = None
        self._ids: dict[str | None, str] = {}

    def start(self) -> None:
        for step in self._dispatcher.steps("command.run"):
            self._history.add_commands_in(step.placement.plugin)
        self.classic("SessionStart", source="startup")
        at_terminal = self._machine.approver == "person"
        surface = {"surface": "terminal" if at_terminal else None, "isInteractive": at_terminal}
        self._send(
            "session.start", {"cwd": self._machine.project, **surface}, lambda e: {"cwd": e.get("cwd")}
        )

    def submit(self, text: str) -> Reply:
        """End the turn, and send a prompt. A slash command that nothing provides is a prompt too."""
        self._end_turns(*reversed(self._turns))
        self._refusals.clear()
        self._unnamed = None
        found = _COMMAND.fullmatch(text.strip())
        if found and (found[1] in self._history.commands or found[1] == "clear"):
            return self._run_command(found[1], found[2])
        if found and (cause := self._world.unknown.missing_command()):
            for step in self._dispatcher.steps("command.run"):
                self._world.unknown.never_ran(step.placement.plugin, step.hook, cause)
        return self._prompt(text)

    def request(self, call: Call, use_id: str) -> ToolUse | Refusal:
        """Raise what comes before a call: a prompt if no turn is under way, and the model's reply."""
        if self._retries:
            self._refusals = {loop: each for loop, each in self._refusals.items() if self._is_final(each)}
        if refusal := self._refusals.get(None) or self._ensure_turn():
            return refusal
        agent = self._enter_loop(call.agent)
        if refusal := self._refusals.get(agent):
            return refusal
        use = self._ask_for(self._turns[agent], ToolUse(use_id, call._replace(agent=agent), {}))
        if agent is None and isinstance(use, ToolUse):
            self._history.entries.append(use)
        return use

    def spawn(self, call: Call, use_id: str) -> Refusal | None:
        """Start the subagent of an Agent call."""
        self._unnamed = agent = f"agent_{use_id}"
        self._spawn(agent, call.input, use_id)
        return self._refusals.get(agent)

    def finish(self, use: ToolUse, result: Json) -> None:
        """Hand the model a call's result."""
        shown = results.failed(result["deny"]) if "deny" in result else result
        use.result.update({key: shown[key] for key in ("result", "text", "isError") if key in shown})
        if self._dispatcher.steps("classic.PostToolBatch"):
            made = {"tool_name": use.call.tool, "tool_input": use.call.input, "tool_use_id": use.id}
            calls = [made | {"tool_response": shown.get("text", "")}]
            self.classic("PostToolBatch", use.call.agent, tool_calls=calls)

    def classic(
        self, name: str, agent: str | None = None, record: Record | None = None, **fields: Json
    ) -> Json:
        """Raise the event of a settings hook."""
        if not self._dispatcher.steps(event := f"classic.{name}"):
            return {}
        e = hook_payload(name, self._permissions.cwd) | fields
        if not name.startswith("Session"):
            e |= {"permission_mode": self._permissions.mode, "prompt_id": str(self._history.turns)}
        if agent:
            e |= {"agent_id": agent, "agent_type": self._history.agents[agent]["type"]}
        return self._send(event, e, lambda _e: {}, record)

    def _send(self, event: str, e: Json, core: Callable[[Json], Json], record: Record | None = None) -> Json:
        # With a record, a hook whose `$` call goes unanswered is passed over. `world.unknown` keeps track.
        result = self._dispatcher.send(event, e, core, record=record or Record())
        return result if isinstance(result, dict) else {}

    def _is_final(self, refusal: Refusal) -> bool:
        """Whether no other prompt or subagent would get past it."""
        return not (refusal.depends_on_input or (self._retries and refusal.depends_on_state))

    def _ensure_turn(self) -> Refusal | None:
        """Send a plain prompt if the steps gave none. A mod that reads it may let another through."""
        if None in self._turns or self.submit(PLAIN_PROMPT).reaches_model:
            return None
        if (refusal := self._refusals.pop(None, None)) and self._is_final(refusal):
            return refusal
        self._begin_turn(PLAIN_PROMPT, None)
        return None

    def _enter_loop(self, name: str | None) -> str | None:
        """The id of the subagent that the steps call `name`. Those that are done by now end."""
        unnamed, self._unnamed = self._unnamed, None
        if name is None:
            self._end_turns(*filter(None, self._turns))
            self._refusals.clear()
            return None
        agent = self._ids.get(name, name)
        if agent in self._turns or agent in self._refusals:
            if unnamed in self._turns and unnamed:
                self._end_turns(unnamed)
            return agent
        agent = self._ids[name] = unnamed or name
        if agent not in self._turns and agent not in self._refusals:
            self._spawn(agent, {}, f"toolu_{name}")
        return agent

    def _refuse(self, agent: str | None, refusal: Refusal | None) -> None:
        if refusal:
            self._refusals.setdefault(agent, refusal)

    def _prompt(self, text: str, **more: Json) -> Reply:
        e, record = {"text": text, "wait": False, "origin": self._origin, **more}, Record()
        reason = str(self._send("prompt.submit", e, self._accept_prompt, record).get("drop", ""))
        if None not in self._turns:
            self._refuse(
                None, refusal_in(record, lambda _result: True, _quoting("it drops the prompt", reason))
            )
        return Reply(reason, reaches_model=None in self._turns)

    def _accept_prompt(self, e: Json) -> Json:
        text, record = str(e.get("text")), Record()
        if _blocks(result := self.classic("UserPromptSubmit", record=record, prompt=text)):
            reason = str(result.get("block", result.get("stopReason", "")))
            self._refuse(None, refusal_in(record, _blocks, _quoting("it blocks the prompt", reason)))
            return {"drop": reason}
        self._begin_turn(text, None)
        return {key: e[key] for key in ("text", "context", "origin") if key in e}

    def _begin_turn(self, text: str, agent: str | None) -> None:
        if agent is None:
            self._note_prompt(text)
        self._count += 1
        turn = self._turns[agent] = _Turn(self._count, agent, self._world.clock.now)
        self._send("turn.start", {"text": text, **turn.ids}, lambda _e: {"turnId": turn.ids["turnId"]})

    def _note_prompt(self, text: str) -> None:
        self._history.turns += 1
        self._history.entries.append(("user", text))

    def _usage(self) -> Json:
        return {**NO_TOKENS, "model": self._world.model}

    def _ask_for(self, turn: _Turn, use: ToolUse) -> ToolUse | Refusal:
        """The model's call as it comes out of the `turn.step` hooks."""
        if (result := self._ask_model(turn, use, record := Record())) is None:
            return use
        if call := call_in_reply(result, use.id, use.call):
            return use._replace(call=call)
        reason = _quoting("it replaces the model's reply", text := text_in_reply(result))
        if not (
            refusal := refusal_in(record, lambda each: not call_in_reply(each, use.id, use.call), reason)
        ):
            return use
        if ends_turn(result):
            self._complete(self._turns.pop(turn.agent), text)
            self._refuse(turn.agent, refusal)
        return refusal

    def _ask_model(self, turn: _Turn, use: ToolUse | None, record: Record | None = None) -> Json:
        """`turn.step`: the model replies with this call, or else with its last words. None if unhooked."""
        turn.requests += 1
        if not self._dispatcher.steps("turn.step"):
            return None
        step = {"turnId": turn.ids["turnId"], "index": turn.requests - 1}
        stop = {"stopReason": "tool_use" if use else "end_turn", "usage": self._usage()}
        reply = _reply_with(use)
        reply["chunks"].append({"kind": "stop", **stop})
        e = {**turn.ids, **step, "model": self._world.model, "messageCount": 2 * turn.requests - 1}
        return self._send("turn.step", e, lambda _e: {"value": step | stop | reply}, record)

    def _end_turns(self, *agents: str | None) -> None:
        for turn in map(self._turns.pop, agents):
            self._ask_model(turn, None)
            self._complete(turn, _ANSWER)

    def _complete(self, turn: _Turn, answer: str) -> None:
        if (agent := turn.agent) is None:
            self._history.entries.append(("assistant", answer))
        name = "SubagentStop" if agent else "Stop"
        self.classic(name, agent, stop_hook_active=False, last_assistant_message=answer)
        ending = {"answer": answer, "reason": "answer", "isAborted": False, "usage": self._usage()}
        e = {**turn.ids, **ending, "durationMs": int(self._world.clock.now - turn.started)}
        self._send("turn.complete", e, lambda e: {"text": e.get("answer"), "usage": e.get("usage")})
        if agent:
            self._history.agents[agent] |= dict.fromkeys(("status", "taskStatus"), "completed")

    def _spawn(self, agent: str, given: Json, use_id: str) -> None:
        """`given` is the input of the Agent call, and empty if the steps have none."""
        prompt, description = (str(given.get(key, "task")) for key in ("prompt", "description"))
        kind = given.get("subagent_type", "general-purpose")
        e = {
            "tool_use_id": use_id,
            "prompt": prompt,
            "description": description,
            "subagentType": kind,
            "provider": {"plugin": "engine", "tier": "core"},
            "parentModel": self._world.model,
            "permissionMode": self._permissions.mode,
            "background": False,
            "fork": False,
        }
        entry = {
            "id": agent,
            "description": description,
            "label": description,
            "type": kind,
            "kind": "local_agent",
            "status": "running",
            "taskStatus": "running",
            "startTime": int(self._world.clock.now),
            "cwd": self._permissions.cwd,
        }
        record = Record()

        def start(_e: Json) -> Json:
            self._history.agents[agent] = entry
            return {"model": self._world.model, "agentId": agent}

        self._history.agents.pop(agent, None)
        denied = str(self._send("agent.spawn", e, start, record).get("deny", ""))
        if agent not in self._history.agents:
            reason = _quoting("it refuses the subagent", denied)
            refusal = refusal_in(record, lambda _result: True, reason)
            if refusal and (given or self._is_final(refusal)):
                self._refuse(agent, refusal)
        if agent not in self._refusals:
            start(e)
            self._begin_turn(prompt, agent)
            self.classic("SubagentStart", agent)

    def _run_command(self, typed: str, args: str) -> Reply:
        registered = self._history.commands.get(typed)
        name = registered["name"] if registered else typed

        passed_on = []

        def core(e: Json) -> Json:
            if name in self._history.prompt_commands:
                passed_on.append({"name": name, "args": e.get("args")})
                return {"ref": 1}
            if registered:
                return {
                    "text": f"{registered['plugin']} registered /{name} but no answer came back.",
                    "ref": 1,
                }
            self._clear()
            return {"text": "", "ref": 1}

        shown = {"isFullscreen": False, "columns": 80}
        e = {"command": name, "args": args, "origin": self._origin, "presentation": shown}
        result = self._send("command.run", e, core)
        if passed_on:
            return self._prompt(f"/{name} {passed_on[-1]['args']}".strip(), command=passed_on[-1])
        self._note_prompt(f"<command-name>/{name}</command-name>\n<command-args>{args}</command-args>")
        return Reply(str(result.get("text", "")))

    def _clear(self) -> None:
        self.classic("SessionEnd", reason="clear")
        e = {"reason": "clear", "sessionId": SESSION_ID, "resume": {"id": SESSION_ID}}
        self._send("session.end", e, lambda _e: {"sessionId": SESSION_ID})
        self._history.entries.clear()
        self._history.turns = 0
        self._world.memory.clear_state()
        self.classic("SessionStart", source="clear")


def _blocks(result: Json) -> bool:
    return isinstance(lookup(result, "block"), str) or lookup(result, "preventContinuation") is True


def _quoting(what: str, words: str) -> str:
    return f"{what}: {words}" if words else what


def _reply_with(use: ToolUse | None) -> Json:
    if use is None:
        return {"answer": _ANSWER, "toolUses": [], "chunks": [{"kind": "text", "index": 0, "text": _ANSWER}]}
    chunks = [
        {"kind": "tool", "index": 0, "id": use.id, "name": use.call.tool},
        {"kind": "input", "index": 0, "json": json.dumps(use.call.input)},
    ]
    return {"answer": "", "toolUses": [{"name": use.call.tool, "input": use.call.input}], "chunks": chunks}
