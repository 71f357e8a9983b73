import pytest


@pytest.fixture
def examine(night):
    """One item's grade, and all that it says."""

    def look(item):
        found = item(night.gate)
        return found.grade, "\n".join((found.summary, *found.details))

    return look
