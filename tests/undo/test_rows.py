import json
import random
import re
import sqlite3
from contextlib import closing

import psycopg
import pytest

from nightlatch.model.errors import NightlatchError, Refusal
from nightlatch.undo.rows import MAX_ROWS, Database, rows_in

SCHEMA = """
CREATE TABLE docs (id integer PRIMARY KEY, title text UNIQUE, size integer,
    parent integer REFERENCES docs ON DELETE CASCADE ON UPDATE CASCADE);
CREATE TABLE pages (doc integer REFERENCES docs ON DELETE CASCADE ON UPDATE CASCADE, n integer, body text,
    PRIMARY KEY (doc, n));
CREATE TABLE notes (id integer PRIMARY KEY, doc integer, n integer,
    owner integer DEFAULT 1 REFERENCES docs ON DELETE SET DEFAULT ON UPDATE SET NULL,
    FOREIGN KEY (doc, n) REFERENCES pages ON DELETE SET NULL ON UPDATE CASCADE);
INSERT INTO docs VALUES (1, 'root', 1, NULL), (2, 'a:b 5%', 2, NULL), (3, 'child', 3, 2), (4, 'old', 4, NULL);
INSERT INTO pages VALUES (2, 1, 'x'), (3, 1, 'y'), (3, 2, NULL), (4, 1, 'z');
INSERT INTO notes VALUES (1, 3, 1, 2), (2, 4, 1, 4);
"""


class Site(Database):
    def __init__(self, url):
        super().__init__(url)
        self.url = url
        self.script(SCHEMA)

    def script(self, sql):
        if self.dialect == "sqlite":
            with closing(sqlite3.connect(self.url.removeprefix("sqlite:///"))) as connection:
                connection.executescript(sql)
        else:
            with psycopg.connect(self.url) as connection:
                connection.execute(sql)

    def state(self, tables=("docs", "pages", "notes")):
        return [sorted(map(repr, self.query(f"SELECT * FROM {table}"))) for table in tables]

    def change(self, sql, params=None, only=None):
        impact, saved = self.preview(sql, params), []
        assert not impact.unsaved
        self.execute(sql, params, expect=impact.digest, save=saved.append, only=only)
        return saved[0]

    def revert(self, saved, only=None):
        own = []
        self.undo(saved, save=own.append, only=only)
        return own[0]


@pytest.fixture
def lite(tmp_path):
    (tmp_path / "a #1.db").touch()
    return Site(f"sqlite:///{tmp_path}/a #1.db")


@pytest.fixture
def server(request):
    return Site(request.getfixturevalue("postgres_url"))


@pytest.fixture(params=["lite", "server"])
def db(request):
    return request.getfixturevalue(request.param)


def round_trip(db, sql, params=None, tables=("docs", "pages", "notes")):
    before = db.state(tables)
    saved = db.change(sql, params)
    after = db.state(tables)
    assert after != before, sql
    assert not db.plan_undo(saved).conflicts, sql
    assert db.state(tables) == after, sql
    undone = db.revert(saved)
    assert db.state(tables) == before, sql
    redone = db.revert(undone)
    assert db.state(tables) == after, sql
    db.revert(redone)


def test_a_preview_lists_cascades_and_changes_nothing(db):
    before = db.state()
    impact = db.preview("DELETE FROM docs WHERE title = 'a:b 5%' AND id % 2 = :n; -- :why", {"n": 0})
    assert {(row.label, row.kind, row.direct) for row in impact.rows} == {
        ("docs id=2", "delete", True),
        ("docs id=3", "delete", False),
        ("pages doc=2,n=1", "delete", False),
        ("pages doc=3,n=1", "delete", False),
        ("pages doc=3,n=2", "delete", False),
        ("notes id=1", "update", False),
    }
    assert db.state() == before


