"""A tool that has an undo of its own, and also changes files that restore points hold."""

import sqlite3
import subprocess
import sys
from contextlib import closing, nullcontext
from pathlib import Path

import pytest

from nightlatch import Guard, NightlatchError


@pytest.fixture
def guard(night):
    night.adopt("rules: [{id: books, tool: credit, level: L2}]")
    night.write({"balance": "100"})
    return Guard(".", run="night")


def credit(amount):
    Path("balance").write_text(str(int(Path("balance").read_text()) + amount))
    Path(f"receipt-{amount}").write_text("paid")


def debit(_, amount):
    Path("balance").write_text(str(int(Path("balance").read_text()) - amount))


def books(night):
    return night.read("balance"), sorted(path.name for path in night.workspace.glob("receipt-*"))


def test_a_file_that_the_undo_mends_is_not_restored_as_well(night, guard):
    guard.tool(credit, undo=debit)(30)
    guard.undo("night")
    assert books(night) == ("100", [])


def test_a_later_change_to_that_file_is_no_conflict(night, guard, caplog):
    guard.tool(credit, undo=debit)(30)
    night.write({"balance": "135"})
    guard.undo("night")
    assert books(night) == ("105", [])
    assert "later work in balance" in caplog.text


def test_each_undo_in_a_run_finds_the_files_as_its_tool_left_them(night, guard):
    night.do("printf 7 > balance")
    guard.tool(credit, undo=debit)(30)
    night.do("printf 1000 > balance")
    guard.tool(credit, undo=debit)(5)
    night.do("rm balance")
    guard.undo("night")
    assert books(night) == ("100", [])


def test_files_wait_while_the_undo_fails_so_that_a_retry_does_not_count_twice(night, guard):
    outages = [ConnectionError("The bank is down.")]

    def flaky(result, amount):
        if outages:
            raise outages.pop()
        debit(result, amount)

    guard.tool(credit, undo=flaky)(30)
    assert "wait for its undo" in night.cli("undo", "night", "--yes").out
    with pytest.raises(NightlatchError, match="bank is down"):
        guard.undo("night")
    assert books(night) == ("130", ["receipt-30"])
    assert [item["kind"] for item in night.report()["red"]] == ["standing"]
    guard.undo("night")
    assert (books(night), night.report()["red"]) == (("100", []), [])


def test_a_person_can_restore_the_files_without_the_undo(night, guard):
    guard.tool(credit, undo=lambda result, amount: None)(30)
    night.cli("undo", "night", "--yes", "--all")
    assert books(night) == ("100", [])


def test_after_its_undo_is_taken_back_the_files_are_restored_without_calling_it_again(night, guard):
    guard.tool(credit, undo=debit)(30)
    guard.undo("night")
    guard.undo(night.gate.ledger.event(kind="undo").id)
    assert books(night) == ("130", ["receipt-30"])
    guard.undo("night")
    assert books(night) == ("100", [])


def test_files_that_are_back_already_are_not_undone_again(night, guard):
    guard.tool(credit, undo=lambda result, amount: debit(result, amount))(30)
    night.cli("undo", "night", "--yes", "--all")
    guard.undo("night")
    assert books(night) == ("100", [])


def test_later_work_that_an_undo_overwrites_is_named_and_can_be_had_back(night, guard):
    night.write({"bank.py": "def overwrite(*_):\n    open('balance', 'w').write('100')"})
    script = "import bank, nightlatch, pathlib\n"
    script += "set_to = lambda text: pathlib.Path('balance').write_text(text)\n"
    script += "nightlatch.Guard('.', run='night').tool(set_to, name='credit', undo=bank.overwrite)('130')"
    subprocess.run([sys.executable, "-B", "-c", script], check=True)
    night.write({"balance": "mine"})
    printed = night.cli("undo", "night", "--yes").out
    assert ("it has changed since" in printed, night.read("balance")) == (True, "100")
    night.cli("undo", printed.split()[-1], "--yes")
    assert night.read("balance") == "mine"


