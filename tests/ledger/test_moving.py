"""Heads kept elsewhere, backups, repairs and the move to PostgreSQL, from the command line."""

import shutil
import subprocess
from contextlib import contextmanager

import pytest
from support.ledgers import open_ledger, start_writer, tamper
from support.postgres import program

from nightlatch.approvals.members import Member, Members
from nightlatch.guard.gate import Gate
from nightlatch.ledger import importing
from nightlatch.ledger.chain import Chain
from nightlatch.ledger.head import Replaced
from nightlatch.ledger.ledger import EVERYWHERE, Ledger
from nightlatch.model.errors import NightlatchError

URL = "NIGHTLATCH_DATABASE_URL"
LIMIT = """
rules: [{id: refunds, tool: refund, level: L2}]
limits: [{id: hourly, tool: refund, sum: args.amount, total: 100, window: 1h}]
"""


@contextmanager
def writers_at_work(state):
    """Gives the ids of some events that were acknowledged before."""
    loop = """
ledger = open_ledger()
import select
while not select.select([sys.stdin], [], [], 0.005)[0]:
    body = {"text": str(ledger.chain.next_seq) * 5000, "spent": [[ledger.fingerprint("m"), "1"]]}
    print(ledger.append("note", body, subject=f"note:{ledger.chain.next_seq}", status="on").id)
"""
    writers = [start_writer(state, loop) for _ in range(2)]
    try:
        yield {writer.stdout.readline().strip() for writer in writers for _ in range(5)}
    finally:
        assert [(writer.communicate("\n"), writer.returncode)[1] for writer in writers] == [0, 0]


def test_a_backup_taken_under_load_restores_and_a_later_head_shows_the_loss(
    night, both_databases, request, monkeypatch
):
    state, backup = night.top / "state", night.top / "home/backup"
    night.commit("Fix", {"app.py": "x = 1\n"})
    push = night.hold("git push")
    earlier = night.cli("ledger", "head").out.strip()
    with writers_at_work(state) as acknowledged:
        if both_databases:
            assert "pg_dump" in night.cli("ledger", "backup", str(backup)).err
            subprocess.run(
                [program("pg_dump"), "--format=custom", "--file", backup, both_databases], check=True
            )
        else:
            assert night.cli("ledger", "backup", str(backup)).code == 0
            assert "in use" in night.cli("ledger", "backup", str(backup)).err
    assert night.cli("reject", push, "--reason", "Not yet").code == 0
    later = night.cli("ledger", "head").out.strip()

    if both_databases:
        url = request.getfixturevalue("postgres_cluster").new_database()
        restore = [program("pg_restore"), "--single-transaction", "--no-owner", "--dbname", url, backup]
        subprocess.run(restore, check=True)
        monkeypatch.setenv(URL, url)
    else:
        assert backup.stat().st_mode & 0o777 == 0o700
        for file in state.glob("ledger.*"):
            file.unlink()
        for file in backup.glob("ledger.*"):
            shutil.copy(file, state)
    assert night.cli("verify", "--head", earlier).code == 0
    assert acknowledged <= {event.id for event in open_ledger(state).events()}
    assert night.queue() == [push]
    lost = night.cli("verify", "--head", later)
    assert (lost.code, "rolled back" in lost.out) == (1, True)

    restored = open_ledger(state)
    while restored.append("note", {}).seq < int(later.partition(":")[0]):
        pass
    assert night.cli("verify").code == 0
    assert "re-chained" in night.cli("verify", "--head", later, "--json").json()["faults"][0]


def test_heads_are_read_as_people_keep_them(night):
    first = night.cli("ledger", "head").out.strip()
    night.do("echo a > a")
    second = night.cli("ledger", "head", "--json").out
    text = f"# nightly\r\n2026-01-05 06:00:00 {first.upper()}\r\n\r\n{second}"
    file = night.top / "heads"
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        file.write_bytes(text.encode(encoding))
        assert "2 heads given" in night.cli("verify", "--head", str(file)).out
    for text, problem in ((f"{first}\n{first[:-1]}", "Line 2"), ("\n", "no head"), ("x" * 2**21, "1 MB")):
        file.write_text(text)
        refused = night.cli("verify", "--head", str(file))
        assert (refused.code, problem in refused.err) == (2, True)
    assert [night.cli("verify", "--head", given).code for given in (first[:-1], "", "x" * 9999)] == [2] * 3


