"""A Python tool's call that has an id runs at most once. A repeat gets what the first one returned."""

import pickle
from typing import Any

from nightlatch.ledger.ledger import Ledger
from nightlatch.model.calls import Call
from nightlatch.model.errors import Denied

_KEPT_SECONDS = 30 * 86400
_RULE = "call.repeated"


class Repeated(Exception):
    """Carries the recorded result out of the gate."""

    def __init__(self, result: Any) -> None:
        super().__init__()
        self.result = result


def open_receipt(ledger: Ledger, call: Call, fingerprint: str) -> None:
    if call.id:
        ledger.append(
            "receipt.opened", {"of": fingerprint}, run=call.run, subject=_subject(ledger, call), status="open"
        )


def close_receipt(ledger: Ledger, call: Call, result: object, error: BaseException | None) -> None:
    if not call.id:
        return
    with ledger.transaction():
        body = {"error": repr(error)} if error else _keep(ledger, result)
        ledger.append("receipt.closed", body, run=call.run, subject=_subject(ledger, call), status="closed")


def raise_if_repeated(ledger: Ledger, call: Call, fingerprint: str) -> None:
    history = ledger.history(_subject(ledger, call)) if call.id else []
    if not history:
        return
    opened, latest = history[0].body, history[-1].body
    if opened["of"] != fingerprint:
        raise Denied(f"The call id {call.id} was already used for a different call.", _RULE)
    if len(history) == 1:
        raise Denied(
            f"Call {call.id} has started and not finished: outcome unknown. It is not run again.", _RULE
        )
    if "error" in latest:
        raise Denied(
            f"Call {call.id} has already run, and is not run again. It ended with {latest['error']}.", _RULE
        )
    # Payloads are authenticated with the ledger's key, so this unpickles only what `_keep` wrote.
    if (result := ledger.fetch(latest["result"])) is None:
        raise Denied(f"Call {call.id} has already run, and its result has expired.", _RULE)
    raise Repeated(pickle.loads(result))


def _keep(ledger: Ledger, result: object) -> dict[str, str]:
    try:
        pickled = pickle.dumps(result)
    except Exception as error:  # pickling runs the result's own code, which may raise anything
        return {"error": f"a result that could not be kept ({error})"}
    return {"result": ledger.keep(pickled, _KEPT_SECONDS)}


def _subject(ledger: Ledger, call: Call) -> str:
    return f"receipt:{ledger.fingerprint(call.run, call.id)}"
