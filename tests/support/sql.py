"""A small database of documents, in SQLite and in PostgreSQL, and its guarded tool."""

import sqlite3

import pytest

from nightlatch import Guard, Held
from nightlatch.undo.rows import Database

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


def change(url, *statements):
    for statement in statements:
        Database(url).execute(statement, expect=None, save=print)
