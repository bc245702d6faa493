"""Cmdlets that start, list and stop processes."""

from chain.shell.powershell.call import CmdletCall
from chain.shell.powershell.cmd import split_arguments
from chain.shell.powershell.heap import Value
from chain.shell.powershell.native import run_native
from chain.shell.unknowns import MARK


def start(call: CmdletCall) -> Value:
    """The items of `-ArgumentList` are joined by spaces, and the program splits them again."""
    state, run = call.state, call.run
    words = split_arguments(" ".join(map(state.text, call["ArgumentList"])))
    stdin = "".join(map(run.read, call["RedirectStandardInput"]))
    for path in call["RedirectStandardOutput"] + call["RedirectStandardError"]:
        run.record_access("write", path)
    with call.shell.subshell():
        for folder in call["WorkingDirectory"]:
            run.change_folder(folder)
        for table in call["Environment"]:
            for name, value in state.tables.get(table, {}).items():
                state.set(f"env:{name.upper()}", value)
        for program in call["FilePath"]:
            if "://" in program:
                run.record_host(program)
                continue
            run.runs_as_code(run.written_content(state.paths.of(program)) or "")
            run_native(call.shell, [program, *words], run.inner_context()._replace(stdin=stdin or None))
    return state.computed()


def find(call: CmdletCall) -> Value:
    if call["Id"]:
        return call["Id"]
    return tuple(map(call.state.new_process, call["Name"] or ("*",)))


def stop(call: CmdletCall) -> Value:
    processes, given = call.state.processes, call["Id"] + call["InputObject"]
    for name in (*call["Name"], *(processes[each] for each in given if each in processes)):
        if name == "*":
            call.run.traits.add("signals-group")
        else:
            call.start(["pkill", "--", name])
    if ids := [each for each in given if each not in processes]:
        call.start(["kill", *(each if MARK in each else each.strip() for each in ids)])
    return ()
