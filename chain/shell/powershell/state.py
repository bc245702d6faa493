"""One PowerShell's variables and objects, kept in the shell state that bash and the programs share."""

import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NamedTuple

from chain.shell.context import Context
from chain.shell.powershell.heap import Heap, Value
from chain.shell.powershell.paths import Paths
from chain.shell.powershell.syntax.tree import Block
from chain.shell.scope import export_of
from chain.shell.state import Shell
from chain.shell.unknowns import COMPUTED, MARK, NO_ORIGINS, Origins

TRUE, FALSE = "True", "False"
MAX_ITEMS = 4096
#: A variable with more possible values than this is taken to hold all their items at once.
MAX_CHOICES = 16

_OPTION = re.compile(r"--?[A-Za-z][\w=-]*")
_SCOPE = re.compile(r"^(?:global|script|local|private|using|variable):")
_CONSTANTS: dict[str, Value] = {"true": (TRUE,), "false": (FALSE,), "null": ()}
_PROFILE = "PowerShell/Microsoft.PowerShell_profile.ps1"


class CommaList(tuple[str, ...]):
    """The items of `a,b`. A cmdlet gets each, and a program gets one word."""


class Argument(NamedTuple):
    """`-name`, `-name:value`, or a value alone."""

    name: str | None
    value: Value | None

    @classmethod
    def of(cls, word: str) -> "Argument":
        return cls(word[1:], None) if re.fullmatch(r"-[A-Za-z][\w-]*", word) else cls(None, (word,))


class State(Heap, ABC):
    def __init__(self, shell: Shell, context: Context) -> None:
        super().__init__(shell)
        self.context = context
        self.paths = Paths(shell)
        self.functions: dict[str, list[Block]] = {}
        self.aliases: dict[str, list[str]] = {}
        #: By placeholder: script blocks, and the names of processes.
        self.blocks: dict[str, Block] = {}
        self.processes: dict[str, str] = {}
        #: It has used `$env:TEMP` where that may be unset.
        self.assumed_temp = False
        #: It has listed hidden files, so a pattern in a pipeline may stand for them.
        self.lists_hidden = False

    @abstractmethod
    def code(self, text: str, arguments: Value = ()) -> Value:
        """Follows text as `Invoke-Expression` does."""

    @abstractmethod
    def parsed(self, text: str) -> Block:
        """Text that cannot be parsed is a gap, and does nothing."""

    @abstractmethod
    def invoke(
        self,
        block: Block,
        arguments: list[Argument],
        items: Value | None = None,
        *,
        keeps_scope: bool = False,
    ) -> Value:
        """Follows a script block, once for each of the `items` as `$_` if there are any."""

    @abstractmethod
    def command(self, words: list[str]) -> Value:
        """Follows a cmdlet or a program, given by words that are already expanded."""

    def call(self, block: Block, arguments: Value = (), items: Value | None = None) -> Value:
        return self.invoke(block, [Argument(None, (each,)) for each in arguments], items)

    def key(self, name: str) -> str:
        """The variable's entry in the scope."""
        if name[:4].lower() == "env:":
            return name[4:].upper() if self.paths.is_windows else name[4:]
        name = _SCOPE.sub("", name.lower())
        return self._prefix + ("_" if name == "psitem" else name)

    def get(self, name: str) -> Value:
        shell, key = self.shell, self.key(name)
        if re.match(r"(?i)(?:[a-z]:[\\/]|function:|alias:)", name):
            return self.command(["Get-Content", name])
        choices = shell.scope.choices(key)
        if len(choices) > 1:
            values = (each or self._initial(name, key) for each in choices)
            return self.current(tuple(dict.fromkeys(item for each in values for item in each)))
        return self._initial(name, key) if choices[0] is None else self.current(choices[0])

    def set(self, name: str, *choices: Value) -> None:
        key, shell = self.key(name), self.shell
        if key.startswith(self._prefix):
            if ":" in key:
                shell.gap("a variable's name reaches a file, a function or an alias")
            shell.scope.set(key, *dict.fromkeys(map(self.handles, choices)))
            return
        if MARK in key:
            shell.environment.forget("it sets variables that are named only at run time")
        shell.environment.assigned(key)
        shell.scope.set(key, *((" ".join(value),) for value in choices))
        shell.scope.set(export_of(key), ())
        if not any(choices):
            shell.environment.withhold([key])

    def _initial(self, name: str, key: str) -> Value:
        home, plain = self.shell.disk.home, key.removeprefix(self._prefix)
        if plain == key:
            self.assumed_temp |= key.upper() in ("TEMP", "TMP") and not self.paths.is_windows
            return (self.paths.variable(key),)
        known = {
            "home": home,
            "pwd": self.shell.cwd,
            "profile": f"{home}/Documents/{_PROFILE}"
            if self.paths.is_windows
            else posixpath.join(home, ".config", _PROFILE.replace("PowerShell", "powershell", 1)),
        }
        if plain in known:
            return (known[plain],)
        # What these hold was made by the command.
        origins = Origins(frozenset({COMPUTED})) if plain in ("_", "matches", "error") else NO_ORIGINS
        return _CONSTANTS.get(plain, (self.shell.unknowns.new(name, origins),))

    def computed(self, *sources: Iterable[str]) -> Value:
        """Something made of `sources` in a way that is not followed."""
        return (self.shell.unknowns.computed("value", *(item for each in sources for item in each)),)

    def new_block(self, block: Block) -> Value:
        handle = self.shell.unknowns.computed(f"block {self.shell.depth}.{len(self.blocks)}")
        self.blocks[handle] = block
        return (handle,)

    def text(self, item: str) -> str:
        """A script block is its source wherever text is wanted."""
        return self.blocks[item].source if item in self.blocks else item

    def narrowed(self, items: Value, name: str = "") -> Value:
        """Some of the items, where one may stand for all in a folder or for every process."""
        found = []
        for item in items:
            folder, _, last = item.rpartition("/")
            if self.processes.get(item) == "*":
                item = self.new_process(name or self.shell.unknowns.new("name"))
            elif item.startswith(("/", MARK)) and last in ("*", "**", "?*"):
                item = f"{folder}/{name or self.shell.unknowns.new('found')}"
            elif item in ("*", "**", "?*"):
                item = name or f"./{self.shell.unknowns.new('found')}"
            found.append(item)
        return tuple(found)

    def filtered(self, items: Value, name: str = "") -> Value:
        """What a filter that is not followed leaves. An option that it takes out may be `--dry-run`."""
        if items[1:] and any(map(_OPTION.fullmatch, items)):
            self.shell.gap("an option may be filtered out of a list")
        return self.narrowed(items, name)

    def new_process(self, name: str) -> str:
        handle = self.shell.unknowns.computed(f"process {self.shell.unknowns.shown(name)}")
        self.processes[handle] = name
        return handle
