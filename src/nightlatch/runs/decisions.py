"""What a person does to a task. Each is one event; the files follow when the task next runs."""

from nightlatch.ledger.ledger import Ledger
from nightlatch.model.errors import NightlatchError, Refusal
from nightlatch.model.people import person
from nightlatch.policy.yaml_files import suggest
from nightlatch.runs.journal import Journal
from nightlatch.runs.moves import KINDS, Answered, Called, Need


class OpenCall:
    """A call for a person, about to be closed."""

    def __init__(self, ledger: Ledger, name: str) -> None:
        event = ledger.event(id=name)
        if event is None or event.kind != KINDS[Called]:
            raise NightlatchError(
                f"No task has called for a person as {name}. `nightlatch review` lists them."
            )
        self.journal = Journal(ledger, event.run)
        self.need = Need(event.body["need"])
        self._id = name
        if all(call.call != name for call in self.journal.state.calls):
            raise Refusal(f"Call {name} is already closed.")

    def approve(self) -> None:
        """Resumes, says yes, widens the scope, or releases."""
        self._close(yes=True, text="Yes." if self.need is Need.QUESTION else "")

    def reject(self, reason: str) -> None:
        """Aborts, says no, keeps the work out of the task, or declines the release."""
        self._close(yes=False, text=f"No. {reason}" if self.need is Need.QUESTION else reason)

    def answer(self, text: str) -> None:
        if self.need is not Need.QUESTION:
            raise NightlatchError(
                f"{self._id} is not a question. `nightlatch show {self._id}` lists the choices."
            )
        self._close(yes=True, text=said(text))

    def redirect(self, text: str, phase: str = "") -> None:
        if self.need not in (Need.PAUSED, Need.RELEASE):
            raise NightlatchError("Only a task that is paused, or waits for its release, can be redirected.")
        state = self.journal.state
        reached = [
            name for name in state.phases[: len(state.passed) + 1] if state.course.stage(name).has_agent
        ]
        if phase and phase not in reached:
            raise NightlatchError(f"It can go back to {', '.join(reached)}.{suggest(phase, reached)}")
        self._close(yes=True, text=said(text), back_to=phase or reached[-1])

    def _close(self, *, yes: bool, text: str, back_to: str = "") -> None:
        self.journal.record(Answered(self._id, person(), yes, text, back_to))


def said(text: str) -> str:
    if not text.strip():
        raise NightlatchError("The text is empty, and the agent would learn nothing from it.")
    return text.strip()