def test_only_an_owner_repairs_unless_the_damage_locks_them_out(night, both_databases, monkeypatch):
    ledger = night.gate.ledger
    token = Members(ledger).enrol(Member("lead", roles=("owner",)))
    for flags in ((), ("--no-owner",)):
        assert "Only an owner" in night.cli("repair", "--yes", *flags).err
    tamper(ledger, f"DELETE FROM events WHERE seq = {ledger.append('note', {}).seq}")
    assert "Only an owner" in night.cli("repair", "--yes").err
    assert "cut short" in night.cli("ledger", "head").err
    with monkeypatch.context() as signed_in:
        signed_in.setenv("NIGHTLATCH_TOKEN", token)
        assert night.cli("repair", "--yes").code == 0
    assert night.events("ledger.repaired")[0]["by"] == "lead"

    tamper(ledger, f"DELETE FROM events WHERE seq >= {ledger.event(kind='token.issued').seq}")
    assert "--no-owner" in night.cli("repair", "--yes").err
    assert night.cli("repair", "--yes", "--no-owner").code == night.cli("verify").code == 0


def test_an_imported_history_verifies_and_work_goes_on_from_it(night, postgres_url, monkeypatch):
    night.adopt(LIMIT)
    assert night.gate.ask(night.call("refund", {"amount": 80})).allowed
    night.commit("Fix", {"app.py": "x = 1\n"})
    push, edit = night.hold("git push"), night.do(f"echo {'a' * 5000} > notes")
    source = night.gate.ledger.chain
    Ledger(source, "/work/other").append("note", {})
    log, head = night.cli("log", "--all", "--json").out, night.cli("ledger", "head").out.strip()

    monkeypatch.setenv(URL, postgres_url)
    opened = open_ledger(source.state)
    done = night.cli("ledger", "import")
    assert (done.code, "/work/other" in done.out) == (0, True)
    assert "already" in night.cli("ledger", "import").out
    assert night.cli("verify", "--head", head).code == 0
    imported = night.cli("log", "--all", "--json").out
    assert imported.startswith(log) and imported.count("\n") == log.count("\n") + 2
    assert str(source.end()) == head
    with pytest.raises(Replaced):
        opened.append("note", {})
    mark = Ledger(Chain(source.state), EVERYWHERE).event(subject="ledger:imported").body
    assert (mark["machine"], mark["imported"]) == (opened.chain.machine, source.end().seq)

    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("NIGHTLATCH_HOME", str(night.top / "another machine"))
        elsewhere.chdir(night.top / "tmp")
        assert night.queue() == [push]
        assert not Gate.without_workspace().ask(night.call("refund", {"amount": 21})).allowed
        assert Gate.without_workspace().ask(night.call("refund", {"amount": 20})).allowed
        elsewhere.setenv("NIGHTLATCH_PROJECT", "/work/other")
        assert Gate.without_workspace().ledger.count(kind="note") == 1
    assert night.cli("undo", edit, "--yes").code == night.cli("approve", push, "--yes").code == 0
    assert (night.read("notes"), night.pushed()[0]) == (None, "Fix")

    with monkeypatch.context() as forgetful:
        forgetful.delenv(URL)
        with pytest.raises(NightlatchError, match="has moved"):
            night.gate.ask(night.call("refund", {"amount": 20}))
        for command in (["stop"], ["approve", push, "--yes"], ["review"]):
            assert "has moved" in night.cli(*command).err, command
        assert night.cli("verify", "--head", head).code == 0

    (source.state / "ledger.moved").unlink()
    night.gate.ledger.append("note", {})
    assert "cannot be joined" in night.cli("ledger", "import").err


def test_an_import_that_cannot_be_whole_leaves_the_database_empty(night, postgres_url, monkeypatch):
    ledger = night.gate.ledger
    assert URL in night.cli("ledger", "import").err
    token = Members(ledger).enrol(Member("lead", roles=("owner",)))
    Ledger(ledger.chain, "/work/other").append("note", {})
    monkeypatch.setenv(URL, postgres_url)
    assert "Only an owner" in night.cli("ledger", "import").err
    monkeypatch.setenv("NIGHTLATCH_TOKEN", token)
    with monkeypatch.context() as outside:
        outside.chdir(night.top / "tmp")
        assert "Run this in the workspace" in night.cli("ledger", "import").err
    assert night.installed("ledger", "import", NIGHTLATCH_CRASH_AT="import.before-commit").code == -9
    with monkeypatch.context() as faulty:
        copy = importing._copy
        faulty.setattr(
            importing, "_copy", lambda a, b: (copy(a, b), b.database.run("UPDATE events SET at = 0"))
        )
        assert "The copy does not verify" in night.cli("ledger", "import").err
    tamper(ledger, "UPDATE events SET at = 0 WHERE seq = 1")
    assert "Event 1 has been edited" in night.cli("ledger", "import").err
    assert night.cli("verify", "--json").json()["events"] == 0

    open_ledger(ledger.chain.state).append("note", {})
    assert "has events already" in night.cli("ledger", "import").err
