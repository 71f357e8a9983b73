"""The judges of a workspace. A calibration is kept beside its judge, so that a fresh clone can use it."""

from pathlib import Path

from pydantic import ValidationError

from nightlatch.evals.store import FOLDER, write_whole
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.errors import NightlatchError
from nightlatch.model.people import person
from nightlatch.policy.yaml_files import parse_yaml, read_text
from nightlatch.scoring.scorers.calibration import CalibratedJudge, Calibration, calibrate
from nightlatch.scoring.scorers.judge import JudgeFile


class Judges:
    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self._folder = workspace / FOLDER / "judges"

    def names(self) -> list[str]:
        return sorted(path.stem for path in self._folder.glob("*.yaml"))

    def read(self, name: str) -> JudgeFile:
        source = f"{FOLDER}/judges/{name}.yaml"
        if name not in self.names():
            raise NightlatchError(f"There is no judge called {name!r}. Describe it in {source}.")
        return parse_yaml(read_text(self._workspace / source), source, JudgeFile)

    def calibrated(self, name: str) -> CalibratedJudge:
        judge, advice = self.read(name), f"Run `nightlatch calibrate {name}`."
        try:
            calibration = Calibration.model_validate_json(read_text(self._record(name)))
        except (NightlatchError, ValidationError):
            raise NightlatchError(f"The judge {name} has not been calibrated. {advice}") from None
        try:
            return CalibratedJudge(judge, self._workspace, calibration)
        except NightlatchError as error:
            raise NightlatchError(f"The judge {name} does not count. {error} {advice}") from None

    def calibrate(self, name: str, ledger: Ledger) -> tuple[Calibration, str]:
        """Also returns why the judge is refused, if it is. A refusal replaces an earlier acceptance."""
        judge = self.read(name)
        try:
            calibration = calibrate(judge, self._workspace)
        except NightlatchError as error:
            raise NightlatchError(f"{name} could not be calibrated: {error}") from None
        objection = calibration.objection(judge)
        write_whole(self._record(name), calibration.model_dump_json(indent=2) + "\n")
        body = {"by": person(), **calibration.model_dump(mode="json"), "objection": objection}
        ledger.append(
            "judge.calibrated", body, subject=f"judge:{name}", status="refused" if objection else "counts"
        )
        return calibration, objection

    def _record(self, name: str) -> Path:
        return self._folder / f"{name}.calibration.json"
