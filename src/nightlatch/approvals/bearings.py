"""How other requests bear on the ones that a person is deciding. No approval binds any of this."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from nightlatch.approvals.cautions import REFUSED, SKIPPED
from nightlatch.approvals.previews import Declared
from nightlatch.approvals.quorum import ENDORSED, LEFT_OUT
from nightlatch.approvals.requests import Request, Stage, approved_twin, unused_approvals
from nightlatch.ledger.redaction import MARK, redact_text
from nightlatch.model.text import counted, one_line
from nightlatch.model.verdicts import Verdict
from nightlatch.policy.facts import Facts
from nightlatch.policy.limits import Charge, charges, overrun, window_start
from nightlatch.policy.schema import Policy
from nightlatch.undo.actions import Status, load_action

_RECENT_SECONDS = 86400


def joint_totals(requests: Sequence[Request], policy: Policy) -> Iterator[str]:
    """The totals that they would pass together, or with approved calls. A verdict counts only what ran."""
    waiting = [request for request in requests if request.stage is Stage.PENDING]
    if not (own := _by_meter(waiting, policy)):
        return
    ledger = requests[0].ledger
    approved = _by_meter(unused_approvals(ledger), policy)
    for key, charged in own.items():
        first, others = charged[0], approved[key]
        is_joint = len(charged) > 1 if len(requests) > 1 else bool(others)
        if not is_joint:
            continue
        spent = ledger.spent(key, window_start(first.limit, policy, time.time()))
        total = spent + sum(charge.amounts[key] for charge in (*charged, *others))
        if excess := overrun(first, key, total):
            who = "this call" if len(requests) == 1 else f"{len(charged)} of these calls"
            with_whom = f" with {counted(len(others), 'approved call')} yet to run" if others else ""
            yield redact_text(f"Together{with_whom}, {who} {excess}")


def _by_meter(requests: Iterable[Request], policy: Policy) -> defaultdict[str, list[Charge]]:
    found = defaultdict[str, list[Charge]](list)
    for request in requests:
        limits = policy.index.about(request.asked.body["tool"]).limits
        if any(limit.total is not None for limit in limits) and (original := request.original_if_kept()):
            for charge in charges(original.call, original.effects, policy):
                for key in charge.amounts:
                    found[key].append(charge)
    return found


def unusable_approval(request: Request) -> Iterator[str]:
    """Without this, a person could approve the same call night after night, and never learn why."""
    twin = approved_twin(request.ledger, request.asked.body["fingerprint"])
    if twin is None or twin.asked.body["aim"] == request.asked.body.get("aim"):
        return
    ours, theirs = set_up_of(request), set_up_of(twin)
    names = sorted({line.partition(": ")[0] for line in ours ^ theirs})
    if theirs < ours:
        unshown = ", ".join(names)
        yield redact_text(
            f"Request {twin.id} is approved for the same arguments, on a card without {unshown}."
        )
        return
    hidden = sorted(line.partition(": ")[0] for line in ours if line.endswith(MARK))
    unseen = f"something that is not shown differs{', such as ' * bool(hidden)}{' or '.join(hidden)}"
    what = f"its set-up differs in {', '.join(names)}" if names else unseen
    yield redact_text(
        f"Request {twin.id} is approved for the same arguments, but {what}. "
        "If that is new each time the program starts, no approval of this call can be used."
    )


def server_of(request: Request) -> Iterator[str]:
    if request.server:
        yield f"It is a call to the MCP server `{one_line(request.server, 200)}`."


def asked_before(request: Request, verdict: Verdict) -> Iterator[str]:
    """A call that was rejected, or that may have taken effect, comes back looking like a new one."""
    earlier = request.predecessor
    use = earlier.latest("request.used") if earlier else None
    if earlier and use and (action := load_action(request.ledger, use.body["action"])):
        if action.is_in_doubt or action.status is Status.OPEN:
            yield f"The same call was approved as request {earlier.id}, and may have taken effect."
        elif action.status is Status.DONE and time.time() - use.at < _RECENT_SECONDS:
            yield f"The same call was approved as request {earlier.id}, and ran less than a day ago."
    if (refused := request.refused_twin) and (no := refused.no) and REFUSED not in verdict.rules:
        why = no.body.get("reason") or no.body.get("told") or "its approval was a mistake."
        yield f"{no.body['by']} said no to the same call, as request {refused.id}: {why}"


def unread_settings(declared: Declared | None) -> Iterator[str]:
    if declared and declared.unread:
        yield redact_text(f"These settings of the tool could not be read: {one_line(declared.unread, 200)}.")


def left_out_of_group(request: Request) -> Iterator[str]:
    """For a release that did not record who left them out."""
    skip = request.ledger.subject("caution", request.id) if request.stage is Stage.PENDING else None
    if skip and not any(map(request.latest, ("request.approved", ENDORSED, LEFT_OUT))):
        yield "All its items were left out when its group was approved. Approving it takes that back."


def left_out_beside(request: Request, for_agent: Facts, for_person: Facts) -> Iterator[str]:
    """A skip does not hold back the person who decides a request that was already waiting."""
    why = SKIPPED not in for_person.cautions and for_agent.cautions.get(SKIPPED)
    if why and request.ledger.subject("caution", request.id) is None:
        yield redact_text(f"{why}. That was on another request, and approving this one overrides it.")


def differences(requests: Sequence[Request]) -> dict[str, str]:
    """By id, the settings that tell a request from others for the same tool and arguments."""
    twins = defaultdict[str, list[Request]](list)
    for request in requests:
        if "aim" in request.asked.body:
            twins[request.asked.body["fingerprint"]].append(request)
    found = {}
    for alike in (it for it in twins.values() if len(it) > 1):
        set_ups = {it.id: {*set_up_of(it), f"agent: {it.asked.body.get('agent', '')}"} for it in alike}
        shared = set.intersection(*set_ups.values())
        aims = defaultdict[frozenset[str], set[str]](set)
        for request in alike:
            aims[frozenset(set_ups[request.id])].add(request.asked.body["aim"])
        for name, lines in set_ups.items():
            unseen = ["something that is not shown"] * (len(aims[frozenset(lines)]) > 1)
            found[name] = one_line(redact_text(", ".join((*sorted(lines - shared), *unseen))), 120)
    return found


def set_up_of(request: Request) -> set[str]:
    original = request.original_if_kept()
    aims = original.declared.aims if original and original.declared else ()
    return {line for aim in aims for line in aim.lines if ": " in line}
