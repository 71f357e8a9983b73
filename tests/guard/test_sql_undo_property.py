"""Statements that are undone newest first never conflict, however keys are reused, moved or redone."""

import random
import sqlite3
from contextlib import closing, suppress

import pytest

from nightlatch import Guard, NightlatchError
from nightlatch.undo.actions import find_actions

SCHEMA = """
    CREATE TABLE parents (id integer PRIMARY KEY, note);
    CREATE TABLE children (
        id integer PRIMARY KEY, parent REFERENCES parents ON DELETE CASCADE ON UPDATE CASCADE, note
    );
    INSERT INTO parents VALUES (1, 0), (2, 0);
    INSERT INTO children VALUES (1, 1, 0), (2, 2, 0);
"""
STATEMENTS = (
    "INSERT INTO parents (note) VALUES (:note)",
    "INSERT INTO children (parent, note) VALUES (:key, :note)",
    "UPDATE parents SET note = :note WHERE id = :key",
    "UPDATE children SET note = :note WHERE id = :key",
    "UPDATE parents SET id = :other WHERE id = :key",
    "DELETE FROM parents WHERE id = :key",
    "DELETE FROM children WHERE id = :key",
)


@pytest.mark.parametrize("seed", range(12))
def test_each_undo_gives_the_state_before_its_statement(night, seed):
    chance, standing = random.Random(seed), []
    with closing(sqlite3.connect(night.workspace / "app.db")) as database:
        database.executescript(SCHEMA)
    night.adopt('databases: {app: {url: "sqlite:///app.db", kind: development}}')
    sql = Guard(".", run="night").sql("app")

    def state():
        with closing(sqlite3.connect(night.workspace / "app.db")) as database:
            return list(database.iterdump())

    def undo(action, expected):
        printed = night.cli("undo", action, "--yes")
        assert (printed.code, state()) == (0, expected), printed.out
        return printed.out.split()[-1]

    for note in range(1, 30):
        now = state()
        if standing and chance.random() < 0.35:
            action, before = standing.pop()
            undone = undo(action, before)
            if chance.random() < 0.4:
                standing.append((chance.choice([action, undo(undone, now)]), before))
            continue
        with suppress(NightlatchError):  # it broke a constraint
            sql(
                chance.choice(STATEMENTS),
                {"note": note, "key": chance.randint(1, 3), "other": chance.randint(1, 4)},
            )
        if state() != now:
            standing.append((find_actions(night.gate.ledger)[-1].id, now))
    if standing:
        last = state()
        undo(undo("night", standing[0][1]), last)
    for action, before in reversed(standing):
        undo(action, before)
