"""Programs that copy, move, link, pack and rewrite files."""

import posixpath
import re
from itertools import pairwise

from chain.shell.disk import Quoted
from chain.shell.hosts import split_remote
from chain.shell.invocation import Invocation
from chain.shell.patches import changes_in
from chain.shell.unknowns import MARK

_EVERY_NAME = re.compile(r"\.?(?:\[[!^]\.\]|\?)*\*+")
_EDITING_FLAGS = ("--in-place", "--inplace", "--write", "--fix", "--set")
_OUTPUT_FLAGS = ("-o", "--out", "--output", "--outfile", "--out-file", "--output-file")
#: The `w file` and `e command` of a sed script, alone or as flags of `s`.
_SED_WRITE = re.compile(r"(?:^|[;{/|#$0-9])[gpI]?w +([^\s;]*[^\s;/|#])$", re.M)
_SED_RUN = re.compile(r"(?:^|;)[0-9$]*e(?: (.+))?$|^s/.*/g?eg?$", re.M)


def copy(call: Invocation) -> None:
    """`SOURCE... TARGET`, where the target may be a folder or on another machine."""
    arguments, traits = call.arguments, call.traits
    folders = arguments.values("--target-directory")
    sources = list(arguments.operands)
    if "rehearses" in traits or not sources:
        return
    if not folders and len(sources) == 1:
        if "links" not in traits:
            return
        folders = ["."]
    host, target = _split_host(call, folders[0] if folders else sources.pop())
    into = "--no-target-directory" not in arguments.flags and (
        bool(folders)
        or len(sources) > 1
        or posixpath.basename(target) in ("", ".", "..")
        or call.shell.disk.is_folder(call.absolute(target))
    )
    for source in sources:
        _copy_one(call, source, target, into=into, remote=host is not None)
    if host is not None and "copies-between-hosts" in traits:
        traits.add("sends")


def _split_host(call: Invocation, operand: str) -> tuple[str | None, str]:
    if call.traits.isdisjoint(("copies-between-hosts", "copies-between-containers")):
        return None, operand
    host, path = split_remote(operand)
    if host is None:
        return None, path
    if "copies-between-hosts" in call.traits:
        call.record_host(host)
    return host, posixpath.join(call.shell.disk.home, re.sub("^~/?", "", path)) if path else f"{host}/"


def _copy_one(call: Invocation, operand: str, target: str, *, into: bool, remote: bool) -> None:
    traits, recursive = call.traits, "recursive" in call.traits
    host, source = _split_host(call, operand)
    name = posixpath.basename(source.rstrip("/"))
    if name in (".", "..") or (source.endswith("/") and "slash-means-contents" in traits):
        name = ""
    elif "slash-means-contents" in traits and "mirrors" in traits:
        into = True
    destination = posixpath.join(target, name) if into else target
    if host is None:
        content = call.read(source, recursive=recursive)
        call.inputs.append(content)
    else:
        traits.add("downloads")
        call.record_access("read", source, recursive=recursive, remote=True)
        content = call.unknown_output()
    if "moves" in traits:
        call.record_access("delete", source.replace("**", "*"), remote=host is not None)
        if source and host is None and not (remote or call.context.remote or _is_file(call, source)):
            call.shell.spend(call.shell.disk.note_move(call.absolute(source), call.absolute(destination)))
    if into and _EVERY_NAME.fullmatch(name):
        # It brings what is in the source, which need not be what the pattern would match in the target.
        paths = call.shell.disk.resolve_all(call.absolute(source), follow=False, remote=host is not None)
        for path in paths[1:]:
            call.record_access("write", posixpath.join(target, posixpath.basename(path)), remote=remote)
        destination, recursive = target, True
    if "keeps-existing" in traits and not remote and _is_file(call, destination):
        return
    call.record_access("write", destination, recursive=recursive or "links" in traits, remote=remote)
    # Mirroring into a folder on another machine is how sites are deployed.
    if "mirrors" in traits and (not remote or call.absolute(destination) in ("/", call.shell.disk.home)):
        call.record_access("delete", destination, recursive=True, remote=remote)
    if "links" in traits:
        link = call.absolute(destination)
        base = posixpath.dirname(link) if "-s" in call.arguments.flags else call.shell.cwd
        call.shell.disk.links[link] = call.shell.disk.joined(base, source)
    elif not remote:
        call.store(destination, content)


