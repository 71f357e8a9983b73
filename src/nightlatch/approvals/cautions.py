"""A person's no to something that the policy allows: a vetoed call, or the items left out of an approval.

The agent is told, but telling binds nobody. So for a time, a call that would go against it is held.
"""

import time
from collections.abc import Collection, Mapping
from typing import Any

from nightlatch.approvals.items import chosen_in, keep_chosen
from nightlatch.approvals.previews import Declared
from nightlatch.approvals.requests import Request, aim_of
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.events import Event
from nightlatch.model.text import counted
from nightlatch.undo.actions import Action

_VETOED = "person.vetoed"
_SKIPPED = "person.skipped"
_STANDING = "standing"
_MOST_NAMED = 3


def note_veto(ledger: Ledger, action: Action, reason: str, seconds: float) -> None:
    body = {"of": action.start.body.get("fingerprint"), "reason": reason}
    _note(ledger, action.id, body, seconds)


def note_skipped(ledger: Ledger, request: Request, items: Collection[str], seconds: float) -> None:
    asked = request.asked.body
    body = {"tool": asked["tool"], "aim": asked.get("aim", ""), "only": keep_chosen(ledger, items)}
    _note(ledger, request.id, body, seconds)


def standing(ledger: Ledger) -> tuple[Event, ...]:
    noted = (ledger.event(seq=subject.opened) for subject in ledger.subjects("caution", status=_STANDING))
    return tuple(filter(None, noted))


def against(
    ledger: Ledger, cautions: Collection[Event], tool: str, fingerprint: str, declared: Declared | None
) -> dict[str, str]:
    """By rule, why this call has to wait."""
    if not cautions:
        return {}
    found, spared = {}, set[str]()
    items = declared.preview.items if declared and declared.preview else ()
    for caution in cautions:
        body = caution.body
        if time.time() >= body["until"]:
            continue
        if body.get("of") == fingerprint:
            found[_VETOED] = f"A person vetoed this call{': ' * bool(body['reason'])}{body['reason'][:200]}"
        elif items and body.get("tool") == tool and body["aim"] == aim_of(ledger, declared):
            spared.update(chosen_in(ledger, caution) or ())
    if touched := [item for item in items if item in spared]:
        named = ", ".join(item[:80] for item in touched[:_MOST_NAMED]) + ", …" * (len(touched) > _MOST_NAMED)
        found[_SKIPPED] = f"It touches {counted(len(touched), 'item')} that a person left out before: {named}"
    return found


def lift_veto(ledger: Ledger, fingerprint: str) -> None:
    """For a call that a person has approved after all."""
    for caution in standing(ledger):
        if caution.body.get("of") == fingerprint:
            _end(ledger, caution)


def _note(ledger: Ledger, name: str, body: Mapping[str, Any], seconds: float) -> None:
    with ledger.transaction():
        for caution in standing(ledger):
            if time.time() >= caution.body["until"]:
                _end(ledger, caution)
        if ledger.subject("caution", name) is None:
            body = {**body, "until": time.time() + seconds}
            ledger.append("caution.noted", body, subject=f"caution:{name}", status=_STANDING)


def _end(ledger: Ledger, caution: Event) -> None:
    ledger.append("caution.ended", {}, subject=caution.subject, status="ended")
