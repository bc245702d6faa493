"""Whether what some of a mod's hooks write can change what its guards decide."""

from collections.abc import Container
from pathlib import Path

from chain.mods.source.files import Files
from chain.mods.source.footprints import Slot, footprints_of, overlaps
from chain.mods.source.summary import ModSource


def influences_guards(source: ModSource, folder: Path, root: str, patterns: Container[str]) -> bool:
    """False only if no variable that the hooks on `patterns` write reaches a guard, by way of any hook."""
    writers = [hook.place for hook in source.hooks if hook.pattern in patterns]
    if not (writers and source.keeps_state):
        return False
    files = list(Files(source.entry, folder, root).by_key.values())
    footprints = footprints_of(files, with_inputs=False)
    if any(hook.place not in footprints for hook in source.hooks):
        return True
    written = frozenset[Slot]().union(*(footprints[place].writes for place in writers))
    for _ in footprints:
        written = written.union(
            *(each.writes for each in footprints.values() if overlaps(each.reads, written))
        )
    guards = (hook for hook in source.hooks if hook.gating)
    return any(overlaps(footprints[hook.place].reads, written) for hook in guards)
