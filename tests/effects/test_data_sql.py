"""How SQL text is cut into statements, and the sort of each."""

import sqlite3
from contextlib import closing, suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nightlatch.effects.data.sql import Sort, statements

POSTGRES = {
    Sort.READ: r"""
SELECT count(*), max(created_at) FROM users WHERE note = 'DROP TABLE users; --'
(SELECT 1) UNION (SELECT 2)
WITH recent AS (SELECT * FROM orders) SELECT * FROM recent
SELECT pg_size_pretty(pg_total_relation_size('users')), now(), version(), current_setting('port')
SELECT pg_catalog.pg_get_userbyid(1), jsonb_pretty(data), date_trunc('day', at) FROM events
SELECT $a$; DELETE FROM users$a$
SELECT E'\'; DELETE FROM users; --'
SELECT 1 /* a /* nested */ ; DELETE FROM users */
SELECT * FROM users FOR UPDATE
SELECT count(*)/*all*/FROM users
EXPLAIN DELETE FROM users
EXPLAIN (ANALYZE, BUFFERS) SELECT * FROM users
SHOW search_path
TABLE users
COPY users TO STDOUT WITH CSV
COPY (SELECT id FROM users) TO STDOUT""",
    Sort.BOUNDED_WRITE: """
INSERT INTO users (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET id = 2
UPDATE users SET name = 'a' WHERE id = 1
UPDATE users SET name = %s WHERE id = %(id)s
DELETE FROM users WHERE 1 = 1 AND id IN (1, 2)
DELETE FROM users WHERE id = 1 OR id = 2
DELETE FROM users WHERE deleted_at IS NOT NULL
DELETE FROM users WHERE id IN (SELECT user_id FROM bans)
DELETE FROM users WHERE 1 = 0
DELETE FROM users WHERE NOT active
WITH gone AS (DELETE FROM users WHERE id = 1 RETURNING *) SELECT * FROM gone""",
    Sort.UNBOUNDED_WRITE: """
DELETE FROM users -- WHERE id = 1
DELETE FROM users WHERE 1=1
DELETE FROM users WHERE true
DELETE FROM users WHERE 'a' = 'a'
DELETE FROM users WHERE (id = id)
DELETE FROM users WHERE id = 1 OR 1
DELETE FROM users WHERE id = 1 OR 2 > 1
DELETE FROM users WHERE NOT false
DELETE FROM users WHERE NOT (id = 1 AND false)
DELETE FROM users WHERE id > 0
DELETE FROM users WHERE id IS NOT NULL
DELETE FROM users WHERE name LIKE '%'
DELETE FROM users WHERE a IS NULL OR a IS NOT NULL
DELETE FROM users WHERE a < 5 OR a >= 5
DELETE FROM users WHERE id IN (SELECT id FROM users)
DELETE FROM users WHERE EXISTS (SELECT 1)
UPDATE users SET plan = (SELECT id FROM plans WHERE id = 1)
WITH gone AS (DELETE FROM users RETURNING *) SELECT count(*) FROM gone
EXPLAIN ANALYZE DELETE FROM users
MERGE INTO a USING b ON a.id = b.id WHEN MATCHED THEN DELETE
COPY users FROM STDIN
TRUNCATE users""",
    Sort.SCHEMA_CHANGE: """
drop /* quietly */ table users
ALTER TABLE users ADD COLUMN age int
SELECT * INTO copy_of_users FROM users
GRANT ALL ON users TO public""",
    Sort.TRANSACTION_CONTROL: """
BEGIN
ROLLBACK TO SAVEPOINT a
SET statement_timeout = 0""",
    Sort.UNKNOWN: """
SELECT setval('users_id_seq', 1)
SELECT nextval('users_id_seq')
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
SELECT * FROM purge_users()
SELECT billing.to_archive()
DO $$ BEGIN DELETE FROM users; END $$
CALL purge()
COPY users TO PROGRAM 'sh'
COMMIT PREPARED 'a'
SELECT FROM WHERE (""",
}
MYSQL = {
    Sort.READ: "\nSELECT 'a\\'; DROP TABLE t' # ; DROP TABLE t\nDESCRIBE `delete`\nSHOW CREATE TABLE t",
    Sort.BOUNDED_WRITE: "\nREPLACE INTO t (id) VALUES (1)\nUPDATE IGNORE t SET a = 1 WHERE id = 2",
    Sort.UNBOUNDED_WRITE: "\nDELETE FROM t WHERE 1\nDELETE FROM t WHERE id = 2 /*! OR 1 */",
    Sort.SCHEMA_CHANGE: "\n/*!50000 DROP TABLE t */",
    Sort.UNKNOWN: "\nSET GLOBAL read_only = 1\nSELECT * FROM t INTO OUTFILE '/srv/t'",
}
SQLITE = {
    Sort.READ: """
PRAGMA table_info(t)
PRAGMA user_version
EXPLAIN QUERY PLAN DELETE FROM t
SELECT [a;b] FROM t""",
    Sort.BOUNDED_WRITE: "\nINSERT OR REPLACE INTO t VALUES (?)\nUPDATE OR IGNORE t SET a = :a WHERE id = 1",
    Sort.SCHEMA_CHANGE: """
PRAGMA user_version = 2
CREATE TRIGGER a AFTER INSERT ON t BEGIN DELETE FROM u; END""",
    Sort.UNKNOWN: "\nATTACH 'other.db' AS other\nSELECT writefile('a', 'b')",
}


@pytest.mark.parametrize(
    ("dialect", "sort", "text"),
    [
        (dialect, sort, text)
        for dialect, cases in (("postgres", POSTGRES), ("mysql", MYSQL), ("sqlite", SQLITE))
        for sort, lines in cases.items()
        for text in lines.strip().split("\n")
    ],
)
def test_sort(dialect, sort, text):
    assert [statement.sort for statement in statements(text, dialect)] == [sort]


def test_each_statement_has_its_text_verb_and_table():
    text = '\ufeffselect 1 from a;\r\ninsert into s.b (x) select x from c; ;drop table if exists "D"; -- end'
    assert [(it.text, it.verb, it.table) for it in statements(text, "postgres")] == [
        ("select 1 from a", "SELECT", "a"),
        ("insert into s.b (x) select x from c", "INSERT", "s.b"),
        ('drop table if exists "D"', "DROP", "D"),
    ]


@pytest.mark.parametrize(
    ("dialect", "text"),
    [("postgres", r"SELECT '\'; DROP TABLE t; --'"), ("mysql", "SELECT 1--1; DROP TABLE t")],
)
def test_quotes_and_comments_end_where_the_server_ends_them(dialect, text):
    assert statements(text, dialect)[-1].sort is Sort.SCHEMA_CHANGE


def test_deep_nesting_is_unknown():
    assert statements("SELECT " + "(" * 5000 + "1" + ")" * 5000, "postgres")[0].sort is Sort.UNKNOWN


FRAGMENTS = [
    "SELECT 1",
    "DELETE FROM t",
    "EXPLAIN ",
    "WITH a AS (SELECT 1) ",
    *";;'\"\n\\ ",
    "--",
    "/*",
    "*/",
]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=7).map("".join))
def test_what_is_called_a_read_deletes_nothing_in_sqlite(text):
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript("CREATE TABLE t (a); INSERT INTO t VALUES (1)")
        if all(statement.sort is Sort.READ for statement in statements(text, "sqlite")):
            with suppress(sqlite3.Error):
                database.executescript(text)
        assert database.execute("SELECT count(*) FROM t").fetchone() == (1,)
