import pytest
from support.page import Visitor, serving
from support.tasks import Project
from support.team_page import Team


@pytest.fixture
def night(scratch, monkeypatch):
    return Project(scratch, monkeypatch)


@pytest.fixture
def keys(night):
    with serving(night.gate) as made:
        yield made


@pytest.fixture
def person(keys):
    return Visitor(keys.link)


@pytest.fixture
def push(night):
    """A held push of the commit "Add calc"."""
    return night.hold("git push origin main")


@pytest.fixture
def team(scratch, monkeypatch, postgres_url):
    """Its `night` is the machine on which agents work."""
    monkeypatch.setenv("NIGHTLATCH_DATABASE_URL", postgres_url)
    return Team(Project(scratch, monkeypatch))


@pytest.fixture
def servers(team):
    with team.served():
        yield team


@pytest.fixture(scope="session")
def running_provider():
    from support.identity_provider import IdentityProvider

    with IdentityProvider().running() as provider:
        yield provider


@pytest.fixture
def provider(running_provider):
    running_provider.reissue = None
    running_provider.knows("dba", email="KB@example.com", email_verified=True)
    return running_provider
