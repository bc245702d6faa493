"""Follows PowerShell's statements without running anything. Every branch is taken."""

import re
from collections.abc import Callable

from chain.shell.conditions import unless_exists
from chain.shell.context import Context
from chain.shell.invocation import Invocation
from chain.shell.powershell.binding import bind_block
from chain.shell.powershell.commands import run_command
from chain.shell.powershell.expressions import Expressions
from chain.shell.powershell.heap import Value, charge
from chain.shell.powershell.native import redirect_output
from chain.shell.powershell.state import MAX_CHOICES, Argument, CommaList
from chain.shell.powershell.syntax import parse
from chain.shell.powershell.syntax.tree import (
    Assignment,
    Block,
    Branches,
    Command,
    Function,
    Group,
    Loop,
    Maybe,
    Node,
    Parameter,
    Pipeline,
    Redirect,
    Splat,
    Try,
    Variable,
)
from chain.shell.scope import CWD, combinations
from chain.shell.state import Shell
from chain.shell.syntax import ShellSyntaxError
from chain.shell.unknowns import COMPUTED, MARK

_VARIABLE = re.compile(r"""([$@])\{?([\w:]++)((?>\.\w++|\[['"]?\w*+['"]?\]?){0,8}+)""")
_IS_MISSING = re.compile(
    r"""(?i)(?:-not|!) *\( *Test-Path +(?:-(?:Literal)?Path +)?(["']?)([\w./\\-]+)\1 *\)"""
)
#: A loop with one of these picks some of its items out.
_PICKS = re.compile(r"(?i)\b(?:if|switch)\b")
_LEAVES_EARLY = re.compile(r"(?i)\b(?:break|continue|return(?! *+\$\w++[\s;]*+\}?\Z))\b")
_ACCUMULATES = re.compile(r"(\$\w++) *+(?:\+=|=[^;\n]{0,200}\1\b)")


