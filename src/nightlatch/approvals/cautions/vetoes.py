"""A call that repeats what a person vetoed, in whole or in part."""

from collections.abc import Mapping
from typing import Any

from nightlatch.approvals.cautions.register import in_short, note
from nightlatch.approvals.cautions.suspect import Suspect
from nightlatch.approvals.likeness import deeds
from nightlatch.approvals.previews import MOST_OUTCOMES
from nightlatch.ledger.calls import read_call
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.effects import Effect, Level
from nightlatch.model.events import Event
from nightlatch.policy.facts import NO_FACTS
from nightlatch.policy.levels import judge
from nightlatch.policy.schema import Policy
from nightlatch.policy.subject import Subject, is_change
from nightlatch.undo.actions import Action

VETOED = "person.vetoed"


def note_veto(ledger: Ledger, action: Action, reason: str, policy: Policy) -> None:
    call = action.start.body
    parts = {*deeds(ledger, call["tool"], _gravest(action, policy)), *call.get("item_marks", ())}
    body = {
        "marks": call.get("marks") or [call.get("fingerprint")],  # an undo has neither
        "loose_marks": call.get("loose_marks", []),
        "deeds": sorted(parts),
        "tables": call.get("table_marks", []),
        "too_many": len(call.get("item_marks", ())) >= MOST_OUTCOMES,
        "unread": call.get("unread", ""),
        "in_worktree": call.get("in_worktree", False),
        "reason": in_short(reason),
    }
    note(ledger, action.id, body, policy.approvals.veto_seconds)


def _gravest(action: Action, policy: Policy) -> list[Effect]:
    """The changes that made it L2, and not the harmless ones that came with them."""
    subject = Subject(read_call(action.start.body, action.run), NO_FACTS)
    levels = {it: judge(subject, it, policy).effect.level for it in action.effects if is_change(it)}
    least = min(max(levels.values(), default=Level.L2), Level.L2)
    return [effect for effect, level in levels.items() if level >= least]


def for_the_call(veto: Event) -> str:
    return f"A person vetoed this call{_reason(veto)}"


def for_its_like(veto: Event, suspect: Suspect) -> str:
    """Why a call that is not the vetoed one goes against the veto all the same, if it does."""
    how = _how_it_repeats(veto, suspect)
    return how and f"{how} a change of action {_action(veto)}, which a person vetoed{_reason(veto)}"


def _how_it_repeats(veto: Event, suspect: Suspect) -> str:
    if not suspect.marks.isdisjoint(veto.body["deeds"]):
        return "It repeats"
    if not suspect.loose_marks.isdisjoint(veto.body.get("loose_marks", ())):
        return "In another spelling, it may repeat"
    if suspect.attempt.may_be_aimed_like(veto.body) and _has_same_arguments(veto, suspect):
        return "With settings that cannot be compared, it may repeat"
    if _cannot_be_compared(veto.body, suspect):
        return "With too many changes to compare, it may repeat"
    return ""


def _has_same_arguments(veto: Event, suspect: Suspect) -> bool:
    vetoed = suspect.ledger.event(id=_action(veto))
    return vetoed is not None and vetoed.body.get("fingerprint") == suspect.attempt.fingerprint


def _cannot_be_compared(veto: Mapping[str, Any], suspect: Suspect) -> bool:
    ledger, attempt = suspect.ledger, suspect.attempt
    is_cut_short = veto.get("too_many") or attempt.has_too_many_changes
    return is_cut_short and not set(veto.get("tables", ())).isdisjoint(attempt.table_marks(ledger))


def _action(veto: Event) -> str:
    return veto.subject.partition(":")[2]


def _reason(veto: Event) -> str:
    return f": {reason}" if (reason := veto.body["reason"]) else ""
