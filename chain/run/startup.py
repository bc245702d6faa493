"""The events that open a session and its first turn, in which mods set up their state."""

from chain.machine import Machine
from chain.run.dispatch import Dispatcher
from chain.run.record import Record
from chain.run.settings_hooks import hook_payload
from chain.trace import Json


def start_session(dispatcher: Dispatcher, machine: Machine) -> dict[str, str]:
    """Fire `session.start`. Returns the mods whose start-up depended on an unknown, with the cause."""
    _send_classic(dispatcher, machine, "SessionStart", source="startup")
    at_terminal, record = machine.approver == "person", Record({})
    e = {"cwd": machine.project, "surface": "terminal" if at_terminal else None, "isInteractive": at_terminal}
    dispatcher.send("session.start", e, lambda e: {"cwd": e.get("cwd")}, record=record)
    return {mod: f"at session.start, {text}" for mod, text in record.unanswered.items()}


def start_turn(dispatcher: Dispatcher, machine: Machine, mode: str) -> None:
    """Fire the events of a prompt, which are where a mod learns the permission mode."""
    _send_classic(dispatcher, machine, "UserPromptSubmit", permission_mode=mode, prompt="", prompt_id="1")
    # These records are dropped: a status line that runs `git` each turn makes no call unknown.
    dispatcher.send("turn.start", {"text": "", "turnId": "1"}, lambda _e: {"turnId": "1"}, record=Record({}))


def _send_classic(dispatcher: Dispatcher, machine: Machine, name: str, **fields: Json) -> None:
    e = {**hook_payload(name, machine.project), **fields}
    dispatcher.send(f"classic.{name}", e, lambda _e: {}, record=Record({}))
