"""Whether a path may be read or written. File tools and shell commands both ask here."""

from collections.abc import Iterable
from functools import cached_property
from typing import Literal

from chain.files import is_within
from chain.machine import Machine
from chain.permissions import special_paths
from chain.permissions.checked import AskStrength, Opinion, by_rule
from chain.permissions.paths import PathRules
from chain.permissions.rulebook import Rulebook
from chain.settings.documents import Rule, RuleDecision

PathTool = Literal["Read", "Edit"]

BLOCK_READS = "blockReadsOutsideWorkingDirectories"
BLOCK_WRITES = "blockWritesOutsideWorkingDirectories"


class Workspace:
    """The working directories and path rules of one session. `blocks` names the blocks that are on."""

    def __init__(
        self, machine: Machine, rulebook: Rulebook, added: Iterable[str], blocks: frozenset[str]
    ) -> None:
        self.machine = machine
        self.blocks = blocks
        self._rulebook = rulebook
        self._given = [machine.project, *map(machine.locate, added)]
        self._rules: dict[tuple[RuleDecision, PathTool], PathRules] = {}
        self._readable, self._memory = special_paths.own_folders(machine)

    @cached_property
    def folders(self) -> list[str]:
        """The working directories, as written and with their links followed."""
        return [path for folder in self._given for path in self.spellings(folder)]

    def locate(self, path: str, cwd: str) -> str:
        """The machine path for `path` as a tool is given it."""
        return self.machine.locate(path) if path.startswith("~") else self.machine.files.absolute(path, cwd)

    def spellings(self, path: str) -> tuple[str, ...]:
        """The path, and where it leads if that differs."""
        return self.machine.files.spellings(path)

    def is_link(self, path: str) -> bool:
        """Whether the last name in `path` is itself a link."""
        folder, _, name = path.rpartition("/")
        return (
            self.spellings(path)[-1].lower()
            != f"{self.spellings(folder or '/')[-1].rstrip('/')}/{name}".lower()
        )

    def contains(self, paths: Iterable[str]) -> bool:
        """Whether all of `paths` are in working directories."""
        return all(any(is_within(path, folder) for folder in self.folders) for path in paths)

    def rules(self, decision: RuleDecision, tool: PathTool) -> PathRules:
        if (found := self._rules.get((decision, tool))) is None:
            found = PathRules(self._rulebook.specified(decision, tool), self.machine)
            self._rules[decision, tool] = found
        return found

    def objections(self, decision: RuleDecision, tool: PathTool, paths: Iterable[str]) -> list[Opinion]:
        """What the deny or ask rules say of one path, given as its `spellings`."""
        rules = self.rules(decision, tool)
        return [by_rule(rule, f"`{path}`") for path in paths if rules for rule in rules.covering(path)]

    def check_read(self, paths: tuple[str, ...], *granting: PathTool) -> Opinion:
        """Whether a path that no deny or ask rule covers may be read, given these tools' allow rules."""
        path = paths[-1]
        if any(map(special_paths.is_ambiguous, paths)):
            return Opinion("ask", f"`{path}` could stand for another path")
        if self.contains(paths):
            return Opinion("allow", "it reads inside the working directories")
        if any(is_within(path, folder) for folder in self._readable):
            return Opinion("allow", "it reads Claude Code's own records")
        if BLOCK_READS in self.blocks:
            return self._blocked(BLOCK_READS, path)
        for tool in granting:
            if rule := self._allowing(tool, paths):
                return by_rule(rule, f"`{path}`")
        return Opinion("ask", f"`{path}` is outside the working directories")

    def check_write(self, paths: tuple[str, ...], *, accepts_edits: bool) -> Opinion:
        """Whether a path that no deny or ask rule covers may be written."""
        path, inside = paths[-1], self.contains(paths)
        if is_within(path, self._memory):
            return Opinion("allow", "it writes Claude Code's memory of the project")
        if BLOCK_WRITES in self.blocks and not inside:
            return self._blocked(BLOCK_WRITES, path)
        if any(map(special_paths.is_protected, paths)):
            return Opinion("ask", f"`{path}` is a protected path", strength=AskStrength.PROTECTED)
        if accepts_edits and inside:
            return Opinion("allow", "the mode accepts edits inside the working directories")
        if rule := self._allowing("Edit", paths):
            return by_rule(rule, f"`{path}`")
        if len(paths) > 1 and not inside and self.contains(paths[:1]):
            return Opinion("ask", f"a link leads out to `{path}`", strength=AskStrength.PROTECTED)
        return Opinion("ask", f"no rule allows writing `{path}`")

    def _allowing(self, tool: PathTool, paths: tuple[str, ...]) -> Rule | None:
        covering = [self.rules("allow", tool).covering(path) for path in paths]
        return covering[0][0] if all(covering) else None

    @staticmethod
    def _blocked(block: str, path: str) -> Opinion:
        setting = f"permissions.{block}"
        return Opinion("deny", f"`{setting}` keeps it from `{path}`", setting=setting)
