import json
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import date
from itertools import permutations
from pathlib import Path
from types import SimpleNamespace

import pytest

from nightlatch import Denied, Guard, Held, NightlatchError
from nightlatch.approvals.previews import MOST_OUTCOMES
from nightlatch.guard.calling import Caller
from nightlatch.guard.critical_rows import critical_rows
from nightlatch.undo.actions import find_actions
from nightlatch.undo.rows import MAX_ROWS, Database

SCHEMA = (
    "CREATE TABLE documents (id int PRIMARY KEY, kind text)",
    "CREATE TABLE pages (id int PRIMARY KEY, document int REFERENCES documents ON DELETE CASCADE)",
    "INSERT INTO documents VALUES (1, 'log'), (2, 'log'), (3, 'archive')",
    "INSERT INTO pages VALUES (10, 1), (30, 3)",
)


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, night, monkeypatch):
    if request.param == "sqlite":
        sqlite3.connect(night.workspace / "app.db").close()
        address = f"sqlite:///{night.workspace}/app.db"
    else:
        address = request.getfixturevalue("postgres_url")
    for statement in SCHEMA:
        Database(address).execute(statement, expect=None, save=print)
    monkeypatch.setenv("APP_DB", address)
    return address


def tool(night, kind):
    night.adopt(f"databases: {{app: {{url_env: APP_DB, kind: {kind}}}}}")
    return Guard(".", run="night").sql("app", critical=lambda table, row: row.get("kind") == "archive")


def ids(url, table):
    return [row["id"] for row in Database(url).query(f"SELECT id FROM {table} ORDER BY id")]


def held(sql, query):
    with pytest.raises(Held) as caught:
        sql(query)
    return caught.value


def veto_latest(night):
    assert night.cli("veto", night.report()["open_to_veto"][0]["id"], "--yes").code == 0


def test_a_bounded_write_is_saved_with_its_cascades_and_can_be_vetoed(night, url):
    sql = tool(night, "development")
    assert sql("DELETE FROM documents WHERE kind = :kind", {"kind": "log"}).changed == 2
    assert sql("SELECT id FROM pages").rows == [{"id": 30}]
    (action,) = night.report()["open_to_veto"]
    undone = night.cli("veto", action["id"], "--yes")
    assert (ids(url, "documents"), ids(url, "pages")) == ([1, 2, 3], [10, 30])
    night.cli("undo", undone.out.split()[-1], "--yes")
    assert ids(url, "documents") == [3]


@pytest.mark.parametrize(
    ("first", "reworded"),
    [
        ("DELETE FROM documents WHERE kind = 'log'", "delete from documents where id in (2, 1);"),
        ("UPDATE documents SET kind = 'old' WHERE id = 1", "UPDATE documents SET kind='old' WHERE id < 2"),
        ("INSERT INTO documents VALUES (4, 'log')", "INSERT INTO documents (kind, id) VALUES ('log', 4)"),
    ],
)
def test_a_vetoed_statement_is_known_by_its_rows(night, url, first, reworded):
    sql = tool(night, "development")
    sql(first)
    veto_latest(night)
    hold = held(sql, reworded)
    assert hold.rule == "person.vetoed"
    assert sql("INSERT INTO documents VALUES (5, 'note')").changed == 1
    assert sql("UPDATE pages SET document = 5 WHERE id = 30").changed == 1
    night.cli("approve", hold.request_id, "--yes")
    assert sql(reworded).changed
    assert not night.gate.ledger.subjects("caution", status="standing")


def test_a_veto_holds_a_statement_that_repeats_its_change_to_any_one_row(night, url):
    sql = tool(night, "development")
    sql("DELETE FROM documents WHERE id < 3")
    veto_latest(night)
    sql("INSERT INTO documents VALUES (0, 'log')")
    for rows in ("documents WHERE id = 2", "documents WHERE id < 2", "pages WHERE id = 10"):
        assert held(sql, f"DELETE FROM {rows}").rule == "person.vetoed"
    assert sql("DELETE FROM pages WHERE id = 30").changed == 1
    assert sql("UPDATE documents SET kind = 'old' WHERE id = 2").changed == 1
    night.cli("approve", held(sql, "DELETE FROM documents WHERE id = 2").request_id, "--yes")
    assert sql("DELETE FROM documents WHERE id = 2").changed == 1
    assert held(sql, "DELETE FROM documents WHERE id = 1").rule == "person.vetoed"


def test_a_card_lists_the_cascades_and_a_skipped_row_holds_a_tool_of_any_name(night, url):
    sql = tool(night, "development")
    request = held(sql, "DELETE FROM documents WHERE id > 0").request_id
    touches = {it["title"]: it["lines"] for it in night.cli("show", request, "--json").json()["touches"]}
    assert sorted(touches["By cascade"]) == ["pages id=10", "pages id=30"]
    assert "changes by cascade" in night.cli("approve", request, "--yes", "--skip", "pages id=10").err
    night.cli("approve", request, "--yes", "--skip-critical", "--skip", "documents id=2")
    other = Guard(".").sql("app", name="tidy")
    assert held(other, "DELETE FROM documents WHERE id = 2").rule == "person.skipped"


