"""One user's SQLite database of session state, which all of their sessions share."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING

from chain.errors import NO_ROOM, InputError, check_format

if TYPE_CHECKING:
    from sqlite3 import Connection

FORMAT = 1
#: A session is forgotten once it has been idle this long, and is not among the latest.
KEPT_DAYS = 90
KEPT_SESSIONS = 1_000
DAY = 86_400

_LOCK_SECONDS = 3
_SCHEMA = f"""
PRAGMA user_version = {FORMAT};
-- Ids that continue one another, as after a fork, share a root.
CREATE TABLE sessions (id TEXT PRIMARY KEY, root TEXT NOT NULL, day INT NOT NULL) WITHOUT ROWID;
-- `call` is '' once the call that added a member is known to have run.
CREATE TABLE members (
    root TEXT, kind TEXT, call TEXT, value TEXT, count INT NOT NULL CHECK (typeof(count) = 'integer'),
    PRIMARY KEY (root, kind, call, value)
) WITHOUT ROWID;
CREATE TABLE spend (
    root TEXT, day INT, micros INT NOT NULL CHECK (typeof(micros) = 'integer'), PRIMARY KEY (root, day)
) WITHOUT ROWID;
CREATE INDEX spend_by_day ON spend (day, micros);
CREATE TABLE meters (id TEXT PRIMARY KEY, root TEXT NOT NULL, micros INT NOT NULL) WITHOUT ROWID;
"""
_IDLE = f"""
SELECT root FROM (
    SELECT root, max(day) AS day FROM sessions GROUP BY root ORDER BY day DESC LIMIT -1 OFFSET {KEPT_SESSIONS}
) WHERE day < ?
"""


def state_file(config_dir: str) -> str:
    """Where the state is kept, given the agent's own folder in the user's home."""
    return f"{config_dir}/lastword/state/sessions.db"


class StateError(Exception):
    """The state is damaged, or cannot be read or written. The message names the file."""

    def __init__(self, file: str | None, cause: object, remedy: str = "Repair or delete that file.") -> None:
        super().__init__(f"`{file}` cannot be used: {cause}")
        self.remedy = remedy


class Store:
    """With no `file` it is kept in memory. Nothing is opened or created before the first write."""

    def __init__(self, file: str | None = None) -> None:
        self.file = file
        self._connection: Connection | None = None
        self._opened: object = None
        self._is_pruned = False

    @property
    def is_empty(self) -> bool:
        """Whether nothing was ever written. A file that cannot be reached is not taken for none."""
        if self.file is None:
            return self._connection is None
        try:
            os.lstat(self.file)
        except OSError as error:
            return isinstance(error, FileNotFoundError)
        return False

    def check_writable(self) -> None:
        """Raises StateError, since a file that takes no writes may lack what an earlier process knew."""
        if (path := self.file) is None:
            return
        while not os.access(path, os.W_OK):
            if os.path.lexists(path) or path == (path := os.path.dirname(path)):
                raise StateError(self.file, f"`{path}` is read-only", "Make it writable.")

    @contextmanager
    def transaction(self, *, writes: bool = False) -> Iterator[Connection]:
        """All of it happens or none. One that writes shuts out other writers. Raises StateError."""
        import sqlite3

        if self._connection and self._connection.in_transaction:
            yield self._connection
            return
        try:
            with (db := self._connect()):
                db.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
                # SQLite would take a file that was cut to nothing for a new database.
                if (found := db.execute("PRAGMA user_version").fetchone()[0]) < 1:
                    raise ValueError("it is damaged")
                check_format(found, FORMAT, None)
                if writes and not self._is_pruned:
                    self._prune(db)
                yield db
        except (sqlite3.Error, InputError, OSError, ValueError, TypeError) as error:
            if self.file:
                self.close()
            raise _explained(self.file, error) from None

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _connect(self) -> Connection:
        import sqlite3

        if self.file is None:
            if not self._connection:
                self._connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
                self._connection.executescript(_SCHEMA)
            return self._connection
        if self.is_empty:
            _create(self.file)
        status = os.stat(self.file)
        if not self._connection or self._opened != (status.st_dev, status.st_ino):
            self.close()
            self._opened = status.st_dev, status.st_ino
            self._connection = sqlite3.connect(self.file, timeout=_LOCK_SECONDS, isolation_level=None)
            # The journal outlives a kill, and unlike a write-ahead log it works in a home on NFS.
            # Waiting for the disk would cost more than all else in a call.
            self._connection.executescript("PRAGMA journal_mode = PERSIST; PRAGMA synchronous = OFF")
        return self._connection

    def _prune(self, db: Connection) -> None:
        self._is_pruned = True
        idle = db.execute(_IDLE, (time.time() // DAY - KEPT_DAYS,)).fetchall()
        for table in ("sessions", "members", "spend", "meters") if idle else ():
            db.executemany(f"DELETE FROM {table} WHERE root = ?", idle)


def _explained(file: str | None, error: Exception) -> StateError:
    """Deleting the file forgets what it holds, so that is advised only if the file itself is at fault."""
    if isinstance(error, InputError):
        return StateError(file, error, error.hint or "")
    cause, name = getattr(error, "strerror", None) or error, getattr(error, "sqlite_errorname", "")
    # SQLite reports a quota as an I/O error.
    if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")) or getattr(error, "errno", 0) in NO_ROOM:
        return StateError(file, cause, "Check that its disk has room.")
    if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
        return StateError(file, cause, "Another program holds it; try again.")
    return StateError(file, cause)


def _create(file: str) -> None:
    """The file appears whole, so that an empty one is known to be damaged."""
    import sqlite3
    import tempfile

    os.makedirs(os.path.dirname(file), mode=0o700, exist_ok=True)
    handle, draft = tempfile.mkstemp(dir=os.path.dirname(file))
    os.close(handle)
    try:
        with closing(sqlite3.connect(draft)) as db:
            db.executescript(f"PRAGMA journal_mode = OFF; BEGIN; {_SCHEMA} COMMIT;")
        with suppress(FileExistsError):
            os.link(draft, file)
    finally:
        os.unlink(draft)
