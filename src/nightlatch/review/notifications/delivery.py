"""Sends what is due. Each destination has its own place in the ledger, which moves only on success."""

import time
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from nightlatch.extras import how_to_add
from nightlatch.guard.gate import Gate
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.errors import NightlatchError
from nightlatch.model.events import Event
from nightlatch.review.notifications import messages
from nightlatch.review.notifications.messages import Message
from nightlatch.review.notifications.settings import Settings

if TYPE_CHECKING:
    from apprise import Apprise

FAILING = "failing"
_FIRST_RETRY_SECONDS = 2
_LAST_RETRY_SECONDS = 900
_MOST_SPANS = 500


def load_apprise() -> "type[Apprise]":
    try:
        from apprise import Apprise
    except ImportError:
        raise NightlatchError(f"Notifications need Apprise. {how_to_add('notify')}") from None
    return Apprise


def send(url: str, message: Message) -> bool:
    return bool(load_apprise()(url).notify(message.body, message.title, body_format="text"))


class Route:
    """One kind of thing going to one destination. The ledger says how far it has got."""

    def __init__(self, ledger: Ledger, kind: str, url: str) -> None:
        self._ledger = ledger
        self._subject = f"delivery:{kind}-{ledger.fingerprint(url)[:12]}"
        self._failures = 0
        self._not_before = 0.0
        latest = ledger.event(subject=self._subject)
        self.seq: int = latest.body["through"] if latest else 0
        self.at: float = latest.body["sent"] if latest else 0.0
        self._is_failing = latest is not None and latest.status == FAILING

    def start_from_now(self) -> None:
        self._record("delivery.opened", "sent", self._ledger.chain.end().seq, time.time())

    def pass_over(self, through: int) -> None:
        """Nothing is left to send, which ends a failure too."""
        if self._is_failing:
            self._record("delivery.dropped", "sent", through, self.at)
        self.seq = through

    def attempt(self, through: int, deliver: Callable[[], bool]) -> bool:
        """A failure is recorded once, and tried again after ever longer waits."""
        if time.time() < self._not_before:
            return False
        try:
            is_sent = deliver()
        except Exception:  # as without Apprise. The process ends, so that a better one can start
            self._record("delivery.failed", FAILING, self.seq, self.at)
            raise
        if is_sent:
            self._failures = 0
            self._record("delivery.sent", "sent", through, time.time())
            return True
        if not self._is_failing:
            self._record("delivery.failed", FAILING, self.seq, self.at)
        self._not_before = time.time() + min(_FIRST_RETRY_SECONDS << self._failures, _LAST_RETRY_SECONDS)
        self._failures += 1
        return False

    def _record(self, kind: str, status: str, through: int, sent: float) -> None:
        self._ledger.append(kind, {"through": through, "sent": sent}, subject=self._subject, status=status)
        self.seq, self.at, self._is_failing = through, sent, status == FAILING


class Post:
    def __init__(self, gate: Gate, settings: Settings) -> None:
        self._gate, self._ledger, self.settings = gate, gate.ledger, settings
        wanted = [(kind, url) for url in settings.to for kind in ("events", "digest")]
        wanted += [("traces", settings.traces)] if settings.traces else []
        self.routes = {key: Route(gate.ledger, *key) for key in wanted}

    def deliver(self) -> bool:
        """Returns whether nothing that is due is left."""
        now = datetime.fromtimestamp(time.time())
        quiet, due = self.settings.is_quiet(now), self.settings.latest_digest_time(now)
        done = [self._traces()] if self.settings.traces else []
        for url in self.settings.to:
            if not quiet:
                done.append(self._events(url))
            if not quiet and due and self.routes["digest", url].at < due.timestamp():
                done.append(self.routes["digest", url].attempt(0, partial(self._digest, url)))
        return all(done)

    def _events(self, url: str) -> bool:
        route, end = self.routes["events", url], self._ledger.chain.end().seq
        items = messages.items(self._ledger, self._since(route, end), self.settings.on)
        if not items:
            route.pass_over(end)
            return True
        message = messages.at_once(items, self._gate.workspace.name, self.settings.link)
        return route.attempt(end, partial(send, url, message))

    def _digest(self, url: str) -> bool:
        from nightlatch.review.report import build_report

        return send(
            url, messages.digest(build_report(self._gate), self._gate.workspace.name, self.settings.link)
        )

    def _traces(self) -> bool:
        from nightlatch.review.notifications import spans

        route, end = self.routes["traces", self.settings.traces], self._ledger.chain.end().seq
        while endings := list(islice(filter(_ends_a_call, self._since(route, end)), _MOST_SPANS)):
            if not route.attempt(
                endings[-1].seq, partial(spans.export, self._ledger, endings, self.settings.traces)
            ):
                return False
        route.seq = end
        return True

    def _since(self, route: Route, end: int) -> Iterator[Event]:
        return self._ledger.events(after=route.seq, before=end + 1)


def _ends_a_call(event: Event) -> bool:
    return event.kind == "result" or (event.kind == "call" and event.body["verdict"] != "allow")
