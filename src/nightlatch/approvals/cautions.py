"""A person's no to something that the policy allows: a call that was vetoed or refused, or items left out.

The agent is told, but telling binds nobody. So for a time, a call that would go against it is held.
"""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache, partial
from typing import Any

from nightlatch.approvals.items import changing, chosen_in, keep_chosen, spared
from nightlatch.approvals.likeness import Attempt, deeds
from nightlatch.approvals.previews import MOST_OUTCOMES, Declared
from nightlatch.approvals.requests import Request, Stage, get_request
from nightlatch.ledger.askers import Asker
from nightlatch.ledger.calls import read_call
from nightlatch.ledger.ledger import Ledger
from nightlatch.ledger.redaction import redact_text
from nightlatch.model.calls import SHELL
from nightlatch.model.effects import Effect, Kind, Level
from nightlatch.model.events import Event
from nightlatch.model.text import counted
from nightlatch.policy.facts import NO_FACTS
from nightlatch.policy.levels import judge
from nightlatch.policy.schema import Policy
from nightlatch.policy.subject import Subject, is_change
from nightlatch.undo.actions import Action

VETOED = "person.vetoed"
REFUSED = "person.refused"
_SKIPPED = "person.skipped"
_STANDING = "standing"
_MOST_NAMED = 3
_MOST_EARLIER = 10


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
        "reason": _in_short(reason),
    }
    _note(ledger, action.id, body, policy.approvals.veto_seconds)


def _in_short(reason: str) -> str:
    """Redacted first, since a secret that is cut off no longer looks like one."""
    return redact_text(reason)[:200]


def _gravest(action: Action, policy: Policy) -> list[Effect]:
    """The changes that made it L2, and not the harmless ones that came with them."""
    subject = Subject(read_call(action.start.body, action.run), NO_FACTS)
    levels = {it: judge(subject, it, policy).effect.level for it in action.effects if is_change(it)}
    least = min(max(levels.values(), default=Level.L2), Level.L2)
    return [effect for effect, level in levels.items() if level >= least]


def note_refusal(request: Request, attempt: Attempt, reason: str, seconds: float) -> None:
    ledger = request.ledger
    if attempt.call.tool == SHELL:
        mark = attempt.command_mark(ledger)
    else:  # this very call, and not what an edit makes of it
        mark = next(iter(attempt.marks(ledger)), attempt.fingerprint)
    earlier = [it.id for it in refused_as(ledger, standing(ledger), attempt)][:_MOST_EARLIER]
    body = {
        "marks": [mark],
        "loose_marks": [] if request.latest("request.edited") else attempt.loose_marks(ledger),
        "deeds": [],
        "reason": _in_short(reason),
        "refused": request.id,
        "earlier": earlier,
        "in_worktree": attempt.is_in_worktree,
    }
    _note(ledger, f"no-{request.id}", body, seconds)


def refused_as(ledger: Ledger, cautions: Iterable[Event], attempt: Attempt) -> list[Request]:
    """The requests in which a person said no to this call, while that or a no to its repeat stands."""
    known_by, loosely, now = _known_by(ledger, attempt), set(attempt.loose_marks(ledger)), time.time()
    noes = (it.body for it in cautions if "refused" in it.body and now < it.body["until"])
    names = (
        name
        for no in noes
        if not known_by.isdisjoint(no["marks"]) or _may_repeat(ledger, no, attempt, loosely)
        for name in (*no.get("earlier", ()), no["refused"])
    )
    return [get_request(ledger, name) for name in dict.fromkeys(names)]


def note_skipped(request: Request, attempt: Attempt, only: Collection[str] | None, seconds: float) -> None:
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
    _note(ledger, request.id, body, seconds)


def standing(ledger: Ledger) -> tuple[Event, ...]:
    noted = (ledger.event(seq=subject.latest) for subject in ledger.subjects("caution", status=_STANDING))
    return tuple(filter(None, noted))


def against(
    ledger: Ledger,
    cautions: Iterable[Event],
    attempt: Attempt,
    asker: Asker,
    only: Sequence[str] | None,
    for_person: bool,
) -> dict[str, str]:
    """By rule, why the call has to wait. `only` is the items that it would be kept to."""
    found, skipped, declared = dict[str, str](), set[str](), attempt.declared
    items, is_unlisted = changing(declared, only), bool(declared and declared.unlisted)
    known_by = cache(partial(_known_by, ledger, attempt))  # only a veto that is in force needs it
    loosely = cache(lambda: set(attempt.loose_marks(ledger)))
    for caution in cautions:
        body = caution.body
        if time.time() >= body["until"]:
            continue
        if refused := body.get("refused"):
            if known_by().isdisjoint(body["marks"]):
                if _may_repeat(ledger, body, attempt, loosely()):
                    no = f"request {refused}, to which a person said no: {body['reason']}"
                    found.setdefault(REFUSED, f"It may repeat {no}")
            elif not _refuses_it_itself(ledger, refused, attempt):
                found[REFUSED] = _why_refused(get_request(ledger, refused), body["reason"])
        elif "marks" in body:
            why = f"{': ' * bool(body['reason'])}{body['reason']}"
            if not known_by().isdisjoint(body["marks"]):
                found[VETOED] = f"A person vetoed this call{why}"
            elif how := _how_it_repeats(ledger, caution, attempt, known_by(), loosely()):
                change = f"a change of action {caution.subject.partition(':')[2]}, which a person vetoed{why}"
                found.setdefault(VETOED, f"{how} {change}")
        elif (items or is_unlisted) and _spares(ledger, caution, attempt, asker, for_person):
            skipped.update(chosen_in(ledger, caution) or ())
    at_risk = _within_reach(declared, skipped) if declared and is_unlisted else items
    if touched := [item for item in at_risk if item in skipped]:
        named = ", ".join(item[:80] for item in touched[:_MOST_NAMED]) + ", …" * (len(touched) > _MOST_NAMED)
        it_does = "What it changes cannot be listed, so it may touch" if is_unlisted else "It touches"
        found[_SKIPPED] = f"{it_does} {counted(len(touched), 'item')} that a person left out before: {named}"
    return found


