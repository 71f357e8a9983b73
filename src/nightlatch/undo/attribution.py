"""Two restore points show what changed during a call, not who changed it. This says how sure we can be."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from nightlatch.model.effects import Effect, Kind
from nightlatch.undo.actions import Action, Changed, Doubt, Status

LONG_CALL_SECONDS = 10
"""Past this, a person had time to save a file while the call ran."""

_EXACT = (Kind.WRITE, Kind.DELETE)
_HARMLESS = (Kind.READ, Kind.FETCH)
_SQLITE_COMPANIONS = ("-wal", "-shm", "-journal")


@dataclass(frozen=True)
class Reach:
    """What a call can be expected to change."""

    targets: frozenset[str]
    """Relative to the workspace."""
    above_targets: frozenset[str]
    git: bool
    anything: bool

    @classmethod
    def of(cls, effects: Sequence[Effect], workspace: str) -> "Reach":
        exact = [effect for effect in effects if effect.kind in _EXACT and os.path.isabs(effect.target)]
        targets = frozenset(os.path.relpath(effect.target, workspace) for effect in exact)
        return cls(
            targets,
            frozenset(folder for target in targets for folder in _lineage(target)),
            git=any(effect.kind is Kind.GIT for effect in effects),
            anything=not effects or sum(effect.kind not in _HARMLESS for effect in effects) > len(exact),
        )

    def names(self, name: str) -> bool:
        if name.startswith("git:"):
            return self.git
        database = name.rpartition("-")[0] if name.endswith(_SQLITE_COMPANIONS) else name
        return database in self.above_targets or not self.targets.isdisjoint(_lineage(name))


@dataclass(frozen=True)
class _Rival:
    reach: Reach
    saw: frozenset[str] | None
    """What changed between its own restore points. None while it is still going."""

    def may_have_changed(self, name: str) -> bool:
        return (self.saw is None or name in self.saw) and (self.reach.anything or self.reach.names(name))


def attribute(
    changes: Iterable[tuple[str, str]], action: Action, others: Sequence[Action], workspace: str, caution: str
) -> tuple[list[Changed], str]:
    """Marks each (name, what), and says why some are in doubt.

    `others` ran at the same time. `caution` is any reason why someone else had the chance to make a change.
    """
    own = Reach.of(action.effects, workspace)
    rivals = [
        _Rival(
            Reach.of(other.effects, workspace),
            frozenset(c.name for c in other.changes) if other.ended else None,
        )
        for other in others
    ]
    marked = [Changed(name, what, _doubt(name, own, rivals, caution)) for name, what in changes]
    if not any(change.doubt for change in marked):
        return marked, ""
    if any(other.status is Status.BACKGROUND for other in others):
        return marked, "a background process was running"
    if others and action.status is not Status.BACKGROUND:
        return marked, "another call ran at the same time"
    return (
        marked,
        caution or "the call does not account for it, so a person or another process may have made it",
    )


def changes_to_live_data(action: Action, databases: frozenset[str]) -> set[str]:
    """Others write to these files all the time, so only a call that names one accounts for a change in it."""
    own, live = (
        Reach.of(action.effects, action.folder),
        Reach(databases, frozenset(), git=False, anything=False),
    )
    written = (change.name for change in action.changes if change.what != "deleted")
    return {name for name in written if live.names(name) and not own.names(name)}


def _doubt(name: str, own: Reach, rivals: Sequence[_Rival], caution: str) -> Doubt:
    suspects = [rival for rival in rivals if rival.may_have_changed(name)]
    claimed = any(rival.reach.names(name) for rival in suspects)
    if own.names(name):
        return Doubt.UNCERTAIN if claimed else Doubt.NONE
    if claimed or not own.anything:
        return Doubt.UNLIKELY
    return Doubt.UNCERTAIN if suspects or caution else Doubt.NONE


def _lineage(path: str) -> list[str]:
    """The path and each folder above it, up to the workspace's own "."."""
    parts = path.split("/")
    return [".", *("/".join(parts[:count]) for count in range(1, len(parts) + 1))]
