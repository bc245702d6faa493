"""Works out what one program does with its arguments, and follows whatever it starts."""

import re

from chain.shell.arguments import other_readings
from chain.shell.catalog import actions_of, index, program_named
from chain.shell.context import Context
from chain.shell.disk import is_pattern
from chain.shell.facts import Doubt, Run
from chain.shell.invocation import Invocation
from chain.shell.operations import with_operations
from chain.shell.programs import describe
from chain.shell.scope import CWD, POSITIONAL
from chain.shell.state import Shell
from chain.shell.syntax import Script
from chain.shell.unknowns import COMPUTED, MARK

_OTHER_INTERPRETER = re.compile(r"#!(?!.*sh\b)")
_ZSH_BINDERS = ("alias", "functions", "hash")
_BUILTINS = ("builtin_commands.", "printing.printf", "shells.evaluate", "shells.source", "zsh.")
_PENDING = Run("")
_SEARCH_PATH = ("~/.local/bin", "~/bin", "/usr/local/bin", "/usr/bin", "/bin")


def run_program(shell: Shell, words: list[str], context: Context, *, in_shell: bool = False) -> str:
    """Records a run and returns its output. Only `in_shell` do functions and aliases apply."""
    if not words:
        return ""
    if words[0] in shell.program_names:
        return _run_looked_up(shell, words, context)
    if shell.loops and words[0] in ("break", "continue"):
        for mark, ends in shell.loops if words[1:] else shell.loops[-1:]:
            ends.append(shell.scope.since(mark))
    if words[0].startswith("zf_") and shell.is_zsh(context):  # Its own `rm`, `mv` and so on.
        words = [words[0][3:], *words[1:]]
    written = words[0]
    is_defined = words[0] in shell.functions or words[0] in shell.aliases
    if shell.disk.is_windows and not is_defined and not context.remote:
        folder, slash, name = words[0].replace("\\", "/").rpartition("/")
        name = name[:-4] if name.lower().endswith(".exe") else name
        # The data spells a few names with a capital, such as `R`.
        is_listed_so = program_named(name).key and not program_named(name.lower()).key
        words = [folder + slash + (name if is_listed_so else name.lower()), *words[1:]]
    shell.descend()
    shell.step(len("".join(words)), len(words) // 16)
    call = Invocation(shell, words, context)
    place = len(shell.runs)
    shell.runs.append(_PENDING)  # A program comes before those that it starts.
    if "redefines-program" in call.traits or not words[0].isalnum() or words[0] in _ZSH_BINDERS:
        _check_name(call)
    if shell.disk.contents:
        _follow_written_file(call)
    mark = shell.scope.mark()
    describe(call)
    if shell.scope.mark() > mark and _only_resembles_builtin(call, written):
        shell.scope.leave(mark)
    if shell.has_merged and _is_described(call):
        shell.check_dropped(*words)
    if "tests" in call.traits:
        shell.tests += 1
    output = call.unknown_output() if call.output is None else call.output
    for path in call.written:
        call.store(path, call.unknown_output())
    shell.runs[place] = _finished(call)
    if call.arguments.guessed:
        _follow_other_readings(call)
    if in_shell and words[0] in shell.functions:
        output = call_function(shell, words[0], list(shell.functions[words[0]].values()), words[1:], context)
    if in_shell and words[0] in shell.aliases:
        output = shell.uncertain(output + call.expand_alias(words[0], words[1:]))
    shell.depth -= 1
    return output


def _only_resembles_builtin(call: Invocation, written: str) -> bool:
    """`CD` and `/usr/bin/printf` are programs, if anything, and so cannot change the shell."""
    return written not in index() and any(each.startswith(_BUILTINS) for each in call.arguments.handlers)


def _is_described(call: Invocation) -> bool:
    """Whether the data may give its words a meaning."""
    if call.name in ("echo", "printf", "print", "export", "local", "test", "["):
        return False
    return bool(call.arguments.program.key or call.arguments.outer or call.accesses or actions_of(call.name))


def _run_looked_up(shell: Shell, words: list[str], context: Context) -> str:
    """Follows `$(which x)`, or a variable like `${CC:-cc}` in which the user may have named a program."""
    outputs = [run_program(shell, [name, *words[1:]], context) for name in shell.program_names[words[0]]]
    # It may be empty, or a wrapper like `sudo`.
    if words[1:] and (program_named(words[1]).key or actions_of(words[1])):
        outputs.append(run_program(shell, words[1:], context))
    if not shell.program_names[words[0]]:
        call = Invocation(shell, words, context)
        call.runs_as_code(context.stdin or "")
        shell.runs.append(_finished(call))
        outputs.append(call.unknown_output())
    return outputs[0] if len(outputs) == 1 else shell.uncertain("".join(outputs))


def _finished(call: Invocation) -> Run:
    if not call.traits.isdisjoint(("forces-push-with-lease", "deletes-branch")):
        from chain.shell.targets.main_branch import note_main_branch

        note_main_branch(call)
    run, environment = call.as_run(), call.shell.environment
    if "${" in run.cwd or "*" in run.cwd:
        run = run._replace(doubts=(Doubt("cwd", "", "it is known only at run time"),))
    watch = environment.watch
    if watch.operations:
        run = with_operations(run, call.arguments, watch.operations)
    if not environment.is_watched:
        return run
    needed = watch.needs(run) if watch.needs else watch.variables | watch.targets
    if variables := watch.variables & needed:
        env, doubts = environment.report(variables)
        run = run._replace(env=env, doubts=run.doubts + doubts)
    program = call.arguments.program
    if watch.targets and (call.arguments.outer or program.targets or program.switches):
        from chain.shell.targets import with_targets

        run = with_targets(call, run, watch.targets & needed)
    return run


def _follow_other_readings(call: Invocation) -> None:
    """An unknown option before the subcommand may take a value, which makes another word the subcommand."""
    shell, first = call.shell, call.arguments
    readings = other_readings(first, call.words[1:])
    if readings is None:
        shell.gap(f"too many unknown options stand before the subcommand of {call.name}")
    for reading in readings or ():
        shell.step(sum(map(len, call.words)))
        place, mark = len(shell.runs), shell.scope.mark()
        other = Invocation(shell, call.words, call.context, reading)
        describe(other)
        shell.runs.insert(place, _finished(other))
        shell.scope.join([shell.scope.undo(mark), {}])
        option = next(name for at, name in reading.guessed.items() if at not in reading.positional)
        shell.runs[place:] = [
            run._replace(supposes=shell.unknowns.shown(option)) for run in shell.runs[place:]
        ]


def call_function(
    shell: Shell, name: str, bodies: list[Script], arguments: list[str], context: Context
) -> str:
    """Follows a function that the command defined."""
    if name in shell.active:
        shell.gap("a function calls itself")
        return ""
    if shell.is_coarse:
        if (name, *arguments) in shell.coarsely_read:
            return shell.unknowns.computed("output")
        shell.coarsely_read.add((name, *arguments))
    shell.active.add(name)
    shell.called.add(name)
    outer, mark = shell.scope.choices(POSITIONAL), shell.scope.mark()
    outputs = []
    for body in bodies:
        shell.scope.set(POSITIONAL, tuple(arguments))
        outputs.append(shell.script(body, context))
    # Its variables may be local, and it may return early.
    shell.scope.widen(mark, shell.scope.changed(mark) - {CWD})
    shell.scope.set(POSITIONAL, *outer)
    shell.active.discard(name)
    return outputs[0] if len(outputs) == 1 else shell.uncertain("".join(outputs))


def _check_name(call: Invocation) -> None:
    shell, path = call.shell, call.words[0]
    if not call.name.isalnum() and (MARK in call.name or is_pattern(call.name)):
        call.runs_as_code(path)
        shell.gap("a program's name is known only at run time")
    elif MARK in path and COMPUTED in shell.unknowns.origins(path).labels:
        call.runs_as_code(path)
    if "redefines-program" in call.traits or (_rebinds_in_zsh(call) and shell.is_zsh(call.context)):
        shell.gap("a program's name is bound to another")


def _rebinds_in_zsh(call: Invocation) -> bool:
    """As `hash ls=/bin/rm`, `hash -d name=/`, `functions -c a b` and global and suffix aliases do."""
    if call.name == "hash":
        return "=" in "".join(call.words)
    return call.name in _ZSH_BINDERS and not call.arguments.flags.isdisjoint(("-g", "-s", "-c"))


def _follow_written_file(call: Invocation) -> None:
    """The program may be a file that an earlier part of the command made."""
    disk, path = call.shell.disk, call.words[0]
    if "/" in path:
        content = call.written_content(path)
        if content is not None and _OTHER_INTERPRETER.match(content):
            call.runs_as_code(content)
        elif content is not None:
            call.run_script(content, call.words)
    elif path in disk.names:
        # A wrapper like `uv run` also finds a name in the working folder.
        for folder in (*_SEARCH_PATH, ".") if call.context.via else _SEARCH_PATH:
            call.runs_as_code(disk.contents.get(call.absolute(call.expand_home(f"{folder}/{path}")), ""))