def test_a_skip_holds_a_statement_whose_rows_cannot_be_listed(night, url):
    sql = tool(night, "development")
    upsert = "INSERT INTO documents VALUES (2, 'lost') ON CONFLICT (id) DO UPDATE SET kind = 'lost'"
    night.cli("approve", held(sql, upsert).request_id, "--yes")
    night.cli("approve", held(sql, index := "CREATE INDEX kinds ON documents (kind)").request_id, "--yes")
    request = held(sql, "DELETE FROM documents WHERE id > 0").request_id
    assert (
        "for 1 of its items" in night.cli("approve", request, "--yes", *["--only", "documents id=1"] * 2).out
    )
    sql(index)
    assert "left out before" in str(held(sql, "DROP TABLE documents"))
    again = held(sql, upsert)
    assert "it may touch 3 items that a person left out before" in str(again)  # one is a skipped row's page
    assert sql("SELECT kind FROM documents WHERE id = 2").rows == [{"kind": "log"}]
    assert night.cli("approve", again.request_id, "--yes").code == 0
    assert sql(upsert).changed == 1


@pytest.mark.parametrize(
    ("first", "repeat", "other"),
    [
        (
            "UPDATE prices SET price = 0, at = 1 WHERE id = 1",
            "SET price = 0, at = 2",
            "SET price = 1, at = 2",
        ),
        ("UPDATE prices SET price = 0 WHERE id = 1", "SET at = 1, price = 0.0", "SET at = 1"),
        ("INSERT INTO prices (price) VALUES (6), (5)", "(price) VALUES (5)", "(price) VALUES (4)"),
    ],
)
def test_a_veto_holds_a_part_of_its_change_among_others(night, url, first, repeat, other):
    key = "INTEGER" if url.startswith("sqlite") else "SERIAL"
    Database(url).execute(
        f"CREATE TABLE prices (id {key} PRIMARY KEY, price INT, at INT)", expect=None, save=print
    )
    sql = tool(night, "development")
    Database(url).execute("INSERT INTO prices (price, at) VALUES (9, 0)", expect=None, save=print)
    sql(first)
    veto_latest(night)
    statement = "UPDATE prices {} WHERE id < 2" if "SET" in first else "INSERT INTO prices {}"
    assert "It repeats a change of action " in str(held(sql, statement.format(repeat)))
    assert sql(statement.format(other)).changed == 1


def test_a_skip_covers_the_rows_that_would_have_been_lost_with_it_alone(night, url):
    change(
        url,
        "CREATE TABLE lines (id int PRIMARY KEY, page int REFERENCES pages ON DELETE CASCADE)",
        "CREATE TABLE visits (id int PRIMARY KEY, document int REFERENCES documents ON DELETE SET NULL)",
        """CREATE TABLE links (id int PRIMARY KEY, source int REFERENCES documents ON DELETE CASCADE,
           goal int REFERENCES documents ON DELETE CASCADE)""",
        "INSERT INTO lines VALUES (100, 10), (300, 30)",
        "INSERT INTO visits VALUES (1, 3)",
        "INSERT INTO links VALUES (1, 3, 1), (2, 3, 3)",
    )
    sql = tool(night, "development")
    night.cli(
        "approve", held(sql, "DELETE FROM documents WHERE id > 0").request_id, "--yes", "--skip-critical"
    )
    for rows in ("pages WHERE document = 3", "lines WHERE id = 300", "links WHERE id = 2"):
        assert held(sql, f"DELETE FROM {rows}").rule == "person.skipped"
    for rows in ("lines WHERE id = 100", "links WHERE id = 1", "visits WHERE id = 1"):
        assert Database(url).preview(f"DELETE FROM {rows}").count == 1
        assert sql(f"DELETE FROM {rows}").changed == 1


def test_a_second_approval_that_leaves_out_the_same_row_is_not_held_for_its_cascades(night, url):
    sql = tool(night, "development")
    first, second = (f"DELETE FROM documents WHERE id IN ({other}, 3)" for other in (1, 2))
    for request in [held(sql, query).request_id for query in (first, second)]:
        assert night.cli("approve", request, "--yes", "--skip-critical").code == 0
    assert (sql(second).changed, sql(first).changed) == (1, 1)
    assert (ids(url, "documents"), ids(url, "pages")) == ([3], [30])
    assert held(sql, "DELETE FROM pages WHERE id = 30").rule == "person.skipped"


def test_a_skip_holds_an_unlisted_statement_only_if_that_can_reach_the_row(night, url):
    change(
        url,
        "CREATE TABLE counts (id int PRIMARY KEY, n int)",
        "CREATE TABLE notes (body text)",
        "CREATE TABLE watched (id int PRIMARY KEY, n int)",
    )
    if url.startswith("sqlite"):
        change(url, "CREATE TRIGGER wipe AFTER INSERT ON watched BEGIN DELETE FROM pages; END")
    else:
        wipe = "RETURNS trigger LANGUAGE plpgsql AS 'BEGIN DELETE FROM pages; RETURN NULL; END'"
        change(url, f"CREATE FUNCTION wipe() {wipe}")
        change(url, "CREATE TRIGGER wipe AFTER INSERT ON watched EXECUTE FUNCTION wipe()")
    night.adopt("databases: {app: {url_env: APP_DB, kind: disposable}}")
    checked = Guard(".", run="night").sql("app", critical=lambda table, row: row.get("id") == 30)
    request = held(checked, "DELETE FROM pages WHERE id > 0").request_id
    night.cli("approve", request, "--yes", "--skip-critical")
    note = "INSERT INTO notes SELECT 'x' WHERE random() <> 2"
    assert "left out before" not in str(held(checked, note))
    sql = Guard(".", run="night").sql("app", name="unchecked")
    assert sql(note).changed == 1
    assert sql("INSERT INTO counts VALUES (1, 1) ON CONFLICT (id) DO UPDATE SET n = 2").changed == 1
    assert sql("INSERT INTO pages SELECT 31, 3 WHERE random() <> 2").changed == 1
    for reaching in (
        "INSERT INTO pages VALUES (30, 1) ON CONFLICT (id) DO UPDATE SET document = 1",
        "DELETE FROM documents WHERE random() <> 2",
        "INSERT INTO watched VALUES (1, 1)",
        "REPLACE INTO documents VALUES (3, 'log')"
        if url.startswith("sqlite")
        else "WITH gone AS (DELETE FROM pages RETURNING id) INSERT INTO counts SELECT id, 0 FROM gone",
    ):
        assert held(sql, reaching).rule == "person.skipped"


