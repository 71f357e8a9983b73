"""Statements that come after a veto, or after rows were left out of an approval."""

import pytest
from support.sql import change, held, ids, tool, veto_latest

from nightlatch import Guard
from nightlatch.approvals.previews import MOST_OUTCOMES
from nightlatch.undo.rows import Database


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


def test_a_vetoed_soft_delete_is_known_under_another_time(night, url):
    change(url, "CREATE TABLE users (id integer PRIMARY KEY, name text, seen text, deleted text)")
    change(url, "INSERT INTO users VALUES (1, 'a', '2020-01-01', NULL), (2, 'b', '2020-01-01', NULL)")
    sql, stamp = tool(night, "development"), "UPDATE users SET deleted = '{0}', seen = '{0}' WHERE id = {1}"
    sql(stamp.format("2027-01-01 02:00", 1))
    veto_latest(night)
    assert held(sql, stamp.format("2027-01-02 02:00", 1)).rule == "person.vetoed"
    assert sql(stamp.format("2027-01-02 02:00", 2)).changed == 1
    assert sql("UPDATE users SET seen = '2027-01-03' WHERE id = 1").changed == 1
