"""What a test runner says that it did: its JUnit report, or else the summary that it prints."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree.ElementTree import ParseError

from junitparser import JUnitXml, JUnitXmlError, Skipped, TestCase

from nightlatch.scoring.files import walk
from nightlatch.scoring.paths import JAVASCRIPT

MAX_REPORT_BYTES = 64 * 1024 * 1024

# For each runner: the line that only it prints, and where it counts its tests and its skips.
_SUMMARIES = {
    "pytest": (
        r"^=* ?(?:no tests ran|\d+ (?:passed|failed|errors?|skipped|deselected|x\w+)\b.*) in [\d.]+s.*",
        r"(\d+) (?:passed|failed|skipped|xfailed|xpassed)",
        r"(\d+) (?:skipped|xfailed)",
    ),
    "unittest": (r"^Ran \d+ tests? in .*\s+.*", r"Ran (\d+)", r"(?:skipped|expected failures)=(\d+)"),
    "node --test": (r"^\S tests \d+\n(?:\S \w+ \d+\n)+", r"tests (\d+)", r"(?:skipped|todo) (\d+)"),
    "jest": (r"^Tests: .*\d+ total", r"(\d+) total", r"(\d+) (?:skipped|todo)"),
    "vitest": (r"^ +Tests  .*", r"\((\d+)\)", r"(\d+) (?:skipped|todo)"),
    "mocha": (r"^ +\d+ passing.*(?:\n +\d+ \w+ing)*", r"(\d+) \w+ing", r"(\d+) pending"),
}
_FAILURES = r"(\d+) (?:failed|failing)|(?:\bfail |(?:\(|, )(?:failures|errors)=)(\d+)"


@dataclass(frozen=True, slots=True)
class Case:
    group: str
    name: str
    outcome: Literal["passed", "failed", "skipped"]
    message: str
    is_file: bool
    """Runners report a file as a test when they found no tests in it, or could not load it."""

    @property
    def id(self) -> str:
        return f"{self.group}::{self.name}" if self.group else self.name


class Summary(NamedTuple):
    runner: str = ""
    total: int = 0
    skipped: int = 0
    failed: int = 0
    """In the last summary: a test may print one of a run of its own."""


def read_report(path: Path, copy: Path) -> tuple[Case, ...] | None:
    """The cases of a report, or of a folder of reports. None if there is no sound one."""
    files = [file for file in walk(path) if not file.is_symlink() and file.suffix == ".xml"]
    if not files or sum(file.stat().st_size for file in files) > MAX_REPORT_BYTES:
        return None
    try:
        roots = [JUnitXml.fromfile(str(file)) for file in files]
    except (ParseError, SyntaxError, JUnitXmlError, ValueError, LookupError):
        return None
    # node --test puts cases directly under <testsuites>, where iterating over suites would miss them.
    elements = (element for root in roots for element in root._elem.iter("testcase"))
    return tuple(_case(TestCase.fromelem(element), copy) for element in elements)  # type: ignore[no-untyped-call]


def read_summary(output: str) -> Summary:
    for runner, (line, *counters) in _SUMMARIES.items():
        if found := re.findall(line, output, re.MULTILINE):
            total, skipped = (_count(counter, "\n".join(found)) for counter in counters)
            return Summary(runner, total, skipped, _count(_FAILURES, found[-1]))
    return Summary()


def _count(pattern: str, text: str) -> int:
    return sum(int(match[match.lastindex or 0]) for match in re.finditer(pattern, text))


def _case(case: TestCase, copy: Path) -> Case:
    group, name = ((text or "").replace(f"{copy}/", "").strip() for text in (case.classname, case.name))
    faults = [result for result in case.result if not isinstance(result, Skipped)]
    is_todo = any(result.type == "todo" for result in case.result)
    message = next((result.message or result.text or "" for result in faults or case.result), "")
    is_file = message.startswith("collection ") or (
        name.endswith(JAVASCRIPT) and (copy / name[:200]).is_file()
    )
    if faults and not is_todo:
        return Case(group, name, "failed", message, is_file)
    return Case(group, name, "skipped" if case.result else "passed", message, is_file)
