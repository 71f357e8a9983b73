"""What counts as the same result again."""

import sys
import threading
from contextlib import suppress
from dataclasses import dataclass, field, make_dataclass
from datetime import date
from types import SimpleNamespace

import httpx
import pytest

from nightlatch import Denied, Guard
from nightlatch.model.calls import Outcome

FAILING = "import unittest\nclass T(unittest.TestCase):\n    def test(self): self.fail(object())\n"


def allowed_of(night, outputs):
    call, allowed = night.call("shell", {"command": "make check"}), 0
    for output in outputs:
        if night.gate.ask(call).allowed:
            night.gate.report(call, Outcome(ok=False, output=output))
            allowed += 1
    return allowed


def test_a_real_test_run_that_keeps_failing_trips_it(night):
    night.adopt("breaker: {repeats: 3}")
    night.commit("Add a test", {"test_it.py": FAILING})
    command = f"{sys.executable} -B -m unittest"
    for _ in range(3):
        night.do(command)
    assert night.ask(command).verdict.rule == "breaker.repeats"


@pytest.mark.parametrize(
    "output",
    [
        "1 failed in 0.#1s",
        "not ok 1\n  duration_ms: 4#.25\n duration_ms #7.1",
        "Time:        #.5 s",
        "FAIL\tpkg\t1m#.2s",
        "1 failing (#ms)",
        "Finished in 0.0#1 seconds",
        "2026-01-02T03:04:0#.123Z error",
        "log: /home/a/.npm/_logs/2026-01-02T03_04_0#_123Z-debug.log",
        "(node:12#) Warning",
        "503 (Request ID: req_a#f)",
        "{'error': 'busy', 'trace_id': '4bf9-2f3#'}",
        "Request req_8Hk2Lm9Qa#: card declined",
        "timeout at 179873000#.4821",
        "timeout ts=179873000#123",
        "Randomized with seed 4#",
        "<Order object at 0x7f00aa00000#> in /tmp/pytest-of-a/pytest-#/x",
    ],
)
def test_times_and_the_like_are_no_progress(night, output):
    night.adopt("breaker: {repeats: 2}")
    assert allowed_of(night, [output.replace("#", str(n)) for n in range(3)]) == 2


@pytest.mark.parametrize(
    "output",
    [
        "# failed in 0.1s",
        "loss 0.5#",
        "at app.py:1#",
        "#0% done",
        "# samples",
        "5#0 seconds left",
        "order 179873000#",
    ],
)
def test_other_numbers_are(night, output):
    night.adopt("breaker: {repeats: 2}")
    assert allowed_of(night, [output.replace("#", str(n)) for n in range(3)]) == 3


@pytest.mark.parametrize(
    ("result", "runs"),
    [
        ("Error: mailbox full", 2),
        ({"ok": False, "why": "mailbox full"}, 2),
        ('{"error": {"code": 552}}', 2),
        ({"status": "failed"}, 2),
        (SimpleNamespace(is_error=True), 2),
        ("ConnectionError: refused", 2),
        ({"errors": ["mailbox full"]}, 2),
        (httpx.Response(500), 2),
        (httpx.Response(200), 4),
        (httpx.Response(200, json={"ok": False, "error": "channel_not_found"}), 2),
        (httpx.Response(200, json={"sent": 9, "errors": [{"row": 7}]}), 4),
        ({"errors": []}, 4),
        ("An error occurred: mailbox full", 2),
        ({"error": True}, 2),
        ("Could not connect to the mail server", 2),
        ("Unable to send", 2),
        ("Connection timed out", 2),
        ("Sent. 2 could not be checked for spam", 4),
        ("Failed jobs requeued", 4),
        ("Failed: 0, sent: 5", 4),
        ("Error log rotated", 4),
        (None, 4),
        ({"ok": True, "error": None}, 4),
        ({"error": "", "status": "sent"}, 4),
        ("errors: 0", 4),
    ],
)
def test_a_tool_that_returns_its_error_makes_no_progress(night, result, runs):
    night.adopt("breaker: {repeats: 2}\nrules: [{id: mail, tool: send_next, level: L2}]")
    send_next, results = Guard(".").tool(name="send_next")(lambda: result), []
    with suppress(Denied):
        for _ in range(4):
            results.append(send_next())
    assert len(results) == runs