def test_a_skip_holds_a_change_to_the_schema_only_if_that_can_lose_or_rename_the_row(night, url):
    change(url, "CREATE TABLE spare (id int PRIMARY KEY)", "CREATE TABLE other (id int PRIMARY KEY)")
    night.adopt("databases: {app: {url_env: APP_DB, kind: disposable}}")
    checked = Guard(".", run="night").sql("app", critical=lambda table, row: row.get("id") == 30)
    night.cli(
        "approve", held(checked, "DELETE FROM pages WHERE id > 0").request_id, "--yes", "--skip-critical"
    )
    sql = Guard(".", run="night").sql("app")
    reaching = ["DROP TABLE pages", "DROP TABLE IF EXISTS documents", "ALTER TABLE pages RENAME TO old"]
    reaching += ["ALTER TABLE pages RENAME COLUMN id TO number", "ALTER TABLE pages DROP COLUMN document"]
    apart = [
        "ALTER TABLE pages ADD COLUMN note text",
        "DROP TABLE IF EXISTS missing",
        "DROP TABLE other",
        "VACUUM",
    ]
    if not url.startswith("sqlite"):
        reaching += [
            "TRUNCATE spare, documents CASCADE",
            "DROP TABLE spare, pages",
            "DROP SCHEMA public CASCADE",
        ]
        reaching += ["TRUNCATE ONLY (pages)", 'DROP TABLE U&"pages"', "DROP TABLE public./**/pages"]
        reaching += ["ALTER TABLE ONLY (pages) DROP COLUMN document", "DROP TABLE IF EXISTS missing, pages"]
        apart += ["TRUNCATE TABLE ONLY spare"]
    assert {held(sql, statement).rule for statement in reaching} == {"person.skipped"}
    for statement in apart:
        sql(statement)
    checked("ALTER TABLE spare RENAME TO kept")
    assert ids(url, "kept") == []


@pytest.mark.parametrize("url", ["postgres"], indirect=True)
def test_a_critical_test_holds_what_may_lose_a_row_unseen_on_a_disposable_database(night, url):
    change(
        url,
        "CREATE FUNCTION prune() RETURNS int LANGUAGE sql AS 'DELETE FROM documents; SELECT 1'",
        "CREATE TABLE notes (body text, n int DEFAULT prune())",
    )
    sql = tool(night, "disposable")
    for statement in (
        "INSERT INTO notes (body) VALUES ('x')",
        "TRUNCATE ONLY (documents) CASCADE",
        "ALTER TABLE documents ALTER kind TYPE text USING 'log'",
        "CREATE TABLE copy AS WITH gone AS (DELETE FROM documents RETURNING id) SELECT * FROM gone",
    ):
        assert "cannot be checked for critical ones" in str(held(sql, statement))
    sql("CREATE INDEX kinds ON documents USING hash (kind)")
    assert ids(url, "documents") == [1, 2, 3]


def test_a_veto_knows_a_value_that_is_given_as_another_type(night, url):
    change(url, "ALTER TABLE documents ADD COLUMN n int")
    sql = tool(night, "development")
    sql("UPDATE documents SET n = 5, kind = '7' WHERE id = 1")
    veto_latest(night)
    for setting in ("n = '5'", "kind = 7"):
        assert held(sql, f"UPDATE documents SET {setting} WHERE id = 1").rule == "person.vetoed"
    assert sql("UPDATE documents SET kind = '007' WHERE id = 1").changed == 1


def wide_table(night, url, rows, columns):
    names = [f"c{number}" for number in range(columns)]
    numbers = f"WITH RECURSIVE n(id) AS (SELECT 1 UNION SELECT id + 1 FROM n WHERE id < {rows})"
    change(
        url,
        f"CREATE TABLE wide (id int PRIMARY KEY, {', '.join(f'{name} int' for name in names)})",
        f"{numbers} INSERT INTO wide (id) SELECT id FROM n",
    )
    night.adopt("databases: {app: {url_env: APP_DB, kind: development}}\nthresholds: {items_per_call: 1000}")
    settings = ", ".join(f"{name} = 1" for name in names)
    return Guard(".").sql("app"), f"UPDATE wide SET {settings} WHERE id <= {rows}"


def test_a_veto_knows_the_last_change_of_a_wide_statement(night, url):
    sql, update_all = wide_table(night, url, rows=100, columns=20)
    sql(update_all)
    veto_latest(night)
    for row in (1, 50, 99, 100):
        assert "It repeats a change" in str(held(sql, f"UPDATE wide SET c9 = 1 WHERE id = {row}"))
    assert sql("UPDATE wide SET c9 = 2 WHERE id = 100").changed == 1


