"""Showing and taking back what a statement did."""

import uuid
from pathlib import Path

import pytest
from support.sql import change, held, ids, tool

from nightlatch import Guard, NightlatchError
from nightlatch.guard.calling import Caller
from nightlatch.undo.actions import find_actions
from nightlatch.undo.rows import Database


def test_undo_reports_a_conflict_and_leaves_the_rows(night, url):
    tool(night, "development")("UPDATE documents SET kind = 'old' WHERE id = 1")
    Database(url).execute("UPDATE documents SET kind = 'mine' WHERE id = 1", expect=None, save=print)
    printed = night.cli("undo", night.report()["open_to_veto"][0]["id"], "--yes")
    assert printed.code == 1
    assert "documents id=1" in printed.out
    assert Database(url).query("SELECT kind FROM documents WHERE id = 1") == [{"kind": "mine"}]


def test_a_card_names_the_write_behind_a_with_clause(night, url):
    query = "WITH old AS (SELECT 1 AS id) DELETE FROM documents WHERE id IN (SELECT id FROM old)"
    assert "runs DELETE on documents" in str(held(tool(night, "production"), query))


def test_restoring_a_row_does_not_claim_that_its_action_is_undone(night, url):
    tool(night, "development")("DELETE FROM documents WHERE kind = 'log'")
    (entry,) = night.cli("trash", "list", "--json").json()
    assert "\nRestored. " in night.cli("trash", "restore", entry["id"], "documents id=1", "--yes").out


def test_a_row_whose_restoring_was_undone_comes_back_with_the_rest(night, url):
    tool(night, "development")("DELETE FROM documents WHERE kind = 'log'")
    (entry,) = night.cli("trash", "list", "--json").json()
    restoring = night.cli("trash", "restore", entry["id"], "documents id=1", "--yes").out.split()[-1]
    night.cli("undo", restoring, "--yes")
    assert night.cli("trash", "list", "--json").json() == [entry]
    assert night.cli("undo", entry["id"], "--yes").code == 0
    assert (ids(url, "documents"), ids(url, "pages")) == ([1, 2, 3], [10, 30])
    assert night.cli("trash", "list", "--json").json() == []


def test_the_card_counts_cascades_and_undo_names_each_row(night, url):
    sql = tool(night, "development")
    request = held(sql, "DELETE FROM documents WHERE id = 3").request_id
    assert "changing 2 rows (1 by cascade)" in night.cli("show", request).out
    night.cli("approve", request, "--yes")
    sql("DELETE FROM documents WHERE id = 3")
    preview = night.cli("undo", request, "--dry-run").out
    assert "documents id=3: put the row back" in preview
    assert "pages id=30: put the row back" in preview


def test_undo_says_when_a_disposable_databases_rows_were_not_saved(night, url):
    tool(night, "disposable")
    Guard(".", run="careless").sql("app")("DELETE FROM documents WHERE random() <> 0")
    undone = night.cli("undo", "careless", "--yes")
    is_in_the_workspace = url.startswith("sqlite")
    expected = (0, False, [1, 2, 3]) if is_in_the_workspace else (1, True, [])
    assert (undone.code, "were not saved" in undone.out, ids(url, "documents")) == expected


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


def test_show_hides_private_columns_and_finds_a_change_far_into_a_value(night, url):
    start = "x" * 200
    change(
        url,
        "CREATE TABLE settings (name text PRIMARY KEY, value text, password_hash text, ssn text)",
        "INSERT INTO settings VALUES ('smtp_password', 'hunter2', '', '')",
        f"INSERT INTO settings VALUES ('a', '{start} old', 'b12', '078')",
    )
    sql = tool(night, "development")
    sql("INSERT INTO settings VALUES ('Cookie', 'crunchy', '', '')")
    sql(f"UPDATE settings SET value = '{start} new' WHERE name = 'a'")
    sql("DELETE FROM settings WHERE name IN ('a', 'smtp_password')")
    change(url, "CREATE TABLE cards (id int PRIMARY KEY, number text)")
    sql("INSERT INTO cards VALUES (1, '42424242' || '42424241')")
    shown = "".join(night.cli("show", action.id).out for action in find_actions(night.gate.ledger))
    assert "x old'" in shown and "x new'" in shown and "value 'crunchy'" in shown
    assert not any(secret in shown for secret in ("hunter2", "'b12'", "'078'", "4242424242424241"))


