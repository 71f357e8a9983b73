"""An agent's own tools, on one night after another and on whichever worker."""

import json
import sys
from contextlib import chdir

import pytest
from support.tasks import FIX

AGENT = """
import json, os, shutil, sys
from pathlib import Path
from nightlatch import Denied, Guard, Held, Preview


class Shop:
    def __init__(self, root):
        self.root = root

    def refund(self, amount):
        return "ran"


def charge(result, amount):
    Path(os.environ["CHARGED"]).touch()


if __name__ == "__main__":
    guard = Guard()
    refund = guard.tool(Shop(Path.cwd()).refund, undo=charge)
    mail = guard.tool(lambda attachment: "ran", name="send_mail")
    upload = guard.tool(lambda path: "ran", name="upload")
    copy = guard.tool(lambda source, destination: shutil.copy(source, destination), name="copy_file")
    preview = Preview(["a", "b"], critical=["b"])
    purge = guard.tool(lambda names: names, name="purge", only="names", preview=lambda: preview)
    outcomes = []
    for call in sys.argv[2:]:
        try:
            outcomes.append(eval(call))
        except (Held, Denied) as stopped:
            outcomes.append(stopped.rule)
    Path(sys.argv[1]).write_text(json.dumps(outcomes))
"""
POLICY = """\
sensitive: [secret.txt]
rules:
  - {id: small, tool: [refund, upload, purge], level: L2}
  - {id: copies, tool: copy_file, level: L1, outward: false}
  - {id: mail, tool: send_mail, level: L3}
limits: [{id: cap, tool: refund, sum: args.amount, total: 100, window: run}]
"""


class Nights:
    def __init__(self, fleet):
        self._fleet, self._told = fleet, fleet.outside / "outcomes.json"
        fleet.adopt(POLICY)
        fleet.commit("Tools", {"agent.py": AGENT, "report.txt": "Fine", "secret.txt": "People"})

    def script(self, *calls):
        return f"{sys.executable} -B agent.py {self._told} " + " ".join(f'"{call}"' for call in calls)

    def on(self, name, *calls, env=None):
        worker = self._fleet.worker(name)
        self.run = self._fleet.enqueue(f"{self.script(*calls)}\n{FIX}", env=env)
        self.summary = self._fleet.settled(self.run)
        worker.shut_down()
        return json.loads(self._told.read_text())


@pytest.fixture
def nights(fleet):
    return Nights(fleet)


def test_the_mornings_decisions_hold_for_the_next_night_on_another_worker(fleet, nights):
    upload = "upload(os.path.abspath('report.txt'))"
    calls = ("refund(900)", "mail('report.txt')", "purge()", "refund(60)", "refund(70)", "refund(80)", upload)
    assert nights.on("one", *calls) == ["cap", "mail", "threshold.critical", "ran", "cap", "cap", "ran"]
    large, mail, purge, rejected, _ = fleet.queue()
    assert "as with nightlatch queue" in " ".join(fleet.ok("approve", large, "--yes").out.split())
    fleet.ok("approve", mail, "--yes")
    fleet.ok("approve", purge, "--skip-critical", "--yes")
    fleet.ok("reject", rejected, "--reason", "Fraud")
    for action in fleet.report()["open_to_veto"]:
        fleet.cli("veto", action["id"], "--yes")

    calls = ("len(guard.news())", "refund(60)", "refund(70)", upload, "refund(80)", *calls[:3], calls[1])
    noes = ["person.vetoed", "person.refused", "person.vetoed"]
    assert nights.on("two", *calls) == [6, *noes, "ran", "ran", "ran", ["a"], "mail"]
    assert "amount=80" not in json.dumps(fleet.report()["queue"])


def test_another_members_task_has_no_use_of_an_approval_or_its_news(fleet, nights):
    ann = {"NIGHTLATCH_TOKEN": fleet.ok("team", "add", "ann", "--role", "owner").out.strip()}
    bob = {"NIGHTLATCH_TOKEN": fleet.ok("team", "add", "bob", **ann).out.strip()}
    calls = ("len(guard.news())", "refund(900)")
    assert nights.on("one", *calls, env=ann) == [0, "cap"]
    (first,) = nights.summary["held"]
    fleet.ok("approve", first, "--yes", **bob)
    for _ in range(2):
        assert nights.on("two", *calls, env=bob) == [0, "cap"]
        assert nights.summary["held"] == fleet.queue() != [first]
    assert nights.on("two", *calls, env=ann) == [1, "ran"]


def test_a_sensitive_copy_keeps_its_mark_in_the_next_clone(fleet, nights):
    assert nights.on("one", "copy('secret.txt', 'out.txt')") == ["out.txt"]
    fleet.commit("The copy", {"out.txt": fleet.fetched(nights.run, "out.txt")})
    assert nights.on("two", "upload('report.txt')", "upload('out.txt')") == ["ran", "taint.outward"]


def test_a_run_that_changed_workers_says_where_and_how_to_undo_each_call(fleet, nights, monkeypatch):
    one = fleet.worker("one")
    first, second = nights.script("refund(1)"), nights.script("refund(2)")
    run = fleet.enqueue(f"marked half || {{ {first}; mark half; await never; }}\n{second}\n{FIX}")
    fleet.until(lambda: fleet.marks("half"))
    one.shut_down()
    two = fleet.worker("two")
    fleet.settled(run)
    earlier, later = (it["id"] for it in fleet.report()["open_to_veto"])
    told = fleet.cli("undo", run, "--yes").err
    assert (
        told.index(f"{two.machine}: ")
        < told.index(later)
        < told.index(f"{one.machine}: ")
        < told.index(earlier)
    )

    fleet.until(lambda: not two.clones)
    monkeypatch.setenv("NIGHTLATCH_HOME", str(two.top / "state"))
    monkeypatch.setenv("CHARGED", str(charged := fleet.outside / "charged"))
    with chdir(two.top):
        assert "project's agent.py. Clone" in " ".join(fleet.cli("undo", later, "--yes").text.split())
    fleet.cli("undo", later, "--yes", "--trust-code")
    assert charged.exists()