@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
@pytest.mark.parametrize("is_wide_vetoed", [True, False])
def test_a_veto_holds_changes_to_its_table_that_are_too_many_to_compare(night, url, is_wide_vetoed):
    sql, update_all = wide_table(night, url, rows=MOST_OUTCOMES // 100 + 1, columns=100)
    update_last = "UPDATE wide SET c9 = 1 WHERE id = (SELECT max(id) FROM wide)"
    vetoed, repeat = (update_all, update_last) if is_wide_vetoed else (update_last, update_all)
    sql(vetoed)
    veto_latest(night)
    hold = held(sql, repeat)
    assert "too many changes to compare" in str(hold)
    assert sql("DELETE FROM pages WHERE id = 10").changed == 1
    night.cli("approve", hold.request_id, "--yes")
    assert sql(repeat).changed


def test_a_veto_of_an_update_does_not_hold_its_correction(night, url):
    sql = tool(night, "development")
    sql("UPDATE documents SET kind = 'lgo' WHERE id < 3")
    veto_latest(night)
    assert sql("UPDATE documents SET kind = 'logs' WHERE id < 3").changed == 2
    assert held(sql, "UPDATE documents SET kind = 'lgo' WHERE id <= 2").rule == "person.vetoed"


def test_a_veto_of_a_statement_that_changed_nothing_holds_no_other(night, url):
    sql = tool(night, "development")
    sql("DELETE FROM documents WHERE id = 8")
    veto_latest(night)
    assert held(sql, "DELETE FROM documents WHERE id = 8").rule == "person.vetoed"
    assert sql("DELETE FROM documents WHERE id = 9").changed == 0


def test_undo_reports_a_conflict_and_leaves_the_rows(night, url):
    tool(night, "development")("UPDATE documents SET kind = 'old' WHERE id = 1")
    Database(url).execute("UPDATE documents SET kind = 'mine' WHERE id = 1", expect=None, save=print)
    printed = night.cli("undo", night.report()["open_to_veto"][0]["id"], "--yes")
    assert printed.code == 1
    assert "documents id=1" in printed.out
    assert Database(url).query("SELECT kind FROM documents WHERE id = 1") == [{"kind": "mine"}]


def test_critical_rows_hold_and_the_rest_can_be_approved_and_restored_one_by_one(night, url):
    sql = tool(night, "development")
    request = held(sql, "DELETE FROM documents WHERE id > 0").request_id
    assert "documents id=3  (critical)" in night.cli("show", request).out
    night.cli("approve", request, "--yes", "--skip-critical")
    sql("DELETE FROM documents WHERE id > 0")
    assert ids(url, "documents") == [3]
    (entry,) = night.cli("trash", "list", "--json").json()
    night.cli("trash", "restore", entry["id"], "documents id=1", "--yes")
    assert (ids(url, "documents"), ids(url, "pages")) == ([1, 3], [10, 30])
    assert night.cli("trash", "list", "--json").json()[0]["items"] == ["documents id=2"]
    assert night.cli("undo", entry["id"], "--yes").code == 0
    assert ids(url, "documents") == [1, 2, 3]


def test_a_row_that_was_left_out_holds_another_statement_on_it(night, url):
    sql = tool(night, "development")
    request = held(sql, "DELETE FROM documents WHERE id > 0").request_id
    night.cli("approve", request, "--yes", "--only", "documents id=1")
    sql("DELETE FROM documents WHERE id > 0")
    assert held(sql, "DELETE FROM documents WHERE kind = 'log'").rule == "person.skipped"
    assert ids(url, "documents") == [2, 3]


def test_a_row_that_was_left_out_holds_a_statement_that_cascades_to_it(night, url):
    sql = tool(night, "development")
    night.cli("approve", held(sql, "DELETE FROM pages").request_id, "--yes", "--skip", "pages id=10")
    sql("DELETE FROM pages")
    assert held(sql, "DELETE FROM documents WHERE id = 1").rule == "person.skipped"
    assert sql("DELETE FROM documents WHERE id = 2").changed == 1


def test_a_row_whose_restoring_was_undone_comes_back_with_the_rest(night, url):
    tool(night, "development")("DELETE FROM documents WHERE kind = 'log'")
    (entry,) = night.cli("trash", "list", "--json").json()
    restoring = night.cli("trash", "restore", entry["id"], "documents id=1", "--yes").out.split()[-1]
    night.cli("undo", restoring, "--yes")
    assert night.cli("trash", "list", "--json").json() == [entry]
    assert night.cli("undo", entry["id"], "--yes").code == 0
    assert (ids(url, "documents"), ids(url, "pages")) == ([1, 2, 3], [10, 30])
    assert night.cli("trash", "list", "--json").json() == []


def test_a_grant_for_the_tool_covers_no_undeclared_database(night, url):
    night.cli("grant", "add", "--tool", "sql", "--for", "1h")
    assert held(Guard(".").sql(url), "DELETE FROM pages WHERE id = 10").rule == "data.write"


def test_a_limit_is_not_charged_for_the_rows_that_were_left_out(night, url):
    night.adopt(
        "databases: {app: {url_env: APP_DB, kind: development}}\n"
        "limits: [{id: rows, tool: sql, sum: effect.count, total: 2, window: run}]"
    )
    sql, renaming = Guard(".", run="night").sql("app"), "UPDATE documents SET kind = 'x' WHERE id > 0"
    night.cli("approve", held(sql, renaming).request_id, "--yes", "--only", "documents id=1")
    assert sql(renaming).changed == 1
    assert sql("DELETE FROM pages WHERE id = 10").changed == 1
    assert held(sql, "DELETE FROM pages WHERE id = 30").rule == "rows"


def test_only_a_grant_that_names_the_rule_covers_production(night, url):
    sql, write = tool(night, "production"), "DELETE FROM pages WHERE id = 10"
    assert "no write to a production" in night.cli("grant", "add", "--tool", "sql", "--for", "1h").out
    held(sql, write)
    night.cli("grant", "add", "--rule", "data.production-write", "--for", "1h")
    assert sql(write).changed == 1
    held(sql, "DELETE FROM pages")


@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    "kinds", list(permutations(["production", "development", "disposable"], 2)), ids="-".join
)
def test_policy_diff_foretells_what_another_kind_of_database_changes(night, url, kinds):
    def verdicts(kind, number):
        tool(night, kind)
        for where in ("WHERE id = 1", ""):
            with suppress(Held):
                Guard(".").sql("app")(f"UPDATE documents SET kind = '{number}' {where}")
        return [event["verdict"] for event in night.events("call")][-2:]

    before = verdicts(kinds[0], 100)
    night.write({"nightlatch.yaml": night.read("nightlatch.yaml").replace(*kinds)})
    changes = night.cli("policy", "diff", "--json").json()["changes"]
    really = [pair for pair in zip(before, verdicts(kinds[1], 200), strict=True) if pair[0] != pair[1]]
    assert [(it["before"]["verdict"], it["after"]["verdict"]) for it in changes] == really != []


