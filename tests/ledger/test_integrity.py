from decimal import Decimal
from importlib.resources import files

import pytest
from alembic.script import ScriptDirectory
from support.ledgers import tamper

from nightlatch.ledger import integrity, queries
from nightlatch.ledger.chain import Chain
from nightlatch.ledger.database import REVISION
from nightlatch.ledger.head import START
from nightlatch.ledger.integrity import repair, verify
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.errors import NightlatchError


def test_an_untouched_ledger_verifies(ledger):
    found = verify(ledger.chain)
    assert (found.events, found.faults) == (5, [])
    assert ledger.chain.state.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize(
    ("script", "fault"),
    [
        ("UPDATE events SET body = replace(body, 'entry', 'other') WHERE seq = 2", "Event 2 has been edited"),
        ("UPDATE events SET at = at + 1 WHERE seq = 5", "Event 5 has been edited"),
        ("UPDATE events SET status = 'approved' WHERE seq = 1", "Event 1 has been edited"),
        ("UPDATE events SET run = 'other' WHERE seq = 1", "Event 1 has been edited"),
        ("DELETE FROM events WHERE seq = 3", "missing between 2 and 4"),
        ("DELETE FROM events WHERE seq = 1", "missing between 0 and 2"),
        (
            "DELETE FROM events WHERE seq = 3; UPDATE events SET seq = 3 WHERE seq = 4",
            "Event 3 has been",
        ),
        ("DELETE FROM events WHERE seq > 3", "cut short"),
        ("DELETE FROM events", "cut short"),
        ("UPDATE subjects SET status = 'approved'", "table of subjects"),
        ("DELETE FROM spending", "table of spending"),
    ],
)
def test_tampering_is_found(ledger, script, fault):
    tamper(ledger, script)
    assert fault in " ".join(verify(ledger.chain).faults)


def test_a_chain_made_again_with_the_key_is_found_by_its_head(ledger):
    chain, previous = ledger.chain, START.mac
    for *fields, body, _ in list(queries.event_rows(chain.database, {})):
        forged = body.replace("entry", "forged")
        previous = chain.mac(previous, (*fields, forged))
        tamper(ledger, f"UPDATE events SET body = '{forged}', mac = '{previous}' WHERE seq = {fields[0]}")
    assert verify(chain).faults == [
        "The ledger has been re-chained: event 5 is not the one recorded as its head."
    ]


def test_a_missing_head_is_found(ledger):
    if ledger.chain.url:
        tamper(ledger, "UPDATE anchor SET head = ''")
    else:
        (ledger.chain.state / "ledger.head").unlink()
    assert "head is missing" in " ".join(verify(Chain(ledger.chain.state)).faults)


def test_a_lost_key_is_never_replaced(ledger):
    if ledger.chain.url:
        tamper(ledger, "DELETE FROM anchor")
    else:
        (ledger.chain.state / "ledger.key").unlink()
    with pytest.raises(NightlatchError, match="Restore it from a backup"):
        Chain(ledger.chain.state)


@pytest.mark.parametrize("body", ["not JSON", "[]", '{"spent": [["meter", "much"]]}'])
def test_an_illegible_event_does_not_stop_a_repair(ledger, body):
    tamper(ledger, f"UPDATE events SET body = '{body}' WHERE seq = 2; DELETE FROM events WHERE seq = 5")
    assert "cut short" in repair(ledger.chain)
    assert ledger.spent("refunds", 0) == Decimal("0.3")
    assert verify(ledger.chain).faults == ["Event 2 has been edited, or was chained without the key."]


def test_writers_go_on_while_the_chain_is_verified(ledger, monkeypatch):
    other, compare = Ledger(Chain(ledger.chain.state), ledger.workspace), integrity._compare_derived

    def write_first(*databases):
        other.append("note", {}, subject="note:b", status="open")
        return compare(*databases)

    monkeypatch.setattr(integrity, "_compare_derived", write_first)
    found = verify(ledger.chain)
    assert (found.events, found.faults, ledger.chain.end().seq) == (5, [], 6)


