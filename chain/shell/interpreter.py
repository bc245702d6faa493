"""Follows a command as bash would, without running anything.

Every branch is taken. Each step returns what it would print, with placeholders for what is unknown, so
that text and its origins can be followed through pipes, substitutions, variables and files.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise

from chain.files import Files
from chain.shell import programs
from chain.shell.commands import run_command
from chain.shell.context import Context
from chain.shell.disk import Disk
from chain.shell.expansion import Expander
from chain.shell.facts import Facts, Run
from chain.shell.scope import CWD, FOLDER_STACK, POSITIONAL, Scope, export_of
from chain.shell.syntax import (
    Compound,
    Pipeline,
    Script,
    ShellLimitError,
    ShellSyntaxError,
    Substitution,
    parse,
    walk,
)
from chain.shell.syntax.errors import check_depth
from chain.shell.unknowns import COMPUTED, MAX_PROGRAMS, Unknowns

#: The work allowed, in characters of expanded text: this much, and so much for each one of the command.
BASE_BUDGET = 1_000_000
BUDGET_PER_CHARACTER = 12
#: However long the command, no more commands and paths are followed, so that a refusal comes soon.
MAX_STEPS = 120_000
#: What following a command costs, beside its text.
_COMMAND_COST = 40

#: The only variables taken from the environment, whose other values might end up in a log.
_FOLDER_VARIABLES = ("CLAUDE_CONFIG_DIR", "TMPDIR", "XDG_CONFIG_HOME")
_CODE_VARIABLES = ("BASH_ENV", "BASH_ALIASES", "BASH_CMDS", "BASH_FUNC_")
_NAMES = re.compile(r"\w+")


class Interpreter:
    #: Programs start programs, so `launch` reaches them through here and not by an import.
    describe = staticmethod(programs.describe)

    def __init__(
        self, cwd: str, home: str, project: str, env: Mapping[str, str], files: Files | None
    ) -> None:
        #: What every shell starts with.
        self.inherited = {name: env[name] for name in _FOLDER_VARIABLES if name in env}
        self.inherited.update(HOME=home, USER=posixpath.basename(home), CLAUDE_PROJECT_DIR=project)
        self.scope = Scope({**self.inherited, CWD: cwd, "IFS": " \t\n"}, self.spend)
        self.project = project
        self.disk = Disk(home, (cwd, project), files)
        self.unknowns = Unknowns()
        self.expander = Expander(self)
        self.runs: list[Run] = []
        self.depth = 0
        #: Every definition is kept, since the one in force may hang on a branch.
        self.functions: dict[str, dict[str, Script]] = {}
        self.aliases: dict[str, dict[str, None]] = {}
        #: The functions and aliases being followed now.
        self.active: set[str] = set()
        #: How many commands so far exist to succeed or fail, like `test`.
        self.tests = 0
        self._uncalled: list[tuple[str, Script, Context]] = []
        self._deferred: list[tuple[str, Context]] = []
        self._called: set[str] = set()
        self._gaps: dict[str, None] = {}
        self._budget = BASE_BUDGET
        self._steps = 0

    def facts_of(self, text: str) -> Facts:
        self._budget += BUDGET_PER_CHARACTER * len(text)
        try:
            self.code(text, Context())
            for deferred, context in self._deferred:
                self.code(deferred, context)
            # A later command may call these.
            for name, body, context in self._uncalled:
                if name not in self._called:
                    with self.subshell():
                        self.script(body, context)
        except ShellLimitError as error:
            return Facts(refusal=str(error))
        return Facts(tuple(dict.fromkeys(self.runs)), tuple(self._gaps))

    @property
    def cwd(self) -> str:
        return self.expander.value(CWD)

    def gap(self, clause: str) -> None:
        self._gaps[clause] = None

    def spend(self, work: int) -> None:
        self._budget -= work
        if self._budget < 0:
            raise ShellLimitError("expands to too much text to follow")

    def step(self, work: int = _COMMAND_COST) -> None:
        """Pays for following one command or path."""
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise ShellLimitError(f"has more than {MAX_STEPS:,} commands and paths to follow")
        self.spend(work)

    def descend(self) -> None:
        self.depth += 1
        check_depth(self.depth)

    def assign(self, name: str, value: tuple[str, ...]) -> None:
        for text in value:
            self.spend(len(text) + 1)
            self.expander.check_subscripts(text)
            if name.startswith(_CODE_VARIABLES) or (name == "PS4" and ("$(" in text or "`" in text)):
                self.gap(f"bash runs what `{name}` is set to")
        self.scope.set(name, value)

    def uncertain(self, output: str) -> str:
        """The output of something that may not run, or may run many times."""
        return f"{self.unknowns.computed('output')}\n{output}" if output else ""

    @contextmanager
    def subshell(self) -> Iterator[None]:
        mark = self.scope.mark()
        yield
        self.scope.undo(mark)

    def code(self, text: str, context: Context) -> str:
        """Follows text that this shell runs, as `eval` does."""
        self.spend(len(text))
        if COMPUTED in self.unknowns.origins(text).labels:
            self.gap("a shell runs text that is known only at run time")
        try:
            script = parse(text, depth=self.depth)
        except ShellSyntaxError as error:
            self.gap(f"it cannot be parsed: {error}")
            return self.unknowns.computed("output")
        return self.script(script, context)

    def defer(self, text: str, context: Context) -> None:
        """Follows a trap both now and at the end, since its variables may change in between."""
        with self.subshell():
            self.code(text, context)
        self._deferred.append((text, context))

    def new_shell(self, text: str, context: Context, arguments: list[str] | None = None) -> str:
        """Follows text that another shell runs. `arguments` start at `$0`."""
        with self.subshell():
            for name in set(_NAMES.findall(text)) - self.inherited.keys():
                if self.scope.choices(name) != (None,) and None in self.scope.choices(export_of(name)):
                    self.scope.set(name, None)
            self.scope.set("IFS", (" \t\n",))
            self.scope.set(FOLDER_STACK, None)
            self.scope.set("0", tuple(arguments[:1]) if arguments else None)
            self.scope.set(POSITIONAL, tuple(arguments[1:]) if arguments else ())
            return self.code(text, context)

    def substitute(self, substitution: Substitution, context: Context) -> str:
        """The output of `$(...)`, or the path of `<(...)`."""
        if "<<" in substitution.source and _may_lose_a_semicolon(substitution):
            self.gap("some versions of bash misread a `;` after a here-document in a substitution")
        if substitution.kind == ">(":
            context = context._replace(stdin=self.unknowns.computed("input", context.stdin or ""))
        with self.subshell():
            output = self.script(substitution.body, context)
        if substitution.kind in ("$(", "`"):
            return output.rstrip("\n")
        path = f"/dev/fd/{len(self.disk.contents) + 63}"
        self.disk.contents[path] = output
        return path

    def script(self, script: Script, context: Context) -> str:
        self.descend()
        outputs, start = [], 0
        for end, pipeline in enumerate(script, 1):
            if pipeline.then == "&":
                with self.subshell():
                    outputs.append(self._chain(script[start:end], context))
            elif pipeline.then == ";":
                outputs.append(self._chain(script[start:end], context))
            else:
                continue
            start = end
        self.depth -= 1
        return "".join(outputs)

    def _chain(self, chain: Script, context: Context) -> str:
        """Pipelines joined by `&&` and `||`. It may end after any of them."""
        tests = self.tests
        output = self._pipeline(chain[0], context)
        if len(chain) == 1:
            return output
        outputs, mark = [output], self.scope.mark()
        uncertain: set[str] = set()
        for before, pipeline in pairwise(chain):
            step = self.scope.mark()
            doubtful = before.then == "||" or self.tests > tests
            output = self._pipeline(pipeline, context)
            outputs.append(self.uncertain(output) if doubtful else output)
            changes = self.scope.undo(step)
            self.scope.join([changes, {}] if before.then == "||" else [changes])
            # `mkdir x && cd x` is taken to succeed, or what follows would be judged in the wrong folder.
            uncertain.update(name for name in changes if doubtful or name != CWD)
        self.scope.widen(mark, uncertain)
        return "".join(outputs)

    def _pipeline(self, pipeline: Pipeline, context: Context) -> str:
        if len(pipeline.commands) == 1:
            return run_command(self, pipeline.commands[0], context)
        output = ""
        for command in pipeline.commands:
            first, mark = len(self.runs), self.scope.mark()
            output = run_command(self, command, context)
            self.scope.undo(mark)
            piped = context.piped.union(run.program for run in self.runs[first:] if run.program)
            if len(piped) > MAX_PROGRAMS:
                raise ShellLimitError(f"pipes through more than {MAX_PROGRAMS} different programs")
            context = Context(output, None, piped, context.via, context.remote, context.mounts)
        return output

    def define(self, function: Compound, context: Context) -> None:
        self.functions.setdefault(function.name, {})[function.source] = function.bodies[0]
        self._uncalled.append((function.name, function.bodies[0], context))

    def call(self, name: str, arguments: list[str], context: Context) -> str:
        """Follows a function that the command defined."""
        if name in self.active:
            self.gap("a function calls itself")
            return ""
        self.active.add(name)
        self._called.add(name)
        outer, mark = self.scope.choices(POSITIONAL), self.scope.mark()
        outputs = []
        for body in list(self.functions[name].values()):
            self.scope.set(POSITIONAL, tuple(arguments))
            outputs.append(self.script(body, context))
        # Its variables may be local, and it may return early.
        self.scope.widen(mark, self.scope.changed(mark) - {CWD})
        self.scope.set(POSITIONAL, *outer)
        self.active.discard(name)
        return outputs[0] if len(outputs) == 1 else self.uncertain("".join(outputs))


def _may_lose_a_semicolon(substitution: Substitution) -> bool:
    """Bash 5.2 prints a substitution and parses it again, and may then join two commands into one."""
    redirects = (redirect for command in walk(substitution.body) for redirect in command.redirects)
    documents = [redirect.target.source for redirect in redirects if redirect.operator in ("<<", "<<-")]
    return bool(documents) and substitution.source.count(";") > sum(body.count(";") for body in documents)
