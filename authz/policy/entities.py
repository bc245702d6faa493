"""Cedar's entities and requests, before they are turned into JSON."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from chain.trace import Json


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
