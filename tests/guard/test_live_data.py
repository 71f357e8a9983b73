"""A production database that is a file in the workspace, where restore points hold it too."""

import sqlite3
from contextlib import closing

import pytest

from nightlatch import Guard, Held, NightlatchError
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


@pytest.mark.parametrize(
    ("undo", "left", "status"), [(take_back, [(1,)], Status.UNDONE), (do_nothing, [(1,), (7,)], Status.DONE)]
)
def test_a_tools_own_undo_is_all_that_touches_it(night, undo, left, status):
    guard = Guard(".", run="night")

    @guard.tool(undo=undo)
    def refund(order):
        run(f"INSERT INTO orders VALUES (1), ({order})")  # the first stands for another process's

    refund(7)
    (action,) = find_actions(night.gate.ledger)
    guard.undo(action.id)
    assert run("SELECT * FROM orders") == left
    assert find_actions(night.gate.ledger)[0].status is status


def test_one_that_was_deleted_comes_back(night):
    run("INSERT INTO orders VALUES (1)")
    action, finish = night.start("python3 -c pass")
    (night.workspace / "live.db").unlink()
    finish()
    assert night.cli("undo", action, "--yes").code == 0
    assert run("SELECT * FROM orders") == [(1,)]


def refund_with(night, undo):
    @Guard(".", run="night").tool(undo=undo)
    def refund(order):
        run(f"INSERT INTO orders VALUES ({order})")

    refund(7)
    return find_actions(night.gate.ledger)[0].id


def test_what_a_tools_undo_left_in_it_is_named_and_can_still_be_restored(night):
    action = refund_with(night, do_nothing)
    printed = night.cli("undo", action, "--yes").out
    assert "live.db, unless the tool's undo changes it" in printed and "unless you add --all" in printed
    assert run("SELECT * FROM orders") == [(7,)]
    assert night.cli("undo", action, "--yes", "--all").code == 0
    assert run("SELECT * FROM orders") == []


def test_later_work_in_it_is_named_before_a_tools_undo_runs(night):
    action = refund_with(night, take_back)
    assert "has changed since" not in night.cli("undo", action, "--dry-run").out
    run("INSERT INTO orders VALUES (8)")
    printed = night.cli("undo", action, "--yes").out
    assert "leave live.db to the tool's undo, though it has changed since" in printed
    assert "this brings the files back" in printed and "unless you add --all" not in printed


@pytest.mark.parametrize("way", ["the SQL tool", "a command", "live.db", "sqlite:///live.db"])
def test_a_call_that_names_it_is_undone(night, way):
    run("INSERT INTO orders VALUES (1)")
    guard = Guard(".", run="night")
    if way == "the SQL tool":
        with pytest.raises(Held) as held:
            guard.sql("live")("DROP TABLE orders")
        night.cli("approve", held.value.request_id, "--yes")
        guard.sql("live")("DROP TABLE orders")
    elif way == "a command":
        code = "import sqlite3; sqlite3.connect('live.db').execute('DROP TABLE orders')"
        assert night.cli("approve", night.ask(f'python3 -c "{code}"').id, "--yes").code == 0
    else:
        guard.tool(lambda path: run("DROP TABLE orders"), name="refund")(way)
    assert run("SELECT name FROM sqlite_master") == []
    night.cli("undo", "night", "--yes")
    assert run("SELECT * FROM orders") == [(1,)]


SPELLINGS = [
    "sqlite:///live.db?timeout=5",
    "sqlite+pysqlite:///live.db",
    "sqlite3:///live.db",
    "sqlite:///live.db?ext=/usr/lib/x.so",
    "sqlite+aiosqlite:///./live.db?check_same_thread=false&timeout=5",
    "sqlite:///file:l%69ve.db?mode=rw&uri=true",
]


@pytest.mark.parametrize("url", SPELLINGS)
def test_it_is_production_to_every_part_however_its_url_is_spelt(night, url):
    night.adopt(f"databases: {{live: {{url: '{url}', kind: production}}}}")
    assert night.ask("sqlite3 live.db 'DELETE FROM orders'").verdict.rule.startswith("data.production")
    for name in ("live", url):
        sql = Guard(".", run="night").sql(name)
        assert sql("SELECT * FROM orders").rows == []
        with pytest.raises(Held, match="the production database live"):
            sql("INSERT INTO orders VALUES (2)")
    action, finish = night.start("touch notes.txt")
    run("INSERT INTO orders VALUES (1)")
    finish()
    assert "live.db: it is a production database" in night.cli("undo", action, "--yes").out
    assert run("SELECT * FROM orders") == [(1,)]


@pytest.mark.parametrize("options", ["mode=ro&uri=true", "immutable=1&uri=true"])
def test_a_url_that_is_read_only_takes_no_write(night, options):
    night.adopt(f"databases: {{live: {{url: 'sqlite:///file:live.db?{options}', kind: disposable}}}}")
    sql = Guard(".", run="night").sql("live")
    with pytest.raises(NightlatchError, match="opens it read-only"):
        sql("INSERT INTO orders VALUES (2)")
    assert sql("SELECT * FROM orders").rows == []


def test_a_question_mark_in_a_folder_is_part_of_the_path(night):
    night.write({"why?/a.db": ""})
    assert Guard(".", run="night").sql("sqlite:///why?/a.db")("SELECT 1 AS one").rows == [{"one": 1}]
