import pytest
from support.pythons import use_quick_python
from support.tasks import Project


@pytest.fixture
def project(scratch, tmp_path_factory, monkeypatch):
    made = Project(scratch, monkeypatch)
    use_quick_python(tmp_path_factory.getbasetemp(), monkeypatch)
    return made
