"""The forms in which a `critical` test is asked about a row."""

import json
from datetime import date
from types import SimpleNamespace

import pytest
from support.sql import change, held, ids, tool

from nightlatch import Denied, Guard, NightlatchError
from nightlatch.guard.critical_rows import critical_rows
from nightlatch.undo.rows import Database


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
