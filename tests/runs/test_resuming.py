"""Kills, the stop button, timeouts, and two runners at once."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
from support import killing
from support.confined import need_sandbox
from support.night import NIGHTLATCH
from support.tasks import FIX, RIGHT, TESTS, WRONG, is_alive, wait_until

from nightlatch.model.places import PLACEHOLDER_DATE
from nightlatch.runs import supervision

CHEAT_THEN_SLIP_THEN_FIX = f"""
if told 'gate of verify'; then {FIX}
elif told 'gate of implement'; then put calc.py slip
else put tests/test_calc.py stub; put junk.py 1; fi
"""


@pytest.mark.parametrize("worktree", [False, True])
def test_a_kill_at_each_transition_resumes_to_the_same_end(project, worktree):
    task = project.task(FIX if worktree else CHEAT_THEN_SLIP_THEN_FIX, worktree=worktree)
    killed = subprocess.check_output([sys.executable, killing.__file__, task], text=True)

    kinds = ["agent-started", "agent-ended", "gate-passed", "rechecked", "verified"]
    kinds += [] if worktree else ["gate-failed", "discarded", "rolled-back"]
    points = {line.split()[0] for line in killed.splitlines()}
    assert points >= {f"{when}task.{kind}" for kind in kinds for when in ("before-", "")}
    (result,) = project.report()["tasks"]
    assert (result["status"], result["errors"], result["changed"]) == ("verified", 0, ["calc.py"])
    if worktree:
        assert project.git("show", f"{result['branch']}:calc.py") == RIGHT
    else:
        assert (result["failures"], len(result["discarded"])) == (2, 1)
        assert [project.read(name) for name in ("calc.py", "tests/test_calc.py", "junk.py")] == [
            RIGHT,
            TESTS,
            None,
        ]
    assert project.cli("verify").code == 0


def hang_once(project):
    """Shell that starts a child and waits for it, the first time."""
    pid = project.outside / "pid"
    return f"[ -e {pid} ] || {{ sleep 100 & echo $! > {pid}.new; mv {pid}.new {pid}; wait; }}\n"


@contextmanager
def hanging(project, task):
    """Yields the runner, and checks that the child is gone afterwards."""
    command = [NIGHTLATCH, "run", task, "--no-confine"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as runner:
        try:
            wait_until((project.outside / "pid").exists)
            yield runner
        finally:
            runner.kill()
    wait_until(lambda: not is_alive(int((project.outside / "pid").read_text())))


def test_one_runner_at_a_time_and_the_next_picks_up_after_a_kill(project):
    task = project.task(
        f"told 'gate of' && {{ {FIX} exit; }}\nput tests/test_calc.py stub\n{hang_once(project)}"
    )
    with hanging(project, task):
        for other in (task, project.task(FIX, name="other")):
            second = project.cli("run", other)
            assert (second.code, "is at work" in second.err) == (2, True)
        assert project.report()["tasks"][0]["status"] == "running"
    (cut_off,) = project.report()["tasks"]
    assert cut_off["status"] == "interrupted"

    time.sleep(2.1)  # a person comes by later than a dying agent could still write
    project.write({"app.py": "mine\n"})
    code, result = project.run(task)
    assert (code, result["run"], result["failures"]) == (0, cut_off["run"], 1)
    assert (project.read("tests/test_calc.py"), project.read("app.py")) == (TESTS, "mine\n")


TWO_STEPS = """\
version: 1
name: two
roles: {planner: {writes: plan.md}, builder: {}}
phases:
  - {name: plan, role: planner, gate: {checks: [{name: plan, run: "%s"}]}}
  - {name: build, role: builder, gate: {task_checks: pass}}
