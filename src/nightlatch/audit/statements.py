"""What only a person can vouch for: a review of the policy, a retrospective, a risk that remains."""

import time

from nightlatch.audit.items import FRESH_DAYS, FRESH_SECONDS, Mark, mark
from nightlatch.guard.gate import Gate
from nightlatch.ledger.ledger import Ledger, new_id
from nightlatch.model.errors import NightlatchError
from nightlatch.model.people import person
from nightlatch.policy.values import DAY

_REVIEW = "audit:policy-review"
_RETROSPECTIVE = "audit:retrospective"
_RISK = "risk"


def said(text: str) -> str:
    if not text.strip():
        raise NightlatchError("The text is empty. Say it in a sentence that will make sense in a month.")
    return text.strip()


def note_review(gate: Gate) -> str:
    version = gate.policies.in_force().version
    body = {"version": 1, "by": person(), "policy": version}
    gate.ledger.append("policy.reviewed", body, subject=_REVIEW, status="reviewed")
    return version


def policy_review(gate: Gate) -> Mark:
    """Adopting an edit shows only what changed, so only the first adoption counts as a review."""
    gate.policies.in_force()
    review, adopted = gate.ledger.event(subject=_REVIEW), gate.ledger.subject("policy", "adopted")
    age = time.time() - max(review.at if review else 0, adopted.opened_at if adopted else 0)
    stale = [f"Nobody has reviewed the policy for {int(age // DAY)} days."] if age > FRESH_SECONDS else []
    advice = "Read `nightlatch policy show`, then: nightlatch audit policy-reviewed"
    return mark(
        f"The next review is due in {FRESH_DAYS - int(age // DAY)} days.", doubts=stale, advice=advice
    )


def note_retrospective(ledger: Ledger, text: str) -> None:
    body = {"version": 1, "by": person(), "text": said(text), "runs": _since_retrospective(ledger)}
    ledger.append("retrospective.written", body, subject=_RETROSPECTIVE, status="written")


def retrospectives(gate: Gate) -> Mark:
    count, every = len(_since_retrospective(gate.ledger)), gate.policies.in_force().policy.retrospective_every
    owed = [f"A retrospective is owed: {count} tasks have ended without one."] if count >= every else []
    advice = "nightlatch audit retro 'What went wrong, and what changes now.'"
    return mark(f"None is owed: {count} of {every} tasks have ended.", doubts=owed, advice=advice)


def _since_retrospective(ledger: Ledger) -> list[str]:
    last = ledger.event(subject=_RETROSPECTIVE)
    after = last.seq if last else 0
    if not (tasks := ledger.subjects("task", after=after)):
        return []
    from nightlatch.runs.moves import KINDS, Aborted, Verified  # slow to load, and every review comes here

    endings = (
        event
        for task in tasks
        for move in (Verified, Aborted)
        for event in ledger.events(run=task.name, kind=KINDS[move], after=after)
    )
    return sorted({event.run for event in endings})


def register_risk(ledger: Ledger, text: str) -> str:
    name, body = new_id(), {"version": 1, "by": person(), "text": said(text)}
    ledger.append("risk.registered", body, subject=f"{_RISK}:{name}", status="open", event_id=name)
    return name


def close_risk(ledger: Ledger, name: str, reason: str) -> None:
    with ledger.transaction():
        if not ledger.subjects(_RISK, name=name, status="open"):
            raise NightlatchError(f"There is no open risk {name}. `nightlatch audit` lists them.")
        body = {"version": 1, "by": person(), "reason": said(reason)}
        ledger.append("risk.closed", body, subject=f"{_RISK}:{name}", status="closed")


def residual_risks(gate: Gate) -> Mark:
    events = (gate.ledger.event(seq=risk.opened) for risk in gate.ledger.subjects(_RISK, status="open"))
    risks = [f"{event.id}: {event.body['text']} ({event.body['by']})" for event in events if event]
    return mark("None is registered.", doubts=risks, advice="nightlatch audit close-risk ID --reason TEXT")
