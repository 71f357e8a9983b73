import pytest
from support.tasks import Project


@pytest.fixture
def project(scratch, monkeypatch):
    return Project(scratch, monkeypatch)
