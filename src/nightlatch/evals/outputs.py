"""The grades of a night's outputs, in the ledger."""

from dataclasses import dataclass

from nightlatch.ledger.ledger import Ledger
from nightlatch.model.errors import NightlatchError
from nightlatch.model.events import Event
from nightlatch.model.people import person
from nightlatch.scoring.scorers.grading import Grade, Outcome

_TOPIC = "output"
_SEEN = "seen"


@dataclass(frozen=True)
class Graded:
    id: str
    rubric: str
    path: str
    run: str
    outcome: Outcome
    detail: str
    overall: float | None
    at: float

    @classmethod
    def of(cls, event: Event) -> "Graded":
        body, name = event.body, event.subject.partition(":")[2]
        outcome = Outcome(event.status)
        return cls(
            name, body["rubric"], body["path"], event.run, outcome, body["detail"], body["overall"], event.at
        )


def record_grade(ledger: Ledger, rubric: str, path: str, run: str, grade: Grade) -> Graded:
    body = {"rubric": rubric, "path": path, "detail": grade.why, "overall": grade.overall}
    subject = f"{_TOPIC}:{ledger.fingerprint(rubric, path)[:10]}"
    return Graded.of(ledger.append("output.graded", body, run=run, subject=subject, status=grade.outcome))


def red_outputs(ledger: Ledger) -> list[Graded]:
    """Those that failed or broke when they were last graded, and that nobody has looked at since."""
    red = (
        subject
        for status in (Outcome.FAIL, Outcome.ERROR)
        for subject in ledger.subjects(_TOPIC, status=status)
    )
    return [
        Graded.of(event) for subject in red if (event := ledger.event(subject=f"{_TOPIC}:{subject.name}"))
    ]


def mark_output_seen(ledger: Ledger, output_id: str) -> None:
    with ledger.transaction():
        if ledger.subject(_TOPIC, output_id) is None:
            raise NightlatchError(f"There is no graded output {output_id}.")
        ledger.append("output.seen", {"by": person()}, subject=f"{_TOPIC}:{output_id}", status=_SEEN)
