from functools import partial

import pytest
from support.policies import Bench


@pytest.fixture
def workspace(scratch):
    folder = scratch / "home/project"
    folder.mkdir()
    (folder / ".env").write_text("TOKEN=abc\n")
    (folder / "notes.txt").write_text("notes\n")
    return folder


@pytest.fixture
def under(workspace):
    return partial(Bench, workspace)
