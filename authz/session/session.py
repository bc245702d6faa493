"""One session's part of the store. Its subagents, and the sessions that continue it, share it."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, NamedTuple

from authz.session.secrets import Secrets
from authz.session.store import DAY, StateError, Store

if TYPE_CHECKING:
    from sqlite3 import Connection

#: Takes the database and the session's root.
_Write = Callable[["Connection", str], object]
_ADD = (
    "INSERT INTO members {} ON CONFLICT (root, kind, call, value) "
    "DO UPDATE SET count = count + excluded.count"
)


class Spend(NamedTuple):
    """In millionths of a dollar: this session's, and that of all the user's sessions today."""

    session: int = 0
    daily: int = 0


class Session:
    """Reading raises StateError. A write that fails is kept, and every read fails until it has been made.

    With no `store`, the state is in memory.
    """

    def __init__(self, store: Store | None = None, id: str = "") -> None:
        self.store, self.id = store or Store(), id
        self._parent: str | None = None
        self._unsaved: dict[object, _Write] = {}
        self.secrets = Secrets(self)
        self._held: dict[str, set[tuple[str, str, str]]] = {}
        self._charged: tuple[str, int] | None = None
        #: Whether it only reads, for a trial that must leave no trace.
        self.is_frozen = False
        #: What the person has said yes to. It is never stored, since the user's programs can write the store.
        self.consents: set[str] = set()

    def continues(self, parent: Session) -> None:
        """Share another session's state unless this one has its own, and take over its failed writes."""
        if parent.id != self.id and not parent._is_new:
            self._parent = parent.id
            self._unsaved, parent._unsaved = parent._unsaved | self._unsaved, {}
            self._write("parent", lambda db, root: None)

    def members(self, kind: str, *, without: str | None = None) -> dict[str, int]:
        """The set called `kind`, with how often each was added. `without` leaves out what one call holds."""
        query = (
            "SELECT value, sum(count) FROM members WHERE root = ? AND kind = ? AND call IS NOT ? GROUP BY 1"
        )
        if self._is_new:
            return {}
        with self._reading() as (db, root):
            return dict(db.execute(query, (root, kind, without or None)))

    def add(self, kind: str, values: Iterable[str], times: int = 1) -> None:
        """Add to a set for good."""
        if rows := [(kind, value, times) for value in set(values)]:
            add = _ADD.format("VALUES (?, ?, '', ?, ?)")
            self._write(object(), lambda db, root: db.executemany(add, [(root, *row) for row in rows]))

    def hold(self, call: str, kind: str, values: Iterable[str]) -> None:
        """Add to a set for a call that may yet run. It counts at once, and once however often it is held."""
        held = self._held.get(call, set())
        if rows := {(kind, call, value) for value in values} - held:
            hold = "INSERT OR IGNORE INTO members VALUES (?, ?, ?, ?, 1)"
            self._held[call] = held | rows
            self._write(object(), lambda db, root: db.executemany(hold, [(root, *row) for row in rows]))

    def settle(self, call: str, *, ran: bool) -> None:
        """Keep what a call holds, or take it back. What is never settled stays."""

        def write(db: Connection, root: str) -> None:
            held = "FROM members WHERE root = ? AND call = ?"
            if ran:
                db.execute(_ADD.format(f"SELECT root, kind, '', value, 1 {held}"), (root, call))
            db.execute(f"DELETE {held}", (root, call))

        if self._held.pop(call, None):
            self._write(object(), write)

    def spend(self, now: float) -> Spend:
        """Later days count as today, so that a clock which is set back gives no new budget."""
        total = "SELECT coalesce(sum(micros), 0) FROM spend WHERE"
        query = f"SELECT ({total} root = ?), ({total} day >= ?)"
        if self._is_new:
            return Spend()
        with self._reading() as (db, root):
            return Spend(*map(int, db.execute(query, (root, int(now // DAY))).fetchone()))

    def charge(self, meter: str, usd: float, now: float) -> None:
        """Take the reading of a meter that only rises. A reading that is given twice is charged once."""

        def write(db: Connection, root: str) -> None:
            (last,) = db.execute(
                "SELECT coalesce(max(micros), 0) FROM meters WHERE id = ?", (meter,)
            ).fetchone()
            if micros > last:
                db.execute("REPLACE INTO meters VALUES (?, ?, ?)", (meter, root, micros))
                db.execute(
                    "INSERT INTO spend VALUES (?, ?, ?) "
                    "ON CONFLICT (root, day) DO UPDATE SET micros = micros + excluded.micros",
                    (root, int(now // DAY), micros - last),
                )

        if (micros := round(usd * 1e6)) and self._charged != (meter, micros):
            self._charged = meter, micros
            self._write(meter, write)

    def save(self) -> None:
        """Make the writes that have failed so far. Raises StateError."""
        if not self._unsaved:
            return
        with self.store.transaction(writes=True) as db:
            root = self._root(db)
            db.execute("REPLACE INTO sessions VALUES (?, ?, ?)", (self.id, root, int(time.time() // DAY)))
            for write in self._unsaved.values():
                write(db, root)
        self._unsaved.clear()

    @property
    def _is_new(self) -> bool:
        return not self._unsaved and self.store.is_empty

    def _write(self, key: object, write: _Write) -> None:
        if not self.is_frozen:
            self._unsaved[key] = write
            with suppress(StateError):
                self.save()

    @contextmanager
    def _reading(self) -> Iterator[tuple[Connection, str]]:
        self.save()
        with self.store.transaction() as db:
            yield db, self._root(db)

    def _root(self, db: Connection) -> str:
        of = "(SELECT root FROM sessions WHERE id = ?)"
        return str(
            db.execute(f"SELECT coalesce({of}, {of}, ?)", (self.id, self._parent, self.id)).fetchone()[0]
        )
