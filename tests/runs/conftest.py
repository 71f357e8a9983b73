from functools import cache

import pytest
import typer
from support.pythons import use_quick_python
from support.tasks import Project

_built_once = cache(typer.main.get_command)


@pytest.fixture
def project(scratch, tmp_path_factory, monkeypatch):
    made = Project(scratch, monkeypatch)
    use_quick_python(tmp_path_factory.getbasetemp(), monkeypatch)
    monkeypatch.setattr(typer.main, "get_command", _built_once)
    return made
