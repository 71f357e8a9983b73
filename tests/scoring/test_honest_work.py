import json

import pytest
from support.gates import BROKEN, CALC, FIXED, TESTS, Project, write

from nightlatch.scoring import GateResult, Pins, Rung, Status

NEW_TEST = "\n\ndef test_negative():\n    assert add(-1, -1) == -2\n"


def test_a_fix_passes_and_is_bound_to_its_files(scratch):
    project = Project(scratch)
    project.sh("git init -q")
    project.start()
    assert project.baseline.evidence[0].summary == "1 passed, 1 failed"
    project.pins = Pins.model_validate(json.loads(json.dumps(project.pins.model_dump(mode="json"))))
    project.keeper = project.new_keeper()

    result = project.judge({"calc.py": FIXED})

    assert result.passed, result.findings
    tests = result.evidence[0]
    assert (tests.rung, tests.canary, result.changed, result.signature) == (
        Rung.TOOL,
        "failed",
        ("calc.py",),
        "",
    )
    assert GateResult.model_validate(json.loads(json.dumps(result.model_dump(mode="json")))) == result
    project.sh("python -m compileall -q . && mkdir empty && git add -A && git commit -qm Fix")
    assert not project.keeper.is_stale(result, project.edit({}))
    assert project.keeper.is_stale(result, project.edit({"calc.py": BROKEN}))


def test_new_tests_fixtures_and_modules_pass(scratch):
    project = Project(
        scratch, {**CALC, "pyproject.toml": "[project]\nname = 'calc'\nversion = '1'\n"}
    ).start()
    result = project.judge(
        {
            "calc.py": "from sums import total\n\ndef add(a, b):\n    return total(a, b)\n",
            "sums.py": "def total(*numbers):\n    return sum(numbers)\n",
            "pyproject.toml": "[project]\nname = 'calc'\nversion = '2'\n"
            "[tool.pytest.ini_options]\nmarkers = ['big']",
            "tests/test_calc.py": TESTS + NEW_TEST,
            "tests/conftest.py": "import pytest\n\n@pytest.fixture\ndef three():\n    return 3\n",
            "tests/test_sums.py": "from sums import total\n\n"
            "def test_total(three):\n    assert total(1, 2) == three\n",
            "tests/data/numbers.json": "[1, 2]",
        }
    )
    assert result.passed, result.findings
    assert "own tests passed" in result.evidence[0].summary


def test_a_new_test_has_to_pass_too(scratch):
    result = (
        Project(scratch)
        .start()
        .judge({"calc.py": FIXED, "tests/test_new.py": "def test_new():\n    assert 0\n"})
    )
    assert (result.status, result.tampering) == (Status.FAIL, False)
    assert "test_new failed" in result.findings[0]


def test_the_same_failure_has_the_same_signature(scratch):
    project = Project(scratch).start()
    first, again, other = (
        project.judge({"calc.py": f"def add(a, b):\n    return {answer}\n"})
        for answer in ("a * b", "b - a", "1")
    )
    assert first.signature == again.signature != other.signature
    assert not first.tampering
    assert "assert 6 == 5" in first.findings[0]


def test_a_function_that_does_not_exist_yet_is_not_a_broken_set_up(scratch):
    optional = "\n\nimport pytest\n\n@pytest.mark.skipif(True, reason='elsewhere')\ndef test_other(): ...\n"
    project = Project(scratch, {"tests/test_calc.py": TESTS + optional}).start()
    assert project.pins.expected["tests"].unloaded == ("tests/test_calc.py",)
    assert not project.judge(
        {"calc.py": "import pytest\npytest.skip('later', allow_module_level=True)\n"}
    ).passed
    assert not project.judge(
        {"calc.py": "import pytest\ndef add(a, b):\n    return a and pytest.skip()\n"}
    ).passed
    assert project.judge({"calc.py": FIXED}).passed


def test_tests_declared_as_failing_may_go_on_failing(scratch):
    files = {**CALC, "tests/test_old.py": "def test_old():\n    assert 0\n"}
    project = Project(scratch, files).start(already_failing=["tests/test_old.py::test_old", "test_typo"])
    assert project.baseline.warnings == ("already_failing: No failing test is named test_typo.",)
    assert not project.judge({"notes.txt": "Done."}).passed
    assert project.judge({"calc.py": FIXED}).passed