def actions(night):
    return [action.id for action in find_actions(night.gate.ledger)]


def kinds(url):
    return [row["kind"] for row in Database(url).query("SELECT kind FROM documents ORDER BY id")]


@pytest.mark.parametrize("whole_run", [True, False])
@pytest.mark.parametrize(
    "earlier", ["UPDATE documents SET owner = 'ann' WHERE id = 1", "DELETE FROM pages WHERE document = 1"]
)
def test_undo_leaves_alone_a_new_row_that_has_a_deleted_ones_key(night, url, earlier, whole_run):
    change(url, "ALTER TABLE documents ADD COLUMN owner text")
    sql = tool(night, "development")
    sql(earlier)
    sql("DELETE FROM documents WHERE id = 1")
    change(url, "INSERT INTO documents VALUES (1, 'invoice', 'ann')")
    undone = night.cli("undo", "night" if whole_run else actions(night)[0], "--yes")
    assert (undone.code, "another row has taken its key" in undone.out) == (1, True)
    assert sql("SELECT kind, owner FROM documents WHERE id = 1").rows == [{"kind": "invoice", "owner": "ann"}]
    assert ids(url, "pages") == [30]

    change(url, "DELETE FROM documents WHERE id = 1")
    assert night.cli("undo", "night", "--yes").code == 0
    assert sql("SELECT kind, owner FROM documents WHERE id = 1").rows == [{"kind": "log", "owner": None}]
    assert ids(url, "pages") == [10, 30]


def test_a_run_that_used_one_key_for_several_rows_is_undone_whole(night, url):
    sql = tool(night, "development")
    for kind in ("draft", "invoice"):
        sql("UPDATE documents SET kind = kind || '!' WHERE id = 2")
        sql("DELETE FROM documents WHERE id = 2")
        sql("INSERT INTO documents VALUES (2, :kind)", {"kind": kind})
    for action in reversed(actions(night)[2:]):
        assert night.cli("undo", action, "--yes").code == 0
    assert night.cli("undo", "night", "--yes").code == 0
    assert kinds(url) == ["log", "log", "archive"]


def test_a_row_that_was_put_back_by_hand_is_the_same_row(night, url):
    sql = tool(night, "development")
    sql("UPDATE documents SET kind = 'old' WHERE id = 2")
    sql("DELETE FROM documents WHERE id = 2")
    change(url, "INSERT INTO documents VALUES (2, 'old')")
    assert night.cli("undo", actions(night)[0], "--yes").code == 0
    assert kinds(url) == ["log", "log", "archive"]


def test_the_preview_names_the_later_changes_that_stay(night, url):
    change(url, "ALTER TABLE documents ADD COLUMN owner text")
    tool(night, "development")("UPDATE documents SET kind = 'old' WHERE id = 2")
    assert "set kind back\n" in night.cli("undo", "night", "--dry-run").out
    change(url, "UPDATE documents SET owner = 'ann' WHERE id = 2")
    assert "set kind back, and keep the later change in owner" in night.cli("undo", "night", "--dry-run").out


def test_a_cascade_comes_back_once_its_key_is_free_again(night, url):
    sql = tool(night, "development")
    sql("DELETE FROM documents WHERE id = 1")
    sql("INSERT INTO documents VALUES (1, 'invoice')")
    sql("DELETE FROM documents WHERE id = 1")
    assert night.cli("undo", actions(night)[0], "--yes").code == 0
    assert (kinds(url), ids(url, "pages")) == (["log", "log", "archive"], [10, 30])


def test_a_row_that_came_back_and_was_deleted_again_has_lost_its_key(night, url):
    change(url, "ALTER TABLE documents ADD COLUMN owner text")
    sql = tool(night, "development")
    sql("UPDATE documents SET owner = 'ann' WHERE id = 2")
    sql("DELETE FROM documents WHERE id = 2")
    update, deletion = actions(night)
    night.cli("undo", deletion, "--yes")
    sql("DELETE FROM documents WHERE id = 2")
    change(url, "INSERT INTO documents VALUES (2, 'invoice', 'ann')")
    assert "another row has taken its key" in night.cli("undo", update, "--yes").out
    assert sql("SELECT owner FROM documents WHERE id = 2").rows == [{"owner": "ann"}]


