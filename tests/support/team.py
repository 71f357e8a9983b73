"""A team on PostgreSQL: its people in an office that has the URL, its servers, and clients of their API."""

import os
import socket
import subprocess
import time
from contextlib import chdir, contextmanager
from threading import Thread
from unittest import mock

import httpx
from support.night import NIGHTLATCH, Night

from nightlatch.approvals.members import Member, Members
from nightlatch.guard.gate import Gate
from nightlatch.model.people import acting_as
from nightlatch.server.page.team.address import Address
from nightlatch.server.page.team.entrance import TeamEntrance
from nightlatch.server.serving import listen, make_server

MEMBERS = (
    Member("lead", roles=("owner",)),
    Member("dba", roles=("dba",)),
    Member("dev", roles=("dba",)),
    Member("intern"),
    Member("ci-agent", True, works_for="dev"),
    Member("other-agent", True),
)


def until(happened, seconds=60):
    """Polls, and returns the first true value. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := happened()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


class Api(httpx.Client):
    def __init__(self, address, token=""):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        super().__init__(base_url=address, headers=headers, trust_env=False, timeout=60)

    def ask(self, tool, key=None, run="night", **args):
        headers = {"Idempotency-Key": key} if key else {}
        return self.post("/v1/verdicts", json={"tool": tool, "args": args, "run": run}, headers=headers)

    def verdict(self, tool, **args):
        return self.ask(tool, **args).raise_for_status().json()

    def look(self, request):
        return self.post(f"/v1/requests/{request}/showing").raise_for_status().json()

    def approve(self, request, showing=None):
        body = {"showing": showing or self.look(request)["showing"]}
        return self.post(f"/v1/requests/{request}/approval", json=body)

    def status(self, request):
        return self.get(f"/v1/requests/{request}").raise_for_status().json()["status"]


class Office:
    """A machine with the database's URL and none of the agents' files."""

    def __init__(self, top, url, policy=""):
        self.top, self.url = top, url
        self.folder, self.state = top / "home/office", top / "office-state"
        self.folder.mkdir()
        self.gate = Gate(self.folder, self.state, url)
        self.adopt(policy)
        self.members, self.tokens = Members(self.gate.ledger), {}
        for member in MEMBERS:
            with acting_as("lead" if self.tokens else ""):
                self.tokens[member.name] = self.members.enrol(member)

    def adopt(self, policy):
        (self.folder / "nightlatch.yaml").write_text(text := f"version: 1\n{policy}")
        with acting_as("lead"):
            self.gate.policies.adopt(text, lower_floors=True)

    def cli(self, member, *args):
        """The command as that member, or as nobody, runs it here."""
        env = {
            "NIGHTLATCH_HOME": str(self.state),
            "NIGHTLATCH_DATABASE_URL": self.url,
            "NIGHTLATCH_TOKEN": self.tokens.get(member, member),
        }
        with mock.patch.dict(os.environ, env), chdir(self.folder):
            return Night.cli(None, *args)

    def events(self, kind):
        return list(self.gate.ledger.events(kind=kind))

    @contextmanager
    def serving(self, limits=None, port=0):
        """A server in this process. Gives its address."""
        state = self.top / "server-state"
        with listen("127.0.0.1", port) as listener:
            address = f"http://127.0.0.1:{listener.getsockname()[1]}"
            server = make_server(Gate(state, state, self.url), TeamEntrance(Address.parse(address)), limits)
            thread = Thread(target=server.run, args=([listener],))
            thread.start()
            try:
                yield address
            finally:
                server.should_exit = True
                thread.join()


class ServerProcess:
    """The installed `serve`, on a machine of its own. It comes back on the same port after `kill`."""

    def __init__(self, top, name, url, *options):
        self._state, self._url, self._options = top / name, url, options
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self._port = listener.getsockname()[1]
        self.address = f"http://127.0.0.1:{self._port}"

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self._state.mkdir(mode=0o700, exist_ok=True)
        self._process = subprocess.Popen(
            [NIGHTLATCH, "serve", "--url", self.address, "--port", str(self._port), *self._options],
            env=os.environ | {"NIGHTLATCH_HOME": str(self._state), "NIGHTLATCH_DATABASE_URL": self._url},
            cwd=self._state.parent,
            stdout=subprocess.PIPE,
        )
        assert self._process.stdout.readline().startswith(b"Serving")
        return self

    def kill(self):
        self._process.kill()
        self._process.communicate()