"""


@pytest.mark.parametrize("still_passes", [True, False])
def test_a_kill_in_mid_agent_runs_the_last_gate_again_on_its_own_checkpoint(project, still_passes):
    spoiled = project.outside / "spoiled"
    (project.outside / "two.yaml").write_text(TWO_STEPS % f"test ! -e half -a ! -e {spoiled}")
    task = project.task(
        "told 'gate of plan' && exec nightlatch give-up no\n"
        "[ $NIGHTLATCH_PHASE = plan ] && { put plan.md 1; exit; }\n"
        f"told 'was cut off' && {{ {FIX} exit; }}\nput half 1\n{hang_once(project)}",
        workflow="two.yaml",
    )
    with hanging(project, task):
        pass
    if not still_passes:
        spoiled.touch()

    code, result = project.run(task)

    passed = [event["phase"] for event in project.events("task.gate-passed")]
    files = project.read("half"), project.read("calc.py")
    if still_passes:
        assert (code, passed, files) == (0, ["plan", "plan", "build"], ("1\n", RIGHT))
    else:
        assert (code, passed, files, len(result["discarded"])) == (3, ["plan"], (None, WRONG), 1)


@pytest.mark.parametrize("during", ["agent", "gate"])
def test_stop_ends_the_whole_tree_and_costs_no_retry(project, during):
    hang = hang_once(project)
    task = (
        project.task(hang + FIX)
        if during == "agent"
        else project.task(FIX, check=f"grep -qF + calc.py && {{ {hang}}}")
    )
    with hanging(project, task) as runner:
        project.cli("stop")
        assert runner.wait(60) == 3
    assert project.run(task)[0] == 3
    project.cli("resume")
    code, result = project.run(task)
    assert (code, result["failures"], result["errors"]) == (0, 0, 0)


def test_a_timeout_ends_the_agent_and_counts_as_an_attempt(project):
    code, result = project.run(project.task(hang_once(project) + FIX, agent={"timeout": "1s"}))
    assert (code, result["attempts"], result["failures"]) == (0, 2, 1)
    assert not is_alive(int((project.outside / "pid").read_text()))


def test_a_spent_budget_pauses(project):
    project.adopt("budget: {time: 0.001s}\n")
    assert project.run(project.task(FIX))[0] == 3
    assert project.only_call()["args"]["text"].startswith("The budget is spent")


def test_the_time_budget_counts_the_agents_work_and_not_the_wait_for_a_person(project, monkeypatch, later):
    project.adopt("budget: {time: 1h}\n")
    hours_of_work, supervise = [0, 0, 2, 0], supervision.supervise

    def work(*args, **options):
        ending = supervise(*args, **options)
        later(hours_of_work.pop(0))
        return ending

    monkeypatch.setattr(supervision, "supervise", work)
    task = project.task(f"told 'Carry on' || exec nightlatch give-up later\n{FIX}")
    project.run(task)
    later(8)
    project.cli("redirect", project.only_call()["id"], "--reason", "Carry on")
    code, result = project.run(task)
    assert (code, project.ask("ls", run=result["run"]).allowed) == (0, True)

    redo = ("redo", result["run"], "--reason", "Again.", "--no-confine")
    assert [project.cli(*redo).code, project.cli(*redo).code] == [0, 3]
    assert project.only_call()["args"]["text"].startswith("The budget is spent")


def test_placeholders_that_a_power_cut_left_accuse_nobody(project):
    need_sandbox()
    left = project.workspace / ".git/config.worktree"
    left.touch()
    os.utime(left, (PLACEHOLDER_DATE, PLACEHOLDER_DATE))
    done = project.cli("run", project.task(FIX), "--confine")
    assert (done.code, left.exists()) == (0, False), done.text


def test_an_agent_that_crashes_is_an_infrastructure_error(project):
    code, result = project.run(project.task("echo no network >&2; exit 7"))
    assert (code, result["failures"], result["errors"]) == (3, 0, 3)
    assert "no network" in project.only_call()["args"]["text"]


def test_a_task_that_waits_does_not_hold_up_the_queue(project):
    project.write({"draft.txt": "mine\n"})
    asks = project.task("nightlatch ask 'Which?'", name="asks")
    fixes = project.task(FIX, name="fixes")
    code, (first, second) = project.run(asks, fixes, "--worktree")
    assert (code, first["status"], second["status"]) == (3, "waiting", "verified")
    assert project.git("show", f"{second['branch']}:calc.py") == RIGHT
    assert project.git("status", "--short") == "?? draft.txt\n"

    project.cli("abort", first["run"])
    assert len(project.git("worktree", "list").splitlines()) == 1
    assert project.cli("redo", second["run"], "--reason", "Again.", "--no-confine").code == 0
    project.git("branch", "--force", second["branch"], "main")
    assert project.summary(second["run"])["status"] == "stale"


def test_tasks_in_one_folder_each_start_from_the_work_before(project):
    adds = project.task(f"{FIX}put tests/test_calc.py ''", name="first", may_change="tests/")
    then = project.task("put sub.py 1", name="second", check="test -f sub.py")
    _, (first, second) = project.run(adds, then)
    assert (second["status"], second["changed"], second["failures"]) == ("verified", ["sub.py"], 0)
    assert first["status"] == "stale"
    code, renewed = project.run(adds)
    assert (code, renewed["run"], renewed["attempts"]) == (0, first["run"], 1)


@pytest.mark.parametrize("edit", [{"calc.py": RIGHT + "# mine\n"}, {"broken": ""}])
def test_stale_work_starts_a_new_run_if_it_was_edited_or_no_longer_passes(project, edit):
    task = project.task(f"{FIX}rm -f broken", check="grep -qF + calc.py && test ! -e broken")
    _, first = project.run(task)
    project.write(edit)
    code, second = project.run(task)
    assert (code, second["failures"], second["run"] == first["run"]) == (0, 0, False)


def test_a_branch_is_not_verified_on_a_file_that_it_would_lack(project):
    project.commit("Ignore local.py", {".gitignore": "local.py\n"})
    _, result = project.run(project.task(f"{FIX}put local.py 1", check="test -f local.py", worktree=True))
    assert (result["status"], result["branch"]) == ("waiting", "")


def test_one_tasks_trouble_does_not_end_the_night(project):
    restless = f"grep -qF + calc.py && echo more >> {project.live}/app.py"
    tasks = project.task(FIX, name="a", check=restless), project.task(FIX, name="b", worktree=True)
    done = project.cli("run", *tasks, "--no-confine")
    assert (done.code, "app.py keeps changing" in done.err) == (2, True)
    assert [task["status"] for task in project.report()["tasks"]] == ["interrupted", "verified"]


def test_attempts_are_kept_until_they_are_reviewed_and_old(project):
    project.adopt("restore_points: {keep: 0.001s}\n")
    _, result = project.run(project.task(f"{FIX}told 'gate of' || put tests/test_calc.py stub"))
    project.run(project.task("put a 1", name="a", check="test -f a"))
    assert "+stub" in project.cli("show", result["discarded"][0]).out
    project.cli("reviewed")
    project.run(project.task("put b 1", name="b", check="test -f b"))
    assert "has expired" in project.cli("show", result["discarded"][0]).err


def test_a_task_that_a_stop_keeps_from_going_on_says_so(project):
    task = project.task("nightlatch give-up stuck")
    run = project.run(task)[1]["run"]
    project.cli("approve", project.only_call()["id"], "--yes")
    project.cli("stop", run, "--reason", "Wait")
    assert f"Stopped (Wait) until `nightlatch resume {run}`" in project.cli("run", task, "--no-confine").out


def test_an_agent_that_gives_up_hides_no_spent_budget(project):
    project.adopt("rules: [{id: looks, tool: look, level: L0}]\nbudget: {calls: 1}")
    agent = project.outside / "agent.py"
    agent.write_text(
        "import nightlatch\nlook = nightlatch.Guard().tool(name='look')(lambda: 1)\nlook(), look()"
    )
    project.run(project.task(f"{sys.executable} {agent}; nightlatch give-up stuck"))
    assert "Raise it before you resume" in project.only_call()["args"]["text"]