def test_a_row_whose_key_was_lent_to_another_is_still_the_same_row(night, url):
    sql = tool(night, "development")
    for setting in ("kind = 'old'", "id = 22"):
        sql(f"UPDATE documents SET {setting} WHERE id = 2")
    sql("INSERT INTO documents VALUES (2, 'invoice')")
    assert [night.cli("undo", action, "--yes").code for action in reversed(actions(night))] == [0, 0, 0]
    assert kinds(url) == ["log", "log", "archive"]


def test_a_person_can_insist_that_a_new_row_is_the_old_one(night, url):
    sql = tool(night, "development")
    sql("DELETE FROM pages WHERE document = 1")
    sql("DELETE FROM documents WHERE id = 1")
    change(url, "INSERT INTO documents VALUES (1, 'edited log')")
    first = actions(night)[0]
    assert night.cli("trash", "restore", first, "--yes").code == 1
    assert [night.cli("undo", first, "--yes", *more).code for more in ((), ("--all",))] == [1, 0]
    assert ids(url, "pages") == [10, 30]


def test_insisting_does_not_treat_as_one_the_rows_that_the_undo_finds_to_be_two(night, url):
    sql = tool(night, "development")
    sql("UPDATE documents SET kind = 'old' WHERE id = 1")
    sql("DELETE FROM pages WHERE document = 1")
    sql("DELETE FROM documents WHERE id = 1")
    change(url, "ALTER TABLE documents ADD owner TEXT")
    change(url, "INSERT INTO documents VALUES (1, 'invoice', 'ann')")
    undone = night.cli("undo", "night", "--yes", "--all")
    assert (undone.code, ids(url, "pages")) == (1, [30])
    assert "`nightlatch trash rows` gives its values" in undone.out


def test_undoing_an_insert_leaves_the_same_values_that_somebody_else_has_added_since(night, url):
    sql = tool(night, "development")
    sql("INSERT INTO documents VALUES (4, 'job')")
    sql("DELETE FROM documents WHERE id = 4")
    change(url, "INSERT INTO documents VALUES (4, 'job')")
    assert night.cli("undo", actions(night)[0], "--yes").code == 1
    assert ids(url, "documents") == [1, 2, 3, 4]


@pytest.mark.parametrize("url", ["postgres"], indirect=True)
def test_a_row_comes_back_for_a_role_that_may_read_only_its_parents_key(
    night, url, postgres_cluster, monkeypatch
):
    role = f"role_{uuid.uuid4().hex}"
    postgres_cluster.run(f"CREATE ROLE {role} LOGIN")
    change(url, f"GRANT ALL ON pages TO {role}", f"GRANT SELECT (id) ON documents TO {role}")
    monkeypatch.setenv("APP_DB", url.replace("postgres@", f"{role}@"))
    assert tool(night, "development")("DELETE FROM pages WHERE id = 10").changed == 1
    assert night.cli("undo", "night", "--yes").code == 0
    assert ids(url, "pages") == [10, 30]


@pytest.mark.parametrize("url", ["postgres"], indirect=True)
def test_a_role_that_may_delete_but_not_lock_is_told_what_it_lacks(night, url, postgres_cluster, monkeypatch):
    role = f"role_{uuid.uuid4().hex}"
    postgres_cluster.run(f"CREATE ROLE {role} LOGIN")
    change(url, f"GRANT SELECT, DELETE ON pages, documents TO {role}")
    monkeypatch.setenv("APP_DB", url.replace("postgres@", f"{role}@"))
    with pytest.raises(NightlatchError, match=r"table pages.*needs SELECT and UPDATE"):
        tool(night, "development")("DELETE FROM pages WHERE id = 10")
    assert ids(url, "pages") == [10, 30]


def test_a_runs_preview_says_what_each_statement_did(night, url):
    sql = tool(night, "development")
    sql("INSERT INTO documents VALUES (4, 'job')")
    sql("DELETE FROM documents WHERE id = 2")
    assert "documents id=4: reverse the insert in app" in night.cli("undo", "night", "--dry-run").out


