"""HTTP requests that delete something."""

import re

from chain.shell.catalog import read_data
from chain.shell.hosts import is_loopback
from chain.shell.invocation import Invocation

_METHOD_FLAGS = ("-X", "--request", "--method", "--http-method")


def requests_deletion(call: Invocation) -> bool:
    """A `DELETE` to another machine or to a data service, or a request that says so in its path or body."""
    text = " ".join(call.words + call.inputs).lower()
    if not any(verb in text for verb in ("delete", "destroy", "purge", "truncate", "wipe")):
        return False
    data = read_data("verbs.toml")
    methods = {method.upper() for method in _methods(call)}
    deletes = "DELETE" in methods or "-XDELETE" in call.words
    if not deletes and _is_client(call):
        posts = "POST" in methods or not call.arguments.flags.isdisjoint(("--data", "--json"))
        deletes = posts and any(re.search(data["deleting_path"], fetch.url) for fetch in call.fetches)
        deletes |= bool(re.search(data["deleting_mutation"], " ".join(call.words + call.inputs)))
    return deletes and (
        not call.fetches
        or any(not _is_own_app(host) or re.search(data["service_ports"], url) for host, url in call.fetches)
    )


def _methods(call: Invocation) -> list[str]:
    arguments, words = call.arguments, call.words[1:]
    flags = (*_METHOD_FLAGS, "-m") if "rest" in words else _METHOD_FLAGS  # As in `az rest -m delete`.
    methods = [option.value or "" for option in arguments.options if option.flag.name in flags]
    methods += [words[at] for at, flag in arguments.guessed.items() if flag in flags]
    return methods + arguments.operands[:1] if _is_client(call) else methods


def _is_client(call: Invocation) -> bool:
    return {"sends", "downloads"} <= call.traits and "remote" not in call.traits


def _is_own_app(host: str) -> bool:
    return is_loopback(host) or host.endswith(".localhost") or host == "host.docker.internal"
