"""The secrets that a session has read, as digests."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from authz.secrets.digests import Digests
from authz.secrets.names import Span
from authz.session.store import StateError

if TYPE_CHECKING:
    from authz.session.session import Session

_KIND = "secret"
_MAX_REMEMBERED = 256


_Key = TypeVar("_Key")


class Secrets:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._digests = Digests()
        self._is_loaded = False
        self._sources: dict[object, bool] = {}
        #: The calls whose output is to be learnt, and whether all is, or only the lines of credential files.
        self.awaited: dict[str, bool] = {}

    @property
    def is_empty(self) -> bool:
        """Whether none has been learnt or loaded so far."""
        return not self._digests.entries

    def is_new(self, source: object) -> bool:
        """Whether a file or an environment in this state is met for the first time of late."""
        if source in self._sources:
            return False
        self._sources[source] = True
        _trim(self._sources)
        return True

    def await_output(self, call: str, *, whole: bool) -> None:
        self.awaited[call] = whole or self.awaited.get(call, False)
        _trim(self.awaited)

    def learn(self, text: str) -> bool:
        """Says whether the text holds any."""
        from authz.secrets.values import values_in

        if values := values_in(text):
            with suppress(StateError):  # The next reading reports it.
                self.load()
            new = set(map(self._digests.entry_for, values)) - self._digests.entries
            self._digests.add(new)
            self._session.add(_KIND, new)
        return bool(values)

    def load(self) -> bool:
        """Take in what other processes have learnt, and say whether any is known. Raises StateError."""
        self._is_loaded = True
        try:
            self._digests.add(self._session.members(_KIND))
        except (ValueError, TypeError) as error:
            raise StateError(self._session.store.file, error) from None
        return bool(self._digests.entries)

    def found_in(self, text: str) -> list[Span]:
        if not self._is_loaded:
            with suppress(StateError):
                self.load()
        return self._digests.found_in(text)


def _trim(recent: dict[_Key, bool]) -> None:
    if len(recent) > _MAX_REMEMBERED:
        recent.pop(next(iter(recent)))