def _is_file(call: Invocation, path: str) -> bool:
    return not call.context.remote and call.shell.disk.is_file(call.absolute(path))


def tee(call: Invocation) -> None:
    call.output = call.context.stdin
    for path in call.arguments.operands:
        call.record_access("write", path)
        call.store(path, call.context.stdin or "", appends="--append" in call.arguments.flags)


def apply_patch(call: Invocation) -> None:
    """Codex puts this on the PATH of its commands. The patch is its argument, or else its input."""
    patch = "\n".join(call.words[1:]) or call.context.stdin or ""
    if any(line.lstrip().startswith(MARK) for line in patch.split("\n")):
        call.shell.gap("the patch is not known until it runs")
    for change in changes_in(patch):
        call.record_access("delete" if change.deletes else "write", Quoted(change.path))
        if change.creates:
            call.store(change.path, "\n".join(change.added))


def dd(call: Invocation) -> None:
    for operand in call.arguments.operands:
        key, _, path = operand.partition("=")
        if key == "if":
            call.inputs.append(call.read(path))
        elif key == "of":
            call.record_access("write", path)
            call.written.append(path)


def unlisted(call: Invocation) -> None:
    """A few flags mean the same to nearly every program."""
    if not call.arguments.flags.isdisjoint(_EDITING_FLAGS):
        for path in call.arguments.operands:
            call.record_access("write", path)
    for word, following in pairwise((*call.words, "")):
        flag, equals, value = word.partition("=")
        if flag in _OUTPUT_FLAGS and not (path := value if equals else following).startswith(("-", "/dev/")):
            call.record_access("write", path)


def saver(call: Invocation) -> None:
    """Tools that in some uses save to their `--file`, which is `.env` if none is given."""
    if "saves" in call.traits:
        for path in call.arguments.values("--file") or [".env"]:
            call.record_access("write", path)


def sed(call: Invocation) -> None:
    for script in call.arguments.values("--expression") or call.arguments.operands[:1]:
        for path in _SED_WRITE.findall(script):
            call.record_access("write", path)
        for found in _SED_RUN.finditer(script):
            call.run_script(found[1] or call.unknown_output())


def tar(call: Invocation) -> None:
    arguments, flags = call.arguments, call.arguments.flags
    folder = (arguments.values("--directory") or ["."])[-1]
    members = [posixpath.join(folder, member) for member in arguments.operands]
    if flags & {"--create", "--append", "--update"}:
        call.inputs += [call.read(member, recursive=True) for member in members]
        for archive in arguments.values("--file"):
            call.record_access("write", archive)
            call.written.append(archive)
        for member in members if "--remove-files" in flags else ():
            call.record_access("delete", member, recursive=True)
        return
    call.inputs += map(call.read, arguments.values("--file"))
    if "--extract" in flags and "--to-stdout" not in flags:
        for member in members or [folder]:
            call.record_access("write", member, recursive=True)


def cpio(call: Invocation) -> None:
    if "--create" in call.arguments.flags:
        call.inputs += [call.read(path) for path in (call.context.stdin or "").split("\n") if path]


def keygen(call: Invocation) -> None:
    """It overwrites a key that exists once its input says so."""
    for path in call.arguments.values("-f") if call.context.stdin else ():
        if _is_file(call, path) and call.arguments.flags.isdisjoint(("-y", "-l", "-Y", "-R", "-F")):
            call.record_access("write", path)
