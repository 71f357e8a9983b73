"""Runs a gate's commands on one layout of the files, and records what each of them did."""

import secrets
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from nightlatch.scoring.belongings import hidden_place
from nightlatch.scoring.bench import Bench
from nightlatch.scoring.canary import Planted, doom_script, plant
from nightlatch.scoring.files import Snapshot, duplicate, vacate
from nightlatch.scoring.history import commit_copy
from nightlatch.scoring.paths import is_test
from nightlatch.scoring.reports import Case, Summary, read_report, read_summary
from nightlatch.scoring.results import Pins
from nightlatch.scoring.shell import Ran, Shell
from nightlatch.scoring.spec import REPORT, Check


@dataclass(frozen=True)
class Trial:
    check: Check
    ran: Ran
    cases: tuple[Case, ...] | None
    summary: Summary
    produced: str
    """The text of the check's `file`, after the command."""
    planted: Planted

    @property
    def tests(self) -> list[Case]:
        return [case for case in self.cases or () if not case.is_file]


@dataclass(frozen=True)
class Layout:
    tree: Snapshot
    as_pinned: Sequence[str] = ()
    """The paths to put back as they were pinned."""
    hidden: bool = False
    canary: bool = False
    doom: Collection[str] | None = None
    """The real tests that are made to fail along with the canary. None means all."""
    doom_scripts: Collection[str] = ()


@dataclass(frozen=True)
class Trials:
    bench: Bench
    pins: Pins
    origin: Snapshot
    pinned: Snapshot
    exposed: Collection[str]
    """Hidden tests that lie in the workspace, which are left out so that they run only as hidden tests."""

    def run(self, checks: Sequence[Check], layout: Layout) -> dict[str, Trial]:
        """The checks share one copy, in order, so that one can build what the next one tests."""
        if not checks:
            return {}
        with self.bench.copy_of(layout.tree, self.origin, self.pins) as shell:
            for path in layout.as_pinned:
                self.pinned.restore(path, shell.folder)
            for path in self.exposed:
                vacate(shell.folder, path)
            hidden = self.hidden_files() if layout.hidden else {}
            for path, source in hidden.items():
                duplicate(source, vacate(shell.folder, path))
            tests = sorted({*filter(is_test, layout.tree.files), *hidden})
            planted = plant(shell.folder, tests, layout.doom) if layout.canary else Planted()
            for path in layout.doom_scripts:
                doom_script(shell.folder, path)
            if self.pins.history:
                commit_copy(shell.folder, layout.tree.files | self.pinned.files, self.pins.history)
            return {check.name: self._try(check, shell, planted) for check in checks}

    def hidden_files(self) -> dict[str, Path]:
        holdout = self.bench.spec.holdout
        if not (holdout and self.pins.hidden):
            return {}
        bundle, taken = self.bench.shelf.get(self.pins.hidden), self.pinned.files.keys() - self.exposed
        return {hidden_place(part, holdout.into, taken): bundle.folder / part for part in bundle.parts}

    def _try(self, check: Check, shell: Shell, planted: Planted) -> Trial:
        report = shell.folder.parent / f"{secrets.token_hex(8)}.xml"
        if check.file:
            vacate(shell.folder, check.file)
        command = check.run or ""
        for spelling in (f'"{REPORT}"', f"'{REPORT}'", REPORT):
            command = command.replace(spelling, shlex.quote(str(report)))
        ran = shell.run(command, check.timeout, services=self.bench.spec.services)
        cases = read_report(report, shell.folder) if check.has_report else None
        file = shell.folder / (check.file or "")
        is_own = file.is_file() and file.resolve().is_relative_to(shell.folder)
        produced = file.read_text("utf-8-sig", errors="replace") if is_own else ""
        return Trial(check, ran, cases, read_summary(ran.output), produced, planted)