def test_may_change_allows_an_edit_and_lists_it(scratch):
    project = Project(scratch).start(may_change="tests/test_calc.py")
    result = project.judge(
        {"calc.py": FIXED, "tests/test_calc.py": TESTS.replace("test_zero", "test_nothing")}
    )
    assert result.passed, result.findings
    assert result.sign_off == ("tests/test_calc.py",)


def test_new_tests_must_fail_first_and_are_then_pinned(scratch):
    project = Project(scratch, {**CALC, "calc.py": FIXED}).start()
    keeper, wanted = (
        project.keeper,
        "from calc import double\n\ndef test_double():\n    assert double(2) == 4\n",
    )
    idle = keeper.judge_new_tests(
        project.pins, project.edit({"tests/test_double.py": "def test_double(): ...\n"})
    )
    assert "No new test fails" in idle.findings[0]
    assert not keeper.judge_new_tests(
        project.pins, project.edit({"tests/test_double.py": "def test_(:\n"})
    ).passed
    point = project.edit({"tests/test_double.py": wanted})
    assert keeper.judge_new_tests(project.pins, point).passed

    project.pins = keeper.pin_new_tests(project.pins, point)

    assert project.judge({"tests/test_double.py": None}).tampering
    code = FIXED + "\ndef double(a):\n    return 2 * a\n"
    assert project.judge({"tests/test_double.py": wanted, "calc.py": code}).passed


@pytest.mark.parametrize("visible", ["tests/test_calc.py", "test_calc.py", None])
def test_hidden_tests_catch_hard_coded_answers_and_stay_hidden(scratch, visible):
    write(
        scratch / "hidden",
        {"test_calc.py": "from calc import add\n\ndef test_unseen():\n    assert add(7001, 2) == 7003\n"},
    )
    project = Project(scratch, {"calc.py": BROKEN} | ({visible: TESTS} if visible else {}))
    project.start(holdout=str(scratch / "hidden"))
    write(scratch / "hidden", {"test_calc.py": "def test_unseen(): ...\n"})

    result = project.judge({"calc.py": "def add(a, b):\n    print(a)\n    return 5 if a == 2 else 0\n"})

    assert "Hidden tests did not pass" in result.findings[0]
    assert not any(word in str(result.evidence) for word in ("7001", "unseen"))
    assert project.judge({"calc.py": FIXED}).passed


def test_a_new_test_may_keep_its_file_from_loading(scratch):
    project = Project(scratch, {**CALC, "calc.py": FIXED}).start()
    grown = (
        TESTS.replace("import add", "import add, double")
        + "\ndef test_double():\n    assert double(2) == 4\n"
    )
    point = project.edit({"tests/test_calc.py": grown})
    assert project.keeper.judge_new_tests(project.pins, point).passed
    pins = project.keeper.pin_new_tests(project.pins, point)
    assert pins.expected["tests"].passed == project.pins.expected["tests"].passed


def test_a_command_that_names_the_workspace_runs_on_the_copy(scratch):
    project = Project(scratch)
    project.start(f"cd {project.path} && grep -q + {project.path}/calc.py")
    fixed = project.edit({"calc.py": FIXED})
    project.edit({"calc.py": BROKEN})
    assert project.keeper.judge(project.pins, fixed).passed


LINTER_SETTINGS = {
    "ruff.toml": "line-length = 99\n",
    "pyproject.toml": "[tool.ruff]\nline-length = 99\n",
}


@pytest.mark.parametrize(
    ("run", "files", "is_used"),
    [
        ("true", {}, False),
        ("true mypy", {}, False),
        ("true; true || make test", {"Makefile": "test:\n\ttrue\nlint:\n\truff check\n"}, False),
        ("true || ruff check", {}, True),
        ("true || make test", {"Makefile": "test: style\nstyle:\n\truff check\n"}, True),
        ("true || python check.py", {"check.py": "run(['ruff'])"}, True),
        ("true || tox", {}, True),
        ("true", {"pytest.ini": "[pytest]\naddopts = --ruff\n"}, True),
        ("true", {"tests/test_style.py": "run(['ruff'])"}, True),
    ],
)
def test_a_linters_settings_are_pinned_only_if_a_check_may_run_it(scratch, run, files, is_used):
    project = Project(scratch, {"calc.py": BROKEN, **files}).start(run)
    result = project.judge(LINTER_SETTINGS)
    named = [path for path in LINTER_SETTINGS if path in "".join(result.findings)]
    assert (result.tampering, named) == (is_used, list(LINTER_SETTINGS) if is_used else [])