def test_an_approval_is_for_the_rows_that_the_card_showed(night, url):
    sql = tool(night, "production")
    night.cli("approve", held(sql, "DELETE FROM documents WHERE kind = 'log'").request_id, "--yes")
    Database(url).execute("INSERT INTO documents VALUES (4, 'log')", expect=None, save=print)
    held(sql, "DELETE FROM documents WHERE kind = 'log'")
    assert ids(url, "documents") == [1, 2, 3, 4]


def test_what_is_unbounded_undeclared_or_in_production_waits(night, url):
    write = "DELETE FROM pages WHERE id = 10"
    assert held(Guard(".").sql(url), write).rule == "data.write"
    assert held(tool(night, "production"), write).rule == "data.production-write"
    assert held(Guard(".").sql(url), write).rule == "data.production-write"
    sql = tool(night, "development")
    assert held(sql, "DELETE FROM pages WHERE 1 = 1").rule == "data.unbounded-write"
    assert held(sql, "DROP TABLE pages").rule == "data.schema-change"
    with pytest.raises(Denied, match="one statement"):
        sql("SELECT 1; DROP TABLE pages")
    assert ids(url, "pages") == [10, 30]


def test_a_freeze_refuses_writes_until_it_is_lifted(night, url):
    sql = tool(night, "production")
    night.cli("freeze", "--reason", "Release week")
    with pytest.raises(Denied, match="Release week"):
        sql("DROP TABLE pages")
    assert len(sql("SELECT * FROM pages").rows) == 2
    night.cli("thaw")
    held(sql, "DROP TABLE pages")


def test_the_clean_up_example_tells_its_story(scratch):
    example = Path(__file__).parents[2] / "examples/clean_up.py"
    told = subprocess.run([sys.executable, example], capture_output=True, text=True, check=True).stdout
    counts = [line for line in told.splitlines() if line.startswith("The database holds")]
    assert counts == [
        "The database holds 3 archive, 2 report, 20 scratch.",
        "The database holds 3 archive, 2 report, 20 scratch.",
        "The database holds 3 archive.",
        "The database holds 3 archive, 1 report.",
    ]


def test_the_card_counts_cascades_and_undo_names_each_row(night, url):
    sql = tool(night, "development")
    request = held(sql, "DELETE FROM documents WHERE id = 3").request_id
    assert "changing 2 rows (1 by cascade)" in night.cli("show", request).out
    night.cli("approve", request, "--yes")
    sql("DELETE FROM documents WHERE id = 3")
    preview = night.cli("undo", request, "--dry-run").out
    assert "documents id=3: put the row back" in preview
    assert "pages id=30: put the row back" in preview


def change(url, *statements):
    for statement in statements:
        Database(url).execute(statement, expect=None, save=print)


def test_a_card_never_counts_rows_that_could_not_be_listed(night, url):
    numbers = f"WITH RECURSIVE n(i) AS (SELECT 100 UNION ALL SELECT i + 1 FROM n WHERE i < {MAX_ROWS + 100})"
    change(url, f"{numbers} INSERT INTO documents SELECT i, 'log' FROM n")
    bold = "rules: [{id: bold, overrides: data.write, level: L2}]"
    night.adopt(f"databases: {{app: {{url_env: APP_DB, kind: development}}}}\n{bold}")
    request = held(Guard(".").sql("app"), "DELETE FROM documents WHERE kind = 'log'")
    card = night.cli("show", request.request_id).out
    assert request.rule == "threshold.items"
    assert "any of those may be critical" in card and "in all" not in card


def test_an_approval_is_for_the_database_that_the_card_showed(night, url, monkeypatch):
    sql, other = tool(night, "development"), night.workspace / "other.db"
    request = held(sql, "DROP TABLE pages").request_id
    assert url.rpartition("/")[2].partition("?")[0] in night.cli("show", request).out
    night.cli("approve", request, "--yes")
    other.touch()
    change(f"sqlite:///{other}", *SCHEMA)
    monkeypatch.setenv("APP_DB", f"sqlite:///{other}")
    held(sql, "DROP TABLE pages")
    assert ids(f"sqlite:///{other}", "pages") == [10, 30]


def test_skipping_critical_rows_spares_those_that_would_cascade_to_them(night, url):
    tool(night, "development")
    sql = Guard(".").sql("app", critical=lambda table, row: table == "pages" and str(row["id"]) == "30")
    request = held(sql, "DELETE FROM documents WHERE id > 0").request_id
    card = night.cli("show", request).out
    assert "documents id=3  (critical)" in card and "pages id=30" in card
    night.cli("approve", request, "--yes", "--skip-critical")
    sql("DELETE FROM documents WHERE id > 0")
    assert (ids(url, "documents"), ids(url, "pages")) == ([3], [30])