def test_a_row_that_came_back_from_the_trash_by_cascade_is_the_same_row(night, url):
    sql = tool(night, "development")
    sql("INSERT INTO pages VALUES (11, 1)")
    sql("DELETE FROM documents WHERE id = 1")
    insert, deletion = actions(night)
    assert night.cli("trash", "restore", deletion, "--yes").code == 0
    assert (night.cli("undo", insert, "--yes").code, ids(url, "pages")) == (0, [10, 30])


@pytest.mark.parametrize("is_redone", [False, True])
def test_a_row_does_not_go_to_the_successor_of_a_parent_that_an_undo_removed(night, url, is_redone):
    sql = tool(night, "development")
    sql("INSERT INTO documents VALUES (4, 'draft')")
    change(url, "INSERT INTO pages VALUES (40, 4)")
    sql("DELETE FROM pages WHERE id = 40")
    insert, deletion = actions(night)
    undo = night.cli("undo", insert, "--yes").out.split()[-1]
    if is_redone:
        night.cli("undo", undo, "--yes")
        change(url, "UPDATE documents SET kind = 'final' WHERE id = 4")
    else:
        change(url, "INSERT INTO documents VALUES (4, 'invoice')")
    night.cli("trash", "restore", deletion, "--yes")
    assert (40 in ids(url, "pages")) == is_redone


def test_a_redo_does_not_give_a_row_to_the_successor_of_its_parent(night, url):
    sql = tool(night, "development")
    sql("INSERT INTO documents VALUES (4, 'draft')")
    sql("INSERT INTO pages VALUES (40, 4)")
    undo = night.cli("undo", "night", "--yes").out.split()[-1]
    change(url, "INSERT INTO documents VALUES (4, 'invoice')")
    assert (night.cli("undo", undo, "--yes").code, ids(url, "pages")) == (1, [10, 30])


@pytest.mark.parametrize("is_redone_in_part", [False, True])
def test_a_parent_is_followed_through_the_undo_of_a_run_that_overlaps(night, url, is_redone_in_part):
    sql, other = tool(night, "development"), Guard(".", run="other").sql("app")
    sql("INSERT INTO documents VALUES (4, 'draft')")
    change(url, "INSERT INTO pages VALUES (40, 4)")
    other("DELETE FROM pages WHERE id = 40")
    sql("UPDATE documents SET kind = 'old' WHERE id = 2")
    deletion = actions(night)[1]
    undo = night.cli("undo", "night", "--yes").out.split()[-1]
    if is_redone_in_part:
        change(url, "UPDATE documents SET kind = 'mine' WHERE id = 2")
        assert night.cli("undo", undo, "--yes").code == 1
        change(url, "UPDATE documents SET kind = 'final' WHERE id = 4")
    else:
        change(url, "INSERT INTO documents VALUES (4, 'invoice')")
    night.cli("trash", "restore", deletion, "--yes")
    assert (40 in ids(url, "pages")) == is_redone_in_part


def test_a_row_that_an_update_left_as_it_was_may_have_gone_since(night, url):
    tool(night, "development")("UPDATE pages SET document = 1 WHERE id IN (10, 30)")
    change(url, "DELETE FROM pages WHERE id = 10")
    assert night.cli("undo", "night", "--yes").code == 0
    assert Database(url).query("SELECT * FROM pages") == [{"id": 30, "document": 3}]


def trash(night):
    return {entry["id"]: entry["items"] for entry in night.cli("trash", "list", "--json").json()}


def test_a_redo_can_be_finished_once_its_conflict_is_gone(night, url):
    sql = tool(night, "development")
    sql("DELETE FROM documents WHERE id = 1")
    sql("UPDATE documents SET kind = 'old' WHERE id = 2")
    deletion = actions(night)[0]
    undo = night.cli("undo", "night", "--yes").out.split()[-1]
    change(url, "UPDATE documents SET kind = 'mine' WHERE id = 2")
    assert night.cli("undo", undo, "--yes").code == 1
    assert list(trash(night).values()) == [["documents id=1"]]
    change(url, "UPDATE documents SET kind = 'log' WHERE id = 2")
    assert night.cli("undo", undo, "--yes").code == 0
    assert trash(night) == {deletion: ["documents id=1"]}
    assert night.cli("undo", "night", "--yes").code == 0
    assert (ids(url, "documents"), ids(url, "pages")) == ([1, 2, 3], [10, 30])


