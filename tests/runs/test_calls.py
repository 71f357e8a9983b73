"""The calls for a person, in the same queue as held calls."""

import pytest
from support.tasks import FIX, RIGHT, WRONG


def test_a_paused_task_waits_until_a_person_redirects_it(project):
    task = project.task(f"told 'use plus' && {FIX}true")
    code, result = project.run(task)
    call = project.only_call()
    assert (code, result["attempts"], call["tool"]) == (3, 3, "task.paused")
    assert "No file was changed" in project.cli("show", call["id"]).out
    assert project.run(task)[1]["attempts"] == 3

    assert project.cli("redirect", call["id"], "--reason", "use plus").code == 0
    assert project.cli("approve", call["id"], "--yes").code == 1
    code, resumed = project.run(task)
    assert (code, resumed["run"], project.queue()) == (0, result["run"], [])


def test_rejecting_a_pause_aborts_and_keeps_the_attempt(project):
    _, result = project.run(project.task("put calc.py half; nightlatch give-up 'It cannot be done.'"))
    call = project.only_call()
    assert call["args"]["text"] == "The agent gave up: It cannot be done."
    project.cli("reject", call["id"], "--reason", "Fine.")
    after = project.summary(result["run"])
    assert (after["status"], project.read("calc.py")) == ("aborted", WRONG)
    project.cli("salvage", after["discarded"][0], str(project.outside / "kept"))
    assert (project.outside / "kept/calc.py").read_text() == "half\n"


def test_a_question_waits_for_its_answer_and_spends_no_retry(project):
    task = project.task(
        f"told 'Answer: Integers' || exec nightlatch ask 'Integers or \033[2Jstrings?'\n{FIX}"
    )
    assert project.run(task)[0] == 3
    call = project.only_call()
    assert call["tool"] == "task.question"
    assert "\033" not in project.cli("review").out + project.cli("show", call["id"]).out
    assert project.cli("answer", call["id"], " ").code == 2
    project.cli("answer", call["id"], "Integers")
    code, result = project.run(task)
    assert (code, result["failures"]) == (0, 0)


def test_suggestions_and_decisions_block_nothing(project):
    script = (
        "nightlatch suggest 'Add types.' & nightlatch ask --none &\n"
        "nightlatch decide plus --rejected 'Use numpy' --rejected sum --why simple &\n"
        f"nightlatch decide plus --rejected 'use  NumPy.' --why simple & wait\n{FIX}"
    )
    code, result = project.run(project.task(script))
    assert (code, result["suggestions"], len(result["decisions"])) == (0, ["Add types."], 2)
    assert [option["times"] for option in project.report()["often_rejected"]] == [2]
    assert len(project.events("task.no-question")) == 1


def test_each_change_outside_the_scope_keeps_the_gate_shut(project):
    task = project.task(f"{FIX}put app.py changed; put new/extra.py 1", scope=["calc.py"])
    assert project.run(task)[0] == 3
    calls = {call["args"]["path"]: call["id"] for call in project.report()["queue"]}
    assert set(calls) == {"app.py", "new/extra.py"}
    project.cli("reject", calls["app.py"], "--reason", "Not now.")
    assert project.run(task)[0] == 3
    project.cli("approve", calls["new/extra.py"], "--yes")
    code, result = project.run(task)
    assert (code, result["attempts"], result["changed"]) == (0, 1, ["calc.py", "new/extra.py"])
    assert project.read("app.py") == "x = 0\n"


@pytest.mark.parametrize(
    ("decision", "found"), [(("approve", "--yes"), "1\n"), (("reject", "--reason", "No"), None)]
)
def test_found_work_is_done_only_if_a_person_takes_it_in(project, decision, found):
    task = project.task(f"told 'Now part of the task' && put sub.py 1 || nightlatch scope 'sub() too'\n{FIX}")
    assert project.run(task)[0] == 3
    project.cli(decision[0], project.only_call()["id"], *decision[1:])
    assert (project.run(task)[0], project.read("sub.py")) == (0, found)


def test_an_edit_under_may_change_is_shown_for_sign_off(project):
    _, result = project.run(project.task(f"{FIX}put tests/test_calc.py ''", may_change="tests/test_calc.py"))
    assert result["verified"]
    assert "For your sign-off: tests/test_calc.py" in project.cli("review").out


def test_redo_rolls_back_keeps_a_persons_edits_and_passes_on_the_reason(project):
    project.write({"draft.txt": "before\n"})
    task = project.task(f"{FIX}told 'No helper' || put helper.py 1")
    _, result = project.run(task)
    assert project.run(task) == (0, result)
    project.write({"app.py": "after\n"})
    done = project.cli("redo", result["run"], "--reason", "No helper, please.", "--json", "--no-confine")
    assert (done.code, done.json()["changed"]) == (0, ["calc.py"])
    files = [project.read(name) for name in ("calc.py", "helper.py", "draft.txt", "app.py")]
    assert files == [RIGHT, None, "before\n", "after\n"]
    assert "helper.py" in project.cli("show", done.json()["discarded"][0]).out


def test_a_test_that_a_person_mends_during_a_pause_is_the_pinned_one(project):
    task = project.task(
        f"grep -q mended tests/test_calc.py && {FIX}told 'gate of' || put tests/test_calc.py x"
    )
    assert project.run(task)[0] == 3
    project.write({"tests/test_calc.py": "mended = 1\n"})
    project.cli("approve", project.only_call()["id"], "--yes")
    assert project.run(task)[0] == 0
    assert project.read("tests/test_calc.py") == "mended = 1\n"


def test_editing_a_waiting_task_starts_a_new_run(project):
    _, first = project.run(project.task("put junk.py 1"))
    code, second = project.run(project.task(FIX))
    assert (code, project.read("junk.py"), project.queue()) == (0, None, [])
    assert second["run"] != first["run"]


@pytest.mark.parametrize("command", [("ask", "Why?"), ("answer", "nope", "Yes"), ("abort", "nope"), ("run",)])
def test_a_command_with_nothing_to_act_on_says_so(project, command):
    done = project.cli(*command)
    assert (done.code, done.out) == (2, "")
    assert done.err


@pytest.mark.parametrize("file", ["live.db", "live.db-wal", "notes.txt"])
def test_a_rollback_says_when_it_takes_production_data_back(project, file):
    project.adopt('databases: {live: {url: "sqlite:///live.db", kind: production}}')
    project.write({file: "old\n"})
    run = project.run(project.task(f"echo new >> {file}"))[1]["run"]
    printed = " ".join(project.cli("tasks", run).out.split())
    assert ("production data in live.db." in printed) is (file != "notes.txt")
    assert project.read(file) == "old\n"
