"""A call that touches items which a person left out of an approval."""

from collections.abc import Collection, Iterable, Sequence

from nightlatch.approvals.cautions.register import note
from nightlatch.approvals.items import changing, chosen_in, keep_chosen, spared
from nightlatch.approvals.likeness import Attempt
from nightlatch.approvals.previews import Declared
from nightlatch.approvals.requests import Request, Stage
from nightlatch.ledger.askers import Asker
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.effects import Kind
from nightlatch.model.events import Event
from nightlatch.model.text import counted
from nightlatch.policy.schema import Policy

SKIPPED = "person.skipped"
_MOST_NAMED = 3


def note_skipped(request: Request, attempt: Attempt, only: Collection[str] | None, policy: Policy) -> None:
    """At each person's yes, and again when it runs."""
    ledger, skipped = request.ledger, spared(attempt.declared, only)
    if not skipped and ledger.subject("caution", request.id) is None:
        return
    body = {
        "tool": attempt.call.tool,
        "aim": attempt.aim(ledger),
        "unread": attempt.unread,
        "in_worktree": attempt.is_in_worktree,
        "only": keep_chosen(ledger, skipped),
        "has_run": request.reloaded().stage not in (Stage.APPROVED, Stage.PENDING),
    }
    note(ledger, request.id, body, policy.approvals.no_seconds)


def for_its_items(
    ledger: Ledger,
    skips: Iterable[Event],
    attempt: Attempt,
    asker: Asker,
    only: Sequence[str] | None,
    for_person: bool,
) -> str:
    declared = attempt.declared
    items, is_unlisted = changing(declared, only), bool(declared and declared.unlisted)
    if not (items or is_unlisted):
        return ""
    sparing = (skip for skip in skips if _spares(ledger, skip, attempt, asker, for_person))
    skipped = {item for skip in sparing for item in chosen_in(ledger, skip) or ()}
    at_risk = _within_reach(declared, skipped) if declared and is_unlisted else items
    touched = [item for item in at_risk if item in skipped]
    if not touched:
        return ""
    named = ", ".join(item[:80] for item in touched[:_MOST_NAMED]) + ", …" * (len(touched) > _MOST_NAMED)
    it_does = "What it changes cannot be listed, so it may touch" if is_unlisted else "It touches"
    return f"{it_does} {counted(len(touched), 'item')} that a person left out before: {named}"


def _within_reach(declared: Declared, items: Iterable[str]) -> list[str]:
    beginnings = tuple(f"{table} " for table in declared.tables) or ""
    return sorted(item for item in items if item.startswith(beginnings))


def _spares(ledger: Ledger, skip: Event, attempt: Attempt, asker: Asker, for_person: bool) -> bool:
    """A row is the same to every SQL tool, whatever its name."""
    is_same_place = skip.body["aim"] == attempt.aim(ledger)
    is_in_doubt = not skip.body["aim"] or attempt.may_be_aimed_like(skip.body)
    is_same_tool = skip.body["tool"] == attempt.call.tool and (is_same_place or is_in_doubt)
    if not (is_same_tool or (_is_sql(attempt) and is_same_place)):
        return False
    subjects = [] if skip.body["has_run"] else ledger.requests_for(attempt.fingerprint)
    requests = (Request.load(ledger, subject) for subject in subjects)
    own = (it for it in requests if it.is_for(attempt.call, asker) and it.is_aimed_like(attempt.declared))
    return not any(_is_exempt(it, skip, for_person) for it in own)


def _is_sql(attempt: Attempt) -> bool:
    has_database = attempt.declared and attempt.declared.aim
    return bool(has_database) and any(effect.kind is Kind.DATA for effect in attempt.effects)


def _is_exempt(request: Request, skip: Event, for_person: bool) -> bool:
    """Until the approved call runs, a person can decide one that waited beside it on the card that it had."""
    approval, is_own = request.latest("request.approved"), skip.subject == f"caution:{request.id}"
    waited_beside = request.asked.seq < skip.seq
    if request.stage is Stage.PENDING:
        return (for_person and (is_own or waited_beside)) or (is_own and approval is not None)
    is_later_word = waited_beside and approval is not None and approval.seq > skip.seq
    return request.stage is Stage.APPROVED and (is_own or is_later_word)
