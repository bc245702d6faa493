"""Cmdlets that work on files and folders."""

import posixpath
from fnmatch import fnmatchcase

from chain.shell.powershell.call import CmdletCall
from chain.shell.powershell.heap import Value
from chain.shell.scope import CWD, FOLDER_STACK
from chain.shell.unknowns import COMPUTED, ENVIRONMENT, MARK, Origins

_EVERYTHING = ("", "*", "*.*")


def convert_paths(call: CmdletCall) -> Value | None:
    """Converts the parameters that are paths. If none is left but other drives' items, gives the output."""
    paths, others = call.state.paths, list[str]()
    names = {each.name: each.role for each in (call.cmdlet.parameters or {}).values()}
    remaining, output = False, list[str]()
    for name in [name for name in call.bound if names.get(name) == "path"]:
        others += (path for path in call[name] if paths.provider(path))
        call.bound[name] = tuple(paths.of(path) for path in call[name] if not paths.provider(path))
        remaining |= bool(call[name])
        for path in call[name]:
            if path.startswith("//"):
                call.run.record_host(path[2:])
    for path in others:
        output += _other_drive(call, paths.provider(path) or "", path.partition(":")[2].lstrip("\\/"))
    return tuple(output) if others and not remaining else None


def _other_drive(call: CmdletCall, drive: str, name: str) -> Value:
    state, verb = call.state, call.cmdlet.name.partition("-")[0]
    if call.cmdlet.handler == "files.change_folder":
        call.shell.gap(f"it works in the `{drive}:` drive")
    elif verb in ("Get", "Select", "Resolve"):
        if drive != "env":
            return state.computed()
        if name not in ("", "*"):
            return state.computed() if "*" in name else state.get(f"env:{name}")
        call.run.traits.add("prints-environment")
        return (call.shell.unknowns.new("environment", Origins(frozenset({ENVIRONMENT, COMPUTED}))),)
    elif verb in ("Set", "New", "Remove", "Clear") and (
        drive == "env" or (drive == "variable" and MARK not in name)
    ):
        state.set(f"{drive}:{name}", call["Value"])
    else:
        call.shell.gap(f"what {call.cmdlet.name} does to the `{drive}:` drive is not known")
    return ()


def _absolute(call: CmdletCall, name: str = "Path") -> Value:
    return tuple(map(call.run.absolute, call[name]))


def _patterns(call: CmdletCall) -> Value:
    """The names that it keeps to. `-Exclude` leaves nearly everything, so it does not count."""
    patterns = call["Filter"] or call["Include"]
    return () if any(pattern in _EVERYTHING for pattern in patterns) else patterns


def _selected(call: CmdletCall) -> Value:
    """`Path`, narrowed by `-Filter` and `-Include`."""
    paths = tuple(path.removesuffix(".*") if path.endswith("*.*") else path for path in call["Path"])
    if not (patterns := _patterns(call)):
        return paths
    call.shell.spend(40 * len(paths) * len(patterns))
    folders = (posixpath.dirname(path) if path.endswith("*") else path for path in paths)
    return tuple(posixpath.join(folder, pattern) for folder in folders for pattern in patterns)


def item(call: CmdletCall) -> Value:
    return _absolute(call)


def children(call: CmdletCall) -> Value:
    call.bound.setdefault("Path", (".",))
    call.bound["Path"] = _selected(call)
    call.state.lists_hidden |= call.has("Force") or call.has("Hidden")
    is_deep = call.has("Recurse") or "Depth" in call.bound
    found = []
    for path in _absolute(call):
        name = posixpath.basename(path)
        if name == "*":
            path = posixpath.dirname(path)
        elif _patterns(call) or "*" in name or _is_file(call, path):
            found.append(path)
            continue
        # `*` would stand for the folders too, and so for everything.
        every = f"{path.rstrip('/')}/{'**' if is_deep else '?*' if call.has('File') else '*'}"
        is_some = any(map(call.has, ("Hidden", "ReadOnly", "System", "Attributes")))
        found += call.state.narrowed((every,)) if is_some else [every]
    return tuple(map(posixpath.basename, found) if call.has("Name") else found)


def _is_file(call: CmdletCall, path: str) -> bool:
    return path in call.shell.disk.contents or call.shell.disk.is_file(path)


def remove(call: CmdletCall) -> Value:
    call.bound["Path"] = paths = _selected(call)
    for path in _absolute(call):
        if call.has("Recurse") or path.endswith("/**"):
            call.state.paths.check_deleted(path)
            if call.state.assumed_temp and path.rstrip("/*") == call.state.paths.variable("TEMP"):
                call.shell.gap("`$env:TEMP` may be unset, which would make this delete the root folder")
    if call.has("Force") or (call.items and call.state.lists_hidden) or call.state.paths.is_windows:
        call.bound["Path"] += tuple(hidden for path in _absolute(call) for hidden in _hidden(call, path))
    return call.start_described() if paths else ()


