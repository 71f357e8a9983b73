import json

import pytest
from support.gates import Project

from nightlatch.model.errors import NightlatchError
from nightlatch.policy.yaml_files import parse_yaml
from nightlatch.scoring import Check, GateSpec, Rung, Status

SCHEMA = {"type": "object", "required": ["total"], "properties": {"total": {"type": "number"}}}


def test_a_schema_is_pinned_and_a_files_rung_is_too_low_to_verify(scratch):
    project = Project(scratch, {"schema.json": json.dumps(SCHEMA)})
    project.start(checks=[{"name": "shape", "file": "out.json", "schema": "schema.json"}])
    for text, words in (
        ("", "missing"),
        ("{", "not valid JSON"),
        ('{"total": NaN}', "NaN"),
        ('{"total": ""}', "$.total"),
    ):
        assert words in project.judge({"out.json": text}).findings[0]
    result = project.judge({"out.json": '\ufeff{"total": 1}\r\n'}, needs=Rung.FILE)
    assert (result.passed, result.evidence[0].rung) == (True, Rung.FILE)
    assert project.judge({}).status is Status.ERROR
    assert project.judge({"schema.json": "{}"}).tampering


def test_a_file_that_a_command_writes_cannot_be_supplied(scratch):
    project = Project(scratch, {"total": "0"})
    project.start(
        checks=[{"name": "out", "run": "grep -q 0 total || cp total out", "file": "out", "contains": "^7$"}]
    )
    assert "missing" in project.judge({"out": "7"}).findings[0]
    assert "nothing that matches" in project.judge({"total": "8"}).findings[0]
    assert project.judge({"total": "7"}).passed


@pytest.mark.parametrize(
    ("rule", "holds"),
    [
        ({"only": "src/"}, True),
        ({"only": "docs/**"}, False),
        ({"never": "*.py"}, False),
        ({"touches": ["src/*.py", "CHANGES.md"]}, False),
        ({"never_adds": "^old"}, True),
        ({"never_adds": r"^\+\+ new"}, False),
        ({"max_lines": 2, "max_files": 1}, True),
        ({"max_lines": 1}, False),
        ({"max_files": 0}, False),
    ],
)
def test_rules_on_the_diff(scratch, rule, holds):
    project = Project(scratch, {"src/a.py": "old\n"}).start(checks=[])
    checks = [Check(name="rule", diff=rule)]
    assert project.judge({"src/a.py": "++ new\n"}, checks=checks, needs=Rung.HISTORY).passed is holds
    assert not project.judge({}, checks=checks).passed  # history does not stand in for a tool


def test_a_pipe_does_not_hide_a_failure(scratch):
    assert not Project(scratch).start("false | tee log").judge({"x": "x"}).passed


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("checks: [{name: a}]", "needs `run`, `file` or `diff`"),
        ("checks: [{name: a, run: x}, {name: a, run: y}]", "Two checks"),
        ("checks: [{name: a, file: ../x}]", "leads out of the workspace"),
        ("checks: [{name: a, file: x, contains: '('}]", "Not a regular expression"),
        ("checks: [{name: a, diff: {}}]", "could never fail"),
        ("checks: [{name: a, run: x}]\nalready_failing: test_a", "writes {report}"),
        ("holdout: hidden", "need a check"),
        ("may_chang: x", "Did you mean 'may_change'"),
    ],
)
def test_mistakes_in_a_task_are_named(text, words):
    with pytest.raises(NightlatchError) as error:
        parse_yaml(text, "task.yaml", GateSpec)
    assert words in str(error.value)
