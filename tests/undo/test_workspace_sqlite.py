import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest
from support.restore_points import Workspace, on_disk

from nightlatch.undo.workspace import Step

pytestmark = pytest.mark.parametrize("journal", ["wal", "delete"])


@pytest.fixture
def ws(scratch, journal):
    ws = Workspace(scratch / "ws", scratch / "state/points")
    with connect(ws / "app.db") as db:
        db.executescript(f"PRAGMA journal_mode = {journal}; CREATE TABLE t (n); INSERT INTO t VALUES (1)")
    return ws


def connect(path):
    return closing(sqlite3.connect(path, isolation_level=None))


def rows_in(path):
    with connect(path) as db:
        assert db.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        return [n for (n,) in db.execute("SELECT n FROM t")]


def saved_rows(ws):
    copy = ws.path.parent / "copy.db"
    copy.write_bytes(ws.points.read(ws.points.take().id, "app.db"))
    return rows_in(copy)


def test_a_closed_database_comes_back_byte_for_byte(ws):
    state = on_disk(ws.path)
    ws.undo(ws.act("rm app.db"))
    assert on_disk(ws.path) == state


def test_opening_and_closing_are_no_change(ws):
    closed = ws.points.take()
    with connect(ws / "app.db") as db:
        db.execute("SELECT * FROM t").fetchall()
        assert ws.points.take() == closed
        db.execute("INSERT INTO t VALUES (2)")
        live = ws.points.take()
    assert ws.points.take() == live != closed


@pytest.mark.parametrize("begin", ["BEGIN", "BEGIN EXCLUSIVE"])
def test_a_live_database_is_saved_with_just_its_commits(ws, begin):
    with connect(ws / "app.db") as db:
        db.executescript(f"PRAGMA cache_size = 1; INSERT INTO t VALUES (2); {begin}")
        db.executemany("INSERT INTO t VALUES (?)", [("x" * 1000,)] * 100)
        assert saved_rows(ws) == [1, 2]


def test_saving_leaves_the_callers_own_locks_in_place(ws):
    write = "import sqlite3; sqlite3.connect('app.db', timeout=0).execute('BEGIN IMMEDIATE')"
    with connect(ws / "app.db") as db:
        db.executescript("BEGIN EXCLUSIVE; INSERT INTO t VALUES (2)")
        ws.points.take()
        other = subprocess.run([sys.executable, "-c", write], cwd=ws.path, capture_output=True, text=True)
    assert "database is locked" in other.stderr


def test_a_busy_database_is_saved_consistently(ws):
    done = threading.Event()

    def write_in_pairs():
        with connect(ws / "app.db") as db:
            while not done.wait(0.002):
                db.executescript("BEGIN; INSERT INTO t VALUES (5); INSERT INTO t VALUES (-5); COMMIT")

    writer = threading.Thread(target=write_in_pairs)
    writer.start()
    try:
        assert {sum(saved_rows(ws)) for _ in range(15)} == {1}
    finally:
        done.set()
        writer.join()


def test_an_open_database_is_not_restored_over(ws):
    before = ws.points.take()
    with connect(ws / "app.db") as db:
        db.execute("DELETE FROM t")
        step = Step(before.id, ws.points.take().id)
        ws.undo(step, conflicts=["app.db"])
        assert rows_in(ws / "app.db") == []
    ws.undo(step)
    assert rows_in(ws / "app.db") == [1]


def test_the_log_of_a_crashed_writer_does_not_outlive_the_undo(ws):
    before = ws.points.take()
    crash = (
        "import os, sqlite3; db = sqlite3.connect('app.db');"
        "db.executescript('UPDATE t SET n = 2; BEGIN; UPDATE t SET n = 3'); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", crash], cwd=ws.path, check=True)
    undo = ws.undo(Step(before.id, ws.points.take().id))
    assert set(on_disk(ws.path)) == {"app.db"}
    assert rows_in(ws / "app.db") == [1]
    ws.undo(undo)
    assert rows_in(ws / "app.db") == [2]
