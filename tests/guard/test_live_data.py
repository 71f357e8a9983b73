"""A production database that is a file in the workspace, where restore points hold it too."""

import sqlite3
from contextlib import closing

import pytest

from nightlatch import Guard
from nightlatch.undo.actions import Status, find_actions


def run(statement):
    with closing(sqlite3.connect("live.db")) as database, database:
        return database.execute(statement).fetchall()


@pytest.fixture(autouse=True)
def live(night):
    databases = "databases: {live: {url: 'sqlite:///live.db', kind: production}}"
    night.adopt(f"{databases}\nrules: [{{id: refunds, tool: refund, level: L2}}]")
    run("CREATE TABLE orders (id integer PRIMARY KEY)")


def test_undo_keeps_an_order_that_came_in_during_a_script(night):
    night.write({"make_notes.py": "open('notes.txt', 'w')\n"})
    action, finish = night.start("python3 make_notes.py")
    run("INSERT INTO orders VALUES (1)")
    finish()
    printed = night.cli("undo", action, "--yes")
    assert (night.read("notes.txt"), run("SELECT * FROM orders")) == (None, [(1,)])
    assert "live.db: it is a production database" in printed.out
    insisted = night.cli("undo", action, "--yes", "--all")
    assert run("SELECT * FROM orders") == []
    night.cli("undo", insisted.out.split()[-1], "--yes")
    assert run("SELECT * FROM orders") == [(1,)]


def take_back(result, order):
    run(f"DELETE FROM orders WHERE id = {order}")


def do_nothing(result, order):
    pass


@pytest.mark.parametrize(("undo", "left"), [(take_back, [(1,)]), (do_nothing, [(1,), (7,)])])
def test_a_tools_own_undo_is_all_that_touches_it(night, undo, left):
    guard = Guard(".", run="night")

    @guard.tool(undo=undo)
    def refund(order):
        run(f"INSERT INTO orders VALUES (1), ({order})")  # the first stands for another process's

    refund(7)
    (action,) = find_actions(night.gate.ledger)
    guard.undo(action.id)
    assert run("SELECT * FROM orders") == left
    assert find_actions(night.gate.ledger)[0].status is Status.UNDONE


def test_one_that_was_deleted_comes_back(night):
    run("INSERT INTO orders VALUES (1)")
    action, finish = night.start("python3 -c pass")
    (night.workspace / "live.db").unlink()
    finish()
    assert night.cli("undo", action, "--yes").code == 0
    assert run("SELECT * FROM orders") == [(1,)]
