"""Cmdlets that pass objects on, call script blocks, or set variables and aliases."""

import re

from chain.shell.powershell import dotnet, mutation
from chain.shell.powershell.call import CmdletCall
from chain.shell.powershell.heap import Value
from chain.shell.unknowns import MARK

_BY_NAME = re.compile(r"""(?i)\s*(?:\$_\.)?(?:process)?name\s+-(?:eq|like)\s+['"]?([^\s'"$/]+)['"]?\s*""")
_ALL_BUT_AN_OPTION = re.compile(r"""(?i)\s*\$_\s+-c?(?:ne|notlike|notin)\s+['"](-[\w=-]+)['"]\s*""")
_NOT_EMPTY = re.compile(r"""(?i)\s*(?:\$_(?: -ne (?:\$null|''|""))?|\$null -ne \$_)\s*""")
#: A test that nearly every item passes.
_KEEPS_MOST = re.compile(
    r"(?i)\s*(?:\$true|(?:-not |!)?(?:\$_\.)?psiscontainer|(?:\$_\.)?\w*name -(?:ne|not\w+) [^-]*)\s*"
)


def call_blocks(call: CmdletCall) -> Value:
    """Follows the script blocks among its arguments, and those in their hash tables."""
    state = call.state
    given = [item for value in call.bound.values() for item in value]
    given += [item for each in given for value in state.tables.get(each, {}).values() for item in value]
    blocks = (state.blocks[item] for item in given if item in state.blocks)
    return tuple(item for block in blocks for item in state.call(block, items=call.items))


def unknown(call: CmdletCall) -> Value:
    call.shell.gap(f"what {call.cmdlet.name} changes is not known")
    return call.state.computed(call.items)


def pass_on(call: CmdletCall) -> Value:
    call_blocks(call)
    return call.items or call[""]


def silent(call: CmdletCall) -> Value:
    return ()


def where(call: CmdletCall) -> Value:
    call_blocks(call)
    test = " ".join(call.run.words[1:])[:200]
    if _KEEPS_MOST.fullmatch(test):
        return call.items
    if found := _ALL_BUT_AN_OPTION.fullmatch(test):
        return tuple(item for item in call.items if item != found[1])
    if _NOT_EMPTY.fullmatch(test):
        return call.state.narrowed(call.items)
    found = _BY_NAME.fullmatch(test)
    if found and found[1] in ("*", "*.*"):
        return call.items
    return call.state.filtered(call.items, found[1] if found else "")


def select(call: CmdletCall) -> Value:
    made = call_blocks(call)
    items = call.state.filtered(call.items) if call["First"] or call["Last"] or call["Index"] else call.items
    for name in call["ExpandProperty"]:
        return dotnet.attribute(call.state, None, items, name.lower())
    return (call.state.copied(tuple(items)) if call["Property"] else items) + made


def for_each(call: CmdletCall) -> Value:
    state, items = call.state, call.items or call["InputObject"]
    output: list[str] = []
    steps = call["Begin"] + call["Process"] + call["Parallel"] + call["End"]
    if steps and steps[0] not in state.blocks:
        name, *arguments = (step.lower() if at == 0 else step for at, step in enumerate(steps))
        if arguments or call["ArgumentList"] or name in dotnet.CHANGING_METHODS or MARK in name:
            return dotnet.method(
                state, None, items, name, [(each,) for each in (*arguments, *call["ArgumentList"])]
            )
        return dotnet.attribute(state, None, items, name)
    for step in steps:
        output += _call(call, step, (), items)
    return tuple(output)


def _call(call: CmdletCall, block: str, arguments: Value, items: Value | None) -> Value:
    if block in call.state.blocks:
        return call.state.call(call.state.blocks[block], arguments, items)
    call.run.runs_as_code(block)
    call.shell.gap("a script block is known only at run time")
    return ()


def invoke(call: CmdletCall) -> Value:
    """A block that runs here, in a job or on another machine."""
    state, outer = call.state, call.state.context
    with call.shell.subshell():
        if call["ComputerName"] or call["Session"]:
            for host in call["ComputerName"] or (MARK,):
                call.run.record_host(host)
            call.run.traits.update(("remote", "sends"))
            call.run.change_folder(call.shell.disk.home)
        for folder in call["WorkingDirectory"]:
            call.run.change_folder(folder)
        state.context = call.run.inner_context()
        output = [item for path in call["FilePath"] for item in state.command([path, *call["ArgumentList"]])]
        for block in call["InitializationScript"] + call["ScriptBlock"]:
            output += _call(call, block, call["ArgumentList"], call.items or None)
        state.context = outer
    return tuple(output)


def expression(call: CmdletCall) -> Value:
    text = "\n".join(map(call.state.text, call["Command"]))
    call.run.runs_as_code(text)
    # A known tool's set-up stands as an assignment of bash's.
    return call.state.code(re.sub(rf"(?m)^_=({MARK}\d++{MARK})$", r"$null = '\1'", text))


def import_module(call: CmdletCall) -> Value:
    for path in call[""]:
        if path.lower().endswith((".ps1", ".psm1")):
            call.state.command([path])
    return ()


def command(call: CmdletCall) -> Value:
    return call["Name"] or call.state.computed()


def add_type(call: CmdletCall) -> Value:
    return () if any(word.lower().startswith("-a") for word in call.run.words[1:2]) else unknown(call)


def execution_policy(call: CmdletCall) -> Value:
    return () if "".join(call["Scope"]).lower() == "process" else unknown(call)


def new_object(call: CmdletCall) -> Value:
    if call["ComObject"]:
        return unknown(call)
    if call["Property"]:
        return call.state.copied(call["Property"])
    name = "".join(call["TypeName"]).lower().removeprefix("system.").partition("[")[0]
    made = dotnet.method(call.state, name, (), "new", [(each,) for each in call["ArgumentList"]])
    return call.state.handles(made)  # A list is put out whole, and not item by item.


def add_member(call: CmdletCall) -> Value:
    """It may replace a property that its arguments name. A new property is unknown anyway."""
    state = call.state
    call_blocks(call)
    targets = call.items or tuple(filter(state.tables.__contains__, call[""]))[:1]
    given = tuple(item for item in call[""] if item not in targets)
    names = {item.lower() for item in given}.union(*(state.tables.get(item, ()) for item in given))

    def value_of(name: str) -> Value:
        return given[-1:] if "".join(given[-2:-1]).lower() == name else state.computed(given)

    mutation.change_tables(
        state, targets, lambda old: [old, old | {name: value_of(name) for name in old if name in names}]
    )
    return (call.run.unknown_output(),)


def variable(call: CmdletCall) -> Value:
    for name in call["Name"]:
        if MARK in name:
            return unknown(call)
        call.state.set(name, call["Value"])
    return ()


def alias(call: CmdletCall) -> Value:
    for name in call["Name"]:
        if MARK in name:
            return unknown(call)
        call.state.aliases.setdefault(name.lower(), []).extend(call["Value"])
    return ()
