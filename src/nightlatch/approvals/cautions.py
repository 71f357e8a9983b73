"""A person's no to something that the policy allows: a vetoed call, or the items left out of an approval.

The agent is told, but telling binds nobody. So for a time, a call that would go against it is held.
"""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from nightlatch.approvals.items import chosen_in, keep_chosen
from nightlatch.approvals.previews import Declared
from nightlatch.approvals.requests import Request, aim_of
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.calls import SHELL
from nightlatch.model.effects import Effect
from nightlatch.model.events import Event
from nightlatch.model.text import counted
from nightlatch.policy.subject import is_change
from nightlatch.undo.actions import Action

_VETOED = "person.vetoed"
_SKIPPED = "person.skipped"
_STANDING = "standing"
_MOST_NAMED = 3
_MOST_DEEDS = 50


class Attempt(NamedTuple):
    """What is compared of a call."""

    tool: str
    fingerprint: str
    effects: Sequence[Effect]
    declared: Declared | None


def note_veto(ledger: Ledger, action: Action, reason: str, seconds: float) -> None:
    changes = [effect for effect in action.effects if is_change(effect)]
    highest = max((effect.level for effect in changes), default=None)
    gravest = [effect for effect in changes if effect.level is highest]
    deeds = sorted(_deeds(ledger, action.start.body["tool"], gravest))[:_MOST_DEEDS]
    body = {"of": action.start.body.get("fingerprint"), "deeds": deeds, "reason": reason[:200]}
    _note(ledger, action.id, body | {"row_change": action.start.body.get("row_change")}, seconds)


def row_change(ledger: Ledger, declared: Declared | None) -> str:
    """Empty for a call that changes no rows."""
    if declared is None or not declared.outcome:
        return ""
    return ledger.fingerprint(aim_of(ledger, declared), declared.outcome)


def note_skipped(ledger: Ledger, request: Request, items: Collection[str], seconds: float) -> None:
    asked = request.asked.body
    body = {"tool": asked["tool"], "aim": asked.get("aim", ""), "only": keep_chosen(ledger, items)}
    _note(ledger, request.id, body, seconds)


def standing(ledger: Ledger) -> tuple[Event, ...]:
    noted = (ledger.event(seq=subject.opened) for subject in ledger.subjects("caution", status=_STANDING))
    return tuple(filter(None, noted))


def against(
    ledger: Ledger, cautions: Iterable[Event], attempt: Attempt, only: Sequence[str] | None
) -> dict[str, str]:
    """By rule, why the call has to wait. `only` is the items that it would be kept to."""
    found, spared, declared = {}, set[str](), attempt.declared
    listed = declared.preview.items if declared and declared.preview else ()
    items = (*(listed if only is None else only), *(declared.cascades if declared else ()))
    for caution in cautions:
        body = caution.body
        if time.time() >= body["until"]:
            continue
        if _vetoes(ledger, caution, attempt):
            found[_VETOED] = f"A person vetoed this call{': ' * bool(body['reason'])}{body['reason']}"
        elif items and body.get("tool") == attempt.tool and body["aim"] == aim_of(ledger, declared):
            spared.update(chosen_in(ledger, caution) or ())
    if touched := [item for item in items if item in spared]:
        named = ", ".join(item[:80] for item in touched[:_MOST_NAMED]) + ", …" * (len(touched) > _MOST_NAMED)
        found[_SKIPPED] = f"It touches {counted(len(touched), 'item')} that a person left out before: {named}"
    return found


def lift_veto(ledger: Ledger, attempt: Attempt) -> None:
    """For a call that a person has approved after all."""
    for caution in standing(ledger):
        if _vetoes(ledger, caution, attempt):
            _end(ledger, caution)


def _vetoes(ledger: Ledger, caution: Event, attempt: Attempt) -> bool:
    deeds = set(caution.body.get("deeds", ()))
    return (
        caution.body.get("of") == attempt.fingerprint
        or caution.body.get("row_change") == row_change(ledger, attempt.declared)
        or (bool(deeds) and deeds <= _deeds(ledger, attempt.tool, attempt.effects))
    )


def _deeds(ledger: Ledger, tool: str, effects: Iterable[Effect]) -> set[str]:
    """An agent seldom types a command the same way twice, so that is known by what it does."""
    if tool != SHELL:
        return set()
    return {ledger.fingerprint(it.summary, it.target, it.argv, it.cwd) for it in effects}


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