def test_new_events_cannot_bury_a_truncation_until_a_person_accepts_it(ledger):
    tamper(ledger, "DELETE FROM events WHERE seq > 3")
    with pytest.raises(NightlatchError, match="cut short"):
        ledger.append("note", {})
    repair(ledger.chain)
    ledger.append("note", {})
    found = verify(ledger.chain)
    assert found.faults == []
    assert "cut short" in found.accepted[0]
    assert ledger.spent("refunds", 0) == Decimal("0.3")


def test_a_failed_transaction_leaves_nothing(ledger):
    with pytest.raises(ZeroDivisionError), ledger.transaction():
        ledger.append("note", {}, subject="note:a", status="closed")
        assert ledger.remember("a", lambda: ledger.subject("note", "a").status) == "closed"
        raise ZeroDivisionError
    assert ledger.remember("a", lambda: ledger.subject("note", "a").status) == "open"
    assert ledger.append("note", {}).seq == 6
    assert verify(ledger.chain).faults == []


def test_what_is_remembered_follows_other_writers(ledger):
    def status():
        return ledger.remember("a", lambda: ledger.subject("note", "a").status)

    assert status() == "open"
    Ledger(Chain(ledger.chain.state), ledger.workspace).append("note", {}, subject="note:a", status="closed")
    assert status() == "closed"


def test_a_look_up_that_another_writer_overtakes_is_not_remembered(ledger):
    other, changes = Ledger(Chain(ledger.chain.state), ledger.workspace), ["closed"]

    def look_up():
        status = ledger.subject("note", "a").status
        if changes:
            other.append("note", {}, subject="note:a", status=changes.pop())
        ledger.remember("b", list)
        return status

    assert [ledger.remember("a", look_up) for _ in range(2)] == ["open", "closed"]


def test_spending_is_summed_exactly_from_the_start_of_a_window(ledger):
    fourth = list(ledger.events())[3]
    assert ledger.spent("refunds", 0) == Decimal("0.5")
    assert ledger.spent("refunds", fourth.at) == Decimal("0.2")
    assert ledger.spent("other", 0) == 0


def test_bulk_lies_beside_the_chain_and_can_expire(ledger):
    event = ledger.append("call", {"args": {"path": "a.txt", "content": "x" * 100_000}})
    assert len(str(event.body)) < 1000
    assert ledger.event(id=event.id).body["args"]["content"] == "x" * 100_000
    with ledger.transaction():
        ledger.chain.payloads.expire(event.at + 91 * 86400)
    assert ledger.event(id=event.id).body["args"]["path"] == "a.txt"
    assert "args" in ledger.event(id=event.id).body["bulky"]
    assert verify(ledger.chain).faults == []


def test_an_altered_payload_is_found(ledger):
    ledger.keep(b"policy")
    tamper(ledger, "UPDATE payloads SET sealed = sealed || sealed")
    assert "altered" in " ".join(verify(ledger.chain).faults)


def test_the_newest_migration_is_the_one_in_use():
    scripts = ScriptDirectory(str(files("nightlatch.ledger") / "migrations"))
    assert scripts.get_current_head() == REVISION


def test_a_ledger_from_a_newer_release_is_left_alone(ledger):
    tamper(ledger, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(NightlatchError, match="newer Nightlatch"):
        Chain(ledger.chain.state)


@pytest.mark.parametrize("both_databases", ["sqlite"], indirect=True)
@pytest.mark.parametrize("value", ["x'00'", "CAST(x'ff' AS TEXT)"])
def test_bytes_where_text_belongs_are_an_edit(ledger, value):
    tamper(ledger, f"UPDATE events SET run = {value} WHERE seq = 1")
    assert "Event 1 has been edited" in " ".join(verify(ledger.chain).faults)
