import json
import subprocess
import sys

import pytest
from support import crashing


@pytest.mark.parametrize(("mode", "fewest_kills"), [("points", 25), ("random", crashing.RANDOM_KILLS)])
def test_a_kill_loses_no_acknowledged_event_and_runs_nothing_twice(night, mode, fewest_kills):
    notes = night.top / "home/notes"
    notes.mkdir()
    done = subprocess.run([sys.executable, crashing.__file__, mode, notes], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert int(done.stdout) >= fewest_kills

    events = [json.loads(line) for line in night.cli("log", "--json").out.splitlines()]
    assert set((notes / "acknowledged").read_text().split()) <= {event["id"] for event in events}
    approvals = [event["subject"] for event in events if event["kind"] == "request.approved"]
    assert {f"request:{name}" for name in (notes / "approved").read_text().split()} <= set(approvals)
    for kind in ("command", "tool"):
        assert max(len(ran.read_text().split()) for ran in notes.glob(f"ran-{kind}-*")) == 1
    assert night.cli("verify").code == 0


@pytest.mark.parametrize(
    ("point", "ran"), [("approve.before-command", False), ("approve.after-command", True)]
)
def test_a_crash_in_the_middle_of_an_approval_reads_outcome_unknown(night, point, ran):
    night.commit("Fix", {"app.py": "x = 1\n"})
    request = night.hold("git push")
    assert night.installed("approve", request, "--yes", NIGHTLATCH_CRASH_AT=point).code == -9
    for command in (("show", request), ("review",), ("approve", request, "--yes")):
        assert "outcome unknown" in night.cli(*command).text.lower()
    assert (night.pushed()[0] == "Fix", night.queue()) == (ran, [])
