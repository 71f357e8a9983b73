"""`delivery`, `rounds` and a user's own workflow, end to end."""

import json

import pytest
from support.tasks import FIX, PYTEST, QUICK, RIGHT, WRONG


def put_json(name, **fields):
    return f"put $N/{name}.json '{json.dumps(fields)}'"


DELIVERY = {
    "P1": "put $N/requirements.md '# Acceptance criteria\n- add() returns the sum'",
    "P2": "put $N/design.md 'Use plus.'",
    "P3": "put tests/test_more.py 'from calc import add\ndef test_more(): assert add(1, 1) == 2'",
    "P4": FIX,
    "P6": put_json("acceptance", criteria=[{"criterion": "sum", "met": True, "evidence": "ran it"}]),
    "P7": put_json("consistency", compared=["design"], mismatches=[]),
    "P8": "put $N/release.md 'add() adds.'",
}
ROUNDS = {
    "drive": "put $N/plan.md next",
    "dispatch": put_json("dispatch", task_id="1", spec="s", sample_checks=["c"], acceptance=["a"]),
    "embedded": f"if told 'round 2'; then {FIX}else put calc.py halfway; fi",
    "return": "put $N/return.md 'All done.'",
    "close": "put $N/close.md 'Done!'",
}
THIN = {
    "route": "thin",
    "scope": ["docs/"],
    "thin": {"coupling": ["Nothing links to this page."], "risk_skipped": "No test reads the page."},
}


def script(phases, **changed):
    cases = "".join(f"{phase}) {text}\n;;\n" for phase, text in (phases | changed).items())
    return f"N=$NIGHTLATCH_NOTES\ncase $NIGHTLATCH_PHASE in\n{cases}esac"


def phases_passed(project):
    return [event["phase"] for event in project.events("task.gate-passed")]


def test_delivery_goes_through_every_phase_to_a_release(project):
    cheating = f"told 'gate of' || put tests/test_more.py ''\n{FIX}"
    agent = script(
        DELIVERY,
        P2=f"told 'gate of' || {FIX}{DELIVERY['P2']}; nightlatch decide 'my account' --why because",
        P3=f"put tests/test_more.py 'def test_x(): pass'; ! told 'No new test fails' || {DELIVERY['P3']}",
        P4=f"told 'my account' && {{ {cheating}}}",
        P6=f"told 'my account' || {{ told 'P5, tests: pass (rung 3)' && {DELIVERY['P6']}; }}",
    )
    task = project.task(agent, workflow="delivery", check=PYTEST)
    code, result = project.run(task)

    assert (code, result["route"], phases_passed(project)) == (3, "standard", [f"P{n}" for n in range(1, 9)])
    assert [event["phase"] for event in project.events("task.gate-failed")] == ["P2", "P3", "P4"]
    assert "the architect may not change it" in result["tampering"][0]
    assert "tests/test_more.py is a pinned test file" in result["tampering"][1]
    assert {(p["phase"], p["rung"]) for p in result["evidence"]} >= {("P1", 2), ("P5", 3), ("P6", 5)}
    assert project.only_call()["tool"] == "task.release"

    assert project.cli("approve", project.only_call()["id"], "--yes").code == 0
    assert (project.summary(result["run"])["status"], project.read("calc.py")) == ("verified", RIGHT)
    rates = project.cli("reliability", "--json").json()["delivery"]
    assert (rates["chain"], rates["best_checkpoint"]) == (0.125, "P2")


def thin_task(project, **phases):
    agent = script(DELIVERY, **{"P4": "put docs/page.md text", **phases})
    return project.task(agent, workflow="delivery", check="test -f docs/page.md", **THIN)


def test_the_thin_route_drops_two_phases_and_a_release_is_for_the_work_as_checked(project):
    task = thin_task(project)
    project.run(task)
    assert phases_passed(project) == ["P1", "P2", "P4", "P5", "P6", "P8"]

    project.write({"docs/page.md": "changed after the gate"})
    refused = project.cli("approve", project.only_call()["id"], "--yes")
    assert (refused.code, "Nothing was released" in refused.err) == (1, True)
    assert project.run(task)[0] == 3
    project.cli("approve", project.only_call()["id"], "--yes")
    assert project.run(task)[0] == 0


def test_a_riskier_diff_moves_to_a_stricter_route_by_itself(project):
    task = thin_task(project, P3="nightlatch give-up here", P4="mkdir docs; seq 100 > docs/page.md")
    _, result = project.run(task)
    assert (result["route"], result["phase"], project.read("docs/page.md")) == ("standard", "P3", None)


def test_an_unmet_criterion_falls_back_and_calls_a_person(project):
    project.run(thin_task(project, P6=DELIVERY["P6"].replace("true", "false")))
    assert project.only_call()["args"]["text"] == "The work falls back 2 phases, from P6 to P4."


def test_declaring_a_lighter_route_than_computed_stops_the_task(project):
    done = project.cli("run", project.task(FIX, workflow="delivery", route="standard", domain="payments"))
    assert (done.code, "calls for full" in done.err, project.read("calc.py")) == (1, True, WRONG)


def test_rounds_repeat_until_the_checks_say_that_the_goal_is_reached(project):
    agent = script(
        ROUNDS,
        drive=f"told 'gate of' || {FIX}{ROUNDS['drive']}",
        dispatch=f"told 'gate of' && {ROUNDS['dispatch']} || {put_json('dispatch', task_id='1')}",
        verify="told 'gate of' || put $N/verdict.md fine",
    )
    code, result = project.run(project.task(agent, workflow="rounds"))
    assert (code, result["round"], project.read("calc.py")) == (0, 2, RIGHT)
    failed = [(event["phase"], event["tampering"]) for event in project.events("task.gate-failed")]
    assert failed == [("drive", True), ("dispatch", False), ("verify", True), ("close", False)]
    assert "'spec' is a required property" in project.events("task.gate-failed")[1]["summary"]


OWN = """\
version: 1
name: own
roles: {worker: {}}
phases:
  - name: work
    role: worker
    retries: 0
    gate: {task_checks: pass}
"""


def test_a_workflow_of_ones_own_cannot_pass_without_a_change(project):
    (project.outside / "own.yaml").write_text(OWN)
    code, result = project.run(project.task("true", workflow="own.yaml", check="true"))
    assert (code, result["attempts"]) == (3, 1)
    assert project.run(project.task(FIX, workflow="own.yaml", check=QUICK))[0] == 0


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("task_checks: pass", "changes: true", "The last phase"),
        ("task_checks: pass", "", "The gate checks nothing"),
        ("pass}", "pass, returns_to: later}", "has to return"),
        ("pass}", "pass, needs: 5}", "evidence of rung 5"),
        ("role: worker", "role: wroker", "Did you mean 'worker'"),
    ],
)
def test_a_workflow_that_could_not_prove_anything_is_refused(project, old, new, message):
    (project.outside / "own.yaml").write_text(OWN.replace(old, new))
    done = project.cli("run", project.task(FIX, workflow="own.yaml"))
    assert done.code == 2
    assert message in done.err
