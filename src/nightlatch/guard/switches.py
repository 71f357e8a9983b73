"""What a person can throw at any moment: the stop button, a run's own stop, and a freeze on writes."""

from dataclasses import dataclass

from nightlatch.ledger.chain import Chain
from nightlatch.ledger.ledger import EVERYWHERE, Ledger
from nightlatch.model.people import person

_ON = "on"
_OFF = "off"


@dataclass(frozen=True)
class Switch:
    ledger: Ledger
    topic: str
    name: str
    run: str = ""

    def reason(self) -> str:
        """Why it is on. Empty when it is off."""
        latest = self.ledger.event(subject=f"{self.topic}:{self.name}")
        return latest.body["reason"] if latest and latest.status == _ON else ""

    def turn_on(self, reason: str) -> None:
        self._set(_ON, {"reason": reason or "no reason given"})

    def turn_off(self) -> bool:
        """Returns whether it was on."""
        with self.ledger.transaction():
            if was_on := bool(self.reason()):
                self._set(_OFF, {})
        return was_on

    def _set(self, status: str, body: dict[str, str]) -> None:
        subject = f"{self.topic}:{self.name}"
        self.ledger.append(
            f"{self.topic}.{status}", {"by": person(), **body}, run=self.run, subject=subject, status=status
        )


def stop_button(chain: Chain) -> Switch:
    """One for every workspace that shares the state folder."""
    return Switch(Ledger(chain, EVERYWHERE), "stop", "all")


def run_stop(ledger: Ledger, run: str) -> Switch:
    return Switch(ledger, "stop", run, run)


def why_stopped(ledger: Ledger, run: str) -> str:
    """Empty if its calls may go on."""
    if reason := stop_button(ledger.chain).reason():
        return reason
    reason = run_stop(ledger, run).reason()
    return reason and f"{reason} (only for the run `{run}`)"


def freeze(ledger: Ledger) -> Switch:
    return Switch(ledger, "freeze", "writes")


def stopped_runs(ledger: Ledger) -> list[str]:
    return [subject.name for subject in ledger.subjects("stop", status=_ON)]
