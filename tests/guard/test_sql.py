"""How the SQL tool judges a statement, and what an approval of one covers."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import date
from itertools import permutations
from pathlib import Path

import psycopg
import pytest
from support.sql import SCHEMA, change, held, ids, tool

from nightlatch import Denied, Guard, Held
from nightlatch.guard.calling import Caller
from nightlatch.guard.databases import strictest_name, url_named
from nightlatch.policy.settings import Database as Entry
from nightlatch.undo.rows import MAX_ROWS, Database


def test_a_bounded_write_is_saved_with_its_cascades_and_can_be_vetoed(night, url):
    sql = tool(night, "development")
    assert sql("DELETE FROM documents WHERE kind = :kind", {"kind": "log"}).changed == 2
    assert sql("SELECT id FROM pages").rows == [{"id": 30}]
    (action,) = night.report()["open_to_veto"]
    undone = night.cli("veto", action["id"], "--yes")
    assert (ids(url, "documents"), ids(url, "pages")) == ([1, 2, 3], [10, 30])
    night.cli("undo", undone.out.split()[-1], "--yes")
    assert ids(url, "documents") == [3]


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


def test_a_grant_for_the_tool_covers_no_undeclared_database(night, url):
    night.cli("grant", "add", "--tool", "sql", "--for", "1h")
    assert held(Guard(".").sql(url), "DELETE FROM pages WHERE id = 10").rule == "data.write"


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


@pytest.mark.parametrize(
    ("ours", "live", "is_the_same"),
    [
        ("sqlite:///d.db", "sqlite:///d.db?timeout=5", True),
        ("sqlite:///d.db", "sqlite+pysqlite:///./d.db", True),
        ("postgresql://dev@db.test", "postgresql://prod@db.test/dev", True),
        ("postgresql://dev@db.test", "postgresql://prod@db.test", False),
    ],
)
def test_a_database_is_known_however_its_address_is_written(tmp_path, ours, live, is_the_same):
    entries = {"ours": Entry(url=ours, kind="development"), "live": Entry(url=live, kind="production")}
    found = strictest_name("ours", url_named("ours", entries, tmp_path), entries, tmp_path)
    assert found == ("live" if is_the_same else "ours")


@pytest.mark.parametrize(
    ("condition", "values", "left"),
    [
        ("id IN :it", [1, 2], [3]),
        ("id in :it AND id IN :it", (2,), [1, 3]),
        ("id NOT IN :it", {3, 2}, [2, 3]),
        ("NOT id IN :it", [1, 3], [1, 3]),
        ("kind IN :it", ["log", "') OR ('1' = '1"], [3]),
        ("id IN :it", [1, 2.5], [2, 3]),
        ("id IN :it", [], [1, 2, 3]),
        ("(id, kind) IN :it", [(1, "log"), (2, "archive")], [2, 3]),
        ("(id, kind) NOT IN :it", [[1, "log"], [3, "archive"]], [1, 3]),
        ("(id, kind) IN :it", [(2, "log")], [1, 3]),
        ("id NOT IN :it AND id < 3", [], [3]),
    ],
)
def test_in_takes_a_list(night, url, condition, values, left):
    sql = tool(night, "development")
    found = sql(f"SELECT id FROM documents WHERE {condition}", {"it": values}).rows
    assert sql(f"DELETE FROM documents WHERE {condition}", {"it": values}).changed == len(found)
    assert ids(url, "documents") == left


@pytest.mark.parametrize("url", ["postgres"], indirect=True)
@pytest.mark.parametrize(
    "ending",
    ["LIMIT 1 FOR UPDATE", "for no key update of documents nowait limit 1", "LIMIT 1 FOR SHARE"],
)
def test_rows_that_are_chosen_with_a_lock_are_saved_like_any(night, url, ending):
    sql, first = tool(night, "development"), f"SELECT id FROM documents ORDER BY id {ending}"
    assert sql(f"DELETE FROM documents WHERE id IN ({first})").changed == 1
    sql(f"WITH job AS ({first}) UPDATE documents AS d SET kind = 'FOR UPDATE' FROM job WHERE d.id = job.id")
    assert sql("SELECT id FROM documents WHERE kind = 'FOR UPDATE'").rows == [{"id": 2}]
    assert night.cli("undo", "night", "--yes").code == 0
    assert sql("SELECT count(*) AS n FROM documents WHERE kind = 'log'").rows == [{"n": 2}]


@pytest.mark.parametrize("url", ["postgres"], indirect=True)
def test_rows_that_depend_on_others_locks_are_left_to_a_person(night, url):
    sql, first = (
        tool(night, "development"),
        "SELECT id FROM documents ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED",
    )
    with psycopg.connect(url) as other:
        other.execute(first)
        request = held(sql, claim := f"DELETE FROM documents WHERE id IN ({first})")
        assert "what others have locked" in str(request)
        night.cli("approve", request.request_id, "--yes")
        sql(claim)
    assert ids(url, "documents") == [1, 3]


@pytest.mark.parametrize("url", ["postgres"], indirect=True)
def test_a_time_that_python_lacks_comes_as_text(night, url):
    query = "SELECT '-infinity'::timestamptz AS t, ARRAY['infinity', '2024-01-02']::date[] AS days"
    assert tool(night, "development")(query).rows == [
        {"t": "-infinity", "days": ["infinity", date(2024, 1, 2)]}
    ]


@pytest.mark.parametrize(
    ("query", "cause"), [(b"SELECT 1", "as a string, not as bytes"), ("BEGIN", "BEGIN would have no effect")]
)
def test_what_is_no_statement_to_run_is_refused_with_the_cause(night, url, query, cause):
    with pytest.raises(Denied, match=cause):
        tool(night, "development")(query)


@pytest.mark.parametrize("irreversible", ["hold", "deny"])
def test_an_edited_statement_gets_its_card_when_the_agent_makes_it(night, url, irreversible):
    night.adopt(f"irreversible: {irreversible}\ndatabases: {{app: {{url_env: APP_DB, kind: production}}}}")
    guard, narrower = Guard(".", run="night"), "DELETE FROM documents WHERE id = 2"
    sql = guard.sql("app")
    request = held(sql, "DELETE FROM documents WHERE id < 3").request_id
    assert night.cli("edit", request, "--args", json.dumps({"query": narrower})).code == 0
    assert (night.queue(), "Make that call instead" in guard.news()[0]) == ([], True)
    request = held(sql, narrower).request_id
    assert "documents id=2" in night.cli("show", request).out
    night.cli("approve", request, "--yes")
    assert sql(narrower).changed == 1


@pytest.mark.parametrize("edit", [("--tool", "mail"), ("--command", "DELETE FROM pages WHERE id = 10")])
def test_another_tool_gets_no_card_that_names_the_first_ones_database(night, url, edit):
    request = held(tool(night, "production"), "DELETE FROM pages").request_id
    assert (night.cli("edit", request, *edit).code, night.queue()) == (0, [])


def test_an_approval_binds_the_rows_of_a_table_with_a_trigger(night, url):
    if url.startswith("sqlite"):
        change(url, "CREATE TRIGGER noted AFTER DELETE ON documents BEGIN SELECT 1; END")
    else:
        change(url, "CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'")
        change(url, "CREATE TRIGGER noted AFTER DELETE ON documents EXECUTE FUNCTION note()")
    sql, query = tool(night, "production"), "DELETE FROM documents WHERE id = 2"
    request = held(sql, query).request_id
    assert "its rows cannot be saved" in night.cli("approve", request, "--skip-critical", "--yes").text
    night.cli("approve", request, "--yes")
    change(url, "UPDATE documents SET kind = 'new work' WHERE id = 2")
    assert night.cli("approve", held(sql, query).request_id, "--yes").code == 0
    assert len(Guard(".").news()) == 1
    assert sql(query).changed == 1


@pytest.mark.parametrize(
    "setting",
    [
        "kind = s.kind, at = CURRENT_TIMESTAMP FROM stage AS s WHERE s.id = prices.id",
        "kind = (SELECT kind FROM stage), at = CURRENT_TIMESTAMP WHERE id = 1",
        "kind = (SELECT kind FROM stage ORDER BY date(at) LIMIT 1) WHERE id = 1",
    ],
)
def test_an_approval_binds_the_values_that_an_update_takes_from_elsewhere(night, url, setting):
    for table in ("prices", "stage"):
        change(url, f"CREATE TABLE {table} (id integer PRIMARY KEY, kind text, at timestamp)")
        change(url, f"INSERT INTO {table} VALUES (1, '{table}', NULL)")
    sql, query = tool(night, "production"), f"UPDATE prices SET {setting}"
    night.cli("approve", held(sql, query).request_id, "--yes")
    change(url, "UPDATE stage SET kind = 'broken'")
    night.cli("approve", held(sql, query).request_id, "--yes")
    assert sql(query).changed == 1


@pytest.mark.parametrize(
    "query",
    [
        "UPDATE documents SET kind = (SELECT value FROM Dice) WHERE id = 1",
        "UPDATE documents SET kind = d.value FROM dice AS d WHERE id = 1",
    ],
)
def test_a_view_that_is_new_at_each_look_does_not_keep_an_approval_from_being_used(night, url, query):
    change(url, "CREATE VIEW dice AS SELECT CAST(random() AS text) AS value")
    sql = tool(night, "production")
    night.cli("approve", held(sql, query).request_id, "--yes")
    assert sql(query).changed == 1


def test_nor_does_a_clock_that_comes_as_a_parameter(night, url):
    now = "strftime('%f', :t)" if url.startswith("sqlite") else "CAST(CAST(:t AS text) AS timestamptz)"
    query = f"UPDATE documents SET kind = {now} FROM pages WHERE documents.id = 1 AND pages.id = 10"
    sql = tool(night, "production")
    with pytest.raises(Held) as hold:
        sql(query, {"t": "now"})
    night.cli("approve", hold.value.request_id, "--yes")
    assert sql(query, {"t": "now"}).changed == 1
