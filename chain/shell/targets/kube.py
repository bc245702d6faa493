"""Kubernetes contexts and namespaces, by kubectl's rules for merging kubeconfig files."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from chain.shell.targets.lookup import Lookup, Store, UnknownTargetError, checked, damaged, present

_NAMESPACE_KINDS = ("ns", "namespace", "namespaces")
#: The options and the variable that reach a cluster other than the context's.
_OVERRIDES = ("--server", "--cluster", "--kube-apiserver")
#: The YAML reader recurses in C, so it is not given what could overflow the stack.
_MAX_NESTING = 200


def overridden(lookup: Lookup) -> Iterator[str]:
    for option in lookup.arguments.flags.intersection(_OVERRIDES):
        raise UnknownTargetError(f"`{option}` replaces the context's cluster")
    if lookup.call.name == "helm" and lookup.variable("HELM_KUBEAPISERVER"):
        raise UnknownTargetError("`HELM_KUBEAPISERVER` replaces the context's cluster")
    yield from ()


def all_namespaces(lookup: Lookup) -> Iterator[str]:
    arguments = lookup.arguments
    if "--all-namespaces" in arguments.flags and arguments.values("--all-namespaces")[-1:] != ["false"]:
        raise UnknownTargetError("it acts on every namespace")
    yield from ()


def namespaces(lookup: Lookup) -> Iterator[str]:
    """Those that it names as objects; then the option, the manifests' own, or the context's."""
    arguments = lookup.arguments
    kinds, *names = arguments.operands or [""]
    if not set(kinds.lower().split(",")).isdisjoint(_NAMESPACE_KINDS):
        yield from names
        if arguments.flags & {"--all", "--selector", "--field-selector"}:
            raise UnknownTargetError("it picks namespaces at run time")
        if names:
            return
    for kind, _, name in (operand.partition("/") for operand in arguments.operands):
        if kind.lower() in _NAMESPACE_KINDS and name:
            yield name
        elif arguments.subcommand == ["cp"] and kind and ":" in name:
            yield kind
    yield from all_namespaces(lookup)
    if given := lookup.option("--namespace"):
        yield given
        return
    if "--kustomize" in arguments.flags:
        raise UnknownTargetError("a kustomization may set it")
    named = [name for file in arguments.values("--filename") for name in _manifest_namespaces(lookup, file)]
    yield from present(*named)
    if not named or not all(named):
        yield lookup.saved("kube-namespace", STORES["kube-namespace"]) or "default"


def namespace_set(lookup: Lookup) -> Iterator[str]:
    namespace = lookup.option("--namespace")
    if namespace is not None:
        if lookup.arguments.operands and lookup.arguments.operands != [_context(lookup)]:
            raise UnknownTargetError("an earlier `set-context` changes it")
        yield namespace


def _manifest_namespaces(lookup: Lookup, file: str) -> Iterator[str]:
    """The namespace of each object, or "" for one that names none."""
    call = lookup.call
    if file == "-":
        texts = {"the input": lookup.known(call.context.stdin or "")}
    elif "://" in file or "--recursive" in call.arguments.flags or "-R" in call.arguments.flags:
        raise UnknownTargetError("the manifests may set it")
    else:
        files, path = call.shell.disk.files, lookup.path(file)
        paths = [path]
        if files and files.is_dir(path) and not call.shell.disk.is_changed(f"{path}/*"):
            paths = [
                f"{path}/{name}" for name in files.list(path) if name.endswith((".yaml", ".yml", ".json"))
            ]
        texts = {path: lookup.text(path) or "" for path in paths}
    for path, text in texts.items():
        if not text:
            raise UnknownTargetError(f"{path} may set it, and is not there yet")
        pending = list(_documents(text, path))
        while pending:
            call.shell.step(0)
            item = checked(pending.pop(), dict, path)
            if "items" in item:
                pending += checked(item["items"], list, path)
            elif item:
                field = "name" if item.get("kind") == "Namespace" else "namespace"
                yield checked(checked(item.get("metadata"), dict, path).get(field), str, path)


def _files(lookup: Lookup) -> list[str]:
    if given := lookup.option("--kubeconfig"):
        return [lookup.path(given)]
    listed = (lookup.variable("KUBECONFIG") or "").split(";" if lookup.call.shell.disk.is_windows else ":")
    return [lookup.path(path) for path in present(*listed)] or [lookup.path(f"{lookup.home()}/.kube/config")]


def _configs(lookup: Lookup) -> list[tuple[str, dict[str, Any]]]:
    """All are read first, since kubectl fails if any is damaged."""
    documents = ((path, _documents(lookup.text(path) or "", path)) for path in _files(lookup))
    return [(path, checked(found[0], dict, path)) for path, found in documents if found]


@lru_cache(maxsize=16)
def _documents(text: str, path: str) -> tuple[object, ...]:
    if not text:
        return ()
    import yaml

    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        depth = 0
        for event in yaml.parse(text, loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _MAX_NESTING:
                raise damaged(path)
        return tuple(yaml.load_all(text, loader))
    except (yaml.YAMLError, ValueError) as error:  # Its message would quote the file, which holds keys.
        mark = getattr(error, "problem_mark", None)
        raise damaged(path, mark.line + 1 if mark else None) from None


def _config_place(lookup: Lookup) -> str:
    files = _files(lookup)
    return next(filter(lookup.exists, files), files[-1])


def _current_context(lookup: Lookup, place: str) -> str | None:
    names = [checked(config.get("current-context"), str, path) for path, config in _configs(lookup)]
    return next(present(*names), None)


def _context(lookup: Lookup) -> str:
    given = lookup.option("--context") or lookup.option("--kube-context")
    if not given and lookup.call.name == "helm":
        given = lookup.variable("HELM_KUBECONTEXT")
    return given or lookup.saved("kube-context", STORES["kube-context"]) or ""


def _namespace_place(lookup: Lookup) -> str:
    return f"{_config_place(lookup)}\0{_context(lookup)}"


def _context_namespace(lookup: Lookup, place: str) -> str | None:
    for path, config in _configs(lookup):
        for item in checked(config.get("contexts"), list, path):
            if checked(item, dict, path).get("name") == place.partition("\0")[2]:
                return checked(checked(item.get("context"), dict, path).get("namespace"), str, path)
    return None


STORES = {
    "kube-context": Store(_config_place, _current_context),
    "kube-namespace": Store(_namespace_place, _context_namespace),
}
