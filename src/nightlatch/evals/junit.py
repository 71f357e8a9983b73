"""An evaluation as JUnit XML."""

import re
from pathlib import Path

from junitparser import Error, Failure, JUnitXml, TestCase, TestSuite

from nightlatch.evals.results import Result
from nightlatch.scoring.scorers.grading import Outcome

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def write_junit(path: Path, results: list[Result]) -> None:
    suite = TestSuite("nightlatch")
    suite.add_testcases([_test_case(result) for result in results])
    report = JUnitXml()
    report.add_testsuite(suite)
    report.update_statistics()  # type: ignore[no-untyped-call]
    path.parent.mkdir(parents=True, exist_ok=True)
    report.write(str(path))


def write_junit_error(path: Path, problem: str) -> None:
    write_junit(path, [Result("suite", "unreadable", Outcome.ERROR, problem)])


def _test_case(result: Result) -> TestCase:
    case = TestCase(_writable(result.name), f"nightlatch.{result.kind}", round(result.seconds, 4))
    if result.outcome is not Outcome.PASS:
        problem = (Failure if result.outcome is Outcome.FAIL else Error)(_writable(result.detail))
        problem.text = _writable("\n".join(filter(None, (result.detail, result.worse, result.why))))
        case.result = [problem]
    return case


def _writable(text: str) -> str:
    return _NOT_XML.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
