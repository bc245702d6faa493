"""Decides what a command's name stands for: a script block, a function, a cmdlet or a program."""

import re
from collections.abc import Callable
from itertools import pairwise

from chain.shell.arguments import Arguments
from chain.shell.catalog import UNLISTED, function_named, program_named
from chain.shell.invocation import Invocation
from chain.shell.powershell import files, objects
from chain.shell.powershell.binding import Bound, Cmdlet, bind, cmdlets, data
from chain.shell.powershell.call import CmdletCall, lines
from chain.shell.powershell.heap import Value, charge
from chain.shell.powershell.native import run_native
from chain.shell.powershell.state import TRUE, Argument, CommaList, State
from chain.shell.unknowns import MARK

_MODULE_NAME = re.compile(r"^[A-Za-z][\w.]*\\(?=\w+-\w+$)")
#: The first argument of `sc.exe`. In Windows PowerShell, `sc` is `Set-Content`.
_SERVICE_COMMAND = re.compile(
    r"(?i)\\\\[^\\]+|q[a-z]+|(get|enum|sd)[a-z]+|create|config|delete|description|failure|start|stop|pause|continue"
)
_VERB = re.compile(r"([a-z]+)-[a-z0-9]+")


def run_command(state: State, name: str, arguments: list[Argument], items: Value | None) -> Value:
    charge(state.shell, 30 + len(arguments))
    if name in state.blocks:
        return state.invoke(state.blocks[name], arguments, items)
    name = _MODULE_NAME.sub("", name)
    output: Value = ()
    state.shell.descend()
    for other in state.aliases.get(name.lower(), ()):
        output += run_command(state, other, arguments, items)
    state.shell.depth -= 1
    for block in state.functions.get(name.lower(), ()):
        output += state.invoke(block, arguments, items)
    # The definition may be in a branch that is not taken, so what the name means without it counts too.
    is_defined = name.lower() in state.aliases or name.lower() in state.functions
    cmdlet = cmdlets().get(name.lower()) or (None if is_defined else _unlisted(state, name))
    if cmdlet:
        return output + _run_cmdlet(state, name, cmdlet, arguments, items)
    if name.lower().endswith((".ps1", ".psm1")):
        return output + _run_script(state, name, arguments, items)
    if is_defined and not program_named(name).key:
        return output
    return output + _run_program(state, name, arguments, items)


def _unlisted(state: State, name: str) -> Cmdlet | None:
    """A cmdlet's verb says whether it changes anything."""
    found = _VERB.fullmatch(name.lower())
    if not found or program_named(name).key or name.lower() in data()["programs"].split():
        return None
    if found[1] in data()["changing_verbs"].split():
        return Cmdlet(name, handler="objects.unknown")
    return Cmdlet(name) if found[1] in data()["reading_verbs"].split() else None


def _run_cmdlet(
    state: State, name: str, cmdlet: Cmdlet, arguments: list[Argument], items: Value | None
) -> Value:
    bound = _as_data(arguments) if cmdlet.parameters is None else bind(cmdlet, arguments)
    if _is_program(name.lower(), arguments, bound):
        return _run_program(state, name, arguments, items)
    shell = state.shell
    if bound is None:
        shell.gap(f"the parameters of {cmdlet.name} are not understood")
        return state.computed(items or ())
    if cmdlet.piped and cmdlet.piped not in bound and items is not None:
        bound[cmdlet.piped] = items
    run = Invocation(shell, [cmdlet.name, *_words(state, arguments)], state.context, Arguments(UNLISTED))
    run.inputs += items or ()
    run.arguments.flags.update(f"-{each}" for each in bound if each)
    run.arguments.operands += bound.get("".join(cmdlet.positional[:1]).removesuffix("..."), ())
    index = len(shell.runs)
    shell.runs.append(run.as_run())  # A cmdlet comes before what it starts.
    call = CmdletCall(state, cmdlet, bound, items, run)
    output: Value = ()
    if bound.get("WhatIf") != (TRUE,):
        run.traits.update(cmdlet.traits)
        output = _effects(call)
    if run.traits or run.accesses or run.fetches:
        shell.runs[index] = run.as_run()
    for variable in call["OutVariable"] + call["PipelineVariable"]:
        state.set(variable.lstrip("+"), output)
    return output


def _effects(call: CmdletCall) -> Value:
    if (output := files.convert_paths(call)) is not None:
        return output
    if call.cmdlet.handler:
        handler: Callable[[CmdletCall], Value] = function_named("powershell", call.cmdlet.handler)
        return handler(call)
    if call.cmdlet.does:
        return call.start_described()
    objects.call_blocks(call)
    return (call.run.unknown_output(),)


def _as_data(arguments: list[Argument]) -> Bound:
    """For a cmdlet whose parameters are not listed. Its values go under the empty name."""
    bound: Bound = {"": tuple(item for each in arguments for item in each.value or ())}
    for (name, value), following in pairwise((*arguments, Argument(None, None))):
        if name and re.fullmatch(r"(?i)whatif|wi", name):
            bound["WhatIf"] = (TRUE,) if value is None else value
        elif name and re.fullmatch(r"(?i)outv\w*|pipelinev\w*|ov|pv", name):
            bound["OutVariable"] = bound.get("OutVariable", ()) + (value or following.value or ())
    return bound


def _is_program(name: str, arguments: list[Argument], bound: Bound | None) -> bool:
    """Names like `rm` and `curl` are aliases on some systems and programs on others. The arguments tell."""
    if name not in data()["also_programs"].split():
        return False
    if name == "sc" and bound and (paths := bound.get("Path")):
        return bool(_SERVICE_COMMAND.fullmatch(paths[0]))
    if name in ("curl", "wget", "sc", "start"):
        return bound is None or (name != "start" and not any(len(each.name or "") > 2 for each in arguments))
    return bound is None or any(
        item.startswith("--") and item != "--" for each in bound.values() for item in each
    )


def _words(state: State, arguments: list[Argument]) -> list[str]:
    words: list[str] = []
    for name, value in arguments:
        if name is None:
            words += map(state.text, value or ())
        elif name.startswith(MARK):
            words.append(name)
        else:
            words.append(f"-{name}" if value is None else f"-{name}:{','.join(value)}")
    return words


def _run_program(state: State, name: str, arguments: list[Argument], items: Value | None) -> Value:
    context = state.context if items is None else state.context._replace(stdin="\n".join(items) + "\n")
    joined = [
        Argument(key, (",".join(value),) if type(value) is CommaList else value) for key, value in arguments
    ]
    return lines(run_native(state.shell, [name, *_words(state, joined)], context))


def _run_script(state: State, name: str, arguments: list[Argument], items: Value | None) -> Value:
    """A script that is already on disk is not read."""
    path, runs = state.paths.of(name), state.shell.runs
    run = Invocation(state.shell, [path, *_words(state, arguments)], state.context, Arguments(UNLISTED))
    run.record_access("read", path)
    if MARK in run.name:
        state.shell.gap("a program's name is known only at run time")
    run.runs_as_code(path + (text := run.written_content(path) or ""))
    runs.append(run.as_run())
    block = state.parsed(text)
    return state.invoke(block, arguments, items, keeps_scope=True) if text else (run.unknown_output(),)
