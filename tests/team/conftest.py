import pytest
from support.team import Api, Office

POLICY = """\
rules:
  - {id: lookups, tool: lookup, level: L0}
  - {id: refunds, tool: refund, level: L2}
  - {id: migrations, tool: migrate, level: L3, approval: {role: dba, not_requester: true}}
  - {id: payouts, tool: payout, level: L3, approval: {people: 2}}
limits:
  - {id: refunds-per-hour, tool: refund, sum: args.amount, total: 100, window: 1h}
"""


@pytest.fixture
def office(scratch, postgres_url):
    return Office(scratch, postgres_url, POLICY)


@pytest.fixture
def server(office):
    with office.serving() as address:
        yield address


@pytest.fixture
def api(office, server):
    """A client for the member of that name."""
    clients = {}
    yield (
        lambda name: clients.get(name) or clients.setdefault(name, Api(server, office.tokens.get(name, name)))
    )
    for client in clients.values():
        client.close()
