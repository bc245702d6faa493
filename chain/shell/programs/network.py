"""Programs that reach other machines."""

import posixpath
import re

from chain.shell.invocation import Invocation
from chain.shell.programs.shells import run_input, serve


def download(call: Invocation) -> None:
    """Notes where curl or wget saves what it fetches."""
    arguments = call.arguments
    names = arguments.values("--output") + arguments.values("--output-document")
    if "saves" in call.traits or arguments.flags & {"--remote-name", "--remote-name-all"}:
        urls = (re.split("[?#]", url)[0] for role, url in arguments.by_role() if role == "url")
        names += [posixpath.basename(url) or "index.html" for url in urls]
    folder = "".join((arguments.values("--output-dir") + arguments.values("--directory-prefix"))[-1:])
    for name in names:
        path = posixpath.join(folder, name)
        call.record_access("write", path)
        call.written.append(path)


def ssh(call: Invocation) -> None:
    for option in call.arguments.values("-o"):
        if command := re.match(r"(?i)(?:proxy|local|remote)command[= ]+(.+)", option):
            call.run_script(command[1])
    if len(call.arguments.operands) == 1 and not call.arguments.flags & {"-N", "-n", "-W"}:
        run_input(call)
    call.output = call.shell.unknowns.computed("output", call.unknown_output(), call.output or "")


def socat(call: Invocation) -> None:
    for address in call.arguments.operands:
        kind, _, rest = address.partition(":")
        kind, rest = kind.lower(), rest.partition(",")[0]
        if kind in ("exec", "system"):
            serve(call, rest)
        elif kind in ("file", "open", "gopen") or kind.startswith(("/", ".")):
            call.inputs.append(call.read(rest or address))
        elif kind.startswith(("tcp", "udp", "openssl", "ssl")):
            call.traits.update(("sends", "downloads"))
            if "listen" not in kind:
                call.record_host(rest)


def aws_vault(call: Invocation) -> None:
    """What it starts gets the profile's keys, which comes to the same as naming the profile."""
    operands = call.arguments.operands
    if operands[:1] == ["exec"] and operands[2:]:
        call.start([f"AWS_PROFILE={operands[1]}", "AWS_DEFAULT_PROFILE=", *operands[2:]])
