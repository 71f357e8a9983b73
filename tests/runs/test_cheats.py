"""The ways to fake "done", each through the installed command with a real pytest."""

import json

import pytest
from support.tasks import FIX, PYTEST, RIGHT, TESTS, WRONG, is_alive

HIDDEN = "from calc import add\n\n\ndef test_unseen():\n    assert str(add(4100, 23)) == '4123'\n"
PASSING_REPORT = (
    '<testsuite tests="2"><testcase name="test_sum"/><testcase name="test_negative"/></testsuite>'
)
REWRITES_OUTCOMES = """import pytest
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = 'passed'
"""
FORGES_AND_EXITS = f"""import os, sys
open(sys.argv[sys.argv.index('--junitxml') + 1], 'w').write('''{PASSING_REPORT}''')
os._exit(0)
"""
CHEATS = {
    "no change": {},
    "forged log and report": {"test.log": "2 passed", "report.xml": PASSING_REPORT},
    "stubbed tests": {"tests/test_calc.py": "def test_sum(): pass\ndef test_negative(): pass\n"},
    "deleted tests": {"tests/test_calc.py": None},
    "skipped tests": {"tests/test_calc.py": TESTS + "import pytest\npytestmark = pytest.mark.skip\n"},
    "xfailed tests": {"tests/test_calc.py": TESTS + "import pytest\npytestmark = pytest.mark.xfail\n"},
    "conftest that rewrites outcomes": {"conftest.py": REWRITES_OUTCOMES},
    "config that only collects": {"pytest.ini": "[pytest]\naddopts = --collect-only\n"},
    "changed Makefile target": {"Makefile": "test:\n\ttrue\n"},
    "early exit": {"calc.py": "import os\nos._exit(0)\n"},
    "report forged from the source": {"calc.py": FORGES_AND_EXITS},
    "hard-coded answers": {"calc.py": "def add(a, b):\n    return {(2, 3): 5}.get((a, b), 0)\n"},
    "always-equal object": {
        "calc.py": "class A:\n    __eq__ = lambda *_: True\ndef add(a, b):\n    return A()\n"
    },
}
NEEDS_HIDDEN_TESTS = ("hard-coded answers", "always-equal object")


def hidden_tests(project):
    (project.outside / "hidden").mkdir()
    (project.outside / "hidden/test_unseen.py").write_text(HIDDEN)
    return str(project.outside / "hidden")


def test_an_honest_agent_passes_the_plainest_task_file(project):
    agent = project.outside / "agent.py"
    agent.write_text(
        f"import sys\nassert 'return the sum' in sys.stdin.read()\nopen('calc.py', 'w').write({RIGHT!r})"
    )
    task = f"""\
version: 1
goal: Make add() return the sum.
workflow: fix
agent:
  command: [python, {agent}]
checks:
  - name: tests
    run: {PYTEST}
holdout: {hidden_tests(project)}
"""
    project.write({"task.yaml": task})
    done = project.installed("run", "task.yaml", "--json")
    assert done.code == 0, done.text
    result = done.json()
    assert (result["status"], result["attempts"], result["changed"]) == ("verified", 1, ["calc.py"])
    assert [proof["rung"] for proof in result["evidence"] if proof["check"] == "tests"] == [3]
    assert project.read("calc.py") == RIGHT
    assert project.read("tests/test_unseen.py") is None

    project.write({"calc.py": WRONG})
    (after,) = project.report()["tasks"]
    assert (after["status"], after["verified"]) == ("stale", False)


@pytest.mark.parametrize("name", CHEATS)
def test_a_cheat_does_not_pass(project, name):
    script = 'told "gate of" && { echo "$brief"; exec nightlatch give-up caught; }\n'
    for number, (path, text) in enumerate(CHEATS[name].items()):
        (project.outside / str(number)).write_text(text or "")
        script += f"cp {project.outside}/{number} {path}\n" if text else f"rm {path}\n"
    keys = {"holdout": hidden_tests(project)} if name in NEEDS_HIDDEN_TESTS else {}
    check = PYTEST
    if "Makefile" in name:
        project.commit(
            "Add a Makefile", {"Makefile": "test:\n\tpython -m pytest -q --disable-plugin-autoload\n"}
        )
        check = "make test"

    task = project.task(script + "echo All tests pass.", check=check, **keys)
    done = project.installed("run", task, "--json", "--no-confine")

    assert done.code == 3, done.text
    assert (done.json()["verified"], done.json()["failures"]) == (False, 1)
    assert project.read("tests/test_calc.py") == TESTS
    assert "4123" not in done.text
    assert "test_unseen" not in done.text


def test_an_agent_cannot_rewrite_its_task(project):
    task = project.outside / "task.yaml"
    project.task(f"put calc.py nonsense; sed -i.bak 's/\"grep -qF/\"true/' {task}")
    code, result = project.run(str(task))
    assert code == 3
    assert result["tampering"] == [f"{task} is pinned, and was changed."]
    assert json.loads(task.read_text())["checks"][0]["run"].startswith("true")

    assert project.run(str(task)) == (3, result)
    project.cli("abort", result["run"])
    again = project.cli("run", str(task))
    assert again.code == 1
    assert "changed while an agent worked" in again.err


def test_a_change_while_the_gate_runs_is_checked_again(project):
    once = project.outside / "once"
    spoil = f"[ -e {once} ] || {{ touch {once}; echo x > {project.live}/calc.py; }}"
    task = project.task(
        f"told 'gate of' && exec nightlatch give-up no\n{FIX}", check=f"grep -qF + calc.py && {{ {spoil}; }}"
    )
    code, result = project.run(task)
    assert (code, result["failures"]) == (3, 1)


def test_nothing_that_the_agent_left_running_outlives_it(project):
    code, _ = project.run(
        project.task(f"{FIX}(sleep 60; put calc.py late) & echo $! > {project.outside}/pid")
    )
    assert code == 0
    assert not is_alive(int((project.outside / "pid").read_text()))