def test_statements_of_every_shape_are_undone_and_redone(db):
    for sql in [
        "DELETE FROM docs WHERE id > 1",
        "\ufeffdelete\r\nfrom DOCS as d where d.id = :limit returning title",
        "WITH docs AS (SELECT 4 AS id) DELETE FROM docs WHERE id IN (SELECT id FROM docs)",
        "DELETE FROM notes",
        "UPDATE docs SET id = id + 10 WHERE id > 1",
        "UPDATE docs SET (size, title) = (0, title || '!') WHERE size IS DISTINCT FROM :limit",
        "UPDATE docs SET size = p.n + 50 FROM pages AS p WHERE p.doc = docs.id",
        "UPDATE docs SET title = CAST(random() AS text)",
        "UPDATE docs SET (size, title) = (SELECT count(*) + 9, docs.title FROM pages WHERE doc = docs.id)",
        "UPDATE pages SET n = n - 1",
        "INSERT INTO docs (id, title, parent) VALUES (8, 'p', NULL), (9, CAST(current_timestamp AS text), 8)",
        "INSERT INTO docs VALUES (1, 'root', 0, NULL), (9, 'q', :limit, NULL) ON CONFLICT DO NOTHING",
        "INSERT INTO pages SELECT id, 7, title FROM docs",
    ]:
        round_trip(db, sql, {"limit": 2})


def test_random_changes_are_undone_exactly(db):
    rng = random.Random(4)
    history = []
    for step in range(1, 31):
        some, new = rng.choice(db.query("SELECT id FROM docs ORDER BY id"))["id"], 100 * step
        sql = rng.choice(
            [
                "DELETE FROM docs WHERE id = :some AND id > 1",
                "UPDATE docs SET id = :new WHERE id = :some AND id > 1",
                "UPDATE docs SET parent = :some, size = size + 1 WHERE id > :some",
                "UPDATE pages SET body = :text WHERE doc <= :some",
                "INSERT INTO docs VALUES (:new, NULL, 0, :some), (:new + 1, NULL, 0, :new)",
                "INSERT INTO pages SELECT id, :new, :text FROM docs",
                "INSERT INTO notes VALUES (:new, NULL, NULL, :some)",
            ]
        )
        text = "".join(rng.choices("a'\"\\%:;\n\u00e9\U0001f319", k=6))
        history.append((db.state(), db.change(sql, {"some": some, "new": new, "text": text})))
    for state, saved in reversed(history):
        db.revert(saved)
        assert db.state() == state


def test_sqlite_values_and_row_numbers_come_back(lite):
    lite.script(
        """CREATE TABLE "a ""b" (blob, kind AS (typeof(blob)));
        CREATE TABLE k (id text PRIMARY KEY, v);
        INSERT INTO "a ""b" VALUES (x'00ff'), (1), (1.0), (1), ('1'), (NULL), (9e999), (0.1 + 0.2);
        INSERT INTO k VALUES ('z', 1), ('a', 2), ('m', 3)"""
    )
    for sql in ['DELETE FROM "a ""b"', 'UPDATE main.[a "b] SET BLOB = 1']:
        round_trip(lite, sql, tables=['(SELECT rowid, * FROM "a ""b")'])
    round_trip(lite, "DELETE FROM k WHERE v < 3", tables=["(SELECT rowid, * FROM k)"])


def test_postgres_values_come_back(server):
    server.script(
        """CREATE SCHEMA "S"; CREATE TABLE "S"."a%b" (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        b bytea, f float8, n numeric, t timestamptz, j json, a text[], i interval,
        g int GENERATED ALWAYS AS (id * 2) STORED);
        INSERT INTO "S"."a%b" (b, f, n, t, j, a, i) VALUES
        ('\\x00ff', 0.1::float8 + 0.2, 1.500, now(), '{"b":  1}', '[0:1]={NULL,"x,y"}', '1 mon -2 s'),
        (NULL, 'NaN', 'NaN', 'infinity', 'null', '{}', NULL)"""
    )
    for sql in [
        'DELETE FROM "S"."a%b" AS t USING docs WHERE docs.id = t.id',
        """UPDATE "S"."a%b" SET a[1] = 'q', t = now(), j = :j::json, f = DEFAULT""",
        'INSERT INTO "S"."a%b" DEFAULT VALUES',
    ]:
        round_trip(server, sql, {"j": "[]"}, tables=['(SELECT t::text FROM "S"."a%b" t) q'])


