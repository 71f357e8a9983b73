from contextlib import closing

import pytest
from support.fleet import Fleet
from support.postgres import Cluster


@pytest.fixture
def cluster():
    """One that the test may crash. A `fleet` that is asked for beside it uses it."""
    with Cluster(durable=True) as made:
        yield made


@pytest.fixture
def fleet(request, scratch, monkeypatch):
    if "cluster" in request.fixturenames:
        url = request.getfixturevalue("cluster").new_database()
    else:
        url = request.getfixturevalue("postgres_url")
    monkeypatch.setenv("NIGHTLATCH_DATABASE_URL", url)
    with closing(Fleet(scratch, monkeypatch)) as made:
        yield made
