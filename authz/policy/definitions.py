"""Policies, the layers that hold them, and the requests that they judge."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from chain.errors import Place
from chain.trace import Json

#: The newest format of policy files and of `policies.toml` that this release reads.
FORMAT = 1

ACTIONS = ("run", "read", "write", "fetch", "call", "spawn", "approve", "load")

LayerName = Literal["builtin", "baseline", "managed", "given", "user", "project"]


#: In a partial test, this stands for the start or the end of the text.
EDGE = "\x01"


class Test(NamedTuple):
    """Something that a request can show: `resource.name` is, has as a member or has in its text a value."""

    subject: str
    value: str | bool
    partial: bool = False


#: A condition that holds if any one of its tests does.
Need = tuple[Test, ...]


class Policy(NamedTuple):
    """One `forbid`, as its file states it."""

    id: str
    decision: Literal["ask", "deny"]
    reason: str
    text: str
    place: Place
    actions: tuple[str, ...]
    #: It can neither match nor err unless every one of these holds.
    needs: tuple[Need, ...]
    #: The ids of the `Path` entities that it names.
    paths: tuple[str, ...]
    #: Those of them that may make it match less, as under `unless`.
    excepted_paths: tuple[str, ...]
    must_match: tuple[str, ...]
    must_not_match: tuple[str, ...]


class Waiver(NamedTuple):
    """An exception to one policy, for a path, a project, both or everywhere."""

    policy: str
    reason: str
    path: str | None
    project: str | None
    place: Place


class Options(NamedTuple):
    """A layer's settings for the optional packs. Only that layer's policies see them."""

    allowed_hosts: tuple[str, ...] = ()
    max_agents: int = 8


class Layer(NamedTuple):
    """One authority's policies. Each layer is evaluated apart, so that none can loosen another."""

    name: LayerName
    policies: tuple[Policy, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    options: Options = Options()


class Entity(NamedTuple):
    """A principal or a resource. `parents` are the ids of the entities of its type that it is in."""

    type: str
    id: str
    attributes: Mapping[str, Json] = {}
    parents: Sequence[str] = ()
    #: Sent to Cedar as text, and only if a policy is evaluated: a tool's input can be large.
    tags: Mapping[str, Json] = {}
    #: The parents that it has only because they are symlinks. These must not widen an exception.
    linked_parents: frozenset[str] = frozenset()


class Request(NamedTuple):
    """One thing that a call does, in the schema's terms."""

    action: str
    resource: Entity
    context: Mapping[str, Json]