def test_an_approved_row_that_no_longer_matches_is_spared(night, url):
    sql, query = tool(night, "development"), "DELETE FROM documents WHERE kind <> 'kept'"
    night.cli("approve", held(sql, query).request_id, "--yes", "--skip", "documents id=1")
    change(url, "UPDATE documents SET kind = 'kept' WHERE id = 3")
    assert (sql(query).changed, ids(url, "documents")) == (1, [1, 3])


def test_a_critical_row_holds_even_in_a_disposable_database(night, url):
    sql = tool(night, "disposable")
    assert sql("DELETE FROM documents WHERE id = 1").changed == 1
    assert held(sql, "DELETE FROM documents WHERE id = 3").rule == "threshold.critical"


@pytest.mark.parametrize(
    "query", ["DELETE FROM documents WHERE random() <> 0", "DROP TABLE pages", "TRUNCATE documents CASCADE"]
)
def test_rows_that_cannot_be_tested_hold_a_disposable_write_only_if_there_is_a_test(night, url, query):
    sql = tool(night, "disposable")
    assert "cannot be checked for critical" in str(held(sql, query))
    for harmless in ("CREATE INDEX kinds ON documents (kind)", "DROP INDEX kinds"):
        sql(harmless)
    assert Guard(".").sql("app")("DELETE FROM documents WHERE random() <> 0").changed == 3


def test_undo_says_when_a_disposable_databases_rows_were_not_saved(night, url):
    tool(night, "disposable")
    Guard(".", run="careless").sql("app")("DELETE FROM documents WHERE random() <> 0")
    undone = night.cli("undo", "careless", "--yes")
    is_in_the_workspace = url.startswith("sqlite")
    expected = (0, False, [1, 2, 3]) if is_in_the_workspace else (1, True, [])
    assert (undone.code, "were not saved" in undone.out, ids(url, "documents")) == expected


@pytest.mark.parametrize("name", ["Order", '"Order"'])
def test_a_table_whose_name_needs_quotes_is_known_to_the_critical_test(
    night, postgres_url, monkeypatch, name
):
    monkeypatch.setenv("APP_DB", postgres_url)
    for statement in ('CREATE TABLE "Order" (id int PRIMARY KEY)', 'INSERT INTO "Order" VALUES (1), (2)'):
        Database(postgres_url).execute(statement, expect=None, save=print)
    tool(night, "development")
    sql = Guard(".").sql("app", critical=lambda table, row: row["id"] in {name: ["2"]}[table])
    assert sql('DELETE FROM "Order" WHERE id = 1').changed == 1
    assert held(sql, 'DELETE FROM "Order" WHERE id = 2').rule == "threshold.critical"
    for broken in (lambda table, row: table == name and row["typo"], lambda table, row: {}[table]):
        with pytest.raises(Denied, match="`critical` function raised"):
            Guard(".").sql("app", critical=broken)('DELETE FROM "Order" WHERE id = 2')


TYPED = (
    "CREATE DOMAIN flag AS boolean NOT NULL",
    "CREATE DOMAIN hold AS flag",
    "CREATE TABLE files (id int PRIMARY KEY, vital hold, size numeric, made date, meta jsonb, tags text[],"
    " ends date DEFAULT 'infinity', note text)",
    """INSERT INTO files VALUES (1, false, 0.5, '2024-01-01', '{"keep": false}', '{log}'),
                                (2, true, 10.5, '2019-01-01', '{"keep": true}', '{legal}')""",
)
FOR_VALUES = [
    lambda row: row["vital"],
    lambda row: row["vital"] is True,
    lambda row: row["vital"] == 1,
    lambda row: row["id"] in {2, 7},
    lambda row: row["id"] != 1,
    lambda row: row["size"] > 9,
    lambda row: row["made"] < date(2020, 1, 1),
    lambda row: row["meta"]["keep"],
    lambda row: row["tags"] == ["legal"],
    lambda row: row["id"] + row["size"] > 9,
    lambda row: row["size"] // 1,
    lambda row: SimpleNamespace(**row).vital is True,
    lambda row: (
        all(row.get(name) is not False for name in ("id", "size", "made", "meta", "tags")) and row["vital"]
    ),
]
FOR_TEXT = [
    lambda row: row["vital"] == "true",
    lambda row: row["vital"] != "false",
    lambda row: row["id"] not in {"1"},
    lambda row: row["made"].startswith("2019"),
    lambda row: row["made"] < "2020",
    lambda row: json.loads(row["meta"])["keep"],
    lambda row: row["ends"] == "infinity" and row["note"] is None and float(row["size"]) > 9,
]
FOR_BOTH = [
    lambda row: row["vital"] == "true" and row["id"] in {2},
    lambda row: row["size"] > 0 and row["id"] == "2",
    lambda row: row["meta"]["keep"] and row["vital"] != "false",
    lambda row: row["id"] in {1, 2} and row["made"] < "2020",
    lambda row: date.fromisoformat(row["made"]).year < 2030 and row["vital"] is True,
    lambda row: str(row["vital"]) == "true" and row["id"] in {2},
]


@pytest.fixture
def typed(night, postgres_url):
    for statement in TYPED:
        Database(postgres_url).execute(statement, expect=None, save=print)
    return Database(postgres_url).preview("DELETE FROM files WHERE id > 0")


def test_a_critical_test_may_be_written_for_postgresqls_values_or_for_their_text(typed):
    tests = FOR_VALUES + FOR_TEXT + FOR_BOTH
    found = [critical_rows(lambda _, row, test=test: test(row), typed) for test in tests]
    assert found == [{"files id=2"}] * len(found)


