"""What lastword needs to know of an agent other than Claude Code."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from authz.agents.config import Config
from authz.policy.agent import Agent
from chain.machine import Machine
from chain.trace import Call, Json
from chain.versions import Version


class Renaming(NamedTuple):
    """The tool of Claude Code's that does the same, and its names for the fields."""

    tool: str
    fields: Mapping[str, str] = {}


def renamed(table: Mapping[str, Renaming], tool: str, fields: Mapping[str, Json]) -> Call:
    """Policies and the log know each kind of tool by one name. One that is not in `table` keeps its own."""
    common, names = table.get(tool, Renaming(tool))
    # The agent would ignore a field that has Claude Code's name, so the policies must not see it.
    kept = ((key, value) for key, value in fields.items() if key not in names.values())
    return Call(common, {names.get(key, key): value for key, value in kept})


class Caveat(NamedTuple):
    """Something about a machine that keeps the hook from holding, or that deploying would change."""

    id: str
    message: str
    fix: str
    file: str | None = None
    refuses: bool = False


class Opening(NamedTuple):
    """What the first line of a transcript says."""

    session: str
    cwd: str
    subagent: str | None = None


class Trial(NamedTuple):
    """A headless session that talks to a scripted model."""

    arguments: list[str]
    env: Mapping[str, str]


class Adapter(ABC):
    #: As in `--agent`, `context.agent` and the log. It is also the program's name.
    name: str
    title: str
    #: The only kind of deployment in which its hook holds.
    scope: Literal["managed", "user"]
    #: The module that a deployed machine runs.
    entry_point: str
    #: The option with which a session leaves no transcript.
    no_transcript: str
    #: The tool with which its model runs a command, and the field for that.
    shell_tool: tuple[str, str]
    #: The first release in which its hook is known to hold, and what goes wrong before it.
    oldest: tuple[Version, str] | None = None

    def too_old(self, version: str, file: str | None = None) -> Caveat | None:
        """`version` is any text with a release's number in it."""
        if not self.oldest or not (found := re.search(r"\d{1,6}\.\d{1,6}\.\d{1,6}\b", version)):
            return None
        oldest, fault = self.oldest
        message, fix = f"{self.title} {found[0]} {fault}.", f"Upgrade it to {oldest} or later."
        return Caveat("agent-too-old", message, fix, file, True) if Version.parse(found[0]) < oldest else None

    @staticmethod
    @abstractmethod
    def call_of(tool: str, fields: Mapping[str, Json]) -> Call:
        """A call as its hook shows it, under the common names."""

    @staticmethod
    def other_readings(call: Call, agent: Agent, cwd: str | None) -> Iterable[Call]:
        """What else the agent may take such a call for."""
        return ()

    @abstractmethod
    def settings_file(self, machine: Machine) -> str:
        """The file of the agent's that turns the hook on."""

    @abstractmethod
    def hooked(self, text: str | None, start: str, folder: str, config: Config) -> str:
        """That file with the hook. `start` is the runtime's script, and `folder` holds `files`.

        Raises InputError if the file says something that contradicts it.
        """

    @abstractmethod
    def unhooked(self, text: str) -> str | None:
        """That file as it was before. None is no file."""

    def files(self, start: str, folder: str, config: Config) -> dict[str, str]:
        """What the hook needs beside its configuration, by name."""
        return {}

    @abstractmethod
    def caveats(self, machine: Machine, config: Config) -> Iterable[Caveat]: ...

    @abstractmethod
    def opening(self, line: Mapping[str, Json]) -> Opening | None:
        """None unless the line starts one of this agent's transcripts."""

    @abstractmethod
    def calls_in(self, line: Mapping[str, Json]) -> Iterable[tuple[Call, str]]:
        """The calls on a line of a transcript, each with its folder. Raises ValueError if it is damaged."""

    def cost_in(self, line: Mapping[str, Json]) -> float:
        """The dollars that a line of a transcript says were spent."""
        return 0

    @abstractmethod
    def trial(self, model_url: str, scratch: str) -> Trial:
        """It may write to the folder `scratch`."""

    @abstractmethod
    def model_reply(self, request: Json, call: tuple[str, str, Json] | None) -> list[Json]:
        """The events in which a model makes a call, given by id, tool and input, or ends its turn."""

    @abstractmethod
    def results_in(self, request: Json) -> dict[str, Json]:
        """What a request to the model tells it of earlier calls, by their ids."""