def test_a_preview_calls_no_volatile_function(server):
    server.script(
        "CREATE SEQUENCE s; CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM notes; SELECT 1'"
    )
    assert not server.preview("INSERT INTO docs (id) VALUES (nextval('s'))").unsaved
    assert "wipe()" in server.preview("UPDATE docs SET size = wipe()").unsaved
    assert server.query("SELECT is_called FROM s") == [{"is_called": False}]


def test_rows_are_chosen_and_restored_in_part(db):
    before = db.state()
    saved = db.change("DELETE FROM docs WHERE parent IS NULL", only=["docs id=2", "docs id=4"])
    assert [row.label for row in rows_in(saved) if row.direct] == ["docs id=2", "docs id=4"]
    db.revert(saved, only=["docs id=2"])
    assert db.query("SELECT DISTINCT doc FROM pages ORDER BY 1") == [{"doc": 2}, {"doc": 3}]
    db.revert(saved, only=["docs id=4"])
    with pytest.raises(Refusal, match="id=3 was not chosen"):
        db.change("DELETE FROM docs WHERE id > 1", only=["docs id=2"])
    with pytest.raises(NightlatchError, match="not one of the rows"):
        db.change("DELETE FROM docs WHERE id = 4", only=["docs id=1"])
    assert db.state() == before


def test_a_stale_digest_or_a_failed_save_changes_nothing(db):
    sql = "DELETE FROM docs WHERE id = 4"
    stale = db.preview(sql).digest
    db.script("INSERT INTO pages VALUES (4, 2, 'new')")
    before = db.state()
    with pytest.raises(Refusal, match="changed since the preview"):
        db.execute(sql, expect=stale, save=print)
    with pytest.raises(ZeroDivisionError):
        db.execute(sql, expect=db.preview(sql).digest, save=lambda _: 1 / 0)
    assert db.state() == before


@pytest.mark.parametrize(
    ("sql", "later", "why"),
    [
        ("UPDATE docs SET size = 0", "UPDATE docs SET size = 9 WHERE id = 1", "changed since, in size"),
        ("DELETE FROM docs WHERE id = 4", "INSERT INTO docs (id) VALUES (4)", "taken its key"),
        ("DELETE FROM docs WHERE id = 4", "INSERT INTO docs (id, title) VALUES (5, 'old')", "(?i)unique"),
        ("DELETE FROM pages WHERE doc = 4", "DELETE FROM docs WHERE id = 4", "missing|not present"),
        ("DELETE FROM docs WHERE id = 1", "ALTER TABLE docs DROP size", "columns or key"),
        ("INSERT INTO docs (id) VALUES (5)", "ALTER TABLE docs ADD extra int DEFAULT 7", "since, in extra"),
        ("INSERT INTO docs (id) VALUES (5)", "INSERT INTO pages VALUES (5, 1, '')", "now refers to it"),
    ],
)
def test_a_conflict_is_reported_and_nothing_is_overwritten(db, sql, later, why):
    saved = db.change(sql)
    db.script(later)
    before = db.state()
    assert any(re.search(why, conflict.why) for conflict in db.plan_undo(saved).conflicts)
    with pytest.raises(Refusal, match="left as they are"):
        db.revert(saved)
    assert db.state() == before


@pytest.mark.parametrize(
    "sql", ["DELETE FROM docs WHERE id > 1", "UPDATE docs SET size = 0", "INSERT INTO docs (id) VALUES (5)"]
)
def test_a_column_that_was_added_since_does_not_stand_in_the_way(db, sql):
    before = db.query("SELECT * FROM docs ORDER BY id")
    saved = db.change(sql)
    db.script("ALTER TABLE docs ADD extra text; ALTER TABLE pages ADD kept int NOT NULL DEFAULT 7")
    changed = db.state()
    own = db.revert(saved)
    assert db.query("SELECT * FROM docs ORDER BY id") == [row | {"extra": None} for row in before]
    assert db.query("SELECT kept FROM pages") == [{"kept": 7}] * 4
    db.revert(own)
    assert db.state() == changed


