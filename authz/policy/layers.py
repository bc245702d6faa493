"""Reads policy files into layers. A file that does not load is noted in its layer, and the rest still do."""

from collections.abc import Iterable, Iterator
from typing import get_args

from authz.policy import patterns, shipped
from authz.policy.agent import Agent
from authz.policy.definitions import Layer, LayerName, Policy
from authz.policy.sources import Source, Unreachable
from chain.errors import InputError, Place

_SHELL_ACTIONS = frozenset(("run", "read", "inspect", "write", "fetch"))


def read_layers(sources: Iterable[Source | Unreachable], agent: Agent, *, baseline: bool) -> list[Layer]:
    """The layers that have anything in them, highest first."""
    grouped: dict[tuple[LayerName, str, str], list[Source | Unreachable]] = {}
    for source in sorted(sources, key=lambda source: get_args(LayerName).index(source.layer)):
        grouped.setdefault((source.layer, source.root, source.folder), []).append(source)
    layers = [
        layer._replace(root=root, folder=folder)
        for (name, root, folder), files in grouped.items()
        for layer in _read_folder(name, files, agent)
    ]
    if baseline:
        packs = (shipped.pack("baseline", name) for name in shipped.names_in("baseline"))
        layers.insert(0, Layer("baseline", tuple(policy for pack in packs for policy in pack)))
    builtin = shipped.pack("builtin", "canary")
    # With no policy about what a command does, a command that cannot be read hides nothing.
    if any(_SHELL_ACTIONS.intersection(policy.actions) for layer in layers for policy in layer.policies):
        builtin += shipped.pack("builtin", "unreadable")
    return [Layer("builtin", builtin), *layers]


def _read_folder(name: LayerName, found: list[Source | Unreachable], agent: Agent) -> list[Layer]:
    """One layer, unless a deployed set clashes with files put there by hand, by an id or a `policies.toml`.

    Whoever wrote a bundle could not see those files, so then both count, each as a layer of its own.
    """
    whole = _read_layer(name, found, agent)
    in_set: list[Source | Unreachable] = [s for s in found if isinstance(s, Source) and s.content is not None]
    if not whole.errors or len(in_set) in (0, len(found)):
        return [whole]
    parts = [_read_layer(name, part, agent) for part in (in_set, [s for s in found if s not in in_set])]
    if any(part.errors for part in parts):
        return [whole]
    waivers = tuple(waiver for part in parts for waiver in part.waivers)
    return [part._replace(waivers=waivers) for part in parts]


def _read_layer(name: LayerName, found: list[Source | Unreachable], agent: Agent) -> Layer:
    errors = [source.error() for source in found if isinstance(source, Unreachable)]
    sources = [source for source in found if isinstance(source, Source)]
    configs = [source for source in sources if source.name.lower().endswith(".toml")]
    layer = Layer(name)
    try:
        layer = _configured(name, configs) if configs else layer
    except InputError as error:
        errors.append(error)
    policies = list(layer.policies)
    for source in (source for source in sources if source not in configs):
        from authz.policy.compiler import compile_policies

        try:
            policies += compile_policies(_text_of(source), source.name, agent.tool_name)
        except InputError as error:
            errors.append(error)
    return layer._replace(
        policies=tuple(policies),
        errors=(*errors, *_conflicts(name, policies), *_unknown_patterns(layer, policies)),
    )


def _configured(name: LayerName, sources: list[Source]) -> Layer:
    from authz.policy.config import read_config

    if len(sources) > 1:
        message = f"the {name} layer already has `{sources[0].name}`"
        raise InputError(message, hint="Merge the two files.", place=Place(sources[1].name))
    return read_config(name, _text_of(sources[0]), sources[0].name)


def _conflicts(layer: LayerName, policies: list[Policy]) -> Iterator[InputError]:
    first: dict[str, Policy] = {}
    for policy in policies:
        if (other := first.setdefault(policy.id, policy)) is not policy:
            message = f"the id `{policy.id}` is also used at {other.place}"
            yield InputError(message, hint="Give each policy its own.", place=policy.place)
        if layer == "project" and policy.actions == ("load",):
            hint = "It could shut out a guard. Move the policy to the user's or the managed folder."
            yield InputError("a project cannot say which mods load", hint=hint, place=policy.place)


def _unknown_patterns(layer: Layer, policies: list[Policy]) -> Iterator[InputError]:
    defined = dict(layer.options.patterns)
    for policy in policies:
        for key in (key for attribute, key in policy.members if attribute in patterns.ATTRIBUTES):
            name, _, field = key.partition(":")
            if name not in defined:
                hint = "Define it under `[patterns]` in this layer's policies.toml."
                yield InputError(f"there is no pattern `{name}`", hint=hint, place=policy.place)
            elif field and field not in patterns.FIELDS and "call" not in policy.actions:
                hint = f"Use {', '.join(patterns.FIELDS)}. `targets` and `env` take `*` in `contains`."
                yield InputError(f"a pattern cannot be tried on `{field}`", hint=hint, place=policy.place)


def _text_of(source: Source) -> str:
    try:
        return source.read().decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        place = Place(source.name, error.object.count(b"\n", 0, error.start) + 1)
        raise InputError("the file is not UTF-8", hint="Save it as UTF-8.", place=place) from None
    except OSError as error:
        raise Unreachable(source.layer, source.name, f"cannot be read: {error.strerror}").error() from None
