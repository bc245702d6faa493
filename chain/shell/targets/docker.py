"""The Docker context, and a daemon that is named in its place."""

from collections.abc import Iterator

from chain.shell.hosts import host_in
from chain.shell.targets.lookup import Lookup, Store, checked


def default_for_host(lookup: Lookup) -> Iterator[str]:
    if _address(lookup):
        yield "default"


def host(lookup: Lookup) -> Iterator[str]:
    if not lookup.option("--context") and (address := _address(lookup)):
        is_local = address.startswith(("unix:", "npipe:", "fd:"))
        yield (not is_local and host_in(address)) or "localhost"


def _address(lookup: Lookup) -> str | None:
    return lookup.option("--host") or lookup.variable("DOCKER_HOST")


def _config_file(lookup: Lookup) -> str:
    folder = lookup.option("--config") or lookup.variable("DOCKER_CONFIG") or f"{lookup.home()}/.docker"
    return lookup.path(f"{folder}/config.json")


def _current_context(lookup: Lookup, path: str) -> str:
    return checked(lookup.json(path).get("currentContext"), str, path)


STORES = {"docker-context": Store(_config_file, _current_context)}
