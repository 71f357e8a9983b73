"""Tries to make checks fail, by running them on a copy of the workspace whose sources are ruined."""

import os
import tempfile
from collections.abc import Callable, Collection, Sequence
from enum import StrEnum
from pathlib import Path

from nightlatch.guard.gate import Gate
from nightlatch.runs.supervision.protection import choose_protection
from nightlatch.runs.task_file import Orders
from nightlatch.scoring import Baseline, Check, Status, matches
from nightlatch.scoring.files import Snapshot
from nightlatch.scoring.gatekeeper import Gatekeeper
from nightlatch.scoring.paths import is_manifest, is_test
from nightlatch.scoring.static_checks import diff_faults
from nightlatch.undo.workspace import RestorePoints

_SETTINGS = (".*", "*.cfg", "*.ini", "*.toml", "*.config.*", "tsconfig*.json")
_RUBBLE = "}) this file was broken on purpose ({\n"


class Showing(StrEnum):
    FAILS = "fails"
    NEVER_FAILS = "never fails"
    UNKNOWN = "unknown"


def try_to_fail(gate: Gate, orders: Orders, checks: Sequence[Check]) -> dict[str, Showing]:
    """By name. Confined where the machine can, since the checks run code that an agent wrote."""
    policy = gate.policies.in_force().policy
    terms = policy.confinement if choose_protection(policy, None).confined else None
    spec = orders.task.model_copy(update={"holdout": None})
    with tempfile.TemporaryDirectory(prefix="nightlatch-audit-") as folder:
        copy, originals = Path(folder, "copy").resolve(), gate.recorder.points
        tree = Snapshot(originals, originals.take().id)
        tree.export(copy)
        shown = {check.name: _without_running(check, tree.files) for check in checks}
        if not any(check.run for check in checks):
            return shown
        largest = policy.restore_points.max_file_bytes
        points = RestorePoints(Path(folder, "points"), copy, max_file_bytes=largest)
        keeper = Gatekeeper(spec, points, copy, env=os.environ, terms=terms, project=gate.workspace)
        intact = keeper.baseline(points.take().id)
        if intact.broken:
            return shown
        failed = _failed(intact)
        ruins: tuple[Callable[[Path], object], ...] = (lambda path: path.write_text(_RUBBLE), Path.unlink)
        sources = _sources(tree, intact.pins.scripts, spec.pin)
        for ruin in ruins:
            if any(check.run and check.name not in failed for check in checks):
                for name in sources:
                    ruin(copy / name)
                failed |= _failed(keeper.baseline(points.take().id))
    otherwise = Showing.NEVER_FAILS if sources else Showing.UNKNOWN
    return shown | {it.name: Showing.FAILS if it.name in failed else otherwise for it in checks if it.run}


def _sources(tree: Snapshot, scripts: Collection[str], pinned: Collection[str]) -> list[str]:
    """A check that fails because its own tests or settings are broken has shown nothing."""
    return [
        name
        for name, file in tree.files.items()
        if not (file.link or name in scripts or is_test(name) or is_manifest(name))
        and not matches(name, (*_SETTINGS, *pinned))
    ]


def _failed(baseline: Baseline) -> set[str]:
    return {item.check for item in baseline.evidence if item.status is Status.FAIL}


def _without_running(check: Check, files: Collection[str]) -> Showing:
    """A file can always be missing. A rule on the diff meets a change of every file, and of none."""
    if check.diff is None:
        return Showing.UNKNOWN if check.run else Showing.FAILS
    is_capped = check.diff.max_files is not None or check.diff.max_lines is not None
    can_fail = is_capped or diff_faults(check.diff, files, "") or diff_faults(check.diff, (), "")
    return Showing.FAILS if can_fail else Showing.UNKNOWN
