"""A team's page: servers that share only a database, behind a balancer that never picks one twice running."""

from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection
from itertools import cycle
from urllib.request import HTTPSHandler

from support.page import Visitor, running

from nightlatch.approvals.members import Member, Members
from nightlatch.guard.gate import Gate
from nightlatch.model.people import acting_as
from nightlatch.server.page.keys import LOOPBACK
from nightlatch.server.page.team.address import Address
from nightlatch.server.page.team.entrance import TeamEntrance
from nightlatch.server.serving import listen

PUBLIC = "https://nightlatch.test"
TWO_DBAS = """
rules:
  - id: pushes
    tool: shell
    when: args.command.startsWith("git push")
    level: L3
    approval: {role: dba, people: 2, not_requester: true}
"""


class Balancer(HTTPSHandler):
    """Stands for the TLS proxy: whatever is for an https address goes to the next loopback port."""

    def __init__(self, ports):
        super().__init__()
        self._ports = cycle(ports)

    def https_open(self, request):
        return self.do_open(lambda *_, **__: HTTPConnection(LOOPBACK, next(self._ports)), request)


class Team:
    def __init__(self, night):
        self.night, self.members, self.ports = night, Members(night.gate.ledger), []
        self.tokens = {"lead": self.members.enrol(Member("lead", roles=("owner",), email="lead@example.com"))}
        with acting_as("lead"):
            for member in (Member("dba", roles=("dba",), email="kb@example.com"), Member("ci-agent", True)):
                self.tokens[member.name] = self.members.enrol(member)

    def push_for_two_dbas(self):
        """A held push that takes dba and oncall, since the third who has their role asked for it."""
        with acting_as("lead"):
            self.night.adopt(TWO_DBAS)
            for name in ("oncall", "author"):
                self.tokens[name] = self.members.enrol(Member(name, roles=("dba",)))
        with acting_as("author"):
            self.night.gate.begin_run("night", "agent")
        return self.night.hold("git push origin main")

    def gate_elsewhere(self, name):
        """On a machine of its own, with no workspace."""
        state = self.night.top / name
        gate = Gate(state / "no-workspace", state)
        gate.workspace.mkdir(exist_ok=True)
        assert not gate.has_workspace
        return gate

    @contextmanager
    def served(self, gates=None, provider=lambda: None):
        with ExitStack() as servers:
            self.ports = []
            for gate in gates or map(self.gate_elsewhere, ("one", "two")):
                listener = servers.enter_context(listen(LOOPBACK, 0))
                servers.enter_context(
                    running(gate, TeamEntrance(Address.parse(PUBLIC), provider()), listener)
                )
                self.ports.append(listener.getsockname()[1])
            yield self

    def stranger(self):
        visitor = Visitor(None, Balancer(self.ports))
        visitor.home = f"{PUBLIC}/"
        return visitor

    def signed_in(self, name):
        visitor = self.stranger()
        assert f"Signed in as {name}" in visitor.go().press("Sign in", token=self.tokens[name]).text
        return visitor

    def as_owner(self, *command):
        with acting_as("lead"):
            done = self.night.cli(*command)
        assert done.code == 0, done.text
        return done
