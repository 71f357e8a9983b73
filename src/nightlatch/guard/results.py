"""Records how an allowed call ended, and what it changed."""

import time
from collections.abc import Callable, Mapping
from itertools import islice
from typing import Any

from nightlatch.guard.copies import copies_made
from nightlatch.guard.downloads import downloaded_texts
from nightlatch.guard.memory import RunMemory
from nightlatch.guard.progress import gist
from nightlatch.ledger.calls import essence, read_verdict
from nightlatch.ledger.ledger import Ledger
from nightlatch.ledger.redaction import redact_text
from nightlatch.model.calls import Call, Outcome
from nightlatch.model.effects import Effect, Kind
from nightlatch.model.events import Event
from nightlatch.model.faults import crash_point
from nightlatch.model.verdicts import Decision
from nightlatch.policy.decide import asks_provenance, output_marks
from nightlatch.policy.schema import Policy
from nightlatch.undo.actions import Status, load_action
from nightlatch.undo.recorder import Recorder

_FURTHEST_BACK = 1000
_ERROR_CHARACTERS = 500


def record_result(
    ledger: Ledger,
    recorder: Callable[[], Recorder],
    policy: Policy,
    call: Call,
    outcome: Outcome,
    answer_id: str,
    *,
    untrusted: bool,
    fingerprint: str = "",
    observed: Mapping[str, Any] | None = None,
    event_id: str = "",
) -> Event:
    """The last three are for a call on another machine, which saw for itself what changed."""
    fingerprint = fingerprint or ledger.fingerprint(*essence(call))
    allowed = ledger.event(id=answer_id) if answer_id else _allowance(ledger, call, fingerprint)
    body: dict[str, Any] = {"call": allowed.id if allowed else None, "ok": outcome.ok}
    if outcome.exit_code is not None:
        body["exit_code"] = outcome.exit_code
    if not outcome.ok:
        body["error"] = redact_text(outcome.output)[-_ERROR_CHARACTERS:]

    subject = status = ""
    action = load_action(ledger, allowed.id) if allowed and allowed.subject else None
    if action and action.status in (Status.OPEN, Status.UNKNOWN):
        body |= recorder().observe(action) if observed is None else observed
        crash_point("gate.before-result")
        ended = Status.DONE if outcome.ok else Status.FAILED
        subject = f"action:{action.id}"
        goes_on = observed is None and recorder().left_running(action, time.time())
        status = Status.BACKGROUND if goes_on else ended

    memory = RunMemory(ledger, call.run)
    compared, is_report = gist(call, outcome)
    output = ledger.fingerprint(compared or "")
    # What a tool of the user's own changes is out of sight, so its success counts as progress.
    has_acted = not is_report and action is not None and not call.acts
    effects: tuple[Effect, ...] = ()
    if allowed and asks_provenance(policy):
        effects = read_verdict(action.start if action else ledger.whole(allowed)).effects
    made_here = action if observed is None else None
    copies = copies_made(call, outcome.output, made_here.start, policy, ledger.workspace) if made_here else ()
    downloads = list(downloaded_texts(effects)) if made_here else []
    with ledger.transaction():
        for path in copies:
            memory.mark_copy(path)
        memory.forget_expected(made_here.start.body.get("copies_to_come", ()) if made_here else ())
        repeats = 0 if has_acted or compared is None else memory.repeats(fingerprint, output) + 1
        body |= {"of": fingerprint, "output": output, "repeats": repeats}
        # New work excuses the same answer to a look, but not the same error: it may be a note on that error.
        if has_acted and memory.is_new(fingerprint):
            body["advances"] = True
        elif not is_report:
            body["is_answer"] = True
        result = ledger.append(
            "result", body, run=call.run, subject=subject, status=status, event_id=event_id
        )
        fetched = any(effect.kind is Kind.FETCH for effect in effects)
        if asks_provenance(policy) and (untrusted or fetched or output_marks(call, policy, effects)[1]):
            for text in (outcome.output, *downloads):
                memory.note_untrusted(text)
    return result


def _allowance(ledger: Ledger, call: Call, fingerprint: str) -> Event | None:
    """The verdict that let the call run. Ids go missing or are reused, and other hooks rewrite arguments."""
    by_id_alone = None
    for event in islice(ledger.events(run=call.run, kind="call", newest_first=True), _FURTHEST_BACK):
        body = event.body
        if (body["verdict"], body["tool"], body.get("call_id", "")) != (Decision.ALLOW, call.tool, call.id):
            continue
        subject = ledger.subject("action", event.id) if event.subject else None
        if subject and subject.status not in (Status.OPEN, Status.UNKNOWN):
            continue
        if body["fingerprint"] == fingerprint:
            return event
        by_id_alone = by_id_alone or (event if call.id else None)
    return by_id_alone
