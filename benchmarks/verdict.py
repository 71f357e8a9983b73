"""A verdict with its durable ledger write, beside a bare durable SQLite insert, and as the ledger grows.

python benchmarks/verdict.py [--events 1000000] [--folder DIR]
"""

import argparse
import json
import os
import sqlite3
import statistics
import tempfile
import time
from itertools import count
from pathlib import Path

from nightlatch.guard.gate import Gate
from nightlatch.model.calls import Call

POLICY = """\
version: 1
rules:
  - {id: lookups, tool: [lookup_order, lookup_price], level: L0}
  - {id: quotes, tool: quote, when: args.amount > 0, level: L0}
limits:
  - {id: quotes-per-hour, tool: quote, sum: args.amount, per_call: 500, total: 1000000000, window: 1h}
  - {id: prices-per-hour, tool: lookup_price, total: 1000000000, window: 1h}
"""
ENV = dict(os.environ)
CALLS = {
    "a tool, by a rule": lambda n: Call("lookup_order", {"order": f"A-{n}"}, run="night"),
    "a tool, with a limit spent": lambda n: Call("lookup_price", {"item": f"B-{n}"}, run="night"),
    "a shell command, analysed": lambda n: Call("shell", {"command": f"git log -{n}"}, run="night", env=ENV),
    "a tool, with CEL in both": lambda n: Call("quote", {"order": f"C-{n}", "amount": 20}, run="night"),
}
ROUNDS, BURST, WARM_UP = 40, 50, 1500


def gate_with(events: int, folder: Path) -> Gate:
    """The history is made of real verdicts, written many to a transaction to save time."""
    (folder / "app").mkdir(parents=True)
    gate = Gate(folder / "app", folder / "state")
    gate.policies.adopt(POLICY)
    makers = list(CALLS.values())[:2]
    for start in range(0, events, 1000):
        with gate.ledger.transaction():
            for number in range(start, start + 1000):
                gate.ask(makers[number % 2](number))
    return gate


def bare_insert(folder: Path, row: str):
    database = sqlite3.connect(folder / "bare.db", isolation_level=None)
    database.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE rows (body)")

    def insert(number: int) -> None:
        database.execute("INSERT INTO rows VALUES (?)", (row,))

    for number in range(WARM_UP):  # a log that is still growing syncs more slowly, which would flatter us
        insert(number)
    return insert


def asking(gate: Gate, make):
    def ask(number: int) -> None:
        assert gate.ask(make(number)).allowed

    return ask


def medians(jobs: dict) -> dict:
    """In short bursts, taken in turn, so that a slow spell of the disk falls on all alike."""
    times = {name: [] for name in jobs}
    numbers = count(1)
    for _ in range(ROUNDS):
        for name, job in jobs.items():
            for _ in range(BURST):
                number, start = next(numbers), time.perf_counter()
                job(number)
                times[name].append(time.perf_counter() - start)
    return {name: statistics.median(taken) * 1000 for name, taken in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--folder", help="on the disk to measure; the temp folder may be in memory")
    options = parser.parse_args()
    sizes = (1000, options.events)
    with tempfile.TemporaryDirectory(dir=options.folder) as top:
        gates = [gate_with(size, Path(top, str(index))) for index, size in enumerate(sizes)]
        ledger = gates[0].ledger
        sample = next(event for event in ledger.events(kind="call") if "spent" not in event.body)
        jobs = {
            (name, index): asking(gate, make)
            for name, make in CALLS.items()
            for index, gate in enumerate(gates)
        }
        jobs["write"] = lambda _: ledger.append("call", sample.body, run="night")
        os.sync()
        taken = medians({"bare": bare_insert(Path(top), json.dumps(sample.to_json())), **jobs})
    print(f"bare durable insert: {taken['bare']:.3f} ms")
    print(f"the write alone: {taken['write']:.3f} ms, {taken['write'] / taken['bare']:.2f} x the insert")
    for name in CALLS:
        small, large = taken[name, 0], taken[name, 1]
        print(
            f"{name:28} {small:.3f} ms, {small / taken['bare']:.2f} x the insert; "
            f"with {sizes[1]:,} events {large:.3f} ms, {large / small:.2f} x that with {sizes[0]:,}"
        )


if __name__ == "__main__":
    main()
