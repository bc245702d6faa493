"""What a call does, in terms that name no agent. Each agent translates its own tools into these."""

from collections.abc import Mapping
from typing import NamedTuple

from chain.shell.facts import Verb
from chain.trace import Json


class UseTool(NamedTuple):
    """The call itself, whatever else it does. `server` is the MCP server that has the tool."""

    name: str
    input: Mapping[str, Json]
    server: str = ""
    #: Its input leaves the machine, or goes to a server that may send it on.
    sends: bool = False


class RunCommand(NamedTuple):
    """A command for bash or PowerShell. `cwd` may be relative to the session's folder."""

    text: str
    cwd: str = "."
    powershell: bool = False


class AccessFile(NamedTuple):
    """`path` may be relative to the session's folder, or start with `~`."""

    verb: Verb
    path: str
    recursive: bool = False


class FetchUrl(NamedTuple):
    url: str


class SpawnAgent(NamedTuple):
    """`model` is empty if it is not known yet."""

    type: str
    model: str = ""


class AskModel(NamedTuple):
    """A request to the model, which costs money."""


Action = UseTool | RunCommand | AccessFile | FetchUrl | SpawnAgent | AskModel
