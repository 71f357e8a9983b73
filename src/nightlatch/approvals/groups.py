"""Similar requests, which a person can decide as one."""

import os
from collections import defaultdict
from dataclasses import dataclass

from nightlatch.approvals.quorum import ENDORSED, latest_yes, latest_yeses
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
    """Those whose latest approval has a yes under this id, which the queue no longer knows."""
    kinds = ("request.approved", ENDORSED)
    approvals = (event for kind in kinds for event in ledger.events(kind=kind, containing=group))
    members = (get_request(ledger, event.id) for event in approvals if event.body.get("group") == group)
    return list({it.id: it for it in members if group in _groups_of(it)}.values())


def group_of(request: Request) -> str:
    """The one with which it was approved, if any."""
    return next(iter(_groups_of(request)), "")


def _groups_of(request: Request) -> list[str]:
    return [yes.body["group"] for yes in latest_yeses(request) if "group" in yes.body]


def rejectable(ledger: Ledger, name: str) -> tuple[Request, ...]:
    """As `named_requests`, with those that got a yes under a group's id and have yet to run."""
    if not is_group(name):
        return named_requests(ledger, name)
    waiting = (it for group in groups(ledger, queue(ledger)) if group.id == name for it in group.requests)
    unused = filter(_has_an_unused_yes, approved_together(ledger, name))
    return tuple({it.id: it for it in (*waiting, *unused)}.values()) or named_requests(ledger, name)


def _has_an_unused_yes(request: Request) -> bool:
    yes = latest_yes(request)
    return yes is not None and request.stage is (Stage.PENDING if yes.kind == ENDORSED else Stage.APPROVED)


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
