import os
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from functools import partial

import pytest
from support.ledgers import open_ledger, start_writer

from nightlatch.ledger.integrity import verify
from nightlatch.model.errors import Unavailable


def spend_up_to(ledger, limit):
    with ledger.transaction():
        if ledger.spent("refunds", 0) < limit:
            ledger.append("note", {"spent": [[ledger.fingerprint("refunds"), "0.1"]]})


def test_processes_that_race_to_open_a_new_ledger_share_one_chain(scratch, both_databases):
    program = """
import alembic.command
print("ready")
input()
ledger = open_ledger()
for _ in range(20):
    with ledger.transaction():
        if ledger.spent("refunds", 0) < 50:
            ledger.append("note", {"spent": [[ledger.fingerprint("refunds"), "1"]]})
"""
    writers = [start_writer(scratch / "state", program) for _ in range(4)]
    assert [writer.stdout.readline() for writer in writers] == ["ready\n"] * 4
    for writer in writers:
        print(file=writer.stdin, flush=True)
    assert [(writer.communicate()[0], writer.returncode) for writer in writers] == [("", 0)] * 4
    found = verify(open_ledger(scratch / "state").chain)
    assert (found.events, found.faults) == (50, [])


def test_threads_take_turns_and_may_verify_at_once(ledger):
    with ThreadPoolExecutor(6) as pool:
        checks = [pool.submit(verify, ledger.chain) for _ in range(3)]
        list(pool.map(spend_up_to, [ledger] * 60, [3] * 60))
    assert [check.result().faults for check in checks] == [[]] * 3
    assert ledger.spent("refunds", 0) == Decimal(3)


def test_a_forked_child_writes_on_a_connection_of_its_own(ledger):
    program = """
import os
ledger = open_ledger()
child = os.fork()
for _ in range(30):
    ledger.append("note", {})
if child:
    print(os.waitpid(child, 0)[1], ledger.append("note", {}).seq)
"""
    assert start_writer(ledger.chain.state, program).communicate()[0] == "0 66\n"
    assert verify(ledger.chain).faults == []


@pytest.mark.parametrize(("point", "events"), [("ledger.before-commit", 5), ("ledger.after-commit", 6)])
def test_a_kill_leaves_all_of_a_write_or_none_and_frees_the_lock(ledger, point, events):
    program = """
ledger = open_ledger()
ledger.append("note", {"text": "x" * 5000, "spent": [[ledger.fingerprint("refunds"), "0.1"]]})
"""
    writer = start_writer(ledger.chain.state, program, env=os.environ | {"NIGHTLATCH_CRASH_AT": point})
    writer.communicate()
    found = verify(ledger.chain)
    assert (writer.returncode, found.events, found.faults) == (-9, events, [])
    assert ledger.spent("refunds", 0) == Decimal(events) / 10
    assert ledger.append("note", {}).seq == events + 1


def test_a_child_that_is_forked_inside_a_write_has_no_part_in_it(ledger):
    program = """
import os
ledger = open_ledger()
with ledger.transaction():
    if not os.fork():
        ledger.append("child", {})
        os._exit(0)
    ledger.append("parent", {})
print(os.wait()[1])
"""
    has_failed = start_writer(ledger.chain.state, program).communicate()[0] != "0\n"
    assert has_failed == (not ledger.chain.url)  # SQLite's own locks come through fork() as held
    assert [event.kind for event in ledger.events(after=5)] == (
        ["parent"] if has_failed else ["parent", "child"]
    )
    assert verify(ledger.chain).faults == []


@pytest.mark.parametrize(
    ("error", "raised"),
    [(ValueError, ValueError), (KeyboardInterrupt, KeyboardInterrupt), (OSError, Unavailable)],
)
def test_work_that_fails_leaves_nothing_and_frees_the_lock(ledger, error, raised):
    def work():
        spend_up_to(ledger, 3)
        raise error

    with pytest.raises(raised):
        ledger.chain.atomically(work)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(ledger.append, "note", {}).result(10).seq == 6
    assert ledger.chain.atomically(lambda: ledger.spent("refunds", 0)) == Decimal("0.5")


def test_work_is_on_disk_when_it_returns_unless_it_is_part_of_a_larger_write(ledger):
    other, note = open_ledger(ledger.chain.state), partial(ledger.append, "note", {})
    assert ledger.chain.atomically(note).seq == other.chain.end().seq == 6
    with ledger.transaction():
        assert (ledger.chain.atomically(note).seq, other.chain.end().seq) == (7, 6)
    assert other.chain.end().seq == 7