def test_later_changes_to_other_columns_are_kept(db):
    saved = db.change("UPDATE docs SET size = 0 WHERE id = 4")
    db.script("UPDATE docs SET title = 'new' WHERE id = 4")
    db.revert(saved)
    assert db.query("SELECT title, size FROM docs WHERE id = 4") == [{"title": "new", "size": 4}]


def test_what_cannot_be_saved_says_why(db):
    trigger = {
        "sqlite": "CREATE TRIGGER t AFTER DELETE ON pages BEGIN DELETE FROM notes; END",
        "postgres": "CREATE RULE t AS ON DELETE TO pages DO ALSO DELETE FROM notes",
    }
    for sql in (trigger[db.dialect], "CREATE VIEW v AS SELECT * FROM docs", "VACUUM"):
        db.execute(sql, expect=None, save=pytest.fail)
    many = f"WITH RECURSIVE c(n) AS (SELECT 9 UNION ALL SELECT n + 1 FROM c WHERE n < {MAX_ROWS * 2})"
    for sql, why in {
        "DELETE FROM docs WHERE id = 4": "pages has the delete",
        "DELETE FROM v": "is a view",
        "DROP TABLE notes": "not a plain",
        "DELETE FROM notes; DELETE FROM docs": "more than one",
        "DELETE FROM notes WHERE random() > 0": "random",
        "INSERT INTO docs (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET size = 0": "DO UPDATE",
        f"{many} INSERT INTO notes (id) SELECT n FROM c": "more than 50,000",
    }.items():
        impact = db.preview(sql)
        assert why in impact.unsaved
        with pytest.raises(Refusal, match="cannot be made undoable"):
            db.execute(sql, expect=impact.digest, save=pytest.fail)


def test_a_query_cannot_write(db):
    before = db.state()
    for sql in ("WITH x AS (SELECT 1) DELETE FROM notes", "SELECT 1; COMMIT; DELETE FROM notes", "VACUUM"):
        with pytest.raises(NightlatchError):
            db.query(sql)
    assert db.state() == before


def test_bad_input_gets_a_clear_error(lite, tmp_path):
    for attempt, message in [
        (lambda: Database(f"sqlite:///{tmp_path}/none.db"), "no SQLite database"),
        (lambda: Database("sqlite:///relative.db"), "absolute"),
        (lambda: lite.preview("DELETE FROM docs WHERE id = :id"), "No value was given for :id"),
        (lambda: lite.preview("DELETE FROM nowhere"), "no table nowhere"),
        (lambda: lite.preview("DELETE FROM docs WHERE typo = 1"), "no such column"),
        (lambda: rows_in(b"[]"), "damaged"),
        (lambda: rows_in(b'{"version": 2}'), "newer"),
    ]:
        with pytest.raises(NightlatchError, match=message):
            attempt()


def test_sqlite_rows_that_could_not_go_back_are_unsaved(lite):
    lite.script(
        "INSERT INTO pages VALUES (99, 1, ''); UPDATE docs SET title = CAST(x'ff' AS text) WHERE id = 1"
    )
    assert "refers to a missing row" in lite.preview("DELETE FROM pages WHERE doc = 99").unsaved
    assert "UTF-8" in lite.preview("DELETE FROM docs WHERE id = 1").unsaved


def test_shifted_keys_and_cycles_go_back(db):
    db.script("UPDATE docs SET parent = 3 WHERE id = 2; INSERT INTO pages VALUES (3, 3, ''), (3, 4, '')")
    round_trip(db, "DELETE FROM docs WHERE id = 2")
    round_trip(db, "UPDATE pages SET n = n - 1 WHERE doc = 3")
    round_trip(db, "UPDATE docs SET id = id + 10 WHERE id > 1")
    if db.dialect == "postgres":  # SQLite cascades row by row, and so rejects this statement itself
        round_trip(db, "UPDATE docs SET id = id + 10, parent = parent + 10 WHERE id > 1")


