"""Nightly runs: one a day, whatever the clocks and the workers do."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from threading import Barrier
from unittest import mock

import pytest
from support.tasks import FIX, RIGHT

from nightlatch.fleet.schedules import Daily, queue_those_due
from nightlatch.guard.gate import Gate

DAY = 86400


@pytest.mark.parametrize(
    ("at", "zone", "expected"),
    [
        ("02:30", "Europe/Paris", ["03-28 01:30", "03-29 01:30", "03-30 00:30"]),  # 02:30 is skipped
        ("02:30", "Europe/Paris", ["10-24 00:30", "10-25 00:30", "10-26 01:30"]),  # 02:30 comes twice
        ("23:00", "America/New_York", ["03-07 04:00", "03-08 04:00", "03-09 03:00"]),
        ("0:00", "America/Santiago", ["09-05 04:00", "09-06 04:00", "09-07 03:00"]),  # midnight is skipped
    ],
)
def test_each_local_day_has_one_time_when_the_clocks_change(at, zone, expected):
    daily = Daily(at, zone)
    times = [datetime.fromisoformat(f"2026-{text}Z").timestamp() for text in expected]
    quarters = range(int(times[0]), int(times[-1]) + 1, 900)
    assert sorted({daily.last(now) for now in quarters}) == times
    assert sorted({daily.next(now - 1) for now in quarters}) == times


def test_missed_nights_give_one_run_however_many_workers_look(fleet, later):
    in_an_hour = datetime.fromtimestamp(time.time() + 3600, UTC).strftime("%H:%M")
    fleet.ok("schedule", "add", fleet.task(FIX), "--at", in_an_hour, "--zone", "UTC", "--name", "nightly")
    ledgers = [Gate(fleet.workspace, fleet.top / f"worker-{n}").ledger for n in range(4)]

    def look():
        together = Barrier(len(ledgers))

        def once(ledger):
            together.wait()
            return queue_those_due(ledger)

        with ThreadPoolExecutor(len(ledgers)) as pool:
            return [event.kind for events in pool.map(once, ledgers) for event in events]

    assert look() == []
    later(5 * 24)
    assert (look(), look()) == (["schedule.queued"], [])
    later(24)
    assert look() == ["schedule.skipped"]
    (listed,) = fleet.afar("schedule", "list", "--json").json()
    assert listed["skipped"] and "was skipped" in fleet.afar("schedule", "list").out
    fleet.afar("abort", listed["last_run"])
    assert look() == []
    later(24)
    assert look() == ["schedule.queued"]
    fleet.afar("schedule", "remove", "nightly")
    later(24)
    assert look() == []
    assert len(fleet.afar("tasks", "--json").json()) == 2


def test_workers_run_a_schedule_on_the_latest_commit_for_whoever_added_it(fleet):
    lead = {"NIGHTLATCH_TOKEN": fleet.ok("team", "add", "lead", "--role", "owner").out.strip()}
    task = fleet.task(FIX + "hook publish '{}'")
    now = time.time()
    at = datetime.fromtimestamp(now - DAY / 2, UTC).strftime("%H:%M")
    with mock.patch("time.time", lambda: now - 3 * DAY):
        fleet.ok("schedule", "add", task, "--at", at, "--zone", "UTC", "--follow", "origin/main", **lead)
    fleet.commit("Later", {"later.txt": "new\n"})
    fleet.git("push", "-q")

    workers = [fleet.worker(name) for name in ("one", "two")]
    run = fleet.until(lambda: fleet.gate.ledger.subjects("task"))[0].name
    assert fleet.settled(run)["verified"]
    assert (fleet.fetched(run, "later.txt"), fleet.fetched(run, "calc.py")) == ("new\n", RIGHT)
    (request,) = fleet.queue()
    assert fleet.afar("show", request, "--json").json()["requester"] == "lead"
    for worker in workers:
        fleet.until(lambda worker=worker: "is ready" in worker.said)
        worker.shut_down()
    assert [task["run"] for task in fleet.afar("tasks", "--json").json()] == [run]


def test_a_schedule_says_whom_it_runs_for_when_that_changes_or_they_leave(fleet):
    lead = {"NIGHTLATCH_TOKEN": fleet.ok("team", "add", "lead", "--role", "owner").out.strip()}
    dba = {"NIGHTLATCH_TOKEN": fleet.ok("team", "add", "dba", **lead).out.strip()}
    add = ("schedule", "add", fleet.task(FIX), "--at", "02:30", "--zone", "UTC", "--name", "nightly")
    assert "now runs for" not in fleet.ok(*add, **lead).text + fleet.ok(*add, **lead).text
    assert "It ran for lead, and now runs for dba." in fleet.ok(*add, **dba).text
    assert fleet.afar("schedule", "list", "--json").json()[0]["requester"] == "dba"
    assert "For dba, from" in fleet.afar("schedule", "list").out
    assert "still run, until `schedule remove`: nightly." in fleet.ok("team", "remove", "dba", **lead).text
