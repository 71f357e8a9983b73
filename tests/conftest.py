import shutil
import tempfile
import time
from functools import cache
from pathlib import Path

import pytest
import typer.main
from hypothesis import HealthCheck, settings
from support.postgres import postgres_cluster, postgres_url  # noqa: F401

TEAM_VARIABLES = ("NIGHTLATCH_DATABASE_URL", "NIGHTLATCH_PROJECT", "NIGHTLATCH_TOKEN")

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Building the command line anew would be most of the time of each command that a test runs in process.
typer.main.get_command = cache(typer.main.get_command)


@pytest.fixture
def scratch(monkeypatch):
    """A scratch folder with a home, a state folder and a temp folder that the test's processes all use.

    The temp folder is a sibling of the home, since the guard treats whatever is in it as scratch space.
    """
    top = Path(tempfile.mkdtemp(prefix="nl")).resolve()
    for name in ("home", "tmp"):
        (top / name).mkdir()
    (top / "home/.gitconfig").write_text(
        "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n"
    )
    monkeypatch.setenv("HOME", str(top / "home"))
    monkeypatch.setenv("TMPDIR", str(top / "tmp"))
    monkeypatch.setenv("NIGHTLATCH_HOME", str(top / "state"))
    for name in (*TEAM_VARIABLES, "XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CLAUDE_PROJECT_DIR"):
        monkeypatch.delenv(name, raising=False)
    yield top
    shutil.rmtree(top, ignore_errors=True)  # a daemon exits when its state folder is gone


@pytest.fixture(params=["sqlite", "postgres"])
def both_databases(request, scratch, monkeypatch):
    """Runs a test twice: on SQLite, and with every ledger that it opens in PostgreSQL. Gives the URL."""
    url = request.getfixturevalue("postgres_url") if request.param == "postgres" else ""
    if url:
        monkeypatch.setenv("NIGHTLATCH_DATABASE_URL", url)
    return url


@pytest.fixture
def night(request, scratch, monkeypatch):
    """A guarded workspace, which is also the current folder."""
    from support.night import Night

    if "both_databases" in request.fixturenames:
        request.getfixturevalue("both_databases")  # before the ledger is opened
    made = Night(scratch)
    monkeypatch.chdir(made.workspace)
    return made


@pytest.fixture
def later(monkeypatch):
    """Moves this process's clock on by so many hours."""

    def move(hours):
        real = time.time
        monkeypatch.setattr(time, "time", lambda: real() + hours * 3600)

    return move