@pytest.mark.parametrize("steps", ["tool zero", "zero tool", "tool delete", "zero tool zero tool"])
def test_rows_and_tools_go_back_newest_first(night, steps):
    night.adopt(
        "rules: [{id: books, tool: credit, level: L2}]\n"
        "databases: {shop: {url: 'sqlite:///shop.db', kind: development}}"
    )

    def execute(script):
        with closing(sqlite3.connect("shop.db")) as database:
            database.executescript(script)
            return database.execute("SELECT balance FROM accounts").fetchall()

    execute("CREATE TABLE accounts (id int PRIMARY KEY, balance int); INSERT INTO accounts VALUES (1, 100)")
    guard, add = Guard(".", run="night"), "UPDATE accounts SET balance = balance + {}".format
    sql = guard.sql("shop")
    calls = {
        "tool": guard.tool(lambda: execute(add(5)), name="credit", undo=lambda _: execute(add(-5))),
        "zero": lambda: sql("UPDATE accounts SET balance = 0 WHERE id = 1"),
        "delete": lambda: sql("DELETE FROM accounts WHERE id = 1"),
    }
    for step in steps.split():
        calls[step]()
    guard.undo("night")
    assert execute("") == [(100,)]


def test_another_calls_part_of_a_file_does_not_count_as_the_tools(night, guard):
    def swap(old, new):
        Path("notes").write_text(Path("notes").read_text().replace(old, new))

    notes = "first\n" + "-\n" * 20 + "last\n"
    night.write({"notes": notes})
    night.do("sed -i s/first/FIRST/ notes")
    guard.tool(lambda: swap("last", "LAST"), name="credit", undo=lambda _: swap("LAST", "last"))()
    night.cli("undo", "night", "--yes")  # cannot reach the tool's undo, and takes back the first line
    guard.undo("night")
    assert night.read("notes") == notes


def test_files_whose_restoring_was_taken_back_are_the_undos_again(night, guard):
    guard.tool(credit, undo=lambda result, amount: debit(result, amount))(30)
    night.cli("undo", "night", "--yes", "--all")
    guard.undo(night.gate.ledger.event(kind="undo").id)
    guard.undo("night")
    assert books(night) == ("100", [])


def test_undoing_the_undo_does_not_pass_for_the_tool_having_run_again(night, guard):
    guard.tool(credit, undo=debit)(30)
    undo_id = night.cli("undo", "night", "--yes", "--all").out.split()[-1]
    assert night.cli("undo", undo_id, "--yes").code == 0
    assert "its tool's undo has run" in night.cli("review").out
    assert night.report()["open_to_veto"] == []


@pytest.mark.parametrize("flag", ["is_error", "isError"])
@pytest.mark.parametrize("has_failed", [True, False])
def test_a_failure_that_a_tool_returns_as_mcp_does_is_not_undone(night, flag, has_failed):
    night.adopt("rules: [{id: pay, tool: pay, level: L2}]")
    guard, undone, result = Guard(".", run="tools"), [], {"content": [], flag: has_failed}
    pay = guard.tool(lambda: result, name="pay", undo=undone.append)
    with guard.call_id("once"):
        assert [pay(), pay()] == [result, result]
    with pytest.raises(NightlatchError, match="and failed") if has_failed else nullcontext():
        guard.undo("tools")
    assert undone == ([] if has_failed else [result])


def test_nor_has_an_undo_worked_that_returns_one(night):
    from mcp.types import CallToolResult

    class Declined(CallToolResult):
        pass

    night.adopt("rules: [{id: pay, tool: pay, level: L2}]")
    guard = Guard(".", run="tools")
    guard.tool(lambda: 1, name="pay", undo=lambda result: Declined(content=[], isError=True))()
    with pytest.raises(NightlatchError, match="not wholly undone"):
        guard.undo("tools")
