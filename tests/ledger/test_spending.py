from decimal import Decimal
from random import Random

import pytest

from nightlatch.ledger.chain import Chain
from nightlatch.ledger.ledger import Ledger


@pytest.mark.parametrize("seed", range(3))
def test_a_window_holds_what_was_spent_in_it_whoever_wrote_and_however_it_moves(ledger, monkeypatch, seed):
    other = Ledger(Chain(ledger.chain.state, ledger.chain.url), ledger.workspace, ledger.project)
    random, now, moves = Random(seed), 100.0, []
    monkeypatch.setattr("nightlatch.ledger.ledger.time", type("Clock", (), {"time": lambda: now}))

    def spend(writer, amount):
        writer.append("call", {"spent": [(ledger.meter_name("mail"), str(amount))]})

    for _ in range(150):
        now += random.choice([0, 0, 1, 5, -2])
        amount, step = Decimal(random.randrange(1, 999)) / 100, random.random()
        if step < 0.05:
            with pytest.raises(ZeroDivisionError), ledger.transaction():
                spend(ledger, amount)
                ledger.spent("mail", now)
                raise ZeroDivisionError
        elif step < 0.6:
            spend(other if step < 0.1 else ledger, amount)
            moves.append((max([now, *(at for at, _ in moves[-1:])]), amount))
        with ledger.transaction():
            for since in (now - 7, now - random.randrange(-2, 12), now - 7.5, 0):
                assert ledger.spent("mail", since) == sum(it for at, it in moves if at >= since)
