"""A tool that has an undo of its own, and also changes files that restore points hold."""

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


def test_a_later_change_to_that_file_is_no_conflict(night, guard):
    guard.tool(credit, undo=debit)(30)
    night.write({"balance": "135"})
    guard.undo("night")
    assert books(night) == ("105", [])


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
    assert "wait for its undo function" in night.cli("undo", "night", "--yes").out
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
