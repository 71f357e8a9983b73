"""Results that the team's server has yet to hear. It judges a run by what that run has read."""

import json
from collections.abc import Mapping
from typing import Any

from nightlatch.guard.team_client import TeamClient
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.errors import NightlatchError, NotFound, Refusal, Unavailable
from nightlatch.policy.provenance import UNREAD

_KEPT_SECONDS = 30 * 86400
_WAITING = "waiting"


class Outbox:
    def __init__(self, ledger: Ledger, client: TeamClient) -> None:
        self._ledger, self._client = ledger, client
        self._foreign: set[str] = set()
        """Calls that this token did not make. They wait for the one that did."""

    def send(self, run: str, call: str, result: Mapping[str, Any]) -> None:
        try:
            self._post(call, result)
        except NightlatchError:
            kept = {"result": self._ledger.keep(json.dumps(result).encode(), _KEPT_SECONDS)}
            self._ledger.append("outbox.kept", kept, run=run, subject=f"outbox:{call}", status=_WAITING)

    def flush(self, run: str) -> None:
        """Raises unless the server now has all of this run's. Other runs' go along if they can."""
        ledger = self._ledger
        listed = ledger.remember("outbox", lambda: ledger.subjects("outbox", status=_WAITING))
        for waiting in (it for it in listed if it.name not in self._foreign):
            subject = f"outbox:{waiting.name}"
            kept = ledger.event(subject=subject, kind="outbox.kept")
            try:
                if kept and (result := ledger.fetch(kept.body["result"])):
                    self._post(waiting.name, json.loads(result))
            except NotFound:
                self._foreign.add(waiting.name)
            except NightlatchError as error:
                if waiting.run == run or isinstance(error, Unavailable):
                    raise
            else:
                ledger.append("outbox.sent", {}, run=waiting.run, subject=subject, status="sent")

    def _post(self, call: str, result: Mapping[str, Any]) -> None:
        path = f"verdicts/{call}/result"
        try:
            self._client.post(path, result)
        except (NotFound, Unavailable):
            raise
        except Refusal:
            pass  # the server did not allow the call, so it takes no result
        except NightlatchError:  # such as an output over its limit
            self._client.post(path, {**result, "output": UNREAD, "changes": []})
