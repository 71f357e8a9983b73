"""A shell, a service or a cron job that lacks the team's settings is told so."""

from contextlib import chdir


def test_a_server_with_no_database_and_no_workspace_asks_for_the_database(night):
    with chdir(night.top):
        done = night.cli("serve", "--url", "https://nightlatch.test", "--port", "0")
    assert (done.code, "Set NIGHTLATCH_DATABASE_URL" in done.err) == (2, True)


def test_a_server_says_when_it_serves_the_machines_own_ledger(night, monkeypatch):
    monkeypatch.setattr("nightlatch.server.serving.serve", lambda *arguments: arguments[-1]())
    assert "own ledger" in night.cli("serve", "--url", "https://nightlatch.test", "--port", "0").err


def test_a_body_limit_needs_its_unit(night):
    done = night.cli("serve", "--port", "0", "--max-body", "8")
    assert (done.code, "with its unit" in done.err) == (2, True)


def test_an_empty_list_of_members_says_whose_ledger_it_is(night):
    assert "set NIGHTLATCH_DATABASE_URL" in night.cli("team", "list").out


def test_an_empty_ledger_gives_no_head_to_keep(night, monkeypatch):
    monkeypatch.setenv("NIGHTLATCH_HOME", str(night.top / "the-cron-users-state"))
    done = night.cli("ledger", "head")
    assert (done.code, done.out, "NIGHTLATCH_DATABASE_URL" in done.err) == (2, "", True)
