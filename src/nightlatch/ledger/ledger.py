"""One workspace's view of the chain, which is all that the layers above use."""

import json
import os
import time
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from math import inf
from typing import Any, TypeVar

from nightlatch.ledger import derived, queries
from nightlatch.ledger.chain import Chain
from nightlatch.ledger.key import Key
from nightlatch.ledger.projects import project_of
from nightlatch.ledger.redaction import needs_redacting, redact
from nightlatch.ledger.spelling import canonical, compact
from nightlatch.model.errors import NightlatchError
from nightlatch.model.events import Event, Subject

T = TypeVar("T")

EVERYWHERE = ""
"""The workspace of what concerns every project, such as the stop button."""

BULKY_BYTES = 4096
BULKY_KEPT_SECONDS = 90 * 86400

_ID_LETTERS = b"abcdefghijkmnpqrstuvwxyz23456789" * 8  # none that looks like another


def _whole_if_it_is(number: str) -> float:
    return int(number[:-2]) if number.endswith(".0") else float(number)


def new_id() -> str:
    return spell_id(os.urandom(10))


def spell_id(data: bytes) -> str:
    return data[:10].translate(_ID_LETTERS).decode()


class Ledger:
    def __init__(self, chain: Chain, workspace: str, project: str | None = None) -> None:
        self.chain = chain
        self.workspace = workspace
        """The folder on this machine."""
        self.project = project_of(chain, workspace) if project is None else project
        """What its events are filed under."""

    def transaction(self) -> AbstractContextManager[object]:
        return self.chain.transaction()

    def append(
        self,
        kind: str,
        body: Mapping[str, Any],
        *,
        run: str = "",
        subject: str = "",
        status: str = "",
        event_id: str = "",
    ) -> Event:
        """Records an event, with its secrets redacted and its bulky fields set beside the chain.

        Two fields of `body` feed the derived tables: "fingerprint", by which a new subject can be found,
        and "spent", a list of [the meter's fingerprint, amount].
        """
        encoded = compact(body)
        if needs_redacting(encoded):
            body = redact(body)
            encoded = compact(body)
        with self.chain.transaction():
            now = time.time()
            if len(encoded) > BULKY_BYTES:
                body = self._set_bulk_aside(body, now)
                encoded = compact(body)
            seq = self.chain.next_seq
            event = Event(seq, event_id or new_id(), now, kind, self.project, run, subject, status, body)
            self.chain.append(event, encoded)
        return event

    def _set_bulk_aside(self, body: Mapping[str, Any], now: float) -> dict[str, Any]:
        bulky = {
            name: self.chain.payloads.keep(encoded.encode(), now + BULKY_KEPT_SECONDS)
            for name, value in body.items()
            if name != "spent" and len(encoded := compact(value)) > BULKY_BYTES
        }
        abridged = {name: _abridge(body[name]) for name in bulky}
        return {**body, **abridged, "bulky": bulky} if bulky else dict(body)

    def whole(self, event: Event) -> Event:
        """The event with its bulky fields back in place. Those that have expired stay listed in "bulky"."""
        if "bulky" not in event.body:
            return event
        body = dict(event.body)
        for name, digest in body.pop("bulky").items():
            if (data := self.fetch(digest)) is None:
                body.setdefault("bulky", {})[name] = digest
            else:
                body[name] = json.loads(data)
        return replace(event, body=body)

    def events(
        self,
        *,
        after: int = 0,
        before: int = queries.LAST_SEQ,
        containing: str = "",
        newest_first: bool = False,
        limit: int | None = None,
        **where: str | int,
    ) -> Iterator[Event]:
        """Indexed by `id`, `seq`, `subject`, and `run` with or without `kind`.

        `containing` is text in any column, in any case. It reads every event in range.
        """
        rows = queries.event_rows(
            self.chain.database,
            {**where, "workspace": self.project},
            after=after,
            before=before,
            containing=containing,
            newest_first=newest_first,
            page=limit or queries.FIRST_PAGE,
        )
        return map(queries.to_event, islice(rows, limit))

    def last_events(self, run: str, kind: str, count: int) -> Iterable[Event]:
        """Newest first. A writer that keeps asking has them without a query."""
        known, name = self.chain.latest.events, (self.project, run, kind)
        if name not in known or known[name].maxlen != count:
            known[name] = deque(self.events(run=run, kind=kind, newest_first=True, limit=count), count)
        return known[name]

    def seq_at(self, at: float) -> int:
        """The number of the last event before a time, in any workspace."""

        def time_of(seq: int) -> float:
            row = next(queries.event_rows(self.chain.database, {}, after=seq - 1, page=1))
            return queries.to_event(row).at

        return bisect_left(range(1, self.chain.end().seq + 1), at, key=time_of)

    def event(self, **where: str | int) -> Event | None:
        """The newest event that matches, whole."""
        if (absent := self.chain.absences) and where.get("id") in absent.events:
            return None
        found = next(
            self.events(newest_first=True, limit=1, after=0, before=queries.LAST_SEQ, containing="", **where),
            None,
        )
        return found and self.whole(found)

    def across_runs(self, kind: str) -> list[Event]:
        """Every event of one kind that belongs to a run, oldest first."""
        return queries.across_runs(self.chain.database, self.project, kind)

    def latest_calls(self) -> dict[str, int]:
        """For each run, the number of its latest call or else of its start."""
        return queries.latest_calls(self.chain.database, self.project)

    def count(self, *, after: int = 0, **where: str) -> int:
        return queries.count_events(self.chain.database, {**where, "workspace": self.project}, after)

    def history(self, subject: str) -> list[Event]:
        return [self.whole(event) for event in self.events(subject=subject)]

    def subjects(self, topic: str, *, after: int = 0, **where: str) -> list[Subject]:
        """Oldest first, by `name`, `run`, `status` or `fingerprint`, or those that moved `after` an event."""
        conditions: dict[str, object] = {"workspace": self.project, "topic": topic, **where}
        return queries.find_subjects(self.chain.database, conditions, after)

    def requests_for(self, fingerprint: str) -> list[Subject]:
        """Oldest first. Every call asks this, and nearly none has any."""
        if (absent := self.chain.absences) and (self.project, fingerprint) in absent.requests:
            return []
        has_any = queries.has_requests(self.chain.database, self.project, fingerprint)
        return self.subjects("request", fingerprint=fingerprint) if has_any else []

    def subject(self, topic: str, name: str) -> Subject | None:
        return next(iter(self.subjects(topic, name=name)), None)

    def spent(self, meter: str, since: float) -> Decimal:
        chain, name = self.chain, self.meter_name(meter)
        return derived.spent_since(chain.database, self.project, name, since, chain.latest.totals)

    def meter_name(self, meter: str) -> str:
        return _meter_name(self.chain.key, meter)

    def remember(self, name: Hashable, look_up: Callable[[], T]) -> T:
        return self.chain.remember((self.project, name), look_up)

    def fingerprint(self, *parts: object) -> str:
        """Names a JSON value without giving away a secret in it. As in JSON, 900 and 900.0 are one number."""
        return _fingerprint(self.chain.key, *parts)

    def keep(self, data: bytes, seconds: float = inf) -> str:
        with self.transaction():
            return self.chain.payloads.keep(data, time.time() + seconds)

    def fetch(self, digest: str) -> bytes | None:
        return self.chain.payloads.fetch(digest)


def _fingerprint(key: Key, *parts: object) -> str:
    try:
        text = canonical(parts)
        if ".0" in text:
            text = canonical(json.loads(text, parse_float=_whole_if_it_is))
        return key.mac(b"fingerprint", text.encode())[:32]
    except RecursionError as error:
        raise NightlatchError("The call's arguments are nested too deeply.") from error


@lru_cache(maxsize=1024)
def _meter_name(key: Key, meter: str) -> str:
    return _fingerprint(key, meter)


def _abridge(value: Any, depth: int = 2) -> Any:
    if isinstance(value, str) and len(value) > 200:
        return value[:200] + "…"
    if isinstance(value, Mapping):
        return {
            name[:200]: _abridge(item, depth - 1) for name, item in islice(value.items(), 10 if depth else 0)
        }
    if isinstance(value, list | tuple):
        return [_abridge(item, depth - 1) for item in value[: 5 if depth else 0]]
    return value
