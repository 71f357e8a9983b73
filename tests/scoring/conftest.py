import pytest
from support.pythons import use_quick_python


@pytest.fixture(autouse=True)
def _quick_python(tmp_path_factory, monkeypatch):
    use_quick_python(tmp_path_factory.getbasetemp(), monkeypatch)
