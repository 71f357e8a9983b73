import os
import signal
import uuid

import pytest
from support.ledgers import fill, open_ledger, start_writer
from support.postgres import Cluster, connect

from nightlatch.ledger.integrity import verify
from nightlatch.model.errors import NightlatchError, Unavailable

pytestmark = pytest.mark.parametrize("both_databases", ["postgres"], indirect=True)
_OURS = "FROM pg_stat_activity WHERE application_name = 'nightlatch' AND datname = current_database()"


def cut_off(url):
    with connect(url) as admin:
        assert admin.execute(f"SELECT pg_terminate_backend(pid, 5000) {_OURS}").fetchall()


def test_a_connection_lost_between_calls_costs_no_call(ledger):
    cut_off(ledger.chain.url)
    assert ledger.append("note", {}).seq == 6
    cut_off(ledger.chain.url)
    assert ledger.count() == 6


def test_a_connection_lost_inside_a_write_fails_all_of_it(ledger):
    with pytest.raises(Unavailable), ledger.transaction():
        ledger.append("note", {})
        cut_off(ledger.chain.url)
        with pytest.raises(Unavailable):
            ledger.append("note", {})
    assert ledger.append("note", {}).seq == 6
    assert verify(ledger.chain).faults == []


def test_a_write_whose_error_was_swallowed_is_not_taken_for_committed(ledger):
    with pytest.raises(Unavailable, match="rolled back"), ledger.transaction(), pytest.raises(Unavailable):
        ledger.chain.database.run("SELECT 1 / 0")
    assert ledger.append("note", {}).seq == 6


def test_a_frozen_holder_of_the_lock_is_cut_off_and_its_write_fails(ledger):
    program = """
import os, signal
ledger = open_ledger()
print(ledger.chain.database.run("SHOW idle_in_transaction_session_timeout")[0][0])
try:
    with ledger.transaction():
        ledger.append("frozen", {})
        ledger.chain.database.run("SET idle_in_transaction_session_timeout = 200")
        os.kill(os.getpid(), signal.SIGSTOP)
except Exception as error:
    print(type(error).__name__)
"""
    holder = start_writer(ledger.chain.state, program)
    os.waitpid(holder.pid, os.WUNTRACED)
    try:
        assert ledger.append("note", {}).seq == 6
    finally:
        holder.send_signal(signal.SIGCONT)
    assert holder.communicate()[0].split() == ["30s", "Unavailable"]
    assert (ledger.count(kind="frozen"), verify(ledger.chain).faults) == (0, [])


def test_a_child_that_cannot_connect_never_uses_its_parents_connection(ledger, postgres_cluster):
    program = """
import os
ledger = open_ledger()
print("open")
input()
if not os.fork():
    for _ in range(2):
        try:
            ledger.append("note", {})
        except Exception as error:
            print(type(error).__name__)
    os._exit(0)
os.wait()
print(ledger.append("note", {}).seq)
"""
    parent = start_writer(ledger.chain.state, program)
    parent.stdout.readline()
    name = ledger.chain.database.run("SELECT current_database()")[0][0]
    postgres_cluster.run(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    assert parent.communicate("\n")[0].split() == ["Unavailable", "Unavailable", "6"]


def test_a_crash_loses_nothing_and_a_standby_is_passed_over(scratch, both_databases):
    with Cluster(durable=True) as cluster:
        url = cluster.new_database()
        ledger = fill(open_ledger(scratch / "state", url))
        cluster.crash()
        with pytest.raises(Unavailable):
            ledger.append("note", {})
        (cluster.data / "standby.signal").touch()
        cluster.start()
        for read in (ledger.count, lambda: open_ledger(scratch / "state", url)):
            with pytest.raises(Unavailable, match="read-only"):
                read()
        cluster.run("SELECT pg_promote()")
        assert ledger.append("note", {}).seq == 6
        assert verify(ledger.chain).faults == []


def test_a_role_needs_only_a_schema_of_its_own(scratch, both_databases, postgres_cluster):
    role = f"role_{uuid.uuid4().hex}"
    postgres_cluster.run(f"CREATE ROLE {role} LOGIN")
    url = both_databases.replace("postgres@", f"{role}@")
    with connect(both_databases) as admin:
        for step in ("CREATE SCHEMA nightlatch", f"ALTER SCHEMA nightlatch OWNER TO {role}"):
            with pytest.raises(NightlatchError, match="CREATE SCHEMA nightlatch AUTHORIZATION"):
                open_ledger(scratch / "state", url)
            admin.execute(step)
    assert verify(fill(open_ledger(scratch / "state", url)).chain).events == 5


def test_no_message_shows_a_password(scratch, both_databases):
    nowhere = f"?host={scratch}"
    host = str(scratch).replace("/", "%2F")
    urls = [
        f"postgresql://lead:hunter2@/db{nowhere}",
        f"postgresql://lead@/db{nowhere}&password=hunter2",
        f"postgresql://lead:a@hunter2@{host}/db",
        f"postgresql://lead:hunter2/a@{host}/db",
        f"postgresql://lead:12/hunter2@{host}/db",
        f"postgresql://lead:hunter2%zz@{host}/db",
        f"postgresql://lead:hunter2%ff@{host}/db",
        f"postgresql://lead:hunter2\udcff@{host}/db",
        f"mysql://lead:hunter2@{host}/db",
    ]
    for url in urls:
        with pytest.raises(NightlatchError) as failed:
            open_ledger(scratch / "state", url)
        assert "hunter2" not in str(failed.value)
