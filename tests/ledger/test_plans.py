"""Each look-up on a long chain reads a few pages, however PostgreSQL has come by its plan."""

import time

import pytest
from support.ledgers import WORKSPACE, tamper
from support.postgres import connect

from nightlatch.ledger import chain
from nightlatch.ledger.absences import Newcomer
from nightlatch.ledger.ledger import Ledger

EVENTS = 20_000
MOST_ROWS = 60


def grow(ledger, events):
    """Two long runs, one early and one late, which is what tempts a planner to walk the chain."""
    script = f"""
        ALTER TABLE events SET (autovacuum_enabled = off);
        ALTER TABLE subjects SET (autovacuum_enabled = off);
        INSERT INTO events SELECT n, 'e' || n, n, CASE n % 2 WHEN 0 THEN 'call' ELSE 'result' END,
            '{WORKSPACE}', run, CASE n % 4 WHEN 0 THEN 'action:e' || n WHEN 1 THEN 'usage:' || run END,
            '', '{{}}', ''
        FROM generate_series(6, {events}) n,
            coalesce(CASE WHEN n < {events // 2} THEN 'early' END, 'late') run;
        INSERT INTO subjects SELECT workspace, topic, id, run, 'done', id, seq, at, seq, at
        FROM events, unnest(ARRAY['action', 'request']) topic WHERE subject LIKE 'action:%';
        INSERT INTO subjects SELECT '{WORKSPACE}', 'run', run, run, 'unreviewed', '', 6, 6, 6, 6
        FROM unnest(ARRAY['early', 'late', 'new']) run;
        INSERT INTO spending SELECT workspace, '{ledger.fingerprint("calls")}', at, seq, seq FROM events
    """
    tamper(ledger, script)


def look_ups(ledger, events):
    yield "end", ledger.chain.end
    yield "moved", lambda: ledger.chain.database.run(chain._MOVED, after=events - 2)
    yield "latest calls", ledger.latest_calls
    yield "across runs", lambda: ledger.across_runs("run.spot-checked")
    yield "time", lambda: ledger.seq_at(time.time())
    yield "tail", lambda: list(ledger.events(after=events - 9, containing="L2", newest_first=True, limit=50))
    yield "spent", lambda: ledger.spent("calls", events / 2)
    yield "requests", lambda: ledger.requests_for("none")
    yield "by id", lambda: (ledger.event(id="e8", kind="call"), ledger.event(id="none"), ledger.event(seq=8))
    yield "ahead", lambda: ledger.chain.look_ahead(WORKSPACE, [Newcomer("e8", "e8"), Newcomer("a", "b")])
    yield "subject", lambda: (ledger.subject("action", "e8"), ledger.subject("action", "none"))
    for column in ("status", "run", "fingerprint"):
        yield f"subjects by {column}", lambda column=column: ledger.subjects("action", **{column: "none"})
    yield "subjects that moved", lambda: ledger.subjects("action", after=events - 9)
    yield "events of a new run", lambda: list(ledger.events(run="new"))
    for run in ("early", "late", "new"):
        for where in (
            {"run": run, "kind": "call"},
            {"run": run, "kind": "none"},
            {"subject": f"usage:{run}"},
        ):
            yield f"newest {where}", lambda where=where: ledger.event(**where)
            yield f"first {where}", lambda where=where: list(ledger.events(**where, limit=1))
            yield f"count {where}", lambda where=where: ledger.count(**where, after=events - 9)


def rows_read(database, look_up):
    """Index entries and rows of whole-table scans, as the server counts them within a transaction."""
    count = """
        SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
        WHERE relnamespace = CAST('nightlatch' AS regnamespace)
    """
    before = database.run(count)[0][0]
    look_up()
    return database.run(count)[0][0] - before


@pytest.mark.parametrize("both_databases", ["postgres"], indirect=True)
def test_look_ups_on_postgres_never_walk_the_chain(ledger):
    ledger = Ledger(ledger.chain, WORKSPACE, WORKSPACE)
    database = ledger.chain.database
    grow(ledger, EVENTS)
    with connect(ledger.chain.url) as admin:
        admin.execute("ANALYZE")
    costly = {}
    for mode in ("force_custom_plan", "force_generic_plan"):
        database.run(f"SET plan_cache_mode = {mode}")
        with ledger.chain.transaction(despite_loss=True):
            for name, look_up in look_ups(ledger, EVENTS):
                if (rows := max(rows_read(database, look_up) for _ in range(8))) > MOST_ROWS:
                    costly[mode, name] = rows
    assert costly == {}


@pytest.mark.parametrize("both_databases", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    ("where", "index"),
    [({"run": "a", "kind": "call"}, "events_by_run"), ({"subject": "a"}, "events_by_subject")],
)
def test_look_ups_on_sqlite_take_their_range_and_order_from_an_index(ledger, where, index):
    statements = []
    ledger.chain.database._connection.set_trace_callback(statements.append)
    ledger.event(**where)
    [(*_, plan)] = ledger.chain.database.run(f"EXPLAIN QUERY PLAN {statements[0]}")
    assert index in plan and ">?" in plan
