"""Cedar's entities and requests, before they are turned into JSON."""

from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

from chain.shell.facts import Run
from chain.trace import Json


class Entity(NamedTuple):
    """A principal or a resource. `parents` are the ids of the entities of its type that it is in."""

    type: str
    id: str
    attributes: Mapping[str, Json] = {}
    parents: Sequence[str] = ()
    #: Sent to Cedar as text, and only if a policy is evaluated: a tool's input can be large.
    tags: Mapping[str, Json] = {}
    #: A path's parents for each folder that `./` may stand for: all of them, and those that it has
    #: without following a symlink. Only the latter count in an exception.
    parents_by_root: Mapping[str, tuple[Set[str], Set[str]]] = {}
    #: The sets among its attributes that may have more members than could be told.
    incomplete: tuple[str, ...] = ()


class Request(NamedTuple):
    """One thing that a call does, in the schema's terms."""

    action: str
    resource: Entity
    context: Mapping[str, Json]
    #: The program that does it, in a command.
    run: Run | None = None
    #: False in a command whose programs may run in another order than they are listed.
    is_in_order: bool = True
    #: Every layer's marks, and the type and model of each subagent that runs. See `layer_context`.
    marks: Mapping[str, int] = {}
    beside: Sequence[tuple[str, str]] = ()
