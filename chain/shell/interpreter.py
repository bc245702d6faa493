"""Follows a command as bash or zsh would, without running anything.

Every branch is taken. Each step returns what it would print, with placeholders for what is unknown, so
that text and its origins can be followed through pipes, substitutions, variables and files.
"""

from collections.abc import Iterator
from itertools import pairwise

from chain.shell.commands import run_command
from chain.shell.conditions import guarded
from chain.shell.context import Context
from chain.shell.expansion import expand_pieces
from chain.shell.facts import Dialect, Facts
from chain.shell.launch import call_function, run_program
from chain.shell.scope import CWD
from chain.shell.state import BUDGET_PER_CHARACTER, Shell
from chain.shell.syntax import Part, Pipeline, Script, ShellLimitError
from chain.shell.unknowns import MAX_PROGRAMS

#: The work allowed for one file that is followed for its variables.
_SOURCED_BUDGET = 200_000


class Interpreter(Shell):
    def facts_of(self, text: str, dialect: Dialect | None, *, powershell: bool = False) -> Facts:
        self._budget += BUDGET_PER_CHARACTER * len(text)
        try:
            if powershell:
                from chain.shell.powershell.interpreter import PowerShell

                PowerShell(self, Context()).run(text)
            else:
                self.code(text, Context(dialect=dialect))
            for deferred, context in self._deferred:
                self.code(deferred, context)
            # A later command may call these.
            for name, body, context in self.defined:
                if name not in self.called:
                    with self.subshell():
                        self.script(body, context)
        except ShellLimitError as error:
            return Facts(refusal=str(error))
        finally:
            # They refer back to the shell, which would leave all of it to the garbage collector.
            del self.scope, self.environment
        return Facts(tuple(dict.fromkeys(self.runs) if len(self.runs) > 1 else self.runs), tuple(self._gaps))

    def after_sourcing(self, text: str, context: Context) -> Shell | None:
        other = Interpreter(
            self.cwd, self.disk.home, self.project, {}, self.disk.files, self.environment.watch
        )
        other.scope.copy_from(self.scope)
        other.environment.inherited = self.environment.inherited
        other.unknowns, other.depth, other._steps = self.unknowns, self.depth + 1, self._steps
        other.has_options = self.has_options
        other._budget = allowed = min(self._budget // 4, _SOURCED_BUDGET)
        try:
            other.code(text, Context(dialect=context.dialect))
        except ShellLimitError:
            return None
        finally:
            self._budget -= allowed - max(other._budget, 0)
            self.depends_on_dialect |= other.depends_on_dialect
        return None if other._gaps else other

    def launch(self, words: list[str], context: Context) -> str:
        return run_program(self, words, context)

    def call(self, name: str, bodies: list[Script], arguments: list[str], context: Context) -> str:
        return call_function(self, name, bodies, arguments, context)

    def expand(self, parts: tuple[Part, ...], context: Context) -> Iterator[tuple[str | None, bool]]:
        return expand_pieces(self, parts, context)

    def script(self, script: Script, context: Context) -> str:
        self.descend()
        if len(script) == 1 and script[0].then == ";":
            output = self._pipeline(script[0], context)
            self.depth -= 1
            return output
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
        output = self._pipeline(chain[0], context._replace(after="") if context.after == "&&" else context)
        if len(chain) == 1:
            return output
        outputs, mark = [output], self.scope.mark()
        uncertain: set[str] = set()
        for before, pipeline in pairwise(chain):
            step = self.scope.mark()
            is_conditional = before.then == "||" or self.tests > tests
            if before is chain[0]:
                inner = guarded(self, chain[:1], context, succeeds=before.then == "&&")
            elif before.then != chain[0].then:
                inner = context
            output = self._pipeline(pipeline, inner._replace(after=before.then))
            outputs.append(self.uncertain(output) if is_conditional else output)
            changes = self.scope.undo(step)
            self.scope.join([changes, {}] if before.then == "||" else [changes])
            # `mkdir x && cd x` is taken to succeed, or what follows would be judged in the wrong folder.
            uncertain.update(name for name in changes if is_conditional or name != CWD)
        self.scope.widen(mark, uncertain)
        return "".join(outputs)

    def _pipeline(self, pipeline: Pipeline, context: Context) -> str:
        if len(pipeline.commands) == 1:
            return run_command(self, pipeline.commands[0], context)
        for command in pipeline.commands[:-1]:
            first, mark, self.piping = len(self.runs), self.scope.mark(), command
            output = run_command(self, command, context)
            self.scope.leave(mark)
            piped = context.piped.union([run.program for run in self.runs[first:] if run.program])
            if len(piped) > MAX_PROGRAMS:
                raise ShellLimitError(f"pipes through more than {MAX_PROGRAMS} different programs")
            context = Context(
                output, None, piped, context.via, context.remote, context.mounts, context.dialect
            )
        mark, self.piping = self.scope.mark(), None
        output = run_command(self, pipeline.commands[-1], context)
        if self.scope.mark() > mark and not self.is_zsh(context):  # Zsh runs the last one in this shell.
            self.scope.leave(mark)
        return output
