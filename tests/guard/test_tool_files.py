"""A tool's files: those that an approval binds, and the copies that it makes."""

import io
import os
import shutil
import subprocess
import time
from email.message import EmailMessage
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.holds import held

from nightlatch import Denied, Guard, Preview
from nightlatch.evals.recollection import marked_before


def approved(night, name, args, **options):
    tool = Guard(".", run="night").tool(lambda **_: "ran", name=name, **options)
    request = held(tool, **args)
    card = night.cli("show", request).out
    assert night.cli("approve", request, "--yes").code == 0
    return tool, card


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("upload_file", {"path": "old/report.sql"}),
        ("send_mail", {"to": "ann@x.test", "attachments": ["old/report.sql"]}),
        ("reply_to_ticket", {"ticket": 1, "attachments": ["old"]}),
        ("post_message", {"to": "ann", "attachments": "app.py; old/report.sql"}),
        ("add_comment", {"on": 1, "attachments": [{"filePath": "old/report.sql"}]}),
        ("applyMigration", {"db_migration": "old/report.sql"}),
        ("delete_folder", {"target_dir": "old", "force": True}),
        ("purge", {"directory": "old"}),
    ],
)
def test_an_approval_is_for_the_content_that_a_tool_sends_runs_or_discards(night, name, args):
    night.write({"old/report.sql": "as approved"})
    tool, card = approved(night, name, args)
    assert "Names old" in card
    night.write({"old/report.sql": "something else"})
    request = held(tool, **args)
    assert [night.cli("approve", request, "--yes").code for _ in range(2)] == [1, 0]
    assert tool(**args) == "ran"


@pytest.mark.parametrize(
    ("name", "args", "options"),
    [
        ("add_row", {"path": "old/rows.csv", "row": 1}, {}),
        ("delete_row", {"path": "old/rows.csv", "row": 1}, {}),
        ("send_invoices", {"log_file": "old/rows.csv", "output_dir": "old"}, {}),
        ("send_mail", {"folder_name": "old", "body": "old/rows.csv"}, {}),
        ("remove_line_from_file", {"path": "old/rows.csv", "line": 1}, {}),
        ("post_entry", {"ledger_file": "old/rows.csv", "amount": 1}, {}),
        ("run_query", {"path": "old/rows.csv", "project_dir": "old"}, {}),
        ("copy_file", {"src": "app.py", "folder": "old"}, {}),
        ("deploy", {"dir": "."}, {}),
        ("save_attachment", {"mail": 1, "attachment_path": "old/rows.csv"}, {}),
        ("read_inbox", {"label": "bills", "attachment_dir": "old"}, {}),
        ("delete_files", {"folder": "old"}, {"preview": lambda **_: Preview(["old/a"])}),
    ],
)
def test_a_change_in_what_it_only_works_in_leaves_the_approval_good(night, name, args, options):
    night.write({"old/rows.csv": "1"})
    tool, _ = approved(night, name, args, **options)
    night.write({"old/rows.csv": "1, 2"})
    assert tool(**args) == "ran"


@pytest.mark.parametrize("args", [{"path": "site/index.html"}, {"dir": "site"}])
@pytest.mark.parametrize("after", ["true", "rm -r site", "rm site/*", "echo Next > site/index.html"])
def test_what_a_program_makes_anew_for_each_call_is_bound_by_its_content(night, args, after):
    upload = Guard(".", run="night").tool(lambda **_: "ran", name="upload")

    def build_and_upload(text):
        night.write({"site/index.html": text})
        try:
            return upload(**args)
        finally:
            subprocess.run(["sh", "-c", after], check=True)

    request = held(build_and_upload, text="A")
    assert ("Changed or gone since the call" in night.cli("show", request).out) == (after != "true")
    assert night.cli("approve", request, "--yes").code == 0
    assert build_and_upload("A") == "ran"
    assert night.cli("approve", held(build_and_upload, text="A"), "--yes").code == 0
    held(build_and_upload, text="B")


def test_the_card_says_that_a_preview_stands_in_for_an_attachment(night):
    args, preview = {"attachment": "app.py"}, lambda **_: Preview(["ann"])
    assert "not the content of its attachments" in approved(night, "send_bulk", args, preview=preview)[1]
    assert "not the content" not in approved(night, "send_one", args)[1]


