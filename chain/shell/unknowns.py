"""Text that is known only at run time.

A placeholder stands for it inside an ordinary string. So it survives joining, splitting and a second
parse by `sh -c`, and wherever it ends up, its origins can be looked up.
"""

import re
from typing import NamedTuple

from chain.shell.syntax import ShellLimitError

#: A Unicode noncharacter. In a command it would only make the text around it count as unknown.
MARK = "\ufdd0"
MAX_PROGRAMS = 256

_PLACEHOLDER = re.compile(f"{MARK}[0-9]{{1,9}}{MARK}")

Label = str
DOWNLOADED: Label = "downloaded"
DECODED: Label = "decoded"
CREDENTIALS: Label = "credentials"
ENVIRONMENT: Label = "environment"
#: A single token or password, which may properly go in a header or a login flag.
SECRET: Label = "secret"
#: The ids of a whole process group, or of every process.
GROUP: Label = "group"
#: The id of the agent's own process, perhaps among others.
AGENT: Label = "agent"
#: All the uncommitted changes, or the names of all the files that have them.
CHANGES: Label = "changes"
#: Made by the command itself, so it may hold anything, shell syntax too.
COMPUTED: Label = "computed"
#: Stands for some values of a variable, whose words are all in the values that were kept.
MERGED: Label = "merged"
#: The same, where some of their words may be missing.
DROPPED: Label = "dropped"


class Origins(NamedTuple):
    labels: frozenset[Label] = frozenset()
    programs: frozenset[str] = frozenset()


NO_ORIGINS = Origins()
_FORGED = ("unknown", NO_ORIGINS)


class Unknowns:
    __slots__ = ("_entries", "_placeholders")

    def __init__(self) -> None:
        self._entries: dict[str, tuple[str, Origins]] = {}
        self._placeholders: dict[tuple[str, Origins], str] = {}

    def new(self, name: str, origins: Origins = NO_ORIGINS) -> str:
        entry = (name, origins)
        if (placeholder := self._placeholders.get(entry)) is None:
            if len(origins.programs) > MAX_PROGRAMS:
                raise ShellLimitError(f"passes data through more than {MAX_PROGRAMS} different programs")
            placeholder = self._placeholders[entry] = f"{MARK}{len(self._entries)}{MARK}"
            self._entries[placeholder] = entry
        return placeholder

    def computed(self, name: str, *sources: str) -> str:
        """A placeholder for something made of `sources` in a way that is not followed."""
        labels, programs = self.origins(" ".join(sources))
        return self.new(name, Origins(labels | {COMPUTED}, programs))

    def origins(self, text: str) -> Origins:
        if MARK not in text:
            return NO_ORIGINS
        placeholders = _PLACEHOLDER.findall(text)
        if len(placeholders) == 1:
            return self._entries.get(placeholders[0], _FORGED)[1]
        found = {self._entries.get(each, _FORGED)[1] for each in set(placeholders)}
        if len(found) == 1:
            return found.pop()
        return Origins(
            frozenset().union(*(each.labels for each in found)),
            frozenset().union(*(each.programs for each in found)),
        )

    def shown(self, text: str) -> str:
        if MARK not in text:
            return text
        if entry := self._entries.get(text):
            return f"${{{entry[0]}}}"
        return _PLACEHOLDER.sub(lambda found: f"${{{self._entries.get(found[0], _FORGED)[0]}}}", text)
