"""What the policies need from a coding agent. Each folder in `authz/agents` has one subclass."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from authz.policy.accounts import Account, own_account
from authz.policy.actions import Action
from authz.policy.definitions import LayerName
from chain.files import Files
from chain.shell.facts import Dialect
from chain.trace import Call, Effect


class Agent(ABC):
    """An agent at work in one project. Paths are machine paths, as in `chain.files`.

    A landmark is a name in `resource.within` and `resource.holds`, such as `lastword`.
    """

    #: What policies read as `context.agent`. Assign to it to suppose another.
    name = ""
    #: The events on which an extension's allow lifts a prompt.
    approval_events: Sequence[str] = ()
    #: Landmarks that count in any folder, each with a pattern for its paths.
    landmark_patterns: Sequence[tuple[str, re.Pattern[str]]] = ()
    #: Whether any policy looks at the account.
    needs_groups = True

    def __init__(self, files: Files, home: str, project: str, env: Mapping[str, str]) -> None:
        self.files, self.home, self.project, self.env = files, home, project, env

    def locate(self, path: str, base: str | None = None) -> str:
        """The machine path for one that may start with `~`, or be relative to `base` or the project."""
        in_home = path[:2] in ("~", "~/", "~\\")
        return self.files.absolute(self.home + path[1:] if in_home else path, base or self.project)

    @cached_property
    def account(self) -> Account:
        """Whom the agent runs as. Assign to it to suppose another."""
        return own_account(needs_groups=self.needs_groups)

    @cached_property
    def ci(self) -> bool:
        """Whether the agent was started with `CI` set."""
        return self.env.get("CI", "").strip().lower() not in ("", "0", "false", "no", "off")

    @cached_property
    def shell(self) -> Dialect | None:
        """The shell that runs the model's commands. With None, each is read as bash and as zsh."""
        return None

    @staticmethod
    def tool_name(name: str) -> str:
        """The present name of a tool that may be called by an earlier one."""
        return name

    @abstractmethod
    def actions(self, call: Call) -> Iterable[Action]:
        """What a call does, starting with its `UseTool`. Raises InputError for input of the wrong shape."""

    @abstractmethod
    def policy_folders(self) -> dict[LayerName, str]:
        """Where the managed, user and project layers keep their files."""

    @abstractmethod
    def landmarks(self) -> Iterable[tuple[str, str]]:
        """Each landmark with a path that belongs to it. The home and the project need not be listed."""

    @abstractmethod
    def for_examples(self, files: Files, home: str, project: str) -> "Agent":
        """The same agent, freshly installed on an imaginary machine."""

    @abstractmethod
    def example_call(self, tool: str | None, argument: str) -> Call | None:
        """The call that `tool(argument)` means, if the tool has a main argument. No tool means the shell."""

    def command_env(self) -> Mapping[str, str]:
        """The environment that its commands start with."""
        return self.env

    def landmark_exceptions(self) -> Iterable[tuple[str, str]]:
        """Each landmark with a folder inside it whose contents do not belong to it."""
        return ()

    def own_landmarks(self, mod: str, path: str, program: str) -> Iterable[str]:
        """The landmarks that do not count for an extension that writes its own `path` with `program`."""
        return ()

    def is_read_only(self, call: Call) -> bool:
        """Whether the call's tool does nothing with a file but show it to the model."""
        return False

    def effect_actions(self, effect: Effect) -> Iterable[Action]:
        """What an extension's own process, file or network call does."""
        raise NotImplementedError(f"`{effect.name}` is not a call that this agent's extensions can make")

    def hook_matches(self, pattern: str, event: str) -> bool:
        """Whether a hook that is registered on `pattern` gets the event."""
        return pattern == event
