"""Workers that die, freeze, leave, or lose their database."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

from support.tasks import FIX, PYTEST, RIGHT, TESTS, is_alive

from nightlatch.fleet.checkpoints import WorkerSite
from nightlatch.fleet.results import export_point
from nightlatch.fleet.stints import MOST_LOSSES, Post, work_on
from nightlatch.guard.gate import Gate
from nightlatch.runs.afar import last_checkpoint
from nightlatch.runs.leases import Lease

TWO_STEPS = {
    "version": 1,
    "name": "two-steps",
    "roles": {"author": {}},
    "phases": [
        {"name": "prepare", "role": "author", "brief": "Prepare.", "gate": {"changes": True}},
        {"name": "implement", "role": "author", "brief": "Fix it.", "gate": {"changes": True}},
        {"name": "verify", "gate": {"task_checks": "pass", "needs": 3, "returns_to": "implement"}},
    ],
}


def at_work(fleet, worker, script, **keys):
    """Queues a task, and returns once the worker's agent has marked `working`."""
    run = fleet.enqueue(script, **keys)
    fleet.until(lambda: worker.label in fleet.marks("working"))
    return run


def test_another_worker_resumes_from_the_checkpoint_of_one_that_is_killed(fleet):
    (fleet.outside / "steps.yaml").write_text(json.dumps(TWO_STEPS))
    script = f"""
        if [ $NIGHTLATCH_PHASE = prepare ]; then
            mark prepared
            put committed.txt $WORKER; git add -A; git commit -qm Prepare
            put staged.txt $WORKER; git add staged.txt
            put tool.sh true; chmod +x tool.sh; ln -s tool.sh link; rm app.py
            exit
        fi
        if [ $WORKER = one ]; then put lost.txt half; echo $$ > {fleet.top}/pid; mark working; await never; fi
        status=$(git status --short; git log --format=%s -1; ./link && echo runs)
        put status.txt "$status"
        {FIX}
    """
    one = fleet.worker("one", lease="2s")
    run = at_work(fleet, one, script, workflow="steps.yaml")
    assert fleet.afar("fleet", "--json").json()["workers"] == [{"name": one.name, "run": run}]
    one.kill()
    fleet.until(lambda: not is_alive(int((fleet.top / "pid").read_text())))
    two = fleet.worker("two")

    assert fleet.settled(run)["verified"]
    assert fleet.steps(run, "taken-over") == [{"worker": two.name, "silent": one.name}]
    assert fleet.marks("prepared") == ["one"]
    assert fleet.fetched(run, "status.txt").splitlines() == [
        *(" D app.py", "A  staged.txt", "?? link", "?? tool.sh", "Prepare", "runs")
    ]
    assert (fleet.fetched(run, "committed.txt"), fleet.fetched(run, "calc.py")) == ("one\n", RIGHT)

    fleet.worker("one")
    fleet.until(lambda: not one.clones and not two.clones)
    fleet.afar("verify")


def test_a_worker_that_was_only_paused_can_do_nothing_more_for_its_task(fleet):
    fleet.adopt("rules: [{id: notes, tool: note, level: L0}]\n")
    script = f"""
        mark working; await go-$WORKER
        put by.txt $WORKER; {FIX}
        mark asking; hook note "{{\\"by\\": \\"$WORKER\\"}}"
    """
    one = fleet.worker("one", lease="2s")
    run = at_work(fleet, one, script)
    with fleet.gate.ledger.transaction():  # or it might freeze with the writers' lock, for half a minute
        one.send(signal.SIGSTOP)
    two = fleet.worker("two")
    fleet.until(lambda: fleet.marks("working") == ["one", "two"])
    fleet.mark("go-one")
    fleet.until(lambda: fleet.marks("asking") == ["one"])

    before = fleet.gate.ledger.chain.end()
    one.send(signal.SIGCONT)
    fleet.until(lambda: "was taken from this worker" in one.said)
    assert fleet.gate.ledger.chain.end() == before

    fleet.mark("go-two")
    assert fleet.settled(run)["verified"]
    assert fleet.fetched(run, "by.txt") == "two\n"
    assert [call["args"] for call in fleet.events("call")] == [{"by": "two"}]

    two.shut_down()
    again = fleet.enqueue(FIX, name="again")
    assert fleet.settled(again)["verified"]
    assert "Traceback" not in one.said


def test_a_worker_that_is_shut_down_hands_on_its_unfinished_work(fleet):
    script = f"[ -e half.txt ] || {{ put half.txt $WORKER; mark working; await never; }}\n{FIX}"
    one = fleet.worker("one", lease="1h")
    (fleet.outside / "test_hidden.py").write_text(TESTS.replace("2, 3", "1, 4"))
    run = at_work(fleet, one, script, check=PYTEST, holdout="test_hidden.py")
    (fleet.outside / "test_hidden.py").unlink()
    one.shut_down()
    assert fleet.afar("tasks", run, "--json").json()["status"] == "queued"
    fleet.worker("two")
    summary = fleet.settled(run)
    assert summary["failures"] == 0 and "the hidden tests passed" in summary["evidence"][-1]["summary"]
    assert fleet.fetched(run, "half.txt") == "one\n"


def test_workers_outlast_a_crash_of_the_database(fleet, cluster):
    busy = fleet.worker("busy")
    run = at_work(fleet, busy, f"mark working; await go; {FIX} mark done")
    idle = fleet.worker("idle")
    fleet.until(lambda: "is ready" in idle.said)

    cluster.crash()
    fleet.mark("go")
    fleet.until(lambda: fleet.marks("done") and all("keeps trying" in w.said for w in (busy, idle)))
    cluster.start()

    summary = fleet.settled(run)
    assert (summary["verified"], summary["attempts"], fleet.marks("working")) == (True, 1, ["busy"])
    runs = [fleet.enqueue(f"mark both; await end; {FIX}", name=name) for name in ("a", "b")]
    fleet.until(lambda: sorted(fleet.marks("both")) == ["busy", "idle"])
    fleet.mark("end")
    assert all(fleet.settled(each)["verified"] for each in runs)
    for worker in (busy, idle):
        assert "The database is back" in worker.said and "Traceback" not in worker.said
        worker.shut_down()
    fleet.afar("verify")


def test_a_task_that_keeps_losing_workers_pauses_and_a_long_turn_is_saved_on_the_way(fleet, monkeypatch):
    run = fleet.enqueue(f"put half.txt x; await go; {FIX}")
    for number in range(MOST_LOSSES):
        Lease.take(fleet.gate.ledger, run, f"dead-{number}", 0)
    gate = Gate(fleet.top, fleet.top / "worker-state")
    post = Post(gate, "last", fleet.top / "home/yard", 30, False, lambda _: None, print)
    work_on(post, run)
    (call,) = fleet.settled(run)["calls"]
    assert "workers in a row went silent" in call["text"]

    fleet.afar("approve", call["id"], "--yes")
    monkeypatch.setattr(WorkerSite, "checkpoint_seconds", 0)
    with ThreadPoolExecutor() as pool:
        working = pool.submit(work_on, post, run)
        try:
            fleet.until(lambda: len(fleet.steps(run, "checkpoint")) > 1)
        finally:
            fleet.mark("go")
        working.result()
    journal = fleet.journal(run)
    halfway = [step["point"] for step in fleet.steps(run, "checkpoint")][1]
    assert fleet.settled(run)["verified"] and halfway != last_checkpoint(journal)
    export_point(journal, halfway, fleet.top / "halfway")
    assert (fleet.top / "halfway/half.txt").exists()