def _how_it_repeats(
    ledger: Ledger, veto: Event, attempt: Attempt, known_by: set[str], loosely: set[str]
) -> str:
    """The start of a sentence, if a call that is not the vetoed one goes against the veto all the same."""
    if not known_by.isdisjoint(veto.body["deeds"]):
        return "It repeats"
    if not loosely.isdisjoint(veto.body.get("loose_marks", ())):
        return "In another spelling, it may repeat"
    if attempt.may_be_aimed_like(veto.body) and _has_same_arguments(ledger, veto, attempt):
        return "With settings that cannot be compared, it may repeat"
    if _cannot_be_compared(ledger, veto.body, attempt):
        return "With too many changes to compare, it may repeat"
    return ""


def _why_refused(request: Request, reason: str) -> str:
    if request.latest("request.prompted") and not reason:
        return (
            f"This call was put to an agent's prompt as request {request.id}, and no yes has come from there"
        )
    return f"A person said no to this call, as request {request.id}: {reason}"


def _may_repeat(ledger: Ledger, no: Mapping[str, Any], attempt: Attempt, loosely: set[str]) -> bool:
    if not loosely.isdisjoint(no.get("loose_marks", ())):
        return True
    same_arguments = ledger.requests_for(attempt.fingerprint) if attempt.has_moved_since(no) else ()
    return any(request.name == no["refused"] for request in same_arguments)


def _refuses_it_itself(ledger: Ledger, name: str, attempt: Attempt) -> bool:
    """A call's latest request does in the runs that asked, until a policy or a grant allows the call."""
    latest = ledger.requests_for(attempt.fingerprint)[-1:]
    return any(
        it.name == name and Request.load(ledger, it).is_declined_for(attempt.call.run) for it in latest
    )


def _has_same_arguments(ledger: Ledger, veto: Event, attempt: Attempt) -> bool:
    vetoed = ledger.event(id=veto.subject.partition(":")[2])
    return vetoed is not None and vetoed.body.get("fingerprint") == attempt.fingerprint


def _cannot_be_compared(ledger: Ledger, veto: Mapping[str, Any], attempt: Attempt) -> bool:
    is_cut_short = veto.get("too_many") or attempt.has_too_many_changes
    return is_cut_short and not set(veto.get("tables", ())).isdisjoint(attempt.table_marks(ledger))


def _within_reach(declared: Declared, items: Iterable[str]) -> list[str]:
    beginnings = tuple(f"{table} " for table in declared.tables) or ""
    return sorted(item for item in items if item.startswith(beginnings))


def ended_by(ledger: Ledger, attempt: Attempt) -> set[str]:
    """The rules of the noes that a yes to this call would end. One that it only may repeat stands."""
    known_by, now = _known_by(ledger, attempt), time.time()
    noes = (it.body for it in standing(ledger) if "marks" in it.body and now < it.body["until"])
    return {
        REFUSED if "refused" in no else VETOED
        for no in noes
        if not known_by.isdisjoint((*no["marks"], *no["deeds"]))
    }


def lift_veto(ledger: Ledger, attempt: Attempt) -> None:
    """For a call that a person has approved after all. What else the vetoed command did stays vetoed."""
    known_by = _known_by(ledger, attempt)
    for caution in standing(ledger):
        marks, vetoed = caution.body.get("marks", ()), caution.body.get("deeds", ())
        rest = [deed for deed in vetoed if deed not in known_by]
        if not known_by.isdisjoint(marks) or (vetoed and not rest and not caution.body.get("too_many")):
            _end(ledger, caution)
        elif len(rest) < len(vetoed):
            ledger.append("caution.noted", {**caution.body, "deeds": rest}, subject=caution.subject)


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


def _known_by(ledger: Ledger, attempt: Attempt) -> set[str]:
    changes = filter(is_change, attempt.effects)
    parts = (*deeds(ledger, attempt.call.tool, changes, widely=True), *attempt.item_marks(ledger))
    command = [attempt.command_mark(ledger)] if attempt.call.tool == SHELL else []
    return {attempt.fingerprint, *attempt.marks(ledger), *command, *parts}


def _note(ledger: Ledger, name: str, body: Mapping[str, Any], seconds: float) -> None:
    with ledger.transaction():
        for caution in standing(ledger):
            if time.time() >= caution.body["until"]:
                _end(ledger, caution)
        body = {**body, "until": time.time() + seconds}
        ledger.append("caution.noted", body, subject=f"caution:{name}", status=_STANDING)


def _end(ledger: Ledger, caution: Event) -> None:
    ledger.append("caution.ended", {}, subject=caution.subject, status="ended")