@pytest.mark.parametrize(
    "broken",
    [
        lambda _, row: row["vital"] is True and row["typo"],
        lambda _, row: row["size"].typo,
        lambda _, row: isinstance(row["meta"], dict) and row["meta"]["typo"],
        lambda _, row: dict(row)["size"] > 9 and dict(row)["id"] == "2",
        lambda _, row: row["vital"] is True and row["made"] > 2020,
        lambda _, row: row["vital"] is True and 1 / 0,
    ],
)
def test_a_critical_test_that_breaks_on_a_value_is_not_taken_for_a_no(typed, broken):
    with pytest.raises(NightlatchError, match="`critical` function raised"):
        critical_rows(broken, typed)


def test_one_critical_test_holds_the_same_rows_in_both_databases(night, url):
    tool(night, "development")
    sql = Guard(".").sql("app", critical=lambda table, row: table == "pages" and row["id"] in {30})
    assert sql("DELETE FROM documents WHERE id = 1").changed == 1
    assert held(sql, "DELETE FROM documents WHERE id = 3").rule == "threshold.critical"


def test_a_boolean_is_true_in_both_databases(night, url):
    change(
        url,
        "CREATE TABLE flags (id int PRIMARY KEY, vital boolean)",
        "INSERT INTO flags VALUES (1, false), (2, true)",
    )
    impact = Database(url).preview("DELETE FROM flags WHERE id > 0")
    assert critical_rows(lambda _, row: row["vital"] is True, impact) == {"flags id=2"}


def test_rows_go_back_in_the_order_of_their_commits_and_not_of_their_verdicts(night, url, monkeypatch):
    sql, admit = tool(night, "development"), Caller.admit

    def overtaken(*args):
        answer = admit(*args)
        monkeypatch.setattr(Caller, "admit", admit)
        sql("UPDATE documents SET kind = kind || '1' WHERE id = 1")
        return answer

    monkeypatch.setattr(Caller, "admit", overtaken)
    sql("UPDATE documents SET kind = kind || '2' WHERE id = 1")
    assert night.cli("undo", "night", "--yes").code == 0
    assert sql("SELECT kind FROM documents WHERE id = 1").rows == [{"kind": "log"}]


def test_an_undo_of_files_and_rows_can_be_undone_and_made_again(night, url):
    sql = tool(night, "development")
    night.do("touch report")
    sql("DELETE FROM documents WHERE id = 1")
    undo_id = night.cli("undo", "night", "--yes").out.split()[-1]
    change(url, "INSERT INTO documents VALUES (9, 'later')")
    assert night.cli("undo", undo_id, "--yes").code == 0
    assert (ids(url, "documents"), Path("report").exists()) == ([2, 3, 9], True)
    assert night.cli("undo", "night", "--yes").code == 0
    assert (ids(url, "documents"), Path("report").exists()) == ([1, 2, 3, 9], False)


def test_each_undo_of_an_undo_turns_the_first_actions_over(night, url):
    tool(night, "development")("DELETE FROM documents WHERE id = 1")
    name = "night"
    for status, rows in [("undone", [1, 2, 3]), ("done", [2, 3])] * 2:
        name = night.cli("undo", name, "--yes").out.split()[-1]
        assert (find_actions(night.gate.ledger, run="night")[0].status, ids(url, "documents")) == (
            status,
            rows,
        )


def test_rows_go_back_after_their_file_does(night, url):
    tool(night, "development")("DELETE FROM documents WHERE id = 1")
    night.do("echo junk > app.db")
    assert night.cli("undo", "night", "--yes").code == 0
    assert ids(url, "documents") == [1, 2, 3]


def test_rows_that_a_tool_changed_through_the_sql_tool_go_back_once(night, url):
    night.adopt(
        "databases: {app: {url_env: APP_DB, kind: development}}\nrules: [{id: t, tool: tidy, level: L1}]"
    )
    guard = Guard(".", run="night")

    @guard.tool
    def tidy():
        Path("report").touch()
        guard.sql("app")("DELETE FROM documents WHERE id = 1")

    tidy()
    assert night.cli("undo", "night", "--yes").code == 0
    assert (ids(url, "documents"), ids(url, "pages")) == ([1, 2, 3], [10, 30])


def test_a_runs_undo_can_be_finished_once_its_conflict_is_gone(night, url):
    sql = tool(night, "development")
    night.do("echo agent > notes")
    night.do("touch report")
    sql("DELETE FROM documents WHERE id = 1")
    night.write({"notes": "mine"})
    assert night.cli("undo", "night", "--yes").code == 1
    statuses = [action.status for action in find_actions(night.gate.ledger, run="night")]
    assert statuses == ["done", "undone", "undone", "failed"]
    night.write({"notes": "agent\n"})
    assert night.cli("undo", "night", "--yes").code == 0
    assert (ids(url, "documents"), Path("notes").exists()) == ([1, 2, 3], False)


def test_writers_that_need_no_approval_can_share_a_row(night, url):
    sql = tool(night, "development")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(sql, ["UPDATE documents SET kind = kind || '!' WHERE id = 1"] * 12))
    assert sql("SELECT kind FROM documents WHERE id = 1").rows == [{"kind": "log" + "!" * 12}]