def test_an_undos_trash_has_the_rows_as_they_were_before_it(night, url):
    sql = tool(night, "development")
    for statement in (
        "INSERT INTO documents VALUES (4, 'first'), (5, 'passing')",
        "DELETE FROM documents WHERE id > 3",
        "INSERT INTO documents VALUES (4, 'second')",
        "UPDATE documents SET kind = 'edited' WHERE id = 4",
    ):
        sql(statement)
    undo = night.cli("undo", "night", "--yes").out.split()[-1]
    assert trash(night) == {undo: ["documents id=4"]}
    assert [it["row"]["kind"] for it in night.cli("trash", "rows", undo).json()] == ["edited"]
    assert night.cli("trash", "restore", undo, "--yes").code == 0
    assert Database(url).query("SELECT * FROM documents WHERE id > 3") == [{"id": 4, "kind": "edited"}]


def test_a_redo_keeps_the_order_of_a_rows_changes_across_a_conflict(night, url):
    sql = tool(night, "development")
    for kind in ("old", "log"):
        sql(f"UPDATE documents SET kind = '{kind}' WHERE id = 2")
    undo = night.cli("undo", "night", "--yes").out.split()[-1]
    change(url, "UPDATE documents SET kind = 'old' WHERE id = 2")
    assert [night.cli("undo", undo, "--yes").code for _ in range(2)] == [1, 0]
    assert Database(url).query("SELECT kind FROM documents WHERE id = 2") == [{"kind": "log"}]


def test_a_redo_does_not_repeat_a_change_to_another_column_of_a_row_in_conflict(night, url):
    change(url, "ALTER TABLE documents ADD reads INTEGER DEFAULT 0")
    sql = tool(night, "development")
    sql("UPDATE documents SET kind = 'old' WHERE id < 3")
    sql("UPDATE documents SET reads = reads + 5 WHERE id = 2")
    undo = night.cli("undo", "night", "--yes").out.split()[-1]
    for kind, code in (("mine", 1), ("log", 0)):
        change(url, f"UPDATE documents SET kind = '{kind}' WHERE id = 1")
        assert night.cli("undo", undo, "--yes").code == code
    assert Database(url).query("SELECT * FROM documents WHERE id = 2") == [
        {"id": 2, "kind": "old", "reads": 5}
    ]


def test_a_veto_of_an_update_that_changed_nothing_does_not_stay_red(night, url):
    tool(night, "development")("UPDATE documents SET kind = 'log' WHERE id = 2")
    change(url, "DELETE FROM documents WHERE id = 2")
    assert night.cli("veto", actions(night)[0], "--yes").code == 0
    assert night.report()["red"] == []


@pytest.mark.parametrize("later", ["", "UPDATE pages SET document = 3 WHERE id = 30"])
def test_an_archive_stays_while_the_rows_that_it_copies_cannot_go_back(night, url, later):
    change(url, "CREATE TABLE archive (id integer PRIMARY KEY, kind text, why text)")
    change(url, "CREATE TABLE diary (id integer PRIMARY KEY, done integer)")
    tool(night, "development")
    sql = Guard(".", run="move").sql("app")
    sql("INSERT INTO diary VALUES (1, 2)")
    sql("INSERT INTO archive SELECT id, kind, 'old' FROM documents WHERE id < 3")
    sql("DELETE FROM documents WHERE id < 3")
    if later:  # the conflict then shows only on the way
        sql(later)
    change(url, "INSERT INTO documents VALUES (1, 'new')")
    undone = night.cli("undo", "move", "--yes")
    assert undone.code == 1 and "may be the last copy" in " ".join(undone.text.split())
    assert (ids(url, "archive"), Database(url).query("SELECT * FROM diary")) == ([1, 2], [])
    change(url, "DELETE FROM documents WHERE id = 1")
    assert night.cli("undo", "move", "--yes").code == 0
    assert (ids(url, "archive"), ids(url, "documents")) == ([], [1, 2, 3])
