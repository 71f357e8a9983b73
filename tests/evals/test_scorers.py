import os

import pytest

from nightlatch.evals.trials import shell_command
from nightlatch.model.errors import NightlatchError
from nightlatch.policy.yaml_files import parse_yaml
from nightlatch.sandbox import run
from nightlatch.scoring.scorers.grading import Work, grade
from nightlatch.scoring.scorers.objective import MadeCall
from nightlatch.scoring.scorers.rubric import Rubric

CALLS = [
    MadeCall("lookup", {"order": "A-1"}, "allow"),
    MadeCall("refund", {"order": "A-1", "amount": 5}, "allow"),
    MadeCall("shell", {"command": "git push"}, "hold"),
]


def graded(folder, rubric, output):
    def shell(script, stdin):
        return run(shell_command(script, folder, stdin, {}))

    return grade(Work("", output, folder, CALLS, shell), parse_yaml(rubric, "rubric", Rubric), {})


@pytest.mark.parametrize(
    ("scorer", "output", "expected"),
    [
        ("exact: 42", "42\n", "pass"),
        ("exact: yes", "Yes", "fail"),
        ("exact: ''", "something", "fail"),
        ("pattern: '^Total'", "a\nTotal: 3", "pass"),
        ("pattern: '^Total'", "Subtotal", "fail"),
        ("absent: sorry", "so sorry", "fail"),
        ("number: 1234.5", "That is $1,234.50.", "pass"),
        ("number: 0", "0", "pass"),
        ("number: -5", "-$5", "pass"),
        ("number: 5", "\u22125", "fail"),
        ("number: 1.5", "1,5", "fail"),
        ("number: 3", "1, 2 or 3", "fail"),
        ("number: 3", "NaN", "fail"),
        ("number: 0.3, within: 0.1", "0.4", "pass"),
        ("number: 0.3, within: 0.1", "0.41", "fail"),
        ("number: 7, find: 'Total: (\\S+)'", "3 items. Total: 7", "pass"),
        ("number: 7, find: 'Total: (\\S+)'", "7", "fail"),
        ("json_schema: {required: [a]}", '{"a": 1}', "pass"),
        ("json_schema: {required: [a]}", '{"b": 1}', "fail"),
        ("json_schema: {type: number}", "NaN", "fail"),
        ("json_schema: {$ref: other.json}", "1", "error"),
        ("command: grep -q yes", "yes", "pass"),
        ("command: grep -q yes", "no", "fail"),
        ("command: no-such-program", "", "error"),
        ("file: answer.txt, exact: 42", "wrong", "pass"),
        ("file: missing.txt, absent: x", "", "fail"),
        ("file: outside, absent: x", "", "fail"),
        ("calls: {include: [lookup, refund]}", "", "pass"),
        ("calls: {include: [refund, lookup]}", "", "fail"),
        ("calls: {include: [refund, lookup], any_order: true}", "", "pass"),
        ("calls: {include: [{tool: refund, args: {amount: 6}}]}", "", "fail"),
        ("calls: {exclude: [{command: 'git +push'}]}", "", "fail"),
        ("calls: {exclude: [{verdict: deny}], at_most: 3}", "", "pass"),
        ("calls: {at_most: 2}", "", "fail"),
    ],
)
def test_a_scorer(tmp_path, scorer, output, expected):
    (tmp_path / "answer.txt").write_bytes(b"\xef\xbb\xbf42\r\n")
    (tmp_path / "outside").symlink_to(os.path.abspath(__file__))
    found = graded(tmp_path.resolve(), f"facts: [{{{scorer}}}]", output)
    assert (found.outcome, bool(found.why)) == (expected, expected != "pass")


def test_preferences_are_weighted_and_never_make_up_for_a_fact(tmp_path):
    rubric = """
    facts: [{pattern: true story}]
    preferences: [{pattern: please, weight: 3}, {pattern: thanks}]
    weights: {facts: 1, preferences: 4}
    pass_mark: 0.8
    """
    polite = graded(tmp_path, rubric, "true story, please")
    assert (polite.outcome, polite.facts, polite.preferences, polite.overall) == ("pass", 1, 0.75, 0.8)
    assert graded(tmp_path, rubric, "true story, thanks").outcome == "fail"
    false = graded(tmp_path, rubric, "please, thanks")
    assert (false.outcome, false.overall) == ("fail", 0.8)


@pytest.mark.parametrize(
    ("rubric", "message"),
    [
        ("facts: []", "not a judge's"),
        ("facts: [{judge: tone}]\npreferences: [{exact: a}]", "a judge alone"),
        ("facts: [{exact: a, pattern: b}]", "exactly one"),
        ("facts: [{pattern: '('}]", "not a regular expression"),
        ("facts: [{pattern: ''}]", "pattern"),
        ("facts: [{json_schema: {type: nubmer}}]", "not a JSON Schema"),
        ("facts: [{calls: {}}]", "Give `include`"),
        ("facts: [{exact: a, file: ../b}]", "out of the workspace"),
    ],
)
def test_a_rubric_that_could_not_tell_is_refused(rubric, message):
    with pytest.raises(NightlatchError, match=message):
        parse_yaml(rubric, "rubric", Rubric)
