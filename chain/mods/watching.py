"""Runs a copy of a mod that reports what it compares, and which of its branches it takes.

The copy is only for learning. It is never the one whose answer counts, and no live replica is one.
"""

from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from chain.mods import program
from chain.mods.host import Hooks, Host, ModLoadError
from chain.mods.realms import Realm
from chain.mods.source import ModSource
from chain.mods.source.instrument import instrumented
from chain.mods.source.summary import Mark
from chain.plugins.plugin import Plugin
from chain.trace import Json
from chain.versions import NEWEST, Version

#: As in `js/watch.js`: the most comparisons noted in one step, and the most items noted of one list.
MOST_NOTES = 2_000


class Comparison(NamedTuple):
    """One test that a mod made. `field` is a key that parsed JSON lacked, and `parse` a text read as JSON."""

    kind: Literal["regex", "includes", "startsWith", "endsWith", "among", "compare", "field", "parse"]
    #: Where an operator stands in the source, or a regular expression's flags.
    site: str
    subject: Json
    wanted: Json
    result: bool


class Notes(NamedTuple):
    comparisons: list[Comparison]
    marks: set[Mark]


class WatchingHost(Host):
    """Loads one mod as a watched copy, and all others as `host` does, in the same process."""

    def __init__(self, host: Host, plugin: Plugin, source: ModSource) -> None:
        vars(self).update(vars(host))
        self._plugin = plugin
        branches = (branch for hook in source.hooks for branch in hook.handler.branches)
        self._marks = list(dict.fromkeys(mark for branch in branches for mark in branch.marks))
        numbers = {mark: number for number, mark in enumerate(self._marks)}
        texts = {name: instrumented(name, text, numbers) for name, text in source.files.items()}
        self._instrumented = program.files_of(plugin, source._replace(files=texts))
        self._unmarked = {name for name, text in texts.items() if text == source.files[name]}
        self._heard: list[Json] = []

    def take_notes(self) -> Notes:
        """What the mod has reported since this was last called."""
        heard, self._heard[:] = self._heard[:], []
        comparisons = [Comparison(*each) for each in heard if isinstance(each, list)]
        marks = {self._marks[each] for each in heard if isinstance(each, int)}
        # A mark that could not be placed counts as passed, so that the mod's answers alone show coverage.
        return Notes(comparisons, marks | {mark for mark in self._marks if mark.file in self._unmarked})

    def load(self, plugin: Plugin, version: Version = NEWEST) -> Hooks:
        try:
            return super().load(plugin, version)
        except ModLoadError:
            if plugin.id != self._plugin.id or not self._instrumented:
                raise
            # The grammar misread something. The built-ins still report.
            self._unmarked, self._instrumented = set(self._instrumented), {}
            return super().load(plugin, version)

    def realm_for(self, plugin: Plugin, source: ModSource) -> tuple[Realm, Json]:
        realm, message = super().realm_for(plugin, source)
        if plugin.id != self._plugin.id:
            return realm, message
        realm = self._realms.new(f"{plugin.module} (watched)")
        realm.notes = self._heard
        return realm, {**message, "files": self._instrumented or message["files"], "watcher": _script()}


@cache
def _script() -> str:
    return (Path(__file__).parent / "js" / "watch.js").read_text(encoding="utf-8")
