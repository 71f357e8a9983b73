"""The request that a guarded tool opens, as this release records it or as an earlier one did."""

import pytest

from nightlatch import Held
from nightlatch.ledger.ledger import Ledger


def held(tool, /, *args, **kwargs):
    with pytest.raises(Held) as caught:
        tool(*args, **kwargs)
    return caught.value.request_id


def record_without(monkeypatch, field):
    append = Ledger.append

    def without(ledger, kind, body, **fields):
        return append(ledger, kind, {name: it for name, it in body.items() if name != field}, **fields)

    monkeypatch.setattr(Ledger, "append", without)
