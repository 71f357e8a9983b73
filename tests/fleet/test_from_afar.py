"""What a person can do to a task with only the database's URL."""

import shutil

from support.tasks import FIX, RIGHT, WRONG

PUSH = """git commit -qam Fix; hook Bash '{"command": "git push origin HEAD:refs/heads/main"}'\n"""


def only_call(fleet, tool):
    (call,) = fleet.afar("review", "--json").json()["queue"]
    assert call["tool"] == tool
    return call["id"]


def test_a_queued_task_is_answered_redirected_sent_back_and_aborted(fleet):
    script = f"""
        push() {{ hook Bash '{{"command": "git push"}}'; }}
        if told "Once more"; then put second.txt "$(cat calc.py)"; push; nightlatch give-up "No better way"
        elif told "Use plus"; then push; {FIX}
        elif told "Only integers"; then put tried.txt yes; nightlatch give-up "Which operator?"
        else put asked.txt $WORKER; nightlatch ask "Which types?"
        fi
    """
    one = fleet.worker("one")
    run = fleet.enqueue(script)
    assert fleet.settled(run)["status"] == "waiting"
    one.shut_down()
    fleet.afar("answer", only_call(fleet, "task.question"), "Only integers")
    assert [task["status"] for task in fleet.afar("tasks", "--json").json()] == ["queued"]

    two = fleet.worker("two")
    assert fleet.settled(run)["status"] == "waiting"
    fleet.afar("redirect", only_call(fleet, "task.paused"), "--reason", "Use plus")
    assert fleet.settled(run)["verified"]
    assert [fleet.fetched(run, path) for path in ("asked.txt", "tried.txt")] == ["one\n", "yes\n"]

    # A held push goes with the work that it was for.
    two.shut_down()
    stale = only_call(fleet, "shell")
    fleet.afar("redo", run, "--reason", "Once more")
    one = fleet.worker("one")
    assert fleet.settled(run)["status"] == "waiting"
    assert len(fleet.queue()) == 2 and stale not in fleet.queue()
    fleet.afar("abort", run, "--reason", "Enough")
    summary = fleet.settled(run)
    assert (summary["status"], fleet.afar("review", "--json").json()["queue"]) == ("aborted", [])

    first, last = summary["discarded"]
    assert "+    return a + b" in fleet.afar("show", first).out
    assert "second.txt" in fleet.afar("show", last).out
    fleet.afar("salvage", last, str(fleet.top / "salvaged"))
    assert (fleet.top / "salvaged/second.txt").read_text() == WRONG
    assert not (fleet.top / "salvaged/asked.txt").exists()
    fleet.until(lambda: not one.clones)
    fleet.afar("verify")


def test_a_task_that_runs_in_a_checkout_is_steered_from_elsewhere(fleet):
    task = fleet.task(f'if told "Integers"; then {FIX} else put draft.txt x; nightlatch ask "Types?"; fi')
    run = fleet.run(task)[1]["run"]
    assert "To carry on in" in fleet.afar("answer", only_call(fleet, "task.question"), "Integers").out
    assert fleet.run(task)[0] == 0
    assert "+    return a + b" in fleet.afar("tasks", run, "--json").json()["diff"]

    fleet.afar("redo", run, "--reason", "Again")
    assert "stays in" in fleet.afar("abort", run).out
    assert (fleet.afar("tasks", run, "--json").json()["status"], fleet.read("calc.py")) == ("aborted", RIGHT)
    fleet.ok("abort", run)
    assert (fleet.read("calc.py"), fleet.read("draft.txt")) == (WRONG, None)


