"""Finds a write that may change an object in a way that the evaluator has not followed."""

from collections.abc import Iterable
from functools import cached_property

from tree_sitter import Node

from chain.errors import Place
from chain.mods.source import syntax
from chain.mods.source.aliases import Aliases, Tracked
from chain.mods.source.files import Binding, File, resolve
from chain.mods.source.mutations import Mutation, mutations_of
from chain.mods.source.origins import Origins
from chain.mods.source.syntax import field, text
from chain.mods.source.writes import Write, writes_in

#: These add no element to a list, and move none.
_REMOVING_METHODS = ("clear", "delete", "pop")


class Changes:
    """The writes of one mod. `api_calls` must be complete before the first question."""

    def __init__(self, files: list[File], api_calls: set[Node], hooks: set[Node]) -> None:
        self.origins = Origins(files, api_calls)
        self.mutations: dict[Binding, list[Mutation]] = {}
        self._files, self._api_calls, self._hooks = files, api_calls, hooks

    @cached_property
    def writes(self) -> list[Write]:
        return [write for file in self._files for write in writes_in(file, self._api_calls)]

    @cached_property
    def _to_objects(self) -> list[Write]:
        return [write for write in self.writes if write.kind != "variable"]

    @cached_property
    def _open_objects(self) -> set[Node]:
        """The objects that are written under computed keys, so that any of their fields may hold anything."""
        computed = (each for each in self._to_objects if each.kind == "property" and each.key is None)
        return {node for each in computed for node in self.origins.of(each.file, each.target) or ()}

    def first_to(self, objects: Iterable[Tracked], next_calls: Iterable[Node]) -> Place | None:
        for tracked in objects:
            if suspects := [write for write in self._to_objects if _could_matter(write, tracked)]:
                aliases = Aliases(tracked, self._api_calls.union(next_calls), self._hooks)
                hits = [write for write in suspects if self._may_reach(write, tracked, aliases)]
                followed = _followed(tracked) if hits else set()
                if write := next((each for each in hits if each.node not in followed), None):
                    return write.file.place(write.node)
        return None

    def _may_reach(self, write: Write, tracked: Tracked, aliases: Aliases) -> bool:
        if write.target in aliases:
            return True
        if not (aliases.escapes or _has_method(tracked.node)):
            return False
        if tracked.keys is not None and not tracked.is_list and not _may_write_a_verdict(write, tracked.keys):
            return False
        created = self.origins.through_fields(write.file, write.target, self._open_objects)
        return created is None or tracked.node in created


def _could_matter(write: Write, tracked: Tracked) -> bool:
    if tracked.nested != frozenset():
        return True
    if tracked.is_list:
        if write.kind == "method":
            return write.key not in _REMOVING_METHODS
        return write.key is None or write.key.isdecimal()
    return write.kind == "property" and (tracked.keys is None or write.key in (None, *tracked.keys))


def _may_write_a_verdict(write: Write, keys: frozenset[str]) -> bool:
    """A count is no verdict, under whatever key."""
    if write.kind == "method" or write.key not in (None, *keys):
        return False
    value = field(write.node, "right") if write.node.type.endswith("assignment_expression") else None
    if value is None:
        return write.node.type != "update_expression"
    is_sum = value.type == "binary_expression" and text(field(value, "operator")) in ("+", "-")
    last = field(value, "right") if is_sum else value
    return last is None or last.type != "number"


def _has_method(node: Node) -> bool:
    """The language may call a method with no call in the source, and `this` is then the object."""
    values = (field(part, "value") or part for part in syntax.parts(node) if node.type == "object")
    return any(value.type in ("method_definition", "function_expression") for value in values)


def _followed(tracked: Tracked) -> set[Node]:
    """The writes through the variable that first holds an object. Every other name gets it from there."""
    user = syntax.parent_expression(tracked.node)
    user = syntax.parent_expression(user) if user.type == "await_expression" else user
    is_stored = user.type == "variable_declarator" or (
        user.type == "assignment_expression" and syntax.parent_expression(user).type == "expression_statement"
    )
    name = (field(user, "name") or field(user, "left")) if is_stored else None
    found = resolve(tracked.file, name) if name and name.type == "identifier" else None
    return {each.write for each in mutations_of(*found)} if isinstance(found, Binding) else set()