def _hidden(call: CmdletCall, path: str) -> list[str]:
    """The well-known files with a dot that a pattern matches here, though it would not in bash."""
    disk, (folder, pattern) = call.shell.disk, posixpath.split(path)
    names = disk.well_known_names(folder) if pattern.startswith(("*", "?")) else []
    pattern = pattern.lower() if disk.is_windows else pattern
    found = (posixpath.join(folder, name) for name in names if name[0] == "." and fnmatchcase(name, pattern))
    return [each for each in found if _is_file(call, each)]


def transfer(call: CmdletCall) -> Value:
    call.bound["Path"] = _selected(call)
    call.bound.setdefault("Destination", (".",))
    if call["ToSession"] or call["FromSession"]:
        call.shell.gap("a file is copied to or from another machine")
    if any(path.startswith("//") for path in call["Destination"]):
        call.run.traits.add("sends")
        call.run.inputs += (call.run.read(path, recursive=call.has("Recurse")) for path in call["Path"])
    return call.start_described()


def rename(call: CmdletCall) -> Value:
    for path in call["Path"]:
        for name in call["NewName"]:
            block = call.state.blocks.get(name)
            for new in call.state.call(block, items=(path,)) if block else (name,):
                target = posixpath.join(posixpath.dirname(path), call.state.paths.of(new))
                call.start(["mv", "-T", "--", path, target])
    return ()


def new(call: CmdletCall) -> Value:
    kind = "".join(call["ItemType"]).lower() or ("f" if call.cmdlet.name == "New-Item" else "d")
    names = [call.state.paths.of(name) for name in call["Name"]]
    paths = [posixpath.join(path, name) for path in call["Path"] or ["."] for name in names] or call["Path"]
    if kind[0] == "d":
        call.start(["mkdir", "-p", "--", *paths])
    elif kind[0] in "sjh":
        for path in paths:
            call.start(["ln", "-s", "--", *map(call.state.paths.of, call["Value"]), path])
    else:
        call.start(["tee", "--", *paths], call["Value"])
    return tuple(map(call.run.absolute, paths))


def temporary(call: CmdletCall) -> Value:
    return (f"{call.state.paths.variable('TEMP')}/{call.shell.unknowns.new('name')}",)


def content(call: CmdletCall) -> Value:
    call.bound["Path"] = _selected(call)
    return call.start_described()


def search(call: CmdletCall) -> Value:
    """The pipeline may give it files or text."""
    paths = call["Path"] or tuple(item for item in call.items if item.startswith("/") and "\n" not in item)
    return call.state.computed(call.start(["cat", "--", *paths]) if paths else call.items)


def write(call: CmdletCall) -> Value:
    if not call["Path"]:
        call.bound["Path"] = call.items if call["Value"] or call.cmdlet.name == "Clear-Content" else ()
    output = call.start_described() if call["Path"] else call.items
    for name in call["Variable"]:
        call.state.set(name, output)
    return output if call.cmdlet.name == "Tee-Object" or call.has("PassThru") else ()


def join(call: CmdletCall) -> Value:
    rest = "/".join(part.strip("\\/") for part in call["ChildPath"] + call["AdditionalChildPath"])
    return tuple(f"{path.rstrip('/')}/{rest}".replace("\\", "/") for path in call["Path"])


def split(call: CmdletCall) -> Value:
    if call.has("Leaf"):
        return tuple(posixpath.basename(path.rstrip("/")) for path in call["Path"])
    if any(map(call.has, ("Qualifier", "NoQualifier", "LeafBase", "Extension", "IsAbsolute"))):
        return call.state.computed(call["Path"])
    return tuple(_parent(call, path) for path in call["Path"])


def _parent(call: CmdletCall, path: str) -> str:
    """The folder of something that is known only at run time is unknown too."""
    is_unknown = path.startswith(MARK) and "/" not in path
    return call.state.computed([path])[0] if is_unknown else posixpath.dirname(path.rstrip("/"))


def location(call: CmdletCall) -> Value:
    return (call.shell.cwd,)


def change_folder(call: CmdletCall) -> Value:
    shell, verb = call.shell, call.cmdlet.name.partition("-")[0]
    stack = shell.scope.choices(FOLDER_STACK)
    if verb == "Pop":
        shell.scope.set(CWD, *dict.fromkeys(each[-1:] if each else (shell.cwd,) for each in stack))
        shell.scope.set(FOLDER_STACK, *dict.fromkeys(each and each[:-1] for each in stack))
        return ()
    if verb == "Push":
        shell.scope.set(FOLDER_STACK, *((*(each or ()), shell.cwd) for each in stack))
    paths = _absolute(call) or ((shell.cwd,) if verb == "Push" else (shell.disk.home,))
    if call["Path"] in (("./-",), ("-",), ("+",)):
        paths = (shell.unknowns.new("folder"),)
    shell.scope.set(CWD, *((path,) for path in paths))
    return ()


def web(call: CmdletCall) -> Value:
    """A file among the fields of a form is uploaded."""
    fields = [
        item for form in call["Form"] for each in call.state.tables.get(form, {}).values() for item in each
    ]
    call.bound["Form"] = tuple(f"field={'@' * item.startswith('/')}{item}" for item in fields or call["Form"])
    call.bound["Method"] = tuple(method.upper() for method in call["Method"])
    return call.start_described()
