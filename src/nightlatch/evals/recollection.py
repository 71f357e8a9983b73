"""What the ledger can still tell of the moment at which a call was made."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, takewhile

from nightlatch.guard.gate import Gate
from nightlatch.guard.memory import marked_at
from nightlatch.guard.policies import edition
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.calls import SHELL
from nightlatch.model.effects import Level
from nightlatch.model.errors import NightlatchError
from nightlatch.model.events import Event
from nightlatch.model.places import trusted_path
from nightlatch.model.verdicts import Decision
from nightlatch.policy.schema import Policy

_LATEST_CALLS = 30
_RELATED_CALLS = 300
_RELATED_SECONDS = 7 * 86400
_SEARCHED_EVENTS = 20_000


def require_whole(event: Event) -> Event:
    if "bulky" in event.body:
        raise NightlatchError(f"The arguments of {event.id} were bulky, and the ledger no longer keeps them.")
    return event


def has_run(event: Event) -> bool:
    return bool(event.body["verdict"] == Decision.ALLOW)


def earlier_calls(ledger: Ledger, calls: Sequence[Event]) -> list[Event]:
    """The run's latest calls, and any of that week that a limit or a taint could tie to these."""
    first, traits = calls[0], {trait for call in calls for trait in _traits(call, Level.L1)}
    newest_first = (e for e in ledger.events(kind="call", newest_first=True) if e.seq < first.seq)
    recent = takewhile(lambda event: event.at > first.at - _RELATED_SECONDS, newest_first)
    latest: list[Event] = []
    related: list[Event] = []
    for event in map(ledger.whole, filter(has_run, islice(recent, _SEARCHED_EVENTS))):
        if "bulky" in event.body:
            continue
        if event.run == first.run and len(latest) < _LATEST_CALLS:
            latest.append(event)
        elif traits & _traits(event, Level.L2) or (event.run == first.run and _exposes(event)):
            related.append(event)
        if len(related) == _RELATED_CALLS:
            break
    return sorted(latest + related, key=lambda event: event.seq)


def _traits(event: Event, lowest: Level) -> set[str]:
    body = event.body
    if body["tool"] != SHELL and not body.get("acts"):
        return {f"tool {body['tool']}"}
    return {
        effect["rule"]
        for effect in body["effects"]
        if Level.from_label(effect["level"]) >= lowest or effect["kind"] == "fetch"
    }


def _exposes(event: Event) -> bool:
    return bool(event.body.get("sensitive")) or any("sensitive" in effect for effect in event.body["effects"])


def marked_before(ledger: Ledger, event: Event, accounted_for: Sequence[Event] = ()) -> tuple[str, ...]:
    """The copies of sensitive files that there were, but for those that the given calls made."""
    made = {
        effect.get("target")
        for call in accounted_for
        for effect in call.body["effects"]
        if effect["kind"] == "write"
    }
    own = {effect.get("target") for effect in event.body["effects"] if effect["kind"] == "write"}
    return tuple(it for it in marked_at(ledger, event.seq) if os.path.isabs(it) and it not in made | own)


def points_near(ledger: Ledger, event: Event) -> Iterator[str]:
    """Restore points that may show the workspace as the call found it: its own, or the next one taken."""
    if "before" in event.body:
        yield event.body["before"]
    later = islice(ledger.events(kind="call", after=event.seq), _SEARCHED_EVENTS)
    yield from islice((call.body["before"] for call in later if "before" in call.body), 1)


def policy_at(gate: Gate, event: Event) -> Policy:
    for adoption in gate.ledger.events(subject="policy:adopted"):
        if adoption.body["policy"] == event.body.get("policy"):
            with suppress(NightlatchError):
                return edition((gate.ledger.fetch(adoption.body["text"]) or b"").decode()).policy
    return gate.policies.in_force().policy


def tracked_files(workspace: str) -> set[str]:
    listed = subprocess.run(
        ["git", "-c", "core.fsmonitor=false", "ls-files", "-z"],
        cwd=workspace,
        env={"PATH": trusted_path(workspace)},
        capture_output=True,
    )
    return set(os.fsdecode(listed.stdout).split("\0"))
