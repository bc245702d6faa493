import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from authz.session import Session, Spend, StateError, Store
from authz.session.store import DAY, KEPT_DAYS, KEPT_SESSIONS

NOON = 20_000 * DAY + DAY / 2


@pytest.fixture
def file(tmp_path):
    return tmp_path / "state/sessions.db"


def opened(file, id="a", parent=None):
    session = Session(Store(str(file)), id)
    session.continues(Session(session.store, parent or id))
    return session


def test_reading_creates_nothing_and_writing_a_private_file(file):
    session = opened(file)
    assert (session.members("mark"), session.spend(NOON)) == ({}, Spend(0, 0))
    assert not file.parent.exists()
    session.add("mark", ["x"])
    assert {each.stat().st_mode & 0o077 for each in (file.parent, *file.parent.iterdir())} == {0}


def test_a_session_is_shared_by_those_that_continue_it_and_by_no_other(file):
    opened(file).add("mark", ["x"])
    opened(file, "fork", "a")
    opened(file, "cleared", "fork").add("mark", ["x", "y"])
    opened(file, "other").add("mark", ["z"])
    assert opened(file, "fork").members("mark") == {"x": 2, "y": 1}
    assert opened(file, "other", "a").members("mark") == {"z": 1}
    assert opened(file).members("secret") == {}


def test_what_a_call_holds_counts_once_and_is_taken_back_if_it_does_not_run(file):
    session = opened(file)
    for call in ("ran", "ran", "refused"):
        session.hold(call, "mark", ["x"])
    assert [opened(file).members("mark", without=call) for call in ("", "ran")] == [{"x": 2}, {"x": 1}]
    session.settle("ran", ran=True)
    session.settle("refused", ran=False)
    assert opened(file).members("mark", without="ran") == {"x": 1}


def test_a_day_ends_at_midnight_and_not_when_the_clock_is_set_back(file):
    for usd in (1, 1, 0.5, 1.5):
        opened(file).charge("one", usd, NOON)
    opened(file, "b").charge("two", 2, NOON)
    assert [opened(file).spend(NOON + days * DAY) for days in (0, -3, 0.5)] == [
        Spend(1_500_000, 3_500_000),
        Spend(1_500_000, 3_500_000),
        Spend(1_500_000, 0),
    ]


def edited(statement):
    def edit(file):
        with closing(sqlite3.connect(file, isolation_level=None)) as db:
            db.execute(statement)

    return edit


DAMAGE = {
    "emptied": lambda file: file.write_bytes(b""),
    "cut": lambda file: file.write_bytes(file.read_bytes()[:5000]),
    "overwritten": lambda file: file.write_bytes(b"{}" * 9000),
    "newer": edited("PRAGMA user_version = 2"),
    "no-table": edited("DROP TABLE spend"),
    "folder": lambda file: (file.unlink(), file.mkdir()),
    "dangling": lambda file: (file.unlink(), file.symlink_to("nowhere")),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_names_the_file_and_loses_nothing_that_comes_meanwhile(file, damage):
    session = opened(file)
    session.charge("one", 1, NOON)
    whole = file.read_bytes()
    DAMAGE[damage](file)
    session.charge("one", 3, NOON)
    for reader in (session, opened(file)):
        with pytest.raises(StateError, match=str(file)):
            reader.spend(NOON)
    Path.rmdir(file) if file.is_dir() else file.unlink()
    file.write_bytes(whole)
    assert session.spend(NOON).session == 3_000_000


def test_state_that_cannot_be_written_is_not_taken_for_none(file):
    file.parent.write_text("a file where the folder belongs")
    with pytest.raises(StateError, match=str(file)):
        opened(file).spend(NOON)


def test_what_could_not_be_written_passes_to_the_session_that_continues(file, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError(13, "Permission denied")

    first = opened(file)
    with monkeypatch.context() as patch:
        patch.setattr(os, "makedirs", refuse)
        first.add("mark", ["x"])
        (cleared := Session(first.store, "b")).continues(first)
        with pytest.raises(StateError, match=str(file)):
            cleared.members("mark")
    assert cleared.members("mark") == {"x": 1}


@pytest.mark.parametrize("exists", [True, False])
def test_a_read_only_file_or_folder_is_found_out_before_any_write(file, monkeypatch, exists):
    opened(file).add("mark", ["x"] * exists)
    (store := Store(str(file))).check_writable()
    monkeypatch.setattr(os, "access", lambda *_: False)  # The superuser may write anywhere.
    with pytest.raises(StateError, match=f"`{file if exists else file.parent.parent}` is read-only"):
        store.check_writable()


def test_only_sessions_that_are_both_idle_and_not_the_latest_are_forgotten(file, monkeypatch):
    now, store = time.time(), Store(str(file))
    with monkeypatch.context() as patch, store.transaction(writes=True):
        for number in range(KEPT_SESSIONS + 2):
            patch.setattr(time, "time", lambda n=number: now - (KEPT_DAYS + 3 - min(n, 2)) * DAY)
            Session(store, str(number)).add("mark", ["x"])
    opened(file).add("mark", ["y"])
    assert [bool(opened(file, id).members("mark")) for id in "012"] == [False, False, True]


WRITER = """
import os, sys
from authz.session import Session, Store
session = Session(Store(sys.argv[1]), sys.argv[2])
for usd in range(1, 10**6):
    session.charge(session.id, usd, 0)
    session.save()
    os.write(1, b".")
"""


def test_writers_that_race_and_are_killed_lose_nothing_that_they_had_written(file):
    command = [sys.executable, "-c", WRITER, str(file)]
    writers = [subprocess.Popen([*command, str(n)], stdout=subprocess.PIPE) for n in range(4)]
    written = 0
    for writer in writers:
        written += len(writer.stdout.read(20))
        os.kill(writer.pid, signal.SIGKILL)
        written += len(writer.stdout.read())
        writer.stdout.close()
        writer.wait()
    assert written >= 80
    assert written <= opened(file).spend(0).daily / 1e6 <= written + len(writers)


def test_a_full_disk_is_no_reason_to_delete_the_file_and_loses_nothing(file):
    session = opened(file)
    session.add("mark", ["early"])
    with session.store.transaction() as db:
        db.execute("PRAGMA max_page_count = 1")
    session.add("mark", ["x" * 100_000])
    session.store.close()
    with session.store.transaction() as db:
        db.execute("PRAGMA max_page_count = 1")
    with pytest.raises(StateError, match="disk is full") as raised:
        session.save()
    assert raised.value.remedy == "Check that its disk has room."
    assert session.members("mark") == {"early": 1, "x" * 100_000: 1}
