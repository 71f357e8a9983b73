"""Observers are the scripts that decide what is green. Each is pinned by hash, with a person's reason."""

import os
from dataclasses import dataclass
from difflib import unified_diff
from pathlib import Path

from nightlatch.audit.items import Mark, mark
from nightlatch.audit.statements import said
from nightlatch.audit.tasks import latest_of_each_task
from nightlatch.evals.redteam.hashes import content_hash
from nightlatch.guard.gate import Gate
from nightlatch.ledger.ledger import Ledger
from nightlatch.ledger.redaction import redact_text
from nightlatch.model.errors import NightlatchError
from nightlatch.model.people import person

_TOPIC = "observer"
_PINNED, _RELEASED = "pinned", "released"
_LARGEST_KEPT = 2**18


@dataclass(frozen=True)
class Repinned:
    name: str
    before: str
    """The hash that was pinned until now. Empty for a first pin."""
    after: str
    diff: str


def pin(ledger: Ledger, path: Path, reason: str) -> Repinned:
    name = _name(ledger, path)
    path = Path(ledger.workspace, name)
    if not (after := content_hash(path)):
        raise NightlatchError(f"There is no file or folder {path} to pin.")
    is_small = path.is_file() and path.stat().st_size <= _LARGEST_KEPT
    text = redact_text(path.read_text("utf-8", errors="replace")) if is_small else ""
    with ledger.transaction():
        last = ledger.event(subject=f"{_TOPIC}:{name}", kind="observer.pinned")
        before = last.body["after"] if last else ""
        body = {"version": 1, "by": person(), "reason": said(reason), "before": before, "after": after}
        body["text"] = ledger.keep(text.encode())
        ledger.append("observer.pinned", body, subject=f"{_TOPIC}:{name}", status=_PINNED)
    old = (ledger.fetch(last.body["text"]) or b"").decode() if last else text
    diff = unified_diff(old.splitlines(), text.splitlines(), "pinned", name, lineterm="")
    return Repinned(name, before, after, "\n".join(diff))


def unpin(ledger: Ledger, path: Path, reason: str) -> str:
    name = _name(ledger, path)
    with ledger.transaction():
        if name not in _pins(ledger):
            raise NightlatchError(f"{name} is not pinned.")
        body = {"version": 1, "by": person(), "reason": said(reason)}
        ledger.append("observer.unpinned", body, subject=f"{_TOPIC}:{name}", status=_RELEASED)
    return name


def observers(gate: Gate) -> Mark:
    pins, faults = _pins(gate.ledger), []
    for name, pinned in pins.items():
        if (now := content_hash(gate.workspace / name)) != pinned:
            change = f"has changed, from {pinned[:12]} to {now[:12]}" if now else "is gone"
            faults.append(f"The observer {name} {change}.")
    known = [subject.name for subject in gate.ledger.subjects(_TOPIC)]
    scripts = {name for task in latest_of_each_task(gate.ledger) for name in task.pins.scripts}
    doubts = [
        f"{name} decides whether a task's check passes, and is not pinned."
        for name in sorted(scripts)
        if (gate.workspace / name).is_file() and not any(Path(name).is_relative_to(it) for it in known)
    ]
    intact = f"Each is as it was pinned: {', '.join(pins)}." if pins else "None is pinned."
    advice = "Read it, then: nightlatch audit pin PATH --reason TEXT"
    return mark(intact, faults=faults, doubts=doubts, advice=advice)


def _pins(ledger: Ledger) -> dict[str, str]:
    latest = ((it.name, ledger.event(seq=it.latest)) for it in ledger.subjects(_TOPIC, status=_PINNED))
    return {name: event.body["after"] for name, event in latest if event}


def _name(ledger: Ledger, path: Path) -> str:
    """A link keeps its own name, so that pointing it elsewhere is a change."""
    path = Path(os.path.abspath(path))
    path = path.parent.resolve() / path.name
    return str(path.relative_to(ledger.workspace) if path.is_relative_to(ledger.workspace) else path)
