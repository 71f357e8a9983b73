"""Ctrl-C, or a timeout's signal, may land between any two steps of a call."""

import gc
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from threading import Thread

import pytest
from support.ledgers import open_ledger

from nightlatch import Denied, Guard
from nightlatch.ledger.integrity import verify

POLICY = "rules: [{id: lookups, tool: lookup, level: L0}, {id: tags, tool: tag, level: L2}]"
WRITING = ("/ledger/chain.py", "/ledger/sqlite.py", "/ledger/postgres.py", "/contextlib.py", "/waiting.py")


def interrupted(work, step, within=WRITING):
    """Raises where Python runs signal handlers: as a function begins, or as one in C returns."""
    steps = count()

    def interrupt(frame, event, _):
        if (
            event in ("call", "c_return")
            and frame.f_code.co_filename.endswith(within)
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


def untag(result, item):
    pass


def ends(work):
    """On another thread, without waiting for a lock or failing."""
    results = []
    thread = Thread(target=lambda: results.append(work()), daemon=True)
    thread.start()
    thread.join(20)
    return bool(results)


@pytest.fixture
def guard(night):
    night.adopt(POLICY)
    gc.collect()  # a finaliser would swallow an interrupt
    return Guard(".", run="nightly")


def test_an_interrupt_blocks_nobody_and_the_next_call_is_on_disk(both_databases, night, guard):
    lookup, other = guard.tool(lambda item: item, name="lookup"), night.gate.ledger
    kept = []  # as a notebook keeps the last one, with its frames
    while error := interrupted(lambda: lookup(len(kept)), len(kept)):
        kept.append(error)
        assert ends(lambda: other.append("note", {}))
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


@pytest.mark.parametrize("is_undo", [False, True])
def test_an_interrupted_change_or_undo_leaves_restore_points_and_the_ledger_free(night, guard, is_undo):
    tag, kept = guard.tool(lambda item: item, name="tag", undo=untag), []
    while True:
        assert ends(lambda: tag(f"after {len(kept)}"))
        action = night.gate.ledger.event(run="nightly", kind="call").id
        work = partial(guard.undo, action) if is_undo else partial(tag, len(kept))
        if not (error := interrupted(work, len(kept), "/contextlib.py")):
            break
        kept.append(error)
    assert len(kept) > 20


def test_interrupts_in_a_row_leave_the_connection_fit_for_use(postgres_url, scratch):
    for step in count():
        ledger = open_ledger(scratch / "state", postgres_url)
        note = partial(ledger.chain.interruptibly, partial(ledger.append, "note", {}))
        if not all(interrupted(note, step, "/_preparing.py") for _ in range(2)):
            break
        assert [note().kind for _ in range(8)] == ["note"] * 8
    assert step > 5


def test_a_result_may_use_its_guard_while_it_is_being_kept(guard):
    class Talkative:
        def __reduce__(self):
            return str, (f"{guard.news()}",)

    lookup = guard.tool(Talkative, name="lookup")
    with guard.call_id("once"):
        lookup()
        assert lookup() == "[]"


def test_a_call_is_refused_inside_a_write_that_may_never_be_committed(guard):
    ran = []
    lookup = guard.tool(lambda item: ran.append(item), name="lookup")
    with guard._channel.gate.ledger.transaction(), pytest.raises(Denied, match="in a write"):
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