@pytest.mark.parametrize(
    ("kind", "meanwhile"),
    [
        ("development", "UPDATE documents SET kind = 'archive' WHERE id = 2"),
        ("development", "INSERT INTO documents VALUES (0, 'log')"),
        ("production", "UPDATE documents SET kind = 'note' WHERE id = 2"),
    ],
)
def test_rows_that_became_graver_or_are_not_the_approved_ones_stay(night, url, monkeypatch, kind, meanwhile):
    sql, query, admit = tool(night, kind), "DELETE FROM documents WHERE id < 3", Caller.admit
    if kind == "production":
        night.cli("approve", held(sql, query).request_id, "--yes")
    monkeypatch.setattr(Caller, "admit", lambda *args: (admit(*args), change(url, meanwhile))[0])
    with pytest.raises(Denied, match="changed since the preview"):
        sql(query)
    assert {1, 2} <= set(ids(url, "documents"))


def test_a_mistake_goes_back_to_its_author_and_not_to_a_person(night, url):
    sql = tool(night, "development")
    with pytest.raises(Denied, match="No statement begins with SELCT"):
        sql("selct * from pages")
    with pytest.raises(Denied, match="as :name"):
        sql("SELECT * FROM pages WHERE id = ?1", (10,))
    with pytest.raises(Denied, match=r"KeyError\('kind'\) on pages id=10"):
        Guard(".").sql("app", critical=lambda table, row: row["kind"] == "x")(
            "DELETE FROM pages WHERE id = 10"
        )
    assert night.report()["queue"] == []
    held(sql, "VACUUM")


def test_columns_with_one_name_are_all_returned(night, url):
    query = "SELECT p.id, d.id FROM pages p JOIN documents d ON d.id = p.document WHERE p.id = 10"
    assert tool(night, "development")(query).rows == [{"id": 10, "id:1": 1}]


def test_rows_that_no_longer_fit_their_table_can_still_be_read(night, url):
    tool(night, "development")("DELETE FROM documents WHERE id = 1")
    change(url, "DROP TABLE pages", "ALTER TABLE documents DROP kind")
    (entry,) = night.cli("trash", "list", "--json").json()
    assert night.cli("trash", "restore", entry["id"], "--yes").code == 1
    document, page = night.cli("trash", "rows", entry["id"]).json()
    assert (document["row"]["kind"], page["table"], str(page["row"]["id"])) == ("log", "pages", "10")


@pytest.mark.parametrize("kind", ["development", "disposable"])
def test_a_second_name_for_the_production_database_is_production(night, url, monkeypatch, kind):
    monkeypatch.setenv("LIVE_DB", url.replace("postgresql://postgres@", "postgres://reader@"))
    others = (
        "live: {url_env: LIVE_DB, kind: production}, far: {url: 'postgresql://db.test/a', kind: production}"
    )
    night.adopt(f"databases: {{app: {{url_env: APP_DB, kind: {kind}}}, {others}}}")
    for database in ("app", url):
        hold = held(Guard(".", run="night").sql(database), "DELETE FROM pages WHERE id = 10")
        assert (hold.rule, "which has the address of live" in str(hold)) == ("data.production-write", True)
    monkeypatch.setenv("LIVE_DB", url.replace("test_", "live_").replace("app.db", "live.db"))
    assert Guard(".", run="night").sql("app")("DELETE FROM pages WHERE id = 10").changed == 1


def test_a_url_in_url_env_draws_a_warning_and_its_password_is_not_repeated(night):
    night.adopt("databases: {app: {url_env: 'postgresql://shop:hunter2@db.test/a', kind: development}}")
    with pytest.raises(Denied, match="is not set") as caught:
        Guard(".", run="night").sql("app")("SELECT 1")
    warning = night.cli("policy", "check").err
    assert "takes the name of a variable" in " ".join(warning.split())
    assert "hunter2" not in f"{caught.value}{warning}"


def test_analyze_runs_as_other_upkeep_does(night, url):
    sql = tool(night, "development")
    assert night.cli("approve", held(sql, "ANALYZE pages").request_id, "--yes").code == 0
    sql("ANALYZE pages")
    statistics = "sqlite_stat1 WHERE tbl" if url.startswith("sqlite") else "pg_stats WHERE tablename"
    assert sql(f"SELECT 1 FROM {statistics} = 'pages'").rows


def test_show_lists_the_rows_that_an_action_changed_until_they_are_gone(night, url):
    Database(url).execute("ALTER TABLE documents ADD password text", expect=None, save=print)
    sql = tool(night, "development")
    sql(
        "UPDATE documents SET kind = :kind, password = :secret WHERE id = 2",
        {"kind": "a\nb", "secret": "pw1"},
    )
    sql("DELETE FROM documents WHERE id = 1")
    update, delete = (action.id for action in find_actions(night.gate.ledger))
    shown = [
        night.cli("show", name, "--json").json()["diff"].replace("'1'", "1") for name in (update, delete)
    ]
    assert shown == [
        "Row documents id=2 updated: kind 'log' → 'a\\nb', password NULL → '[redacted]'\n",
        "Row documents id=1 deleted: kind 'log', password NULL\n"
        "Row pages id=10 deleted by cascade: document 1\n",
    ]
    night.cli("trash", "empty", "--yes")
    assert night.cli("show", delete, "--json").json()["diff"] == ""


def test_a_dropped_table_is_reported_as_undone_only_where_its_file_brings_it_back(night, url):
    sql, is_file = tool(night, "development"), url.startswith("sqlite")
    request = held(sql, "DROP TABLE pages").request_id
    night.cli("approve", request, "--yes")
    sql("DROP TABLE pages")
    printed = night.cli("undo", request, "--yes")
    assert (printed.code, "Cannot be undone" in printed.out) == ((0, False) if is_file else (1, True))
    assert find_actions(night.gate.ledger)[0].status == ("undone" if is_file else "done")
    assert not is_file or ids(url, "pages") == [10, 30]