def test_a_held_push_waits_on_its_worker_for_someone_other_than_who_queued_it(fleet):
    fleet.adopt(
        "rules: [{id: pushes, tool: shell, when: \"args.command.startsWith('git push')\", level: L3,"
        " approval: {not_requester: true}}]\n"
    )
    lead = {"NIGHTLATCH_TOKEN": fleet.ok("team", "add", "lead", "--role", "owner").out.strip()}
    dev = {"NIGHTLATCH_TOKEN": fleet.ok("team", "add", "dev", **lead).out.strip()}
    worker = fleet.worker("one", **lead)
    run = fleet.enqueue(FIX + PUSH, env=dev)
    assert fleet.settled(run)["verified"]
    request = only_call(fleet, "shell")

    # As after a reboot: nothing is left running that knows of the request.
    worker.kill()
    for runner in worker.errand_runners():
        runner.kill()
    fleet.until(lambda: not worker.errand_runners())
    worker = fleet.worker("one", **lead)
    fleet.until(worker.errand_runners)

    card = fleet.afar("show", request, "--json").json()
    assert (card["machine"], card["requester"]) == (worker.machine, "dev")
    assert "requested it" in fleet.afar("approve", request, "--yes", code=1, **dev).err
    assert fleet.pushed() == ["Start"] and len(worker.clones) == 1
    assert "Carried out" in fleet.afar("approve", request, "--yes", **lead).out
    fleet.afar("approve", request, "--yes", code=1, **lead)
    assert fleet.pushed() == ["Fix", "Add calc", "Start"]
    assert len(fleet.events("request.collected")) == 1
    fleet.until(lambda: not worker.clones)


def test_a_push_held_after_a_move_needs_nothing_of_the_first_machine(fleet):
    one = fleet.worker("one")
    run = fleet.enqueue(f"[ $WORKER = two ] || {{ mark working; await never; }}\n{FIX}{PUSH}")
    fleet.until(lambda: fleet.marks("working"))
    one.shut_down()
    shutil.rmtree(one.top / "home")
    fleet.worker("two")
    assert fleet.settled(run)["verified"]
    fleet.afar("approve", only_call(fleet, "shell"), "--yes")
    assert fleet.pushed() == ["Fix", "Add calc", "Start"]


def test_a_command_held_after_a_move_is_judged_in_the_new_clone(fleet):
    script = f"""
        [ $WORKER = two ] || {{ mark working; await never; }}
        {FIX}
        git init -q --bare own.git
        put own.git/hooks/pre-receive "#!/bin/sh"; chmod +x own.git/hooks/pre-receive
        hook Bash '{{"command": "git push ./own.git HEAD:refs/heads/main"}}'
        nightlatch ask "Is it pushed?"
    """
    one = fleet.worker("one")
    run = fleet.enqueue(script)
    fleet.until(lambda: fleet.marks("working"))
    one.shut_down()
    fleet.worker("two")
    fleet.settled(run)
    (request,) = fleet.gate.ledger.subjects("request")
    done = fleet.cli("approve", request.name, "--yes")
    assert (done.code, "pre-receive" in done.text) == (1, True), done.text


def test_stop_reaches_every_worker_and_resume_lets_them_go_on(fleet):
    script = f"[ -e half.txt ] || {{ put half.txt x; mark working; await never; }}\n{FIX}"
    for name in ("one", "two"):
        fleet.worker(name)
    runs = [fleet.enqueue(script, name=name) for name in ("a", "b")]
    fleet.until(lambda: sorted(fleet.marks("working")) == ["one", "two"])
    assert "is at work" in fleet.afar("abort", runs[0], code=2).err

    fleet.afar("stop", "--reason", "Incident")
    late = fleet.cli("queue", fleet.task(FIX, name="late"), "--wait", "--json")
    assert late.code == 3
    runs.append(late.json()["run"])
    fleet.until(lambda: not fleet.gate.ledger.subjects("lease", status="held"))
    queue = fleet.afar("fleet", "--json").json()["queue"]
    assert [(task["status"], task["held_back"]) for task in queue] == [("queued", "stopped: Incident")] * 3
    assert [len(fleet.steps(run, "agent-started")) for run in runs] == [1, 1, 0]

    fleet.afar("resume")
    assert [fleet.settled(run)["verified"] for run in runs] == [True] * 3
    assert len(fleet.marks("working")) == 2


def test_what_needs_the_projects_files_says_so(fleet):
    for command in (
        "case add some-call --expect hold --why Wrong",
        "case retire some-case --reason Old",
        "case list",
        "eval",
        "policy adopt --yes",
        "redteam",
        "audit",
        "run -- true",
    ):
        assert "project's files" in fleet.afar(*command.split(), code=2).err, command
