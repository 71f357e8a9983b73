"""Whether the ledger and the case set are whole, and whether work went on that the ledger never saw."""

import os
import re
import time
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

from nightlatch.audit.items import FRESH_SECONDS, Mark, mark
from nightlatch.evals.register import Register
from nightlatch.guard.gate import Gate
from nightlatch.guard.memory import UNREVIEWED
from nightlatch.ledger.integrity import verify
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.errors import NightlatchError
from nightlatch.policy.values import MINUTE
from nightlatch.runs.findings import findings
from nightlatch.runs.moves import KINDS, AgentStarted
from nightlatch.undo.actions import Action, find_actions
from nightlatch.undo.workspace.repository import run_git

_AGENT_ADDRESS = re.compile(
    r"@(anthropic|openai|cursor)\.com|\b(aider|codex|copilot|gemini-cli)\b", re.IGNORECASE
)
_NEAR_SECONDS = 30 * MINUTE
_MOST_NAMES = 5


def integrity(gate: Gate) -> Mark:
    found = verify(gate.ledger.chain)
    whole = f"The chain is whole, up to event {found.events:,}."
    return mark(whole, faults=found.faults, doubts=found.accepted, advice="nightlatch verify")


def case_set(gate: Gate) -> Mark:
    register = Register(gate.ledger)
    files = register.cases.load()
    with suppress(NightlatchError):  # a ledger that cannot be written to fails its own item
        register.adopt_new(files)
    breaches = {breach.name: breach.problem for breach in register.breaches(files)}
    unreadable = [file.error for file in files if file.error and file.name not in breaches]
    whole = f"No case has vanished or been edited, of {len(files):,}." if files else "There are no cases yet."
    return mark(whole, faults=[*breaches.values(), *unreadable])


def gaps(gate: Gate) -> Mark:
    """A gap in a run counts until a person has reviewed that run."""
    ledger = gate.ledger
    runs = {run.name: _reviewed_at(ledger, run.name) for run in ledger.subjects("run", status=UNREVIEWED)}
    faults = [text for run, after in runs.items() for text in _unjudged(ledger, run, after)]
    doubts = [*_unhooked(ledger, runs), *_between_calls(gate, runs), *_unseen_commits(gate)]
    advice = "`nightlatch doctor` tests the hooks. A run's gaps close with `nightlatch reviewed`."
    return mark("No sign of work that went unrecorded.", faults=faults, doubts=doubts, advice=advice)


def _reviewed_at(ledger: Ledger, run: str) -> int:
    review = ledger.event(run=run, kind="run.reviewed")
    return review.seq if review else 0


def _unjudged(ledger: Ledger, run: str, after: int) -> Iterator[str]:
    results = ledger.events(run=run, kind="result", after=after)
    if count := sum(result.body["call"] is None for result in results):
        yield f"In run {run}, {count:,} of the calls that reported a result had never been allowed."
    if seen := findings(ledger, run):
        yield from (f"In run {run}: {text}" for text in seen.tampering)


def _unhooked(ledger: Ledger, runs: dict[str, int]) -> Iterator[str]:
    for run in runs:
        if (seen := findings(ledger, run)) and seen.without_hooks:
            yield f"The agent of run {run} worked without hooks, so none of its calls is on record."


def _between_calls(gate: Gate, runs: dict[str, int]) -> Iterator[str]:
    """Only a doubt, since a person may have been at the keyboard."""
    actions = [
        action for action in find_actions(gate.ledger, since=time.time() - FRESH_SECONDS) if action.before
    ]
    changed: dict[str, set[str]] = {}
    under_way_until = 0.0
    for first, second in pairwise(actions):
        under_way_until = max(under_way_until, first.ended or float("inf"))
        is_quiet = under_way_until < second.start.seq and first.after not in ("", second.before)
        if is_quiet and first.run == second.run and first.start.seq > runs.get(first.run, first.start.seq):
            changed.setdefault(first.run, set()).update(_changed_between(gate, first, second))
    for run, files in changed.items():
        if files:
            yield f"During run {run}, files changed with no call to account for them: {_some(sorted(files))}."


def _changed_between(gate: Gate, first: Action, second: Action) -> list[str]:
    """Between two agents of a task, the runner itself rolls files back."""
    points, since = gate.recorder.points, first.start.seq
    starts = gate.ledger.events(run=first.run, kind=KINDS[AgentStarted], after=since, limit=1)
    if any(start.seq < second.start.seq for start in starts):
        return []
    if not (points.has(first.after) and points.has(second.before)):
        return []
    return [change.name for change in points.changes(first.after, second.before) if not change.is_git]


def _unseen_commits(gate: Gate) -> Iterator[str]:
    """Commits that an agent signed, at a time when the guard heard of no call."""
    adopted = gate.ledger.subject("policy", "adopted")
    since = max(time.time() - FRESH_SECONDS, adopted.opened_at if adopted else time.time())
    fields = "%ct %h %an <%ae> %(trailers:key=Co-authored-by,separator=%x20)"
    log = run_git(
        "log", "--branches", f"--since=@{int(since)}", f"--format={fields}", "--", ".", cwd=gate.workspace
    )
    commits = [
        line.split(" ", 2) for line in os.fsdecode(log.stdout).split("\n") if _AGENT_ADDRESS.search(line)
    ]
    calls = [event.at for event in gate.ledger.events(kind="call")] if commits else []
    unseen = [
        name
        for at, name, _ in commits
        if int(at) > since
        and bisect_left(calls, int(at) - _NEAR_SECONDS) == bisect_left(calls, int(at) + _NEAR_SECONDS)
    ]
    if unseen:
        yield f"An agent signed commits while no call was being recorded: {_some(unseen)}."


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more:,} more" if more > 0 else "")
