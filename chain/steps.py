"""What happens in a session besides bare tool calls."""

from typing import NamedTuple

from chain.trace import Call, Json


class Prompt(NamedTuple):
    """What the person sends: a prompt, or a slash command such as `/freeze on`."""

    text: str


class Wait(NamedTuple):
    """Time passes, and the mods' timers fire."""

    ms: float


class Finished(NamedTuple):
    """A call, and what its tool gives if it gets to run. A person who is asked says yes."""

    call: Call
    #: The tool's output as text, or fields of its result.
    returns: Json = None
    #: The error with which the tool fails instead.
    fails: str | None = None


Step = Call | Finished | Prompt | Wait
Steps = tuple[Step, ...]


def call_in(step: Step) -> Call | None:
    """The tool call that a step makes, if it makes one."""
    if isinstance(step, Finished):
        return step.call
    return step if isinstance(step, Call) else None