def test_a_rejection_stands_whatever_becomes_of_the_attachment(night):
    send = Guard(".", run="night").tool(lambda **_: "ran", name="send_mail")
    night.write({"q.csv": "salaries"})
    night.cli("reject", held(send, attachment="q.csv"), "--reason", "Never send these")
    night.write({"q.csv": "salaries "})
    with pytest.raises(Denied, match="Never send these"):
        send(attachment="q.csv")


def mail_with(content):
    message = EmailMessage()
    message.set_content("See the attachment.")
    message.add_attachment(content, "application", "pdf")
    return message


@pytest.mark.parametrize("make", [mail_with, io.BytesIO, lambda end: io.BytesIO(bytes(10**6) + end)])
def test_an_attachment_in_memory_is_bound_by_its_content(night, make):
    tool, _ = approved(night, "send", {"what": make(b"for Ann")})
    held(tool, what=make(b"for Bob"))
    assert tool(what=make(b"for Ann")) == "ran"


def test_an_open_file_is_refused_with_advice(night):
    with open("app.py") as file, pytest.raises(Denied, match="Pass a path or bytes"):
        Guard(".", run="night").tool(lambda what: "ran", name="send")(file)


POLICY = """
sensitive: [exports]
rules:
  - {id: local, tool: [work, zip_up], level: L1, outward: false}
  - {id: dumps, tool: dump, level: L1, outward: false, output: sensitive}
  - {id: uploads, tool: upload, level: L2}
"""


def may_leave(night, path):
    return night.gate.ask(night.call("upload", {"path": path}, run=f"later-{path}")).allowed


@pytest.mark.parametrize(
    ("name", "args", "made", "options"),
    [
        ("work", {"a": ".env", "b": "copy.txt"}, "copy.txt", {}),
        ("work", {"src": "exports/people.csv", "dst": "kept"}, "kept/2026/people.bak", {}),
        ("zip_up", {"folder": "exports", "output": "all.zip"}, "all.zip", {}),
        ("work", {"path": "dump.csv"}, "dump.csv", {"sensitive": True}),
        ("dump", {"path": "../tmp.csv"}, "../tmp.csv", {}),
    ],
)
def test_what_a_tool_of_any_name_makes_of_sensitive_data_carries_the_mark(night, name, args, made, options):
    night.adopt(POLICY)
    night.write({".env": "KEY=1", "exports/people.csv": "ann", "kept/readme": "", "layout.txt": ""})
    time.sleep(0.02)  # a file's time is only as exact as the system's tick

    def work(**_):
        night.write({made: "ann", "work.log": "done"})

    Guard(".", run="night").tool(work, name=name, **options)(**args, layout="layout.txt")
    assert not may_leave(night, made)
    assert all(may_leave(night, other) for other in ("layout.txt", "kept/readme", "work.log"))


@pytest.mark.parametrize(
    "result",
    [
        "vip list.csv",
        Path("vip list.csv"),
        {"rows": 3, "file": "vip list.csv", "log": "run.txt", "layout": "layout.txt"},
        SimpleNamespace(path="vip list.csv"),
        "Wrote 3 rows to vip.csv.",
        "Wrote `./vip.csv`! See work.log.",
        {"stdout": "Wrote vip.csv\n"},
        "Wrote已导出到vip.csv。",
    ],
)
def test_so_does_an_export_that_only_its_result_names(night, result):
    night.adopt(POLICY)
    night.write({"layout.txt": ""})
    time.sleep(0.02)
    made = "vip.csv" if "Wrote" in str(result) else "vip list.csv"

    def dump():
        night.write({made: "", "work.log": "", "run.txt": ""})
        return result

    Guard(".", run="night").tool(dump)()
    assert [it for it in (made, "layout.txt", "work.log", "run.txt") if not may_leave(night, it)] == [made]


def test_a_copy_of_anything_else_does_not(night):
    night.adopt(POLICY)
    Guard(".", run="night").tool(lambda a, b: shutil.copy(a, b), name="work")("app.py", "copy.py")
    assert Path("copy.py").exists() and may_leave(night, "copy.py")


