"""Members sign in with their tokens. Each request goes to another server than the one before."""

import re

import pytest
from support.postgres import Cluster
from support.tasks import FIX, Project, wait_until
from support.team_page import PUBLIC, Team

from nightlatch.model.people import acting_as
from nightlatch.server.page.app import build_page
from nightlatch.server.page.team.address import Address
from nightlatch.server.page.team.entrance import TeamEntrance


def doers(team, kind):
    return [event.body["by"] for event in team.night.gate.ledger.events(kind=kind)]


def is_signed_in(visitor):
    statuses = {visitor.go("pulse").status for _ in ("one server", "the other")}
    assert statuses in ({200}, {403})
    return statuses == {200}


def test_a_session_its_forms_and_its_notices_work_on_every_server(servers):
    push = servers.night.hold("git push origin main")
    visitor = servers.stranger()
    card = visitor.card(push).press("Sign in", token=f" {servers.tokens['dba']}\n")
    assert card.url == f"{PUBLIC}/requests/{push}"
    done = card.press("Reject", reason="Not tonight.")
    assert "Rejected." in done.text
    assert "Rejected." in visitor.open(done.url).text
    assert doers(servers, "session.opened") == doers(servers, "request.rejected") == ["dba"]
    (cookie,) = visitor.jar
    assert (cookie.name, cookie.secure) == ("__Host-nightlatch-session", True)
    assert cookie.has_nonstandard_attr("HttpOnly")
    assert cookie.value.partition(".")[0] not in servers.night.cli("log", "--json").out


def test_a_notice_or_a_form_is_for_its_own_session_alone(servers):
    ledger, push = servers.night.gate.ledger, servers.night.hold("git push origin main")
    lead, dba = servers.signed_in("lead"), servers.signed_in("dba")
    form = lead.card(push).form("Reject")
    assert dba.open(form.action, form.fields).status == 403
    assert lead.open(form.action, form.fields, Origin="http://nightlatch.test").status == 403
    assert lead.open(form.action, form.fields, Host=f"127.0.0.1:{servers.ports[0]}").status == 421
    done = lead.open(form.action, form.fields, Origin=PUBLIC, Host="nightlatch.test:443")
    assert "Rejected." in done.text
    assert "Rejected." not in dba.open(done.url).text
    for name in (ledger.keep(b'["Planted", "good", []]'), "\0"):
        page = lead.go(said=name)
        assert (page.status, "Planted" in page.text) == (200, False)


def test_no_link_leads_off_the_page(servers):
    visitor, elsewhere = servers.stranger(), "//nightlatch.test/elsewhere"
    home = visitor.open(f"{PUBLIC}/sign-in?to={elsewhere}", {"token": servers.tokens["dba"]})
    assert home.url == f"{PUBLIC}/"
    fields = home.form("Stop all").fields
    assert visitor.open(f"{PUBLIC}/language?tag=en&back={elsewhere}", fields).url == f"{PUBLIC}/"


def test_only_a_persons_good_token_signs_in(servers):
    visitor = servers.stranger()
    for token, words in (
        (servers.tokens["ci-agent"], "an agent's token"),
        ("nlt_é\0", "unknown"),
        ("", "unknown"),
    ):
        page = visitor.go().press("Sign in", token=token)
        assert (page.status, words in page.text) == (403, True)
    foreign = visitor.open(f"{PUBLIC}/sign-in", {"token": servers.tokens["dba"]}, Origin="https://other.test")
    assert foreign.status == 403
    assert (list(visitor.jar), doers(servers, "session.opened")) == ([], [])


@pytest.mark.parametrize("ending", ["revoked", "removed", "signed out", "expired", "token expired"])
def test_a_session_ends_on_every_server(servers, later, ending):
    if ending == "token expired":
        servers.tokens["dba"] = servers.as_owner("team", "token", "dba", "--expires", "1h").out.strip()
    visitor = servers.signed_in("dba")
    page, (cookie,) = visitor.go(), visitor.jar
    assert is_signed_in(visitor)
    {
        "revoked": lambda: servers.as_owner("team", "revoke", servers.tokens["dba"]),
        "removed": lambda: servers.as_owner("team", "remove", "dba"),
        "signed out": lambda: page.press("Sign dba out"),
        "expired": lambda: later(12),
        "token expired": lambda: later(1),
    }[ending]()
    cookie.expires = None  # it is for the servers to end a session, whatever the browser keeps
    visitor.jar.set_cookie(cookie)
    assert not is_signed_in(visitor)
    assert "Your session has ended" in visitor.go().text
    assert "nothing was done" in page.press("Stop all").text
    assert servers.night.ask("ls").allowed


def test_only_sign_in_and_static_files_answer_a_stranger(servers):
    ledger = servers.night.gate.ledger
    push = servers.night.hold("git push origin main")
    fields = servers.signed_in("lead").go().form("Stop all").fields
    paths = build_page(servers.night.gate, TeamEntrance(Address.parse(PUBLIC))).openapi()["paths"]
    routes = {(method, path) for path, methods in paths.items() for method in methods}
    assert {("post", "/requests/{name}/approve"), ("post", "/sign-out"), ("get", "/report.md")} < routes
    before, answered = ledger.chain.end(), set()
    for method, path in routes | {
        ("get", "/static/base.css"),
        ("get", "/docs"),
        ("get", "/static/../ledger"),
    }:
        for credentials in (
            {},
            {"Cookie": "__Host-nightlatch-session=made.up"},
            {"Authorization": f"Bearer {servers.tokens['lead']}"},
        ):
            url = PUBLIC + re.sub(r"\{\w+\}", push, path)
            page = servers.stranger().open(url, fields if method == "post" else None, **credentials)
            assert "git push" not in page.html
            if (page.status, [form.button for form in page.forms]) != (403, ["Sign in"]):
                answered.add(path)
    assert answered == {"/sign-in", "/sign-in/oidc", "/sign-in/oidc/callback", "/static/base.css"}
    assert ledger.chain.end() == before


def test_work_that_the_page_starts_is_the_members_and_leaves_no_token_behind(team):
    night = team.night
    with acting_as("lead"):
        run = night.run(night.task(FIX))[1]["run"]
    tokens = team.members.tokens()
    with team.served([night.gate]):
        assert (
            "Sent back." in team.signed_in("dba").go("run", run=run).press("Send it back", reason="No.").text
        )
    wait_until(lambda: night.summary(run)["status"] == "verified")
    by = {event.body.get("by") for event in night.gate.ledger.events(run=run) if "No." in str(event.body)}
    assert by - {None} == {"dba"}
    assert team.members.tokens() == tokens


def test_the_page_says_why_while_the_database_is_down_and_recovers(scratch, monkeypatch):
    with Cluster() as cluster:
        monkeypatch.setenv("NIGHTLATCH_DATABASE_URL", cluster.new_database())
        with Team(Project(scratch, monkeypatch)).served() as team:
            visitor = team.signed_in("lead")
            morning = visitor.go()
            cluster.crash()
            paths = ("", "pulse", "ledger", "run", "report.md", "requests/any", "events/any", "attempts/any")
            for page in (*map(visitor.go, paths), morning.press("Stop all")):
                assert (page.status, f"{cluster.host}/test_" in page.text) == (503, True)
            assert "may or may not have been recorded" in page.text
            refused = team.stranger().go().press("Sign in", token=team.tokens["dba"])
            assert (refused.status, cluster.host in refused.text) == (503, False)
            cluster.start()
            assert is_signed_in(visitor)
            assert "Stopped." in morning.press("Stop all").text
