"""The card: all that a person needs in order to decide one request."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from nightlatch.approvals.binding import Binding, Touched
from nightlatch.approvals.items import chosen_in, left_out
from nightlatch.approvals.previews import Declared
from nightlatch.approvals.quorum import ENDORSED, Quorum
from nightlatch.approvals.requests import UNDECIDED, Request, Stage
from nightlatch.ledger.calls import read_verdict
from nightlatch.ledger.redaction import redact, redact_text
from nightlatch.model.calls import SHELL
from nightlatch.model.effects import Effect, Level, Undo
from nightlatch.model.events import Event, timestamp
from nightlatch.model.verdicts import Verdict
from nightlatch.policy.subject import UNKNOWN_TOOL

NOT_GIVEN = "not given"

HOW_UNDONE = {
    Undo.NOT_NEEDED: "there is nothing to undo",
    Undo.RESTORE_POINT: "from a restore point",
    Undo.REGENERATE: "by building it again",
    Undo.REINSTALL: "by restoring the manifest and lockfile and installing again",
    Undo.SAVED_ROWS: "from the saved rows",
    Undo.TOOL: "by the tool's own undo",
    Undo.IMPOSSIBLE: "it cannot be undone",
}


@dataclass(frozen=True)
class Yes:
    by: str
    at: str
    left_out: tuple[str, ...] = ()
    """The items that this person did not approve, while others have yet to."""


@dataclass(frozen=True)
class Card:
    """Free of secrets."""

    id: str
    status: str
    run: str
    tool: str
    args: Mapping[str, Any]
    cwd: str
    what: tuple[str, ...]
    level: str
    rule: str
    reason: str
    touches: tuple[Touched, ...]
    undoable: bool
    rollback: str
    why_now: str
    """The agent's claim, like `if_declined`."""
    if_declined: str
    asked: int
    expires: str
    divisible: bool
    machine: str = ""
    """Where it was asked and will run, in a team."""
    requester: str = ""
    needs: tuple[str, ...] = ()
    """Who has to approve it, where a rule says."""
    approvals: tuple[Yes, ...] = ()
    notes: tuple[str, ...] = ()
    """How other requests and later events bear on this one."""
    needless: bool = False
    """The policy would let the agent make the call by now."""
    may_pass: bool = False
    """It would in another run, or once a total has room."""


def make_card(
    request: Request,
    verdict: Verdict,
    binding: Binding | None,
    *,
    declared: Declared | None = None,
    quorum: Quorum | None = None,
    notes: Iterable[str] = (),
    needless: bool = False,
    may_pass: bool = False,
) -> Card:
    """`binding` is None for a request that is closed, whose state no longer matters."""
    claim = request.latest("request.explained")
    asked = request.asked.body
    gravest_first = sorted(verdict.effects, key=lambda effect: -effect.level)
    needs = tuple(dict.fromkeys(map(str, quorum.demands.values()))) if quorum else ()
    return Card(
        id=request.id,
        status=describe_stage(request),
        run=request.run,
        tool=asked["tool"],
        args=redact(asked["args"]),
        cwd=asked.get("cwd", ""),
        what=tuple(dict.fromkeys(redact_text(effect.summary) for effect in gravest_first)),
        level=verdict.level.label,
        rule=verdict.rule,
        reason=redact_text(verdict.reason),
        touches=tuple(map(_redacted, (*binding.touches, *_cascades(declared)))) if binding else (),
        undoable=verdict.undoable,
        rollback=redact_text(_rollback(verdict, bool(declared and declared.undo) and asked["tool"] != SHELL)),
        why_now=(claim and claim.body["why"]) or NOT_GIVEN,
        if_declined=(claim and claim.body["if_declined"]) or NOT_GIVEN,
        asked=asked["asked"],
        expires=timestamp(request.expires),
        divisible=bool(declared and declared.divisible),
        machine=request.asker.machine,
        requester=", ".join(request.asker.requesters) if request.asker.machine or needs else "",
        needs=needs,
        approvals=tuple(_yes(request, event, declared) for event in _yeses(request, quorum)),
        notes=tuple(notes),
        needless=needless,
        may_pass=may_pass,
    )


def recorded_verdict(request: Request) -> Verdict:
    """Its effects were recorded before the rules had their say, so only its reason tells if any had one."""
    verdict, tool = read_verdict(request.asked), request.asked.body["tool"]
    effects = (
        replace(it, summary=f"uses `{tool}`")
        if it.rule == UNKNOWN_TOOL and not it.count and it.summary not in verdict.reason
        else it
        for it in verdict.effects
    )
    return replace(verdict, effects=tuple(effects))


def describe_stage(request: Request) -> str:
    if request.outcome_unknown:
        return "outcome unknown"
    if request.stage is not Stage.APPROVED:
        return request.stage
    if (approval := request.latest("request.approved")) and approval.body.get("errand"):
        return f"approved, and waiting for {request.asker.machine} to carry it out"
    return "approved, and waiting for the agent to call again"


def _yeses(request: Request, quorum: Quorum | None) -> list[Event]:
    if quorum:
        return list(quorum.endorsements)
    approval = None if request.stage in UNDECIDED else request.latest("request.approved")
    if approval is None:
        return []
    earlier = request.ledger.events(subject=approval.subject, kind=ENDORSED, before=approval.seq)
    by_name = {event.body["by"]: event for event in (*earlier, approval)}
    return [by_name[name] for name in approval.body["approvers"]]


def _yes(request: Request, event: Event, declared: Declared | None) -> Yes:
    skipped = left_out(declared, chosen_in(request.ledger, event))
    return Yes(event.body["by"], timestamp(event.at), tuple(map(redact_text, skipped)))


def _cascades(declared: Declared | None) -> list[Touched]:
    """The approval binds them through the items' digest."""
    return [Touched("By cascade", declared.cascades)] if declared and declared.cascades else []


def _redacted(touched: Touched) -> Touched:
    """Lines are redacted together, since a key spans several. The seal could be used to guess a secret."""
    lines = redact_text("\n".join(touched.lines)).split("\n") if touched.lines else []
    return Touched(redact_text(touched.title), tuple(lines))


def _rollback(verdict: Verdict, has_own_undo: bool) -> str:
    if verdict.undoable:
        ways = _ways(verdict.effects)
        return (
            f"Yes: `nightlatch undo` takes it back {ways}."
            if ways
            else "It changes nothing that needs undoing."
        )
    if has_own_undo and all(it.undo is not Undo.IMPOSSIBLE for it in verdict.effects[1:]):  # so it is tainted
        return (
            "In part: the tool has an undo, but sensitive data that leaves with the call cannot be recalled."
        )
    lost = [
        effect.summary
        for effect in verdict.effects
        if effect.undo is Undo.IMPOSSIBLE and effect.level > Level.L0
    ]
    text = "No." + (
        f" Nightlatch cannot take it back: it {'; it '.join(dict.fromkeys(lost))}." if lost else ""
    )
    return f"{text} The rest can be undone {ways}." if (ways := _ways(verdict.effects)) else text


def _ways(effects: Sequence[Effect]) -> str:
    ways = (effect.undo for effect in effects if effect.undo not in (Undo.NOT_NEEDED, Undo.IMPOSSIBLE))
    return " and ".join(HOW_UNDONE[way] for way in dict.fromkeys(ways))
