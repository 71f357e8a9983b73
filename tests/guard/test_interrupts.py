"""Ctrl-C, or a timeout's signal, may land between any two steps of a call."""

import gc
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from threading import Thread

import pytest
from support.ledgers import open_ledger

from nightlatch import Denied, Guard
from nightlatch.guard.gate import Gate
from nightlatch.ledger.integrity import verify

POLICY = "rules: [{id: lookups, tool: lookup, level: L0}]"
WRITING = ("/ledger/chain.py", "/ledger/sqlite.py", "/ledger/postgres.py", "/contextlib.py", "/waiting.py")


def interrupted(work, step):
    """Raises where Python runs signal handlers: as a function begins, or as one in C returns."""
    steps = count()

    def interrupt(frame, event, _):
        if (
            event in ("call", "c_return")
            and frame.f_code.co_filename.endswith(WRITING)
            and next(steps) == step
        ):
            raise KeyboardInterrupt

    try:
        sys.setprofile(interrupt)
        work()
    except KeyboardInterrupt as error:
        return error
    finally:
        sys.setprofile(None)


@pytest.fixture
def guard(night):
    night.adopt(POLICY)
    return Guard(".", run="nightly")


def test_an_interrupt_blocks_nobody_and_the_next_call_is_on_disk(both_databases, night, guard):
    lookup, other = guard.tool(lambda item: item, name="lookup"), Gate(night.workspace).ledger
    kept = []  # as a notebook keeps the last one, with its frames
    while error := interrupted(lambda: lookup(len(kept)), len(kept)):
        kept.append(error)
        writer = Thread(target=other.append, args=("note", {}), daemon=True)
        writer.start()
        writer.join(20)
        assert not writer.is_alive()
        item = lookup(f"after {len(kept)}")
        assert other.event(run="nightly", kind="call").body["args"] == {"item": item}
    assert len(kept) > 50
    ledger = guard._channel.gate.ledger
    with ledger.transaction():
        last = ledger.append("note", {})
        kept.clear()
        gc.collect()
    assert other.event(id=last.id) == last
    assert verify(other.chain).faults == []


def test_a_call_is_refused_inside_a_write_that_may_never_be_committed(guard):
    ran = []
    lookup = guard.tool(lambda item: ran.append(item), name="lookup")
    with guard._channel.gate.ledger.transaction(), pytest.raises(Denied, match="interrupted"):
        lookup(1)
    lookup(2)
    assert ran == [2]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_write_that_another_thread_collects_is_over_for_the_one_that_began_it(scratch):
    ledger, other = open_ledger(scratch / "state"), open_ledger(scratch / "state")
    left = [ledger.transaction()]
    left[0].__enter__()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: (left.clear(), gc.collect())).result()
    assert [writer.append("note", {}).seq for writer in (ledger, other, ledger)] == [1, 2, 3]
