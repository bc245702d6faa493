"""Finds a write that may change an object in a way that the evaluator has not followed."""

from collections.abc import Iterable, Iterator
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
        self._api_calls, self._hooks = api_calls, hooks
        self._found: list[Write] = []
        self._unread = (write for file in files for write in writes_in(file, api_calls))
        self._is_read = False

    def writes(self) -> Iterator[Write]:
        """Found as they are asked for, since the first often settles a question."""
        yield from self._found
        for write in self._unread:
            self._found.append(write)
            yield write
        self._is_read = True

    @cached_property
    def _to_objects(self) -> list[Write]:
        return [write for write in self.writes() if write.kind != "variable"]

    @cached_property
    def _open_objects(self) -> set[Node]:
        """The objects that are written under computed keys, so that any of their fields may hold anything."""
        computed = [each for each in self._to_objects if each.kind == "property" and each.key is None]
        targets = (self.origins.through_fields(each.file, each.target, set()) for each in computed)
        return {node for created in targets for node in created or ()}

    def first_to(
        self, objects: Iterable[Tracked], next_calls: Iterable[Node], *, in_sight: bool = False
    ) -> Place | None:
        """With `in_sight`, an object is not suspected of changing once it has escaped."""
        if self._is_read and not self._to_objects:
            return None
        copying_calls = self._api_calls.union(next_calls)
        for tracked in objects:
            aliases = Aliases(tracked, copying_calls, self._hooks)
            if aliases.escapes or aliases.is_written:
                suspects = (write for write in self._to_objects if _could_matter(write, tracked))
                if in_sight:
                    suspects = (write for write in suspects if write.target in aliases)
                hits = [write for write in suspects if self._may_reach(write, tracked, aliases)]
                followed = _followed(tracked) if hits else set()
                if write := next((each for each in hits if each.node not in followed), None):
                    return write.file.place(write.node)
        return None

    def _may_reach(self, write: Write, tracked: Tracked, aliases: Aliases) -> bool:
        if write.target in aliases:
            return True
        if not aliases.escapes:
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


def _followed(tracked: Tracked) -> set[Node]:
    """The writes through the variable that first holds an object. Every other name gets it from there."""
    user = syntax.parent_expression(tracked.node)
    user = syntax.parent_expression(user) if user.type == "await_expression" else user
    is_stored = user.type == "variable_declarator" or (
        user.type == "assignment_expression" and syntax.parent_expression(user).type == "expression_statement"
    )
    name = (field(user, "name") or field(user, "left")) if is_stored else None
    found = resolve(tracked.file, name) if name and name.type == "identifier" else None
    mutations = mutations_of(*found) if isinstance(found, Binding) else ()
    return {each.write for each in mutations if tracked.is_list or each.kind != "list"}
