"""Similar requests, which a person can decide as one."""

import os
from collections import defaultdict
from dataclasses import dataclass

from nightlatch.approvals.quorum import ENDORSED, latest_yes
from nightlatch.approvals.requests import Request, Stage, get_request, queue
from nightlatch.ledger.calls import read_verdict
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.effects import Level
from nightlatch.model.errors import Refusal

_PREFIX = "group-"


@dataclass(frozen=True)
class Group:
    id: str
    """Derived from the members, so that a request which arrives later is never decided unseen."""
    requests: tuple[Request, ...]


def groups(ledger: Ledger, waiting: list[Request]) -> list[Group]:
    alike: defaultdict[object, list[Request]] = defaultdict(list)
    for request in waiting:
        if request.refused_twin:
            continue  # a yes to the group would overrule that no unseen
        verdict = read_verdict(request.asked)
        grave = (effect for effect in verdict.effects if effect.level >= Level.L3)
        kinds = frozenset((effect.rule, os.path.basename("".join(effect.argv[:1]))) for effect in grave)
        asked = request.asked.body
        is_tainted = "tainted" in asked["facts"]
        key = request.server, asked["tool"], asked.get("aim", ""), verdict.rule, kinds, is_tainted
        alike[key].append(request)
    return [
        Group(_PREFIX + ledger.fingerprint([request.id for request in members])[:8], tuple(members))
        for members in alike.values()
        if len(members) > 1
    ]


def is_group(name: str) -> bool:
    return name.startswith(_PREFIX)


def approved_together(ledger: Ledger, group: str) -> list[Request]:
    """Those whose latest approval was given under this id, which the queue no longer knows."""
    kinds = ("request.approved", ENDORSED)
    approvals = (event for kind in kinds for event in ledger.events(kind=kind, containing=group))
    members = (get_request(ledger, event.id) for event in approvals if event.body.get("group") == group)
    return list({it.id: it for it in members if group_of(it) == group}.values())


def group_of(request: Request) -> str:
    """The one with which it was approved, if any."""
    approval = latest_yes(request)
    return approval.body.get("group", "") if approval else ""


def rejectable(ledger: Ledger, name: str) -> tuple[Request, ...]:
    """As `named_requests`, or the members of an approved group that have yet to run."""
    approved = approved_together(ledger, name) if is_group(name) else ()
    unused = tuple(request for request in approved if request.stage is Stage.APPROVED)
    return unused or named_requests(ledger, name)


def named_requests(ledger: Ledger, name: str) -> tuple[Request, ...]:
    """The request with this id, or the members of this group."""
    if not is_group(name):
        return (get_request(ledger, name),)
    for group in groups(ledger, queue(ledger)):
        if group.id == name:
            return group.requests
    raise Refusal(
        f"The queue has no {name} now: its members have changed, or have been decided. "
        "`nightlatch review` lists them afresh."
    )
