"""What each role in the program data means for an argument that has it."""

import re

from chain.shell.catalog import function_named
from chain.shell.hosts import split_remote
from chain.shell.invocation import Invocation
from chain.shell.scope import CWD
from chain.shell.unknowns import MARK

#: The roles of code, and what reads each. Those modules are imported late.
_CODE_ROLES = {
    "code": "code.read_code",
    "code-file": "shells.run_code_file",
    "console": "consoles.read_commands",
    "script-file": "shells.run_file",
    "served": "shells.serve",
}
_STARTING = ("elsewhere", "remote", "opens-shell")
_UPLOADED_FILE = re.compile(r"(?:[^=@<]*=?)[@<]([^;]+)")
#: Deeper than this, as in `/var/www/site/**`, a folder is no home and no part of the system.
_TOP_FOLDERS = 3
_URL_LOGIN = re.compile(r"\w+://[^/@]*@[^/]*")


def apply_roles(call: Invocation) -> None:
    traits, arguments = call.traits, call.arguments
    if not (arguments.program.flags or arguments.outer or arguments.roles) and traits.isdisjoint(_STARTING):
        return  # It has only text, as most commands do.
    folder = _starting_folder(call)
    command: list[str] = []
    line: list[str] = []
    later: list[tuple[str, str]] = []
    for role, value in arguments.by_role():
        if role in ("command", "entrypoint"):
            command.append(value)
        elif role == "line":
            line.append(value)
        elif folder and (role == "script" or (role == "chdir" and "remote" in traits)):
            later.append((role, value))
        elif role not in ("text", "template", "arguments"):
            _apply(call, role, value)
    if folder:
        if "remote" not in traits:
            call.folder = call.shell.cwd
        call.shell.scope.set(CWD, (folder,))
    for role, value in later:
        _apply(call, role, value)
    if command:
        call.start(command)
    elif line:
        call.run_script(" ".join(line))
    elif "opens-shell" in traits:
        function_named("programs", "shells.run_input")(call)


def _starting_folder(call: Invocation) -> str | None:
    """The working folder of the command that it starts, if that differs."""
    if "elsewhere" in call.traits:
        return call.shell.unknowns.new("folder")
    return call.shell.disk.home if "remote" in call.traits else None


def _apply(call: Invocation, role: str, value: str) -> None:
    recursive = "recursive" in call.traits
    match role:
        case "read":
            call.inputs.append(call.read(value, recursive=recursive))
        case "key":
            call.record_access("read", value)
        case "edit":
            call.inputs.append(call.read(value))
            call.record_access("write", value)
            if call.written_content(value) is not None:
                call.written.append(value)
        case "write":
            call.record_access("write", value, recursive=recursive)
            call.written.append(value)
        case "adjust":
            if "sets-usual-mode" in call.traits and call.absolute(value).count("/") > _TOP_FOLDERS:
                value = value.replace("/**", "/" + call.shell.unknowns.new("found"))
            call.record_access("write", value, recursive=recursive)
        case "delete":
            call.record_access("delete", value, recursive=recursive)
        case "take":
            call.inputs.append(call.read(value, recursive=recursive))
            call.record_access("delete", value, recursive=not call.shell.disk.is_file(call.absolute(value)))
        case "disk":
            call.record_access("write", value)
            if value.startswith(MARK) and value.endswith(MARK):
                call.traits.add("overwrites-disk")
        case "upload":
            if file := _UPLOADED_FILE.match(value):
                call.inputs.append(call.read(file[1]))
        case "auth":
            call.logins.add(value)
            if value.startswith("@"):
                call.inputs.append(call.read(value[1:]))
        case "url" | "host":
            _record_address(call, value)
        case "repository":
            if address := split_remote(value)[0]:
                _record_address(call, address)
        case "reroute":
            call.record_host(MARK)
        case "chdir":
            call.change_folder(value)
        case "mount":
            _mount(call, value)
        case "script":
            call.run_script(value)
        case _ if role in _CODE_ROLES:
            function_named("programs", _CODE_ROLES[role])(call, value)


def _record_address(call: Invocation, address: str) -> None:
    call.record_host(address)
    if address.startswith("file://"):
        call.inputs.append(call.read(address.removeprefix("file://")))
    elif (login := _URL_LOGIN.match(address)) and MARK not in address[login.end() :]:
        call.logins.add(address)


def _mount(call: Invocation, mount: str) -> None:
    """`outside:inside[:ro]`, or `source=outside,target=inside`."""
    if "=" in mount:
        fields = {key: value for key, _, value in (field.partition("=") for field in mount.split(","))}
        outside = fields.get("source") or fields.get("src", "")
        inside = fields.get("target") or fields.get("dst") or fields.get("destination", "")
    else:
        outside, inside, *_ = *mount.split(":"), ""
    if outside.startswith(("/", ".")) and inside:
        mounts = ((inside.rstrip("/"), call.absolute(outside)), *call.context.mounts)
        call.context = call.context._replace(mounts=mounts)
