"""The state of the simulated shell, which the interpreter and the programs share."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

from chain.files import Files
from chain.shell.catalog import read_data
from chain.shell.context import Context
from chain.shell.disk import Disk, normalised
from chain.shell.environment import Environment
from chain.shell.facts import Run, Watch
from chain.shell.merging import MAX_EXACT, merged
from chain.shell.scope import CWD, FOLDER_STACK, OPTIONS, POSITIONAL, Changes, Choices, Scope
from chain.shell.syntax import (
    Command,
    Part,
    Script,
    ShellLimitError,
    ShellSyntaxError,
    Size,
    parse,
    parses_alike,
)
from chain.shell.syntax.errors import MAX_DEPTH, check_depth
from chain.shell.unknowns import COMPUTED, DROPPED, MARK, SECRET, Origins, Unknowns

#: The work allowed, in characters of expanded text: this much, and so much for each one of the command.
BASE_BUDGET = 2_000_000
BUDGET_PER_CHARACTER = 4
#: However long the command, no more commands and paths are followed, so that a refusal comes soon.
MAX_STEPS = 15_000
#: After so many repeats for further values of variables, or so much work in them, the reading is coarse.
MAX_REPEATS = 5_000
_MAX_REPEAT_WORK = 800_000
#: The fixed cost of a command, in addition to its text.
_COMMAND_COST = 40

#: The only variables taken from the environment, whose other values might end up in a log.
_FOLDER_VARIABLES = ("CLAUDE_CONFIG_DIR", "TMPDIR", "XDG_CONFIG_HOME")
_CODE_VARIABLES = ("BASH_ENV", "BASH_ALIASES", "BASH_CMDS", "BASH_FUNC_")
#: Options of zsh that change its grammar or its words in ways that are not followed.
_UNFOLLOWED_OPTIONS = ("braceccl", "cshjunkiequotes", "globstarshort", "ignorebraces", "kshglob", "rcquotes")
_BASH_FAMILY = re.compile(r"(?:r?ba|da|m?k|a)?sh(?:\.exe)?")
_ZSH = re.compile(r"zsh[-.0-9]*")
_SHEBANG = re.compile(r"#!.*?\b(\w*sh)\b")
#: The variables in which users name a program for scripts to start, and one such program.
_USUAL_PROGRAMS = {"BROWSER": "xdg-open", "EDITOR": "vi", "PAGER": "less", "VISUAL": "vi"}
_T = TypeVar("_T")
#: The shell sets these itself, mostly to text from the command.
_SET_BY_SHELL = re.compile(r"_|(?:BASH|ZSH).*|(?i:reply|match|funcname|funcstack)|OPTARG|MAPFILE|PWD|OLDPWD")
_NOTHING = Watch()
_NAMES = re.compile(r"\w+")
_ARITHMETIC_TARGET = re.compile(
    r"\b([A-Za-z_]\w*+) *+(?:[-+*/%&|^]?=(?!=)|\+\+|--)|(?:\+\+|--)([A-Za-z_]\w*)"
)
_SUBSCRIPTED_CODE = re.compile(r"\w\[[^\[\]]*(?:\$\(|`)")


class Shell(ABC):
    """Programs start scripts and other programs. They do so through the interpreter's methods here."""

    depth = 0
    #: How many commands so far exist to succeed or fail, like `test`.
    tests = 0
    #: How many have switched a target, like `git checkout`.
    switches = 0
    has_merged = False
    #: One of zsh's options has been set.
    has_options = False
    #: The shell is unknown, and the command has reached something that bash and zsh do differently.
    depends_on_dialect = False
    #: Values are no longer combined, and a loop gets one pass.
    is_coarse = False
    #: The latest command whose output goes to a pipe.
    piping: Command | None = None
    _repeats = 0.0
    _repeat_work = 0

    def __init__(
        self,
        cwd: str,
        home: str,
        project: str,
        env: Mapping[str, str],
        files: Files | None,
        watch: Watch | None,
    ) -> None:
        #: What every shell starts with.
        self.inherited = {name: env[name] for name in _FOLDER_VARIABLES if name in env} if env else {}
        self.inherited |= {"HOME": home, "USER": home.rpartition("/")[2], "CLAUDE_PROJECT_DIR": project}
        self.disk = Disk(home, (cwd, project), files)
        if self.disk.is_windows:
            self.inherited |= {**self.disk.windows_folders(), "USERNAME": self.inherited["USER"]}
        self.scope = Scope({**self.inherited, CWD: cwd, "IFS": " \t\n"}, self.spend, self._merge)
        self.environment = Environment(self.scope, home, env, watch or _NOTHING)
        self.project = project
        self.unknowns = Unknowns()
        self.runs: list[Run] = []
        #: Every definition is kept, since the one in force may depend on a branch.
        self.functions: dict[str, dict[str, Script]] = {}
        self.aliases: dict[str, dict[str, None]] = {}
        #: The functions and aliases being followed now.
        self.active: set[str] = set()
        #: Each function definition with its context, and the names of those that were called.
        self.defined: list[tuple[str, Script, Context]] = []
        self.called: set[str] = set()
        #: For each open loop, where its pass began and what had changed at each `break` or `continue`.
        self.loops: list[tuple[int, list[Changes]]] = []
        #: The text and the arguments of each script being followed.
        self._scripts: list[tuple[str, list[str] | None]] = []
        #: The placeholders that may serve as a program's name, each with the programs that it may be.
        self.program_names: dict[str, tuple[str, ...]] = {}
        #: How many characters of SQL have been parsed.
        self.sql_parsed = 0
        self._deferred: list[tuple[str, Context]] = []
        self._gaps: dict[str, None] = {}
        self._budget = BASE_BUDGET
        self._steps = 0.0
        self._parsed = Size()
        #: The commands and calls that were followed in a coarse reading.
        self.coarsely_read: set[int | tuple[str, ...]] = set()

    @abstractmethod
    def script(self, script: Script, context: Context) -> str:
        """Follows a parsed script and returns its output."""

    @abstractmethod
    def launch(self, words: list[str], context: Context) -> str:
        """Follows a program that another one starts, and returns its output."""

    @abstractmethod
    def call(self, name: str, bodies: list[Script], arguments: list[str], context: Context) -> str:
        """Follows a function that has one of these bodies, and returns its output."""

    @abstractmethod
    def expand(self, parts: tuple[Part, ...], context: Context) -> Iterator[tuple[str | None, bool]]:
        """Each piece of a word's text and whether it is to be split."""

    @abstractmethod
    def after_sourcing(self, text: str, context: Context) -> "Shell | None":
        """A copy of this shell after the text, whose runs do not count. None if it cannot be followed."""

    def is_zsh(self, context: Context) -> bool:
        """Ask only where they differ: an unknown shell is read as bash, and then as zsh if this was asked."""
        self.depends_on_dialect |= context.dialect is None
        return context.dialect == "zsh"

    def gap(self, clause: str) -> None:
        """Records something that could not be analysed."""
        self._gaps[clause] = None

    def spend(self, work: int) -> None:
        self._budget -= work
        if self._budget < 0:
            raise ShellLimitError("expands to too much text to follow")

    def repeat(self, action: Callable[[], _T]) -> _T:
        """Follows a command once more. Too much of that makes the reading coarse, and not a refusal."""
        repeats, work, steps, budget = self._repeats, self._repeat_work, self._steps, self._budget
        result = action()
        if not self.is_coarse:
            self._repeats = repeats + max(self._steps - steps, 1)
            self._repeat_work = work + budget - self._budget
            if self._repeats > MAX_REPEATS or self._repeat_work > _MAX_REPEAT_WORK:
                self.is_coarse = True
                self._budget += self._repeat_work
                self.gap("its variables may have too many values to follow each")
        return result

    def step(self, work: int = _COMMAND_COST, count: float = 1) -> None:
        """Charges commands or paths to the budget."""
        self._steps += count
        if self._steps > MAX_STEPS:
            raise ShellLimitError(f"has more than {MAX_STEPS:,} commands and paths to follow")
        self._budget -= work
        if self._budget < 0:
            self.spend(0)

    def _merge(self, name: str, choices: Choices) -> Choices:
        if len(choices) <= MAX_EXACT and not self.has_merged:
            return choices
        self.has_merged = True
        self.spend(sum(len(text) for each in choices for text in each or ()) // 8)
        return merged(self.unknowns, name, choices)

    def check_dropped(self, *texts: str) -> None:
        """For a program or a redirection whose effect depends on these texts."""
        if DROPPED in self.unknowns.origins(" ".join((*texts, self.cwd))).labels:
            self.gap("a variable may have too many values to follow each")

    @contextmanager
    def unreachable(self) -> Iterator[None]:
        """Code that cannot run is still judged, but it changes no variable and leaves no gap."""
        mark, before = self.scope.mark(), (dict(self._gaps), self.loops, self.is_coarse, self.coarsely_read)
        self.coarsely_read = self.coarsely_read if self.is_coarse else set()
        self.loops, self.is_coarse = [], True
        yield
        self.scope.undo(mark)
        self._gaps, self.loops, self.is_coarse, self.coarsely_read = before

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            check_depth(self.depth)

    @property
    def cwd(self) -> str:
        choices = self.scope.choices(CWD)
        return choices[0][0] if len(choices) == 1 and choices[0] else self.value(CWD)

    def absolute(self, path: str) -> str:
        return normalised(self.disk.joined(self.cwd, path))

    def elements(self, name: str) -> tuple[str, ...]:
        """A variable's value, with a placeholder if it is inherited or has several."""
        choices = self.scope.choices(name)
        if len(choices) > 1:
            self.spend(len(choices))
            return (self.unknowns.computed(name, *(text for each in choices for text in each or ())),)
        if choices[0] is not None:
            return choices[0]
        return (self.inherited_value(name),)

    def inherited_value(self, name: str) -> str:
        secret = re.search(read_data("paths.toml")["secret_variables"], name)
        value = self.unknowns.new(name, Origins(frozenset({SECRET} if secret else ())))
        if name in _USUAL_PROGRAMS and self._scripts:
            self.program_names[value] = (_USUAL_PROGRAMS[name],)
        return value

    def value(self, name: str) -> str:
        return "".join(self.elements(name)[:1])

    def assign(self, name: str, value: tuple[str, ...]) -> None:
        for text in value:
            self.spend(len(text) + 1)
            self.check_subscripts(text)
            if name.startswith(_CODE_VARIABLES) or (name == "PS4" and ("$(" in text or "`" in text)):
                self.gap(f"bash runs what `{name}` is set to")
        self.scope.set(name, value)
        if self.environment.is_watched:
            self.environment.assigned(name)

    def has_option(self, name: str) -> bool:
        return () in self.scope.choices(OPTIONS[name])

    def set_option(self, written: str, *, on: bool) -> None:
        """Zsh ignores case and underscores in an option's name, and `no` before it turns it round."""
        name = written.lower().replace("_", "").replace("-", "").replace("dotglob", "globdots")
        if name.startswith("no"):
            name, on = name[2:], not on
        if name in OPTIONS:
            self.has_options = True
            self.scope.set(OPTIONS[name], () if on else None)
        elif MARK in name or (on and name in _UNFOLLOWED_OPTIONS):
            self.gap(f"zsh's option `{self.unknowns.shown(written)}` changes how commands are read")

    def note_default(self, name: str) -> None:
        """The command has a value of its own for the variable, so an inherited one is the user's choice."""
        if name.isidentifier() and None in self.scope.choices(name) and not _SET_BY_SHELL.fullmatch(name):
            self.program_names.setdefault(
                self.inherited_value(name), ("bash", "zsh") if name == "SHELL" else ()
            )

    def evaluate(self, expression: str) -> str:
        """Arithmetic is not computed. The variables that it sets become unknown."""
        number = self.unknowns.new("number")
        for assigned, stepped in _ARITHMETIC_TARGET.findall(expression):
            self.scope.set(assigned or stepped, (number,))
        if re.fullmatch(r"-?(0|[1-9][0-9]*)", expression.strip()):
            return expression.strip()
        return f"-{number}" if re.fullmatch(rf"0? ?- ?[\w{MARK}]+", expression.strip()) else number

    def check_subscripts(self, text: str) -> None:
        """Bash runs the `$(...)` in `a[$(...)]` whenever it takes that text for a number or a name."""
        if "[" in text and _SUBSCRIPTED_CODE.search(text):
            self.gap("an array subscript holds a command")

    def uncertain(self, output: str) -> str:
        """The output of something that may not run, or may run many times."""
        return f"{self.unknowns.computed('output')}\n{output}" if output else ""

    @contextmanager
    def subshell(self) -> Iterator[None]:
        mark = self.scope.mark()
        yield
        self.scope.leave(mark)

    def code(self, text: str, context: Context) -> str:
        """Follows text that this shell runs, as `eval` does."""
        self.spend(len(text))
        if self.disk.is_windows and not context.remote and "wsl" not in context.via:
            text = text.replace("\r", "")  # Git Bash drops each one, even inside a word.
        if MARK in text and COMPUTED in self.unknowns.origins(text).labels:
            self.gap("a shell runs text that is known only at run time")
        try:
            script = self._parse(text, context)
        except ShellSyntaxError as error:
            self.gap(f"it cannot be parsed: {error}")
            return self.unknowns.computed("output")
        return self.script(script, context)

    def _parse(self, text: str, context: Context) -> Script:
        if context.dialect is None and not self.depends_on_dialect and not parses_alike(text, self.depth):
            self.depends_on_dialect = True
        return parse(text, depth=self.depth, zsh=context.dialect == "zsh", size=self._parsed)

    def defer(self, text: str, context: Context) -> None:
        """Follows a trap both now and at the end, since its variables may change in between."""
        with self.subshell():
            self.code(text, context)
        self._deferred.append((text, context))

    def new_shell(self, text: str, context: Context, arguments: list[str] | None = None) -> str:
        """Follows text that another shell runs. `arguments` start at `$0`."""
        starter = context.via[-1] if context.via else ""
        is_shell = _BASH_FAMILY.fullmatch(starter) or _ZSH.fullmatch(starter)
        if not is_shell and (line := _SHEBANG.match(text)):
            starter = line[1]
        if _ZSH.fullmatch(starter):
            return self._in_new_shell(text, context._replace(dialect="zsh"), arguments)
        # A program like tmux uses the user's shell.
        if not _BASH_FAMILY.fullmatch(starter) and self.is_zsh(context):
            self._in_new_shell(text, context, arguments)
        return self._in_new_shell(text, context._replace(dialect="bash"), arguments)

    def _in_new_shell(self, text: str, context: Context, arguments: list[str] | None) -> str:
        if self._scripts.count((text, arguments)) > 1:
            return ""  # It runs itself, and has been followed twice with these arguments.
        self._scripts.append((text, arguments))
        defined = len(self.defined)
        with self.subshell():
            for option in self.scope.assigned(list(OPTIONS.values())):
                self.scope.set(option, *dict.fromkeys((*self.scope.choices(option), None)))
            for name in set(_NAMES.findall(text)) - self.inherited.keys():
                if self.scope.choices(name) != (None,) and not self.environment.is_exported(name):
                    self.scope.set(name, None)
            self.scope.set("IFS", (" \t\n",))
            self.scope.set(FOLDER_STACK, None)
            self.scope.set("0", tuple(arguments[:1]) if arguments else None)
            self.scope.set(POSITIONAL, tuple(arguments[1:]) if arguments else ())
            output = self.code(text, context)
            # No later command can call its functions, and it has none but these arguments for them.
            for name, body, inner in self.defined[defined:]:
                if name not in self.called and not name.startswith("command_not_found"):
                    self.call(name, [body], [], inner)
        self._scripts.pop()
        return output