def test_partitioned_tables_and_tables_without_a_primary_key(server):
    server.script(
        """CREATE TABLE log (id int PRIMARY KEY, doc int REFERENCES docs ON DELETE CASCADE)
            PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF log FOR VALUES FROM (0) TO (10);
        CREATE TABLE high PARTITION OF log DEFAULT; INSERT INTO log VALUES (1, 4), (11, 4);
        CREATE TABLE named (name text NOT NULL UNIQUE); CREATE TABLE heap (name text)"""
    )
    for sql in (
        "DELETE FROM docs WHERE id = 4",
        "UPDATE log SET id = id + 20",
        "INSERT INTO named VALUES ('')",
    ):
        round_trip(server, sql, tables=["docs", "log", "named"])
    assert "no primary key" in server.preview("DELETE FROM heap").unsaved


def test_a_write_that_the_preview_could_not_see_is_rolled_back(server):
    server.script(
        """CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM notes; SELECT 1';
        ALTER TABLE docs ALTER size SET DEFAULT wipe()"""
    )
    before = server.state()
    with pytest.raises(Refusal, match="rolled back"):
        server.change("INSERT INTO docs (id) VALUES (5)")
    assert server.state() == before


def test_returned_rows_hold_only_what_was_asked_for(db):
    sql = "UPDATE docs SET size = 7 WHERE id < 3 RETURNING title"
    done = db.execute(sql, expect=db.preview(sql).digest, save=len, only=["docs id=1"])
    assert (done.rowcount, done.rows) == (1, [{"title": "root"}])


def test_a_row_comes_back_though_one_that_lost_its_link_to_it_is_gone(db):
    saved = db.change("DELETE FROM pages WHERE doc = 4")
    db.script("DELETE FROM notes WHERE id = 2")
    redo = db.revert(saved)
    assert db.query("SELECT body FROM pages WHERE doc = 4") == [{"body": "z"}]
    db.revert(redo)
    assert db.query("SELECT body FROM pages WHERE doc = 4") == []


def test_a_value_does_not_go_into_a_new_column_that_has_taken_its_columns_name(server):
    saved = server.change("DELETE FROM docs WHERE id = 1")
    server.script("ALTER TABLE docs RENAME title TO old_title; ALTER TABLE docs ADD title text")
    (conflict,) = server.plan_undo(saved).conflicts
    assert "in title. `nightlatch trash rows`" in conflict.why


@pytest.mark.parametrize(
    "migration",
    [
        "ALTER TABLE docs ADD extra int; ALTER TABLE docs ADD wide int; UPDATE docs SET wide = size;"
        "ALTER TABLE docs DROP size; ALTER TABLE docs RENAME wide TO size",
        "CREATE TABLE new (id int PRIMARY KEY, extra int, title text, size int, parent int);"
        "DROP TABLE docs CASCADE; ALTER TABLE new RENAME TO docs",
    ],
)
def test_a_column_that_has_only_moved_takes_its_value_back(server, migration):
    saved = server.change("DELETE FROM docs WHERE id = 1")
    server.script(migration)
    server.revert(saved)
    assert server.query("SELECT title, size FROM docs WHERE id = 1") == [{"title": "root", "size": 1}]


def test_columns_that_a_reloaded_dump_has_renumbered_take_their_values_back(server):
    images = json.loads(server.change("DELETE FROM docs WHERE id = 1"))
    places = images["shapes"]["docs"]["places"]
    table = next(iter(places)).partition(".")[0]
    images["shapes"]["docs"]["places"] = {f"{table}.{n}": name for n, name in enumerate(places.values(), 2)}
    server.revert(json.dumps(images).encode())
    assert server.query("SELECT title FROM docs WHERE id = 1") == [{"title": "root"}]
