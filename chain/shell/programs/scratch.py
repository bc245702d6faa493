"""Git repositories that the command itself makes in a scratch folder. A push to one loses nothing."""

from chain.files import is_within
from chain.shell.invocation import Invocation
from chain.shell.path_kinds import kinds_of

_DESTRUCTIVE_TRAITS = ("forces-push", "forces-push-with-lease", "deletes-branch", "destroys-repository")


def is_scratch(call: Invocation, path: str) -> bool:
    in_project = is_within(path, call.shell.project)
    return not in_project and "scratch" in kinds_of(call.shell.unknowns.shown(path), call.shell.disk.home)


def init(call: Invocation) -> None:
    _note_new(call, "".join(call.arguments.operands[-1:]) or ".", {})


def clone(call: Invocation) -> None:
    operands = call.arguments.operands
    if len(operands) == 2 and call.arguments.flags.isdisjoint(("--origin", "--config")):
        _note_new(call, operands[1], {"origin": _address(call, operands[0])})
    else:
        call.shell.disk.repositories.clear()  # It may take the place of one.


def _note_new(call: Invocation, folder: str, remotes: dict[str, str]) -> None:
    disk, path = call.shell.disk, call.absolute(folder)
    # What the command linked, copied or moved there may be a real repository.
    is_new = not (disk.exists(path) or disk.links or path in disk.moved or path in disk.contents)
    if path in disk.repositories:
        del disk.repositories[path]
    elif is_new and not call.context.remote and is_scratch(call, path):
        disk.repositories[path] = remotes


def remote(call: Invocation) -> None:
    """Adds a remote. After any other change to them, where they lead is not known."""
    remotes, operands = call.shell.disk.repositories.get(call.shell.cwd), call.arguments.operands
    if remotes is None:
        return
    if call.arguments.subcommand[-1] == "add" and len(operands) == 2:
        remotes[operands[0]] = "" if operands[0] in remotes else _address(call, operands[1])
    elif call.arguments.subcommand[-1] != "config" or any("url" in each.lower() for each in operands):
        remotes.update(dict.fromkeys(remotes, ""))


def push(call: Invocation) -> None:
    repositories, arguments = call.shell.disk.repositories, call.arguments
    if not repositories or call.context.remote or arguments.flags & {"-c", "--git-dir", "--repo"}:
        return
    if call.shell.scope.assigned(("GIT_DIR", "GIT_CONFIG_COUNT", "GIT_CONFIG_GLOBAL")):
        return
    name = "".join(arguments.operands[:1])
    remotes = repositories.get(call.shell.cwd, {})
    if "/" in name:
        targets = [_address(call, name)]
    elif call.context.after == "&&" or call.folder:  # After a `cd` that failed, it would push the project.
        targets = [remotes.get(name, "")] if name else list(remotes.values())
    else:
        return
    if targets and all(target in repositories for target in targets):
        call.traits.difference_update(_DESTRUCTIVE_TRAITS)


def _address(call: Invocation, url: str) -> str:
    """The repository's folder, or nothing if it is on another machine."""
    path = url.removeprefix("file://")
    return "" if ":" in path else call.absolute(path)
