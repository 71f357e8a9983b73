import pytest
from support.ledgers import fill, open_ledger


@pytest.fixture
def ledger(scratch, both_databases):
    """Five events, on each database."""
    return fill(open_ledger(scratch / "state"))
