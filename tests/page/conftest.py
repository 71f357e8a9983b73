import pytest
from support.page import Visitor, serving
from support.tasks import Project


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
