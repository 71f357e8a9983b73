"""An action is a call that ran behind a restore point, or an undo. This reads one back from its events."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from nightlatch.ledger.askers import Asker
from nightlatch.ledger.calls import read_effect
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.calls import SHELL
from nightlatch.model.effects import Effect, Level
from nightlatch.model.events import Event

CUT_OFF = "Nightlatch saw no result, so the call may have taken effect."
"""In the error that is recorded for a call whose result nobody waited for."""


class Status(StrEnum):
    OPEN = "open"  # has not reported back
    BACKGROUND = "background"  # has returned, and left a process running
    DONE = "done"
    FAILED = "failed"
    UNKNOWN = "unknown"  # never reported back
    UNDONE = "undone"


class Doubt(StrEnum):
    """Whether a change between an action's two restore points was the action's own."""

    NONE = ""
    UNCERTAIN = "uncertain"  # it may have been; a person is asked
    UNLIKELY = "unlikely"  # the call does not account for it; it is kept unless a person insists


class Changed(NamedTuple):
    name: str
    what: str
    doubt: Doubt = Doubt.NONE


class SavedRows(NamedTuple):
    database: str
    images: str
    """The digest of the payload that holds the rows and the database's URL."""
    changed: int
    deleted: int


@dataclass(frozen=True)
class Action:
    start: Event
    status: Status
    result: Event | None
    rows: tuple[SavedRows, ...]
    restored: frozenset[str]
    """The files and rows that have been taken back out of the trash."""
    ended: int | None
    """The sequence number of the event after which it changed nothing more."""
    elsewhere: str = ""
    """The machine that it ran on, and that has its restore points, if not this one."""
    marks: Mapping[str, Event] = field(default_factory=dict)
    """The latest of its events of each kind."""
    rows_back: frozenset[int] = frozenset()
    """The places among `rows` of those that have been put back, though others may have met a conflict."""

    @property
    def id(self) -> str:
        return self.start.id

    @property
    def run(self) -> str:
        return self.start.run

    @property
    def title(self) -> str:
        return title(self.start.body)

    @property
    def level(self) -> Level:
        return Level.from_label(self.start.body["level"])

    @property
    def effects(self) -> tuple[Effect, ...]:
        return tuple(map(read_effect, self._field(self.start, "effects", ())))

    @property
    def folder(self) -> str:
        """What its restore points are of: the workspace, or a task's worktree."""
        return str(self.start.body.get("folder", self.start.workspace))

    @property
    def before(self) -> str:
        """Empty for an action that touches no files."""
        return str(self.start.body.get("before", ""))

    @property
    def after(self) -> str:
        return str(self._field(self.result, "after", ""))

    @property
    def changes(self) -> tuple[Changed, ...]:
        listed = self._field(self.result, "changes", ())
        return tuple(Changed(name, what, Doubt(doubt)) for name, what, doubt in listed)

    @property
    def why_in_doubt(self) -> str:
        return str(self._field(self.result, "doubt", ""))

    @property
    def unsaved(self) -> tuple[str, ...]:
        return tuple(self._field(self.start, "unsaved", ()))

    @property
    def undoes(self) -> tuple[str, ...]:
        """For an undo, the actions that it reversed."""
        return tuple(self._field(self.start, "undoes", ()))

    @property
    def is_in_doubt(self) -> bool:
        """It never reported back, or was given up while it ran."""
        was_cut_off = (
            self.status is Status.FAILED and self.result and CUT_OFF in self.result.body.get("error", "")
        )
        return self.status is Status.UNKNOWN or bool(was_cut_off)

    @property
    def is_vetoed(self) -> bool:
        return "action.vetoed" in self.marks

    @property
    def committed(self) -> int:
        """Orders writes to a database, which may commit in another order than they were allowed in."""
        return self.marks.get("rows.saved", self.start).seq

    @property
    def awaits_its_undo(self) -> bool:
        """Its tool's own undo may yet be called."""
        return "tool.returned" in self.marks and "tool.undone" not in self.marks

    @property
    def stands_without_its_tool(self) -> bool:
        """Its tool's own undo has run, and only files of its stand, or stand again."""
        return "tool.undone" in self.marks and self.status is not Status.UNDONE

    @property
    def changed_by_its_undo(self) -> frozenset[str]:
        return frozenset(self._field(self._unless_redone("tool.undone"), "changed", ()))

    @property
    def changed_by_rows(self) -> frozenset[str]:
        """For an undo, the SQLite files that it changed only by putting rows back, which it saved."""
        return frozenset(self._field(self.result, "by_rows", ()))

    @property
    def back_already(self) -> frozenset[str]:
        return self.restored if self._unless_redone("action.restored") else frozenset()

    def _unless_redone(self, kind: str) -> Event | None:
        mark, redone = self.marks.get(kind), self.marks.get("action.redone")
        return None if mark and redone and redone.seq > mark.seq else mark

    @staticmethod
    def _field(event: Event | None, name: str, default: Any) -> Any:
        if event is None or name in event.body.get("bulky", ()):
            return default
        return event.body.get(name, default)


def load_action(ledger: Ledger, action_id: str) -> Action | None:
    events = ledger.history(f"action:{action_id}")
    if not events:
        return None
    status = Status(next(event.status for event in reversed(events) if event.status))
    marks = {event.kind: event for event in events}
    result = marks.get("result")
    rows = tuple(SavedRows(**event.body["rows"]) for event in events if event.kind == "rows.saved")
    restorings = (event for event in events if "restored" in event.body and _stands(ledger, event))
    restored = frozenset(name for event in restorings for name in event.body["restored"])
    going = status in (Status.OPEN, Status.BACKGROUND)
    ended, machine = None if result is None or going else result.seq, Asker.of(ledger, events[0]).machine
    elsewhere = "" if machine == ledger.chain.machine else machine
    back = frozenset(it.body["place"] for it in events if it.kind == "rows.undone" and _stands(ledger, it))
    return Action(events[0], status, result, rows, restored, ended, elsewhere, marks, back)


def _stands(ledger: Ledger, mark: Event) -> bool:
    undo = ledger.subject("action", mark.body["by"]) if "by" in mark.body else None
    return undo is None or undo.status != Status.UNDONE


def find_actions(ledger: Ledger, *, after: int = 0, since: float = 0, **where: str) -> list[Action]:
    """Oldest first. `after` is an event's number, and `since` a time at which they started."""
    subjects = (
        found for found in ledger.subjects("action", after=after, **where) if found.opened_at >= since
    )
    return [action for subject in subjects if (action := load_action(ledger, subject.name))]


def carried_out_as(ledger: Ledger, request_subject: str) -> list[str]:
    """The ids of a request's actions, oldest first."""
    return [step.body["action"] for step in ledger.history(request_subject) if "action" in step.body]


def undone_by(ledger: Ledger, undo: Action) -> list[Action]:
    """Those that it set out to take back, wholly or in part."""
    return [action for name in undo.undoes if (action := load_action(ledger, name))]


def title(call: Mapping[str, Any]) -> str:
    """A recorded call in a few words: the command, or the tool with its target or arguments."""
    tool, args = call["tool"], call["args"]
    if tool == SHELL:
        return str(args.get("command", ""))
    if "undoes" in call:
        return f"nightlatch undo {args['id']}"
    if targets := [target for _, target in call.get("acts", ()) if target]:
        return f"{tool} {' '.join(targets)}"
    return f"{tool}({', '.join(f'{name}={value!r}' for name, value in args.items())})"
