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


class RunCommand(NamedTuple):
    """A bash command. `cwd` may be relative to the session's folder."""

    text: str
    cwd: str = "."


class RunUnreadable(NamedTuple):
    """Code that cannot be analysed."""

    why: str


class AccessFile(NamedTuple):
    """`path` may be relative to the session's folder, or start with `~`."""

    verb: Verb
    path: str
    recursive: bool = False


class FetchUrl(NamedTuple):
    url: str


class SpawnAgent(NamedTuple):
    type: str


Action = UseTool | RunCommand | RunUnreadable | AccessFile | FetchUrl | SpawnAgent
