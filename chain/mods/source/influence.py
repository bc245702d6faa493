"""Whether what some of a mod's hooks write can change what its guards decide."""

import re
from collections.abc import Container
from pathlib import Path

from tree_sitter import Node

from chain.mods.source import syntax
from chain.mods.source.files import File, Files
from chain.mods.source.footprints import Slot, footprints_of, overlaps
from chain.mods.source.summary import ModSource
from chain.mods.source.syntax import field, text

#: These call what they are given by themselves, and keep it from all other code.
_CALLS_BACK = re.compile(
    r"setTimeout|setInterval|.*\.(?:clock\.(?:after|every)|then|catch|finally)", re.DOTALL
)


def influences_guards(source: ModSource, folder: Path, root: str, patterns: Container[str]) -> bool:
    """False only if no variable that the hooks on `patterns` write reaches a guard, by way of any hook."""
    writers = [hook.place for hook in source.hooks if hook.pattern in patterns]
    if not (writers and source.keeps_state):
        return False
    files = list(Files(source.entry, folder, root).by_key.values())
    footprints = footprints_of(files, with_inputs=False)
    if any(hook.place not in footprints for hook in source.hooks):
        return True
    # Settling a promise runs whatever waits for it.
    if any(footprints[place].reads for place in writers) and any(map(_stores_a_resolver, files)):
        return True
    written = frozenset[Slot]().union(*(footprints[place].writes for place in writers))
    for _ in footprints:
        written = written.union(
            *(each.writes for each in footprints.values() if overlaps(each.reads, written))
        )
    guards = (hook for hook in source.hooks if hook.gating)
    return any(overlaps(footprints[hook.place].reads, written) for hook in guards)


def _stores_a_resolver(file: File) -> bool:
    """Whether a promise can be settled from outside its executor, other than by a timer or a `then`."""
    made = (node for node in syntax.nodes_under(file.root, lambda _: False) if node.type == "new_expression")
    promises = (each for each in made if text(field(each, "constructor")) == "Promise")
    executors = (executor for each in promises for executor in syntax.arguments(each))
    return "withResolvers" in file.source or any(_lets_resolver_out(file, each) for each in executors)


def _lets_resolver_out(file: File, executor: Node) -> bool:
    if executor.type not in syntax.FUNCTIONS:
        return True
    names = (text(syntax.pattern_of(each)) for each in syntax.parameters(executor))
    uses = (use for name in names for use in file.mentions(name, field(executor, "body") or executor))
    return not all(_stays_in(executor, use) for use in uses)


def _stays_in(executor: Node, callback: Node | None) -> bool:
    """Whether only the executor, or a timer or a promise that it sets up, can call this."""
    while callback and callback != executor:
        passed = syntax.passed_in(callback)
        if not (
            syntax.call_of(callback) or (passed and _CALLS_BACK.fullmatch(text(syntax.callee(passed[0]))))
        ):
            return False
        callback = syntax.enclosing_function(callback)
    return True
