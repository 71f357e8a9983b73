import os

import pytest

from nightlatch.ledger.absences import Newcomer
from nightlatch.ledger.chain import Chain
from nightlatch.ledger.integrity import verify
from nightlatch.ledger.ledger import Ledger
from nightlatch.ledger.names import LONGEST_NAME
from nightlatch.model.errors import NightlatchError, Unavailable

ODD = ["夜 🌙", "it's", '"', "100%", "%(run)s", ":run", "back\\slash", "a\nb", " ", "É", "\ufffd"]
UNSTORABLE = ["a\0b", "a\udcffb", "\ud83c", "é" * (LONGEST_NAME // 2 + 1)]


def test_odd_names_come_back_as_they_went_in(ledger):
    names = [*ODD, os.urandom(LONGEST_NAME // 2 - 2).hex()]
    events = [ledger.append("call", {}, run=name, subject=f"odd:{name}", status="on") for name in names]
    for name, event in zip(names, events, strict=True):
        assert list(ledger.events(run=name)) == ledger.history(f"odd:{name}") == [event]
        assert [subject.name for subject in ledger.subjects("odd", run=name)] == [name]
    assert verify(ledger.chain).faults == []


def test_a_body_holds_any_text(ledger):
    body = {text: text for text in (*ODD, *UNSTORABLE)}
    assert ledger.event(id=ledger.append("note", body).id).body == body
    assert verify(ledger.chain).faults == []


def test_a_name_that_cannot_be_stored_is_refused_for_good_and_finds_nothing(ledger):
    for name in UNSTORABLE:
        for column in ("run", "subject"):
            with pytest.raises(NightlatchError, match=f"The {column} .* cannot be recorded") as refused:
                ledger.append("note", {}, **{column: name})
            assert not isinstance(refused.value, Unavailable)
        with ledger.transaction():
            assert ledger.event(id=name) is ledger.event(run=name) is ledger.subject("note", name) is None
            assert (ledger.count(run=name), list(ledger.events(containing=name))) == (0, [])
            ledger.append("note", {})
    assert (verify(ledger.chain).faults, ledger.count()) == ([], 5 + len(UNSTORABLE))


def test_a_search_ignores_case_and_has_no_wildcards(ledger):
    texts = ["100% Done", "1000 done", "a_b", "axb", "a^b", "a LIKE :b"]
    for text in texts:
        ledger.append("found", {"text": text})

    def search(text):
        return [event.body["text"] for event in ledger.events(containing=text, kind="found")]

    assert search("DONE") == texts[:2]
    assert [search(text) for text in ("0%", "a_b", "^", " LIKE :")] == [[texts[i]] for i in (0, 2, 4, 5)]
    with pytest.raises(NightlatchError, match="too long"):
        search("x" * 60_000)


def test_pages_join_up_in_both_directions(ledger):
    with ledger.transaction():
        calls = [ledger.append("call", {}, run=f"r{n % 2}", subject=f"s:{n % 2}").seq for n in range(90)][::2]
    for where in ({"run": "r0"}, {"run": "r0", "kind": "call"}, {"subject": "s:0"}):
        assert [event.seq for event in ledger.events(**where)] == calls
        newest = ledger.events(**where, newest_first=True, after=calls[1], before=calls[-1])
        assert [event.seq for event in newest] == calls[-2:1:-1]
    assert list(ledger.events(after=10**30)) == []
    assert len(list(ledger.events(before=10**30))) == 95


def test_a_payload_comes_back_exactly_and_lasts_as_long_as_its_longest_keeper(ledger):
    data = bytes(range(256)) * 100
    assert (digest := ledger.keep(data, 10)) == ledger.keep(data) == ledger.keep(data, 10)
    with ledger.transaction():
        ledger.chain.payloads.expire(1e300)
    assert ledger.fetch(digest) == data


def test_looking_ahead_hides_nothing_from_before_during_or_after_the_write(ledger):
    def ask(on, name):
        on.append("call", {"fingerprint": f"of-{name}"}, subject=f"request:{name}", event_id=name)

    def found():
        events = [name for name in names if ledger.event(id=name)]
        assert events == [name for name in names if ledger.requests_for(f"of-{name}")]
        return events

    names = ["before", "during", "after"]
    other = Ledger(Chain(ledger.chain.state, ledger.chain.url), ledger.workspace, ledger.project)
    ask(other, "before")
    with ledger.transaction():
        ledger.chain.look_ahead(ledger.project, [Newcomer(name, f"of-{name}") for name in names])
        assert found() == names[:1]
        ask(ledger, "during")
        assert found() == names[:2]
    ask(other, "after")
    with ledger.transaction():
        assert found() == names


def test_the_last_events_follow_this_writer_another_one_and_a_rollback(ledger):
    def last(count=2):
        return [event.body["n"] for event in ledger.last_events("r", "result", count)]

    other = Ledger(Chain(ledger.chain.state, ledger.chain.url), ledger.workspace, ledger.project)
    with ledger.transaction():
        assert last() == []
        for n in (1, 2, 3):
            ledger.append("result", {"n": n}, run="r")
        ledger.append("result", {"n": 0}, run="another")
        ledger.append("call", {"n": 0}, run="r")
        Ledger(ledger.chain, "/elsewhere", "elsewhere").append("result", {"n": 0}, run="r")
        assert last() == [3, 2]
    other.append("result", {"n": 4}, run="r")
    assert last() == [4, 3]
    with pytest.raises(ZeroDivisionError), ledger.transaction():
        assert last() == [4, 3]
        ledger.append("result", {"n": 5}, run="r")
        raise ZeroDivisionError
    with ledger.transaction():
        assert (last(), last(3)) == ([4, 3], [4, 3, 2])
