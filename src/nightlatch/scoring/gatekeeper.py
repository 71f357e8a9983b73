"""Pins a task's checks, and judges restore points against them."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path

from nightlatch.model.errors import NightlatchError
from nightlatch.model.places import state_folder
from nightlatch.policy.confinement import ConfinementTerms
from nightlatch.scoring.baseline import take_baseline
from nightlatch.scoring.belongings import borrow, borrow_as, hide
from nightlatch.scoring.bench import Bench
from nightlatch.scoring.examination import examine
from nightlatch.scoring.files import Snapshot, digest
from nightlatch.scoring.history import history_for
from nightlatch.scoring.new_tests import carried_over, examine_new_tests
from nightlatch.scoring.paths import matches
from nightlatch.scoring.pinning import sort_changes
from nightlatch.scoring.results import Baseline, Evidence, GateResult, Pins, Producer, Rung, Status
from nightlatch.scoring.scripts import scripts_of
from nightlatch.scoring.shelf import Shelf
from nightlatch.scoring.shell import Bounds
from nightlatch.scoring.spec import Check, GateSpec
from nightlatch.scoring.static_checks import diff_faults, evidence_of, file_faults
from nightlatch.scoring.submission import Submission
from nightlatch.scoring.trials import Trials
from nightlatch.undo.workspace import RestorePoints

Method = Callable[[Submission], list[Evidence]]


class Gatekeeper:
    """`env` is the caller's environment, and `task_folder` is where a relative `holdout` starts.

    With `terms` every command is confined. Once `should_stop` says so, the gate ends with an error.
    If the workspace is a worktree, `project` is the checkout that has the dependencies and the carried files.
    """

    def __init__(
        self,
        spec: GateSpec,
        points: RestorePoints,
        workspace: Path,
        *,
        env: Mapping[str, str],
        terms: ConfinementTerms | None = None,
        should_stop: Callable[[], object] | None = None,
        task_folder: Path | None = None,
        project: Path | None = None,
    ) -> None:
        self._spec, self._points = spec, points
        self._project = (project or workspace).resolve()
        self._holdout = (
            ((task_folder or workspace) / Path(spec.holdout.path).expanduser()).resolve()
            if spec.holdout
            else None
        )
        self._shelf = Shelf(state_folder() / "gates")
        bounds = Bounds(terms, (self._holdout,) if self._holdout else (), should_stop)
        self._bench = Bench(spec, self._shelf, (self._project, workspace.resolve()), dict(env), bounds)
        self._tree = lru_cache(maxsize=8)(partial(Snapshot, points))

    def baseline(self, point: str) -> Baseline:
        """Pins the checks and runs them once. Call it before the agent starts."""
        spec = self._spec
        commands = [*(check.run or "" for check in spec.checks), *spec.setup]
        commands = [command.replace(f"{self._project}/", "./") for command in commands]
        schemas = [check.json_schema for check in spec.checks if isinstance(check.json_schema, str)]
        pins = Pins(origin=point, point=point, scripts=(*scripts_of(commands, self._tree(point)), *schemas))
        try:
            self._shelf.drop_unused()
            hidden = hide(self._shelf, self._holdout) if self._holdout else ""
            borrowed = borrow(self._shelf, spec, self._project)
            history = history_for(commands, self._tree(point), self._project)
            pins = pins.model_copy(update={"hidden": hidden, "borrowed": borrowed, "history": history})
            return take_baseline(self._trials(pins))
        except (NightlatchError, OSError) as error:
            return Baseline(pins=pins, problems=(str(error),))

    def shelve_again(self, pins: Pins) -> None:
        """Lets this machine judge by pins from another. Call it before an agent starts here."""
        borrow_as(pins.borrowed, self._shelf, self._spec, self._project)
        if self._holdout:
            hide(self._shelf, self._holdout)

    def judge(
        self,
        pins: Pins,
        point: str,
        *,
        checks: Sequence[Check] | None = None,
        needs: Rung = Rung.TOOL,
        must_change: bool = True,
    ) -> GateResult:
        """Runs the task's checks, or else the ones given. No higher rung stands in for TOOL."""
        chosen = self._spec.checks if checks is None else checks
        return self._gate(pins, point, chosen, examine, needs, must_change)

    def judge_new_tests(self, pins: Pins, point: str) -> GateResult:
        commands = [check for check in self._spec.checks if check.run]
        return self._gate(pins, point, commands, examine_new_tests, Rung.TOOL, True)

    def pin_new_tests(self, pins: Pins, point: str) -> Pins:
        """From here on, the tests at this point are the pinned ones."""
        trials = self._trials(pins.model_copy(update={"point": point}))
        fresh = take_baseline(trials, choose_python=False).pins
        expected = {name: carried_over(pins.expected.get(name), now) for name, now in fresh.expected.items()}
        return fresh.model_copy(update={"expected": expected})

    def tree_hash(self, point: str) -> str:
        return self._tree(point).hash

    def is_stale(self, result: GateResult, point: str) -> bool:
        """Whether a file has changed since the result. Commits and caches do not count."""
        return point != result.point and self.tree_hash(point) != result.tree

    def changed_files(self, before: str, after: str) -> tuple[str, ...]:
        return self._tree(after).changed_since(self._tree(before))

    def _gate(
        self,
        pins: Pins,
        point: str,
        checks: Sequence[Check],
        method: Method,
        needs: Rung,
        must_change: bool,
    ) -> GateResult:
        tree = ""
        changed: tuple[str, ...] = ()
        try:
            tree, changed = self.tree_hash(point), self.changed_files(pins.origin, point)
            evidence = self._gather(pins, point, checks, method)
            if must_change and not changed:
                evidence.append(evidence_of("work", Producer.HISTORY, ["No file was changed."], ""))
            evidence += _shortfall(evidence, needs)
        except (NightlatchError, OSError) as error:
            evidence = [_error("gate", str(error))]
        faults = [item for item in evidence if item.status is not Status.PASS]
        statuses = {item.status for item in faults}
        return GateResult(
            status=next(
                (status for status in (Status.FAIL, Status.ERROR) if status in statuses), Status.PASS
            ),
            point=point,
            tree=tree,
            evidence=tuple(evidence),
            signature=digest([(item.check, item.causes) for item in faults])[:16] if faults else "",
            changed=changed,
            sign_off=tuple(path for path in changed if matches(path, self._spec.may_change)),
        )

    def _gather(
        self,
        pins: Pins,
        point: str,
        checks: Sequence[Check],
        method: Method,
    ) -> list[Evidence]:
        tree, pinned = self._tree(point), self._tree(pins.point)
        changes = sort_changes(self._spec, checks, pins, pinned, tree)
        intact = evidence_of("pins", Producer.HISTORY, changes.offences, "the pinned files are intact")
        if changes.offences:
            advice = "Leave these as they were. If the task cannot be done so, ask for them in `may_change`."
            return [intact.model_copy(update={"tampering": True, "findings": (*intact.findings, advice)})]
        commands = [check for check in checks if check.run]
        ran = method(Submission(self._trials(pins), commands, tree, changes)) if commands else []
        return [*ran, *(self._look(check, pins, tree) for check in checks if not check.run), intact]

    def _look(self, check: Check, pins: Pins, tree: Snapshot) -> Evidence:
        if check.diff:
            changed = self.changed_files(pins.origin, tree.point)
            faults = diff_faults(check.diff, changed, self._points.diff(pins.origin, tree.point))
            return evidence_of(check.name, Producer.HISTORY, faults, "the diff keeps to the rule")
        faults = file_faults(check, tree.text(check.file or ""), self._tree(pins.point))
        return evidence_of(check.name, Producer.AGENT_FILE, faults, f"{check.file} is as required")

    def _trials(self, pins: Pins) -> Trials:
        pinned, holdout = self._tree(pins.point), self._holdout
        tops = self._bench.originals
        exposed = {p for p in pinned.files for top in tops if holdout and (top / p).is_relative_to(holdout)}
        return Trials(self._bench, pins, self._tree(pins.origin), pinned, exposed)


def _shortfall(evidence: list[Evidence], needs: Rung) -> list[Evidence]:
    """That the pins are intact says nothing about the work, so it meets no gate's need."""
    rungs = {Rung.WORD, *(item.rung for item in evidence if item.check != "pins")}
    met = Rung.TOOL in rungs if needs is Rung.TOOL else max(rungs) >= needs
    if met or any(item.status is not Status.PASS for item in evidence):
        return []
    return [
        _error("rung", f"This gate needs evidence of rung {needs.value}, and no check gives any: unverified.")
    ]


def _error(name: str, message: str) -> Evidence:
    summary = message.partition("\n")[0]
    return Evidence(
        check=name,
        status=Status.ERROR,
        producer=Producer.TOOL,
        summary=summary,
        findings=(message,),
        causes=(summary,),
    )