class PowerShell(Expressions):
    def __init__(self, shell: Shell, context: Context) -> None:
        super().__init__(shell, context)
        self._active: set[int] = set()
        self._called: set[int] = set()

    def run(self, text: str, arguments: Value = ()) -> Value:
        """Follows a whole script, and then the blocks that it did not call, since something else may."""
        self.set("input", (self.context.stdin,) if self.context.stdin else ())
        output = self.code(text, arguments)
        while blocks := [block for block in self.blocks.values() if id(block) not in self._called]:
            for block in blocks:
                if id(block) not in self._called:
                    with self.shell.subshell():
                        self.call(block, self.computed())
        return output

    def code(self, text: str, arguments: Value = ()) -> Value:
        block = self.parsed(text)
        return self.invoke(block, [Argument(None, (each,)) for each in arguments], keeps_scope=True)

    def parsed(self, text: str) -> Block:
        shell = self.shell
        shell.spend(len(text))
        if COMPUTED in shell.unknowns.origins(text).labels:
            shell.gap("PowerShell runs text that is known only at run time")
        if re.match("\ufeff[^A-Za-z]", text):  # Only in a file is it skipped. Elsewhere it starts a word.
            shell.gap("its PowerShell starts with a byte order mark")
        try:
            return parse(text, shell.depth, lambda: charge(shell, 3))
        except ShellSyntaxError as error:
            shell.gap(f"its PowerShell cannot be parsed: {error}")
            return Block((), Group(()), text)

    def invoke(
        self,
        block: Block,
        arguments: list[Argument],
        items: Value | None = None,
        *,
        keeps_scope: bool = False,
    ) -> Value:
        shell, scope = self.shell, self.shell.scope
        if id(block) in self._active:
            shell.gap("a function calls itself")
            return ()
        self._active.add(id(block))
        self._called.add(id(block))
        if keeps_scope:
            self.new_block(block)  # Keeps its id from being used again.
        shell.descend()
        charge(shell, 10 + len(block.parameters) * (1 + len(arguments)))
        bound = bind_block(block, arguments)
        own = {"_", "input", *bound, *(each.name for each in block.parameters)}
        before = {key: scope.choices(key) for key in map(self.key, own)}
        for name, value in bound.items():
            if value or not keeps_scope:
                self.set(name, value)
        for each in block.parameters:
            if each.name not in bound:
                self.set(each.name, self.held(each.default) if each.default is not None else items or ())
        mark = scope.mark()
        if items is None:
            output = self.value(block.body)
        else:
            self.set("input", items)
            output = self._each("_", items, block)
        if not keeps_scope:
            # Its variables may be local, and it may return early.
            self._widen(mark, ran=block)
        for key, choices in before.items():
            scope.set(key, *choices)
        shell.depth -= 1
        self._active.discard(id(block))
        return output

    def command(self, words: list[str]) -> Value:
        return run_command(self, words[0], [Argument.of(word) for word in words[1:]], None)

    def statement(self, node: Node) -> Value:
        scope = self.shell.scope
        mark = scope.mark()
        output: Value = ()
        match node:
            case Pipeline():
                return self._with_each_choice(node.source, lambda: self._pipeline(node))
            case Assignment(target, operator, _, source):
                is_replaced = operator == "=" and isinstance(target, Variable)
                read = source.partition("=")[2] if is_replaced else source
                self._with_each_choice(read, lambda: self.assign(node))
            case Branches():
                output = tuple(item for value in self.branches(node) for item in value)
            case Maybe(body):
                output = self.value(body)
                self._widen(mark)
            case Try(body, handlers):
                output = self.value(body)
                end = scope.mark()
                self._widen(mark)
                caught = scope.mark()
                for handler in handlers.items:
                    output += self.statement(Maybe(Group((handler,))))
                changes = scope.undo(caught)
                scope.undo(end)
                scope.join([changes, {}])
            case Loop(None, head, block):
                self.value(head)
                output = self.statement(Maybe(block.body))
                if scope.changed(mark):  # The second turn starts with what the first has set.
                    output += self.statement(Maybe(block.body))
            case Loop(str(variable), items, block):
                output = self._each(variable, self.value(items), block)
            case Function(name, block):
                self.functions.setdefault(name.lower(), []).append(block)
                self.new_block(block)
        return output

    def branches(self, node: Branches) -> list[Value]:
        scope = self.shell.scope
        self.value(Group(node.conditions.items[:1]))
        if node.conditions.items[1:]:
            self.statement(Maybe(Group(node.conditions.items[1:])))
        values, changes = [], []
        outer = self.context
        for index, body in enumerate(node.bodies):
            mark = scope.mark()
            self.context = self._guarded(node.conditions) if index == 0 else outer
            values.append(self.value(body))
            changes.append(scope.undo(mark))
        self.context = outer
        mark = scope.mark()
        scope.join(changes)
        self._merge(mark)
        return values

    def _guarded(self, conditions: Group) -> Context:
        """What runs only if a file is missing does not overwrite it."""
        first: Node = conditions
        while isinstance(first, Group) and len(first.items) == 1:
            first = first.items[0]
        found = _IS_MISSING.fullmatch(first.source.strip()) if isinstance(first, Pipeline) else None
        return unless_exists(self.shell, self.paths.of(found[2]), self.context) if found else self.context

    def _each(self, variable: str, items: Value, block: Block) -> Value:
        mark = self.shell.scope.mark()
        output: list[str] = []
        items = self.narrowed(items) if _PICKS.search(block.source) else items or self.computed()
        turns = list(dict.fromkeys(self.handles(tuple(items))))
        # One unknown item may stand for many, and the second turn starts with what the first has set.
        if len(turns) == 1 and MARK in turns[0] and _ACCUMULATES.search(block.source):
            turns *= 2
        for item in turns:
            self.set(variable, (item,))
            output += self.value(block.body)
        last = self.get(variable)
        self._widen(mark, ran=block)
        self.set(variable, last)
        return tuple(output)

    def _widen(self, mark: int, *, ran: Block | None = None) -> None:
        """Each variable may have any value that it has had since the mark.

        If a block is taken to have run, the folder stays, and nothing is unset again. The lists and tables
        that it made stay too, unless it may have stopped half way.
        """
        scope = self.shell.scope
        names = scope.changed(mark) - ({CWD} if ran else set())
        if ran and not _LEAVES_EARLY.search(ran.source):
            names -= set(filter(self.is_object, scope.new_since(mark)))
        charge(self.shell, (scope.mark() - mark) // 4)
        scope.widen(mark, names)
        for name in names if ran else ():
            if name.startswith(self._prefix) and None in (choices := scope.choices(name)) and choices[1:]:
                scope.set(name, *(each for each in choices if each is not None))
        self._merge(mark)

    def _merge(self, mark: int) -> None:
        scope = self.shell.scope
        for name in scope.undecided & scope.changed(mark):
            if len(choices := scope.choices(name)) > MAX_CHOICES and name.startswith(self._prefix):
                items = tuple(dict.fromkeys(item for each in choices for item in each or ()))
                scope.set(
                    name, self.handles(self.new_list(self.current(items))) if self.is_list(items) else items
                )

    def _with_each_choice(self, source: str, step: Callable[[], Value]) -> Value:
        """Follows a statement once for each combination of values that its variables may have."""
        scope = self.shell.scope
        if not scope.undecided:
            return step()
        used = _VARIABLE.findall(source)
        charge(self.shell, len(used) + len(source) // 256)
        keys = {CWD, *(self.key(name) for _, name, _ in used)}
        choices = {key: scope.choices(key) for key in sorted(keys & scope.undecided)}
        for sigil, name, members in dict.fromkeys(used):
            path = re.findall(r"""[.[]['"]?(\w*)""", members.lower())
            choices |= self.undecided_objects(self.key(name), path, is_splatted=sigil == "@")
        if not choices:
            return step()
        tried = [scope.trying(values, step) for values in combinations(choices, MAX_CHOICES)]
        mark = scope.mark()
        scope.join([changes for _, changes in tried])
        self._merge(mark)
        outputs = [output for output, _ in tried]
        return (
            tuple(item for value in dict.fromkeys(outputs) for item in value) if outputs[1:] else outputs[0]
        )

    def _pipeline(self, pipeline: Pipeline) -> Value:
        outer, runs = self.context, self.shell.runs
        items: Value | None = None
        for action, redirects in pipeline.stages:
            first = len(runs)
            items = self._command(action, items) if isinstance(action, Command) else self.value(action)
            for redirect in redirects:
                items = self._redirect(redirect, items)
            if pipeline.stages[1:]:
                charge(self.shell, len(self.context.piped) // 16)
                programs = (run.program for run in runs[first:] if run.program)
                self.context = outer._replace(piped=self.context.piped.union(programs))
        self.context = outer
        return () if items is None else items

    def _command(self, command: Command, items: Value | None) -> Value:
        names = self.value(command.name)
        arguments: list[Argument] = []
        for each in command.arguments:
            if isinstance(each, Parameter):
                arguments.append(Argument(each.name, None if each.value is None else self.value(each.value)))
            elif isinstance(each, Splat):
                arguments += self._splat(each.name)
            else:
                value, is_word = self.value(each), isinstance(each, Group) and each.is_word
                arguments.append(Argument(None, CommaList(value) if is_word else value))
        return self.current(
            tuple(item for name in names for item in run_command(self, name, arguments, items))
        )

    def _splat(self, name: str) -> list[Argument]:
        arguments: list[Argument] = []
        for item in self.get(name):
            if item in self.tables:
                arguments += (Argument(key, value) for key, value in self.tables[item].items())
            else:
                is_unknown = item.startswith(MARK) and item.endswith(MARK)
                arguments.append(Argument(item, None) if is_unknown else Argument.of(item))
        return arguments

    def _redirect(self, redirect: Redirect, items: Value) -> Value:
        targets = [(redirect.operator, self.paths.of(path)) for path in self.value(redirect.target)]
        redirect_output(Invocation(self.shell, [""], self.context), targets, "\n".join(items) + "\n")
        return items if redirect.operator[0] in "23456" else ()
