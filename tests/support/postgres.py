"""A PostgreSQL cluster of the tests' own. Import both fixtures, and ask for `postgres_url`."""

import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest
from support.programs import missing, need


def _programs():
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda p: float(p.parts[-3]))
    return (installed[-1] if installed else Path(need("initdb")).resolve()).parent


@pytest.fixture(scope="session")
def postgres_cluster():
    """The folder that holds the socket of a running cluster."""
    programs = _programs()
    top = Path(tempfile.mkdtemp(prefix="nlpg", dir="/tmp"))  # short, for the limit on socket paths
    owner = {}
    if os.geteuid() == 0:  # the server refuses to run as root
        shutil.chown(top, "postgres")
        owner = {"user": "postgres"}

    def run(program, *arguments):
        command = [programs / program, "-D", top / "data", *arguments]
        subprocess.run(command, check=True, cwd=top, stdout=subprocess.DEVNULL, **owner)

    options = f"-k {top} -p 5432 -c listen_addresses= -c fsync=off -c shared_buffers=16MB"
    try:
        run("initdb", "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C")
        run("pg_ctl", "start", "--wait", "--log", top / "log", "-o", options)
        yield top
        run("pg_ctl", "stop", "--mode=immediate")
    finally:
        shutil.rmtree(top, ignore_errors=True)


@pytest.fixture
def postgres_url(postgres_cluster):
    """The URL of a new, empty database."""
    try:
        import psycopg
    except ImportError:
        missing("psycopg is not installed")
    name = f"test_{uuid.uuid4().hex}"
    url = f"postgresql://postgres@/{{}}?host={postgres_cluster}&port=5432"
    with psycopg.connect(url.format("postgres"), autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        yield url.format(name)
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
