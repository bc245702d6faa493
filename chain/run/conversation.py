"""The events around tool calls: a session's start, prompts, slash commands, turns and subagents."""

import json
import re
from collections.abc import Callable
from typing import NamedTuple

from chain.machine import Machine
from chain.mods.history import ToolUse
from chain.mods.world import SESSION_ID
from chain.permissions import Permissions
from chain.run import results
from chain.run.dispatch import Dispatcher
from chain.run.record import Record
from chain.run.settings_hooks import hook_payload
from chain.trace import Call, Json

#: The prompt before a call that was given none. Claude Code sends no empty one.
PLAIN_PROMPT = "hello"
_ANSWER = "done"
_COMMAND = re.compile(r"/(\S+)\s*(.*)", re.DOTALL)
_TOKENS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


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

    def __init__(self, machine: Machine, permissions: Permissions, dispatcher: Dispatcher) -> None:
        self._machine, self._permissions, self._dispatcher = machine, permissions, dispatcher
        self._world, self._history = dispatcher.world, dispatcher.world.history
        self._origin = {"kind": "composer" if machine.approver == "person" else "sdk"}
        #: The turns under way, by subagent. None is the main loop.
        self._turns: dict[str | None, _Turn] = {}
        self._count = 0
        self._latest_spawn: Json = {}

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
        found = _COMMAND.fullmatch(text.strip())
        if found and (found[1] in self._history.commands or found[1] in _BUILT_IN):
            return self._run_command(found[1], found[2])
        if found and (cause := self._world.unknown.missing_command()):
            for step in self._dispatcher.steps("command.run"):
                self._world.unknown.never_ran(step.placement.plugin, step.hook, cause)
        return self._prompt(text)

    def request(self, call: Call, use_id: str) -> ToolUse:
        """Raise what comes before a call: a prompt if no turn is under way, and the model's reply."""
        if None not in self._turns and not self.submit(PLAIN_PROMPT).reaches_model:
            # The question is what becomes of the call, so some prompt is taken to have got through.
            self._begin_turn(PLAIN_PROMPT, None)
        if call.agent is None:
            if len(self._turns) > 1:
                self._end_turns(*filter(None, self._turns))
            self._latest_spawn = call.input if call.tool in ("Agent", "Task") else {}
        elif call.agent not in self._turns:
            self._spawn(call.agent)
        use = ToolUse(use_id, call, {})
        self._ask_model(self._turns[call.agent], use)
        if call.agent is None:
            self._history.entries.append(use)
        return use

    def finish(self, use: ToolUse, result: Json) -> None:
        """Hand the model a call's result."""
        shown = results.failed(result["deny"]) if "deny" in result else result
        use.result.update({key: shown[key] for key in ("result", "text", "isError") if key in shown})
        if self._dispatcher.steps("classic.PostToolBatch"):
            made = {"tool_name": use.call.tool, "tool_input": use.call.input, "tool_use_id": use.id}
            calls = [made | {"tool_response": shown.get("text", "")}]
            self.classic("PostToolBatch", use.call.agent, tool_calls=calls)

    def classic(self, name: str, agent: str | None = None, **fields: Json) -> Json:
        """Raise the event of a settings hook."""
        if not self._dispatcher.steps(event := f"classic.{name}"):
            return {}
        e = hook_payload(name, self._permissions.cwd) | fields
        if not name.startswith("Session"):
            e |= {"permission_mode": self._permissions.mode, "prompt_id": str(self._history.turns)}
        if agent:
            e |= {"agent_id": agent, "agent_type": self._history.agents[agent]["type"]}
        return self._send(event, e, lambda _e: {})

    def _send(self, event: str, e: Json, core: Callable[[Json], Json]) -> Json:
        # With a record, a hook whose `$` call goes unanswered is passed over. `world.unknown` keeps track.
        result = self._dispatcher.send(event, e, core, record=Record())
        return result if isinstance(result, dict) else {}

    def _prompt(self, text: str, **more: Json) -> Reply:
        e = {"text": text, "wait": False, "origin": self._origin, **more}
        result = self._send("prompt.submit", e, self._accept_prompt)
        return Reply(str(result.get("drop", "")), reaches_model=None in self._turns)

    def _accept_prompt(self, e: Json) -> Json:
        text = str(e.get("text"))
        if isinstance(blocked := self.classic("UserPromptSubmit", prompt=text).get("block"), str):
            return {"drop": blocked}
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
        return {**dict.fromkeys(_TOKENS, 0), "model": self._world.model}

    def _ask_model(self, turn: _Turn, use: ToolUse | None) -> None:
        """`turn.step`: the model replies with this call, or else with its last words."""
        turn.requests += 1
        if not self._dispatcher.steps("turn.step"):
            return
        step = {"turnId": turn.ids["turnId"], "index": turn.requests - 1}
        stop = {"stopReason": "tool_use" if use else "end_turn", "usage": self._usage()}
        reply = _reply_with(use)
        reply["chunks"].append({"kind": "stop", **stop})
        e = {**turn.ids, **step, "model": self._world.model, "messageCount": 2 * turn.requests - 1}
        self._send("turn.step", e, lambda _e: {"value": step | stop | reply})

    def _end_turns(self, *agents: str | None) -> None:
        for agent in agents:
            turn = self._turns.pop(agent)
            self._ask_model(turn, None)
            if agent is None:
                self._history.entries.append(("assistant", _ANSWER))
            last = {"stop_hook_active": False, "last_assistant_message": _ANSWER}
            self.classic("SubagentStop" if agent else "Stop", agent, **last)
            ending = {"answer": _ANSWER, "reason": "answer", "isAborted": False, "usage": self._usage()}
            e = {**turn.ids, **ending, "durationMs": int(self._world.clock.now - turn.started)}
            self._send("turn.complete", e, lambda e: {"text": e.get("answer"), "usage": e.get("usage")})
            if agent:
                self._history.agents[agent] |= dict.fromkeys(("status", "taskStatus"), "completed")

    def _spawn(self, agent: str) -> None:
        """Start a subagent, as the Agent call just before describes it."""
        prompt, description = (str(self._latest_spawn.get(key, "task")) for key in ("prompt", "description"))
        kind = self._latest_spawn.get("subagent_type", "general-purpose")
        e = {
            "tool_use_id": f"toolu_{agent}",
            "prompt": prompt,
            "description": description,
            "subagentType": kind,
            "provider": {"plugin": "engine", "tier": "core"},
            "parentModel": self._world.model,
            "permissionMode": self._permissions.mode,
            "background": False,
            "fork": False,
        }
        self._history.agents[agent] = {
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
        self._send("agent.spawn", e, lambda _e: {"model": self._world.model, "agentId": agent})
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
            _BUILT_IN[name](self)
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


_BUILT_IN: dict[str, Callable[[Conversation], None]] = {"clear": Conversation._clear}


def _reply_with(use: ToolUse | None) -> Json:
    if use is None:
        return {"answer": _ANSWER, "toolUses": [], "chunks": [{"kind": "text", "index": 0, "text": _ANSWER}]}
    chunks = [
        {"kind": "tool", "index": 0, "id": use.id, "name": use.call.tool},
        {"kind": "input", "index": 0, "json": json.dumps(use.call.input)},
    ]
    return {"answer": "", "toolUses": [{"name": use.call.tool, "input": use.call.input}], "chunks": chunks}