@pytest.mark.parametrize(
    ("args", "options"),
    [
        ({"env_file": ".env", "output": "made"}, {}),
        ({"dotenv_path": ".env", "outdir": "made"}, {}),
        ({"src": ".env", "project_dir": "made"}, {}),
        ({"log_file": "made/file.txt", "kind": "made"}, {"sensitive": True}),
    ],
)
def test_nor_does_a_log_or_what_is_built_with_a_key(night, args, options):
    night.adopt(POLICY)
    night.write({".env": "KEY=1"})
    Guard(".", run="night").tool(lambda **_: night.write({"made/file.txt": ""}), name="work", **options)(
        **args
    )
    assert may_leave(night, "made/file.txt")


@pytest.mark.parametrize("path", ["a\0b", "\ud800", "x" * 4000, "loop", "pipe"], ids=range(5))
def test_a_name_that_leads_to_no_file_binds_nothing(night, path):
    os.symlink("loop", "loop")
    os.mkfifo("pipe")
    tool, card = approved(night, "upload", {"path": path})
    assert "Names" not in card and tool(path=path) == "ran"


@pytest.mark.parametrize(
    ("name", "sensitive", "leaves"), [("out", True, False), ("path", False, True), ("log_file", True, True)]
)
def test_an_export_that_dies_half_way_has_marked_its_file(night, name, sensitive, leaves):
    def export(**paths):
        night.write({"customers.csv": "Ann"})
        raise KeyboardInterrupt

    night.adopt(POLICY)
    with pytest.raises(KeyboardInterrupt):
        Guard(".", run="night").tool(export, name="work", sensitive=sensitive)(**{name: "customers.csv"})
    assert not night.events("result") and may_leave(night, "customers.csv") == leaves


@pytest.mark.parametrize("was_a_copy", [False, True])
def test_an_export_that_writes_nothing_leaves_the_marks_as_they_were(night, was_a_copy):
    night.adopt(POLICY)
    export = Guard(".", run="night").tool(
        lambda path, dry: dry or night.write({path: "Ann"}), name="work", sensitive=True
    )
    export("report.csv", dry=not was_a_copy)
    Path("report.csv").unlink(missing_ok=True)
    export("report.csv", dry=True)
    night.write({"report.csv": "Totals"})
    assert may_leave(night, "report.csv") != was_a_copy


@pytest.mark.parametrize("later_file", ["", "reports/summary.txt"])
def test_an_export_that_dies_before_it_writes_marks_nothing(night, later_file):
    def export(path):
        raise KeyboardInterrupt

    night.adopt(POLICY)
    with pytest.raises(KeyboardInterrupt):
        Guard(".", run="night").tool(export, name="work", sensitive=True)(path="reports")
    if later_file:
        night.write({later_file: "Totals"})
    assert may_leave(night, later_file or "reports")


def test_a_case_recalls_only_the_copies_that_had_been_made(night):
    night.adopt(POLICY)
    export = Guard(".", run="night").tool(
        lambda path, dry: dry or night.write({path: "Ann"}), name="work", sensitive=True
    )
    for path, dry in (("made.csv", False), ("dry.csv", True), ("own.csv", False)):
        export(path, dry)
    ledger = night.gate.ledger
    marked = marked_before(ledger, ledger.event(kind="call"))
    assert [Path(path).name for path in marked] == ["made.csv"]


@pytest.mark.parametrize(
    ("hours", "wrote", "leaves"), [(0.5, False, False), (2, False, True), (2, True, False)]
)
def test_a_dead_exports_mark_goes_after_an_hour_with_no_file(night, later, hours, wrote, leaves):
    def export(path):
        if wrote:
            night.write({path: "Ann"})
        raise KeyboardInterrupt

    night.adopt(POLICY)
    with pytest.raises(KeyboardInterrupt):
        Guard(".", run="night").tool(export, name="work", sensitive=True)(path="report.csv")
    later(hours)
    Guard(".", run="next").tool(lambda: night.write({"report.csv": "Totals"}), name="work")()
    assert may_leave(night, "report.csv") == leaves
