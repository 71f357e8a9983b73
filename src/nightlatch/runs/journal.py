"""A task's events in the ledger. Its state is their fold, so a crash at any moment loses nothing."""

import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from nightlatch.guard.memory import RunMemory
from nightlatch.ledger.ledger import Ledger, new_id
from nightlatch.model.errors import NightlatchError
from nightlatch.model.events import Event
from nightlatch.model.faults import crash_point
from nightlatch.runs.machine import advance
from nightlatch.runs.moves import KINDS, Aborted, Answered, Called, Move, Need
from nightlatch.runs.risk import Route
from nightlatch.runs.state import State, Status
from nightlatch.runs.task_file import Orders
from nightlatch.scoring.results import Baseline, Pins

TOPIC = "task"
STARTED = "task.started"
ORDERS_CHANGED = "task.file-changed"
ABORT_ASKED = "task.abort-asked"
CHECKPOINT = "task.checkpoint"
_PINNED = "task.pinned"
_FORMAT = 1
_MOVES = {kind: move for move, kind in KINDS.items()}


class Journal:
    def __init__(self, ledger: Ledger, run: str) -> None:
        self.ledger = ledger
        self.run = run
        self._subject = f"{TOPIC}:{run}"
        start = ledger.event(subject=self._subject, kind=STARTED)
        if start is None:
            raise NightlatchError(
                f"There is no task run {run} in this workspace. `nightlatch tasks` lists them."
            )
        if start.body["version"] > _FORMAT:
            raise NightlatchError(f"Run {run} was started by a newer Nightlatch.")
        self.start = start
        body = start.body
        self.orders = Orders(Path(body["file"]), self.text(body["task"]), self.text(body["workflow_text"]))
        workflow, route = self.orders.workflow, Route(body["route"])
        self._state = State(workflow.course(self.orders.task.rounds), route, workflow.phases_on(route))
        self._events: list[Event] = []
        self._is_live = True
        self.watcher: Callable[[Event], None] = lambda _: None
        """Hears of each event that is recorded through this journal."""

    @classmethod
    def begin(
        cls, ledger: Ledger, run: str, orders: Orders, route: Route, baseline: Baseline, **facts: object
    ) -> "Journal":
        with ledger.transaction():
            body = {
                "version": _FORMAT,
                "fingerprint": ledger.fingerprint(str(orders.path)),
                "file": str(orders.path),
                "machine": ledger.chain.machine,
                "folder": ledger.workspace,
                "goal": orders.task.goal,
                "workflow": orders.workflow.name,
                "route": route,
                "task": ledger.keep(orders.task_text.encode()),
                "workflow_text": ledger.keep(orders.workflow_text.encode()),
                "pins": ledger.keep(baseline.pins.model_dump_json().encode()),
                "origin": baseline.pins.origin,
                "warnings": baseline.warnings,
                **facts,
            }
            ledger.append(STARTED, body, run=run, subject=f"{TOPIC}:{run}", status=Status.RUNNING)
        crash_point(STARTED)
        return cls(ledger, run)

    @classmethod
    def latest_of(cls, ledger: Ledger, file: Path) -> "Journal | None":
        """In this workspace. Another machine may have another file at that path."""
        return next((journal for journal in _runs_of(ledger, file) if journal.is_here), None)

    def latest_of_its_file(self) -> "Journal":
        others = _runs_of(self.ledger, self.orders.path)
        return next((other for other in others if not other.is_queued and other.home == self.home), self)

    @property
    def is_queued(self) -> bool:
        """Whether it is for workers to run."""
        return "shipment" in self.start.body

    @property
    def home(self) -> tuple[str, str]:
        """The machine and the workspace that it began in. One from before the team names no machine."""
        return self.start.body.get("machine", ""), self.start.body.get("folder", self.start.workspace)

    @property
    def is_here(self) -> bool:
        """Whether this workspace has its files and restore points."""
        ledger, (machine, folder) = self.ledger, self.home
        if self.is_queued or folder != ledger.workspace:
            return False
        if machine or not ledger.chain.url:
            return machine == ledger.chain.machine
        return (ledger.chain.state / "task-points").is_dir()

    @property
    def state(self) -> State:
        self._catch_up()
        return self._state

    def snapshot(self) -> "Journal":
        """The run as it is now, for a reader whose several looks must agree while a runner moves it on."""
        still = copy.copy(self)
        still._events, still._state, still._is_live = self.events(), self._state, False
        return still

    def events(self, *kinds: str) -> list[Event]:
        self._catch_up()
        return [event for event in self._events if not kinds or event.kind in kinds]

    def moves(self) -> Iterator[tuple[Event, Move]]:
        return ((event, _read_move(event)) for event in self.events(*_MOVES))

    @property
    def last_move(self) -> Move | None:
        events = self.events(*_MOVES)
        return _read_move(events[-1]) if events else None

    @property
    def was_cut_off(self) -> bool:
        """The runner was at work, as opposed to waiting for a person or for its turn."""
        return self.state.status is Status.RUNNING and not isinstance(self.last_move, Answered | None)

    @property
    def asked_abort(self) -> Aborted | None:
        """One that a person asked for on another machine, while the files were not in order."""
        events = self.events(ABORT_ASKED, KINDS[Aborted])
        if not events or events[-1].kind != ABORT_ASKED:
            return None
        return Aborted(events[-1].body["by"], events[-1].body["reason"])

    @property
    def is_aborted(self) -> bool:
        """Even if its work is still to be rolled back."""
        return self.state.outcome is Status.ABORTED or self.asked_abort is not None

    def record(self, move: Move, **extra: object) -> Event:
        """Makes a move, if it is legal. `extra` is kept with it, and means nothing to the machine."""
        kind = KINDS[type(move)]
        crash_point(f"before-{kind}")
        with self.ledger.transaction():
            status = advance(self.state, move).status
            event_id = move.call if isinstance(move, Called) else ""
            event = self.ledger.append(
                kind,
                asdict(move) | extra,
                run=self.run,
                subject=self._subject,
                status=status,
                event_id=event_id,
            )
            RunMemory(self.ledger, self.run).note_activity(self.start.body["agent"])
        crash_point(kind)
        self.watcher(event)
        return event

    def call(self, need: Need, text: str, path: str = "") -> str:
        """Puts a call for a person in the queue, and returns its id."""
        return self.record(Called(new_id(), need, text, path)).id

    def note(self, kind: str, body: Mapping[str, Any]) -> Event:
        """Records what is worth knowing and moves nothing."""
        event = self.ledger.append(kind, body, run=self.run, subject=self._subject)
        self.watcher(event)
        return event

    @property
    def pins(self) -> Pins:
        """Those of the latest checkpoint, so that going back also unpins."""
        standing = {("", ""), *((checkpoint.phase, checkpoint.point) for checkpoint in self.state.passed)}
        pinned = [e for e in self.events(_PINNED) if (e.body["phase"], e.body["point"]) in standing]
        return Pins.model_validate_json(self.text((pinned[-1] if pinned else self.start).body["pins"]))

    @property
    def warnings(self) -> tuple[str, ...]:
        """From the first run of the checks."""
        return tuple(
            text for event in self.events(STARTED, _PINNED) for text in event.body.get("warnings", ())
        )

    def pin(self, pins: Pins, phase: str = "", point: str = "", **extra: object) -> None:
        """For as long as that checkpoint stands, or without one from the start."""
        kept = self.keep(pins.model_dump_json())
        self.note(_PINNED, {"phase": phase, "point": point, "pins": kept, **extra})

    def keep(self, text: str) -> str:
        return self.ledger.keep(text.encode(errors="surrogateescape"))

    def text(self, digest: str) -> str:
        data = self.ledger.fetch(digest)
        if data is None:
            raise NightlatchError(f"Run {self.run} has lost part of its record. Run `nightlatch verify`.")
        return data.decode(errors="surrogateescape")

    def _catch_up(self) -> None:
        if not self._is_live:
            return
        after = self._events[-1].seq if self._events else 0
        for event in map(self.ledger.whole, list(self.ledger.events(subject=self._subject, after=after))):
            if event.kind in _MOVES:
                self._state = advance(self._state, _read_move(event))
            self._events.append(event)


def _runs_of(ledger: Ledger, file: Path) -> Iterator[Journal]:
    """Newest first."""
    found = ledger.subjects(TOPIC, fingerprint=ledger.fingerprint(str(file)))
    return (Journal(ledger, subject.name) for subject in reversed(found))


def _read_move(event: Event) -> Move:
    return _reader(event.kind).validate_python(event.body)


@cache
def _reader(kind: str) -> TypeAdapter[Move]:
    return TypeAdapter(_MOVES[kind])
