"""PostgreSQL clusters of the tests' own. Ask for `postgres_url`, or make a `Cluster` to crash."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from support.programs import missing, need


def program(name):
    """The path of one of PostgreSQL's programs, such as `pg_dump`."""
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda p: float(p.parts[-3]))
    return (installed[-1] if installed else Path(need("initdb")).resolve()).parent / name


def connect(url):
    try:
        import psycopg
    except ImportError:
        missing("psycopg is not installed")
    return psycopg.connect(url, autocommit=True)


class Cluster:
    """A server in a temp folder of its own. As a context manager, it starts, and is removed at the end.

    `durable` turns fsync on, and `tcp` has its URLs go through a loopback port.
    """

    def __init__(self, *, durable=False, tcp=False):
        initdb = program("initdb")
        self.top = Path(tempfile.mkdtemp(prefix="nlpg", dir="/tmp"))  # short, for the limit on socket paths
        self.data = self.top / "data"
        self.host, self.port = ("127.0.0.1", _free_port()) if tcp else (str(self.top), 5432)
        self._settings = {
            "unix_socket_directories": self.top,
            "listen_addresses": self.host if tcp else "",
            "port": self.port,
            "fsync": "on" if durable else "off",
            "shared_buffers": "32MB",
            "dynamic_shared_memory_type": "mmap",  # in the folder, so that a crash leaves nothing behind
        }
        self._server = None
        self._as_owner = {"cwd": self.top}
        if os.geteuid() == 0:  # the server refuses to run as root
            shutil.chown(self.top, "postgres")
            self._as_owner["user"] = "postgres"
        options = ["--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C"]
        subprocess.run(
            [initdb, "-D", self.data, *options], check=True, stdout=subprocess.DEVNULL, **self._as_owner
        )

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.top, ignore_errors=True)

    def start(self):
        """Returns once it takes connections, which after a crash is when it has recovered."""
        settings = [f"--{name}={value}" for name, value in self._settings.items()]
        with (self.top / "log").open("ab") as log:
            command = [program("postgres"), "-D", self.data, *settings]
            self._server = subprocess.Popen(command, stdout=log, stderr=log, **self._as_owner)
        ready = [program("pg_isready"), "--quiet", "--dbname", self.url("postgres")]
        while subprocess.run(ready, check=False).returncode:
            assert self._server.poll() is None, (self.top / "log").read_text()
            time.sleep(0.02)
        return self

    def crash(self):
        """Kills the server and all its children with SIGKILL."""
        self._server.send_signal(signal.SIGSTOP)  # so that it starts no more
        children = [child.pid for child in psutil.Process(self._server.pid).children()]
        for child in children:
            with suppress(ProcessLookupError):
                os.kill(child, signal.SIGKILL)
        self._server.kill()
        self._server.wait()
        while any(map(_is_running, children)):  # a new server will not start beside them
            time.sleep(0.01)

    def stop(self):
        if self._server and self._server.poll() is None:
            self._server.send_signal(signal.SIGQUIT)
            self._server.wait()

    def url(self, database, user="postgres"):
        if self.host.startswith("/"):
            return f"postgresql://{user}@/{database}?host={self.host}&port={self.port}"
        return f"postgresql://{user}@{self.host}:{self.port}/{database}"

    def run(self, statement):
        with connect(self.url("postgres")) as admin:
            admin.execute(statement)

    def new_database(self):
        """The URL of a new, empty database."""
        name = f"test_{uuid.uuid4().hex}"
        self.run(f"CREATE DATABASE {name}")
        return self.url(name)

    def drop_database(self, url):
        self.run(f"DROP DATABASE {url.partition('?')[0].rpartition('/')[2]} WITH (FORCE)")


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


@pytest.fixture(scope="session")
def postgres_cluster():
    """Shared by many tests, so never crash it."""
    with Cluster() as cluster:
        yield cluster


@pytest.fixture
def postgres_url(postgres_cluster):
    """The URL of a new, empty database."""
    url = postgres_cluster.new_database()
    yield url
    postgres_cluster.drop_database(url)
