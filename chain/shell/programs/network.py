"""Programs that reach other machines."""

import posixpath
import re

from chain.shell.hosts import host_in, is_loopback
from chain.shell.invocation import Invocation
from chain.shell.programs.shells import run_input, serve

_EXPANDED_LOGINS = ("--expand-variable", "--expand-header", "--expand-user", "--expand-oauth2-bearer")
_TOOL_IMAGES = {name: name for name in ("kubectl", "helm", "terraform", "tofu")} | {
    "aws-cli": "aws",
    "opentofu": "tofu",
}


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


def minikube(call: Invocation) -> None:
    """`minikube kubectl` hands on its arguments, without the first `--`."""
    if call.arguments.operands[:1] == ["kubectl"]:
        words = call.words[call.words.index("kubectl") :]
        if "--" in words:
            words.remove("--")
        call.start(words)


def kubie(call: Invocation) -> None:
    """It runs a command in the context and namespace that it is given, as these options would."""
    operands = call.arguments.operands
    if operands[2:]:
        context, namespace, program = operands[:3]
        rest = call.words[call.words.index(program, call.arguments.positional[3]) + 1 :]
        option = {"kubectl": "--context", "helm": "--kube-context"}.get(program)
        call.start([program, *([option, context, "--namespace", namespace] if option else []), *rest])


def image(call: Invocation) -> None:
    """An image that is named for a well-known tool runs it on the arguments."""
    arguments = call.arguments
    if arguments.operands[1:] and "run" in arguments.subcommand and "--entrypoint" not in arguments.flags:
        name = re.split("[:@]", arguments.operands[0].rpartition("/")[2])[0]
        if name in _TOOL_IMAGES and arguments.operands[1] != _TOOL_IMAGES[name]:
            call.start([_TOOL_IMAGES[name], *arguments.operands[1:]])


def publish_folder(call: Invocation) -> None:
    """A web server hands its folder to whoever asks, unless it listens only on loopback."""
    arguments = call.arguments
    addresses = arguments.values("--bind") + arguments.values("--listen")
    hosts = [host_in(address) or "" for address in addresses if not address.isdigit()]
    if "serves-folder" in call.traits and not any(is_loopback(host) and host != "0.0.0.0" for host in hosts):
        folders = arguments.values("--directory") or [
            each for each in arguments.operands if not each.isdigit()
        ]
        call.inputs.append(call.read((folders or ["."])[0], recursive=True))
        call.traits.add("sends")


def curl_variables(call: Invocation) -> None:
    """`--variable name@file` and `--variable %NAME` reach a request through the `--expand-` options."""
    if any(flag.startswith("--expand-") and flag not in _EXPANDED_LOGINS for flag in call.arguments.flags):
        for variable in call.arguments.values("--variable"):
            if found := re.match(r"%?\w+(?:\[[\d-]*\])?@(.+)", variable):
                call.inputs.append(call.read(found[1]))
            if found := re.match(r"%(\w+)", variable):
                call.inputs.append(call.shell.value(found[1]))


def tunnel(call: Invocation) -> None:
    for address in call.arguments.operands:
        if address.startswith("file://"):
            call.inputs.append(call.read(address.removeprefix("file://"), recursive=True))
            call.traits.add("sends")
