"""The command, as a team starts it."""

import os
import re
import subprocess
from contextlib import contextmanager

import psutil
import pytest
from support.night import NIGHTLATCH
from support.page import Visitor
from support.team_page import PUBLIC

from nightlatch.server.api.app import Limits


@contextmanager
def started(folder, **env):
    """With no workspace, on a machine of its own. It has to end cleanly on SIGTERM."""
    env = {**os.environ, "NIGHTLATCH_HOME": str(folder / "server"), **env}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([NIGHTLATCH, "serve", "--port", "0"], cwd=folder, env=env, **pipes) as server:
        try:
            yield server, server.stdout.readline().strip()
        finally:
            server.terminate()
        complaints = server.stderr.read()
    assert (server.returncode, "Traceback" in complaints) == (0, False)


def test_one_person_with_the_database_gets_a_link_and_acts_as_their_token(team):
    push = team.night.hold("git push origin main")
    with started(team.night.top, NIGHTLATCH_TOKEN=team.tokens["dba"]) as (_, link):
        person = Visitor(link)
        assert "Signed in as dba" in person.card(push).press("Reject").text
        assert team.night.gate.ledger.event(kind="request.rejected").body["by"] == "dba"
        team.as_owner("team", "revoke", team.tokens["dba"])
        assert "started with is revoked" in person.go().text


def test_a_shared_server_prints_no_link_and_lends_nobody_its_own_name(team):
    settings = {"NIGHTLATCH_SERVE_URL": f"{PUBLIC}/", "NIGHTLATCH_SERVE_HOST": "localhost"}
    with started(team.night.top, NIGHTLATCH_TOKEN=team.tokens["lead"], **settings) as (server, line):
        team.ports = [int(re.fullmatch(rf"Serving {PUBLIC} on port (\d+) of localhost\.", line)[1])]
        assert team.stranger().go().status == 403
        team.signed_in("dba").go().press("Stop all")
        listening = {c.laddr.ip for c in psutil.Process(server.pid).net_connections() if c.status == "LISTEN"}
    assert listening == {"127.0.0.1"}
    assert '"by": "dba"' in re.sub(r'":\s*', '": ', team.night.cli("log", "--json").out.splitlines()[-1])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--host 0.0.0.0", "give the public address with --url"),
        ("--url nightlatch.test", "--url has to look like"),
        (f"--url {PUBLIC}/review", "with no path"),
        (f"--url {PUBLIC}:99999", "--url has to look like"),
        ("--oidc-issuer https://id.test --oidc-client-id a", "Give --url"),
        (f"--url {PUBLIC} --oidc-issuer https://id.test", "needs both"),
        (f"--url {PUBLIC} --oidc-issuer http://id.test --oidc-client-id a", "has to begin with https://"),
        ("--max-body 0", "a size above zero"),
        ("--max-body lots", "a size above zero"),
        ("--rate-limit 0", "Invalid value"),
    ],
)
def test_bad_settings_are_refused(night, options, words):
    done = night.cli("serve", "--port", "0", *options.split())
    assert (done.code, words in " ".join(done.err.split())) == (2, True), done.err


def test_the_limits_reach_the_api(night, monkeypatch):
    given = []
    monkeypatch.setattr("nightlatch.server.serving.serve", lambda *arguments: given.append(arguments[2]))
    night.cli("serve", "--port", "0")
    night.cli("serve", "--port", "0", "--rate-limit", "7", "--max-body", "2KiB")
    assert given == [Limits(), Limits(rate=7, body_bytes=2048)]