@dataclass
class Status:
    state: str
    asked: int = field(repr=False)


class Job:
    def __init__(self, done):
        self.done = done

    def __repr__(self):
        return "<Job>"


@pytest.mark.parametrize(
    ("result", "runs"),
    [
        (lambda n: httpx.Response(200, json={"done": n}), 4),
        (lambda n: httpx.Response(200, json={"done": 0}, headers={"x-request": str(n)}), 2),
        (lambda n: httpx.Response(503, json={"request": n}), 2),
        (lambda n: {"got": httpx.Response(200, json={"done": n})}, 4),
        (lambda n: Job(httpx.Response(200, json={"done": 0}, headers={"x-request": str(n)})), 2),
        (lambda n: [httpx.Response(503, json={"request": n})], 2),
        (lambda n: Job([threading.Lock(), iter([n])]), 2),
        (lambda n: Job({"at": date(2026, 1, n)}), 4),
        (lambda n: Status("queued", asked=n), 2),
        (type("Worded", (Job,), {"__str__": lambda self: "pending"}), 2),
        (lambda n: httpx.Response(200, json={"ok": False, "request": n}), 2),
        (lambda n: httpx.Response(200, json={"done": n, "errors": [{"row": 7}]}), 4),
        (lambda n: httpx.Response(200, json=[{"id": n, "status": "failed"}]), 4),
        (lambda n: httpx.Response(200, json={"errors": [{"row": 7}], "request_id": f"r{n}"}), 2),
        (lambda n: make_dataclass("Page", ["response"])(httpx.Response(200, json={"done": n})), 4),
        (lambda n: httpx.Response(200, json={"jsonrpc": "2.0", "id": n, "error": {"code": 1}}), 2),
        (lambda n: httpx.Response(200, json={"errors": [{"message": "no"}], "query": n}), 2),
        (lambda n: httpx.Response(200, json={"status": "error", "ref": n}), 2),
        (Job, 4),
        (lambda n: [Job(0)], 2),
        (lambda n: (it for it in [n]), 4),
    ],
)
def test_progress_counts_though_the_result_does_not_print_it(night, result, runs):
    night.adopt("breaker: {reads: 2}\nrules: [{id: look, tool: poll, level: L0}]")
    polls = []
    poll = Guard(".").tool(name="poll")(lambda: polls.append(None) or result(len(polls)))
    with suppress(Denied):
        for _ in range(4):
            poll()
    assert len(polls) == runs


@pytest.mark.parametrize(
    ("seen", "argument", "result", "rounds"),
    [
        ("healthy", lambda n: n, lambda n: "done", 20),
        ("pending", lambda n: "again", lambda n: f"message {n}", 4),
        ("pending", lambda n: n % 3, lambda n: "done", 6),
        ("healthy", lambda n: n, lambda n: "Error: no", 3),
        ("Error: denied", lambda n: f"attempt {n}", lambda n: "noted", 3),
    ],
    ids=["new work", "the same note", "remedies in turn", "failures", "notes on an error"],
)
def test_a_tools_new_work_is_a_change_for_the_looks_around_it(night, seen, argument, result, rounds):
    night.adopt("breaker: {reads: 3}\nrules: [{id: a, tool: look, level: L0}, {id: b, tool: act, level: L2}]")
    guard, done = Guard(".", run="night"), []
    look = guard.tool(lambda: seen, name="look")
    act = guard.tool(lambda what: result(len(done)), name="act")
    with suppress(Denied):
        for n in range(20):
            look()
            done.append(act(argument(n)))
    assert len(done) == rounds
