"""Properties and methods of .NET objects. A method that is not known to be harmless is a gap."""

import posixpath
import re
from collections.abc import Callable
from typing import Any

from chain.shell.arguments import Arguments
from chain.shell.catalog import UNLISTED, read_data
from chain.shell.invocation import Invocation
from chain.shell.powershell import operators
from chain.shell.powershell.heap import Items, Value
from chain.shell.powershell.paths import DATA
from chain.shell.powershell.state import FALSE, State
from chain.shell.unknowns import MARK

#: Methods that `ForEach-Object Name` calls, where any other name is taken for a property.
CHANGING_METHODS = ("delete", "kill", "invoke", "create", "encrypt", "stop", "uninstall", "terminate")
_SAME = ("fullname", "path", "pspath", "providerpath", "id", "source", "definition")
_CHANGES: dict[str, Callable[[str], str]] = {"trim": str.strip, "tolower": str.lower, "toupper": str.upper}
_SLOT = re.compile(r"\{(this|\d)\}")


def _data() -> dict[str, Any]:
    return read_data(f"{DATA}/dotnet.toml")


def attribute(state: State, owner: str | None, value: Value, name: str, *, is_index: bool = False) -> Value:
    if owner:
        if name == "currentdirectory":
            return (state.shell.cwd,)
        return (name,) if "folder" in owner else state.computed()
    if is_index and not (value and value[0] in state.tables):
        if len(value) == 1 and "/" not in value[0]:
            return state.computed(value)
        if not re.fullmatch(r"-?\d{1,9}", name):
            return tuple(value)
        return value[int(name) :][:1] if value[1:] else state.narrowed(value)
    if len(value) == 1:
        return _attribute(state, value[0], name)
    return tuple(dict.fromkeys(each for item in value for each in _attribute(state, item, name)))


def _attribute(state: State, item: str, name: str) -> Value:
    if item in state.tables:
        table = state.tables[item]
        if MARK in name or (name == "values" and name not in table):
            return tuple(each for value in table.values() for each in value)
        found = table.get(name, ())
        found = found if found or isinstance(found, Items) else state.computed([item])
        # A key that is known only at run time may be this one.
        others = tuple(each for key, value in table.items() if MARK in key for each in value)
        return found + others if others else found
    if name in _SAME or (name.startswith(("currentuser", "allusers")) and item.endswith(".ps1")):
        return (item,)
    if item in state.processes and name in ("name", "processname"):
        return (state.processes[item],)
    if "/" in item and name == "name":
        return (posixpath.basename(item).replace("**", "*"),)
    if "/" in item and name in ("parent", "directory", "directoryname", "psparentpath"):
        if "*" not in item and MARK not in item:
            return (posixpath.dirname(item),)
        return (f"{posixpath.dirname(item)}/{state.shell.unknowns.new('found')}",)
    return state.computed([item])


def method(state: State, owner: str | None, value: Value, name: str, arguments: list[Value]) -> Value:
    """`owner` is the type of a static method, and `value` the objects of any other."""
    data, key = _data(), f"{owner or ''}::{name}"
    given = tuple(item for argument in arguments for item in argument)
    if (template := _template(key)) and (arguments or "{0}" not in template):
        return _as_command(state, template, value, arguments)
    found = _static(state, key, arguments) if owner else _instance(state, value, name, arguments)
    if found is not None:
        return found
    if not re.fullmatch(data["harmless"], key, re.X):
        state.shell.gap(
            f"what the method `{state.shell.unknowns.shown(key).lstrip(':')[:80]}` does is not known"
        )
    return state.computed(value, given)


def _template(key: str) -> str | None:
    commands: dict[str, str] = _data()["commands"]
    return next((command for names, command in commands.items() if key in names.split()), None)


def _as_command(state: State, template: str, value: Value, arguments: list[Value]) -> Value:
    slots = {"this": value, **{str(at): each for at, each in enumerate(arguments)}}
    words = template.split()
    is_recursive = arguments[-1:] != [(FALSE,)] and len(arguments) > len(re.findall(r"\{\d", template))
    parts = [
        slots.get(found[1], ()) if (found := _SLOT.fullmatch(word)) else (word,)
        for word in words
        if word != "-Recurse?" or is_recursive
    ]
    parts = [("-Recurse",) if part == ("-Recurse?",) else part for part in parts]
    output: list[str] = []
    many = max(parts, key=len)
    for item in many:
        output += state.command([item if part is many else "\n".join(part) for part in parts])
    return tuple(output)


def _static(state: State, key: str, arguments: list[Value]) -> Value | None:
    first, paths = arguments[0] if arguments else (), state.paths
    match key:
        case "io.path::combine" | "io.path::join":
            parts = [each for argument in arguments for each in (("/",), argument)][1:]
            return operators.concatenate(state, parts) if parts else ()
        case "io.path::getfullpath" | "io.fileinfo::new" | "io.directoryinfo::new":
            return tuple(map(paths.of, first))
        case "io.path::gettemppath":
            return (paths.variable("TEMP") + "/",)
        case "io.path::gettempfilename":
            return state.command(["New-TemporaryFile"])
        case "io.directory::getcurrentdirectory":
            return (state.shell.cwd,)
        case "environment::getfolderpath":
            folder = _data()["folders"].get("".join(first).lower())
            return (paths.of(folder),) if folder else state.computed()
        case "environment::getenvironmentvariable":
            return state.get(f"env:{''.join(first)}")
        case "environment::setenvironmentvariable" if arguments[2:] in ([], [("Process",)]) and arguments[1:]:
            state.set(f"env:{''.join(first)}", arguments[1])
            return ()
        case "convert::frombase64string" | "convert::fromhexstring":
            return operators.decoded(state, first)
        case "scriptblock::create" | "management.automation.scriptblock::create":
            text = "\n".join(map(state.text, first))
            run = Invocation(state.shell, ["ScriptBlock.Create"], state.context, Arguments(UNLISTED))
            run.runs_as_code(text)
            state.shell.runs.append(run.as_run())
            return state.new_block(state.parsed(text))
    found = re.fullmatch(r"collections\.(?:generic\.)?(arraylist|list)\b.*::new", key)
    return state.new_list((), found[1]) if found and not arguments else None


def _instance(state: State, value: Value, name: str, arguments: list[Value]) -> Value | None:
    given = tuple(item for argument in arguments for item in argument)
    if name in ("invoke", "invokereturnasis") and value and all(item in state.blocks for item in value):
        return tuple(each for item in value for each in state.call(state.blocks[item], given))
    if name in ("foreach", "where") and given and given[0] in state.blocks:
        output = state.call(state.blocks[given[0]], items=value)
        return output if name == "foreach" else state.filtered(value)
    if name in ("tostring", "getnewclosure", "toarray") and not arguments:
        return tuple(value)
    if name == "clone" and not arguments:
        return state.copied(value)
    if name in _CHANGES and not arguments:
        return tuple(map(_CHANGES[name], value))
    if name == "replace" and len(given) == 2 and given[0] and MARK not in "".join(value + given):
        state.shell.spend(sum(item.count(given[0]) for item in value) * len(given[1]))
        return tuple(item.replace(*given) for item in value)
    return None
