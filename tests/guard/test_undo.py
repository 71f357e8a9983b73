import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import zipfile

import pytest
from support.programs import need

from nightlatch.model.calls import Outcome
from nightlatch.undo import retention


def changes(night):
    actions = (action for run in night.report()["runs"] for action in run["actions"])
    return {
        (action["id"], change["name"]): change["uncertain"]
        for action in actions
        for change in action["changes"]
    }


def test_undo_reverses_one_action_keeps_later_work_and_can_be_undone(night):
    edit = night.do("sed -i s/0/1/ app.py && touch made.txt")
    night.do("echo later > later.txt")
    night.write({"mine.txt": "the person's"})
    preview = night.cli("undo", edit)
    assert (preview.code, night.read("app.py")) == (1, "x = 1\n")
    assert "app.py" in preview.out

    undone = night.cli("undo", edit, "--yes")
    now = [night.read(name) for name in ("app.py", "made.txt", "later.txt", "mine.txt")]
    assert now == ["x = 0\n", None, "later\n", "the person's"]
    assert "already been undone" in night.cli("undo", edit, "--yes").err
    assert "A person undid" in night.gate.begin_run("night", "agent")

    night.cli("undo", re.search(r"nightlatch undo (\w+)", undone.out)[1], "--yes")
    assert (night.read("app.py"), night.read("made.txt")) == ("x = 1\n", "")
    assert night.cli("undo", edit, "--yes").code == 0
    assert night.read("app.py") == "x = 0\n"


def test_a_conflict_is_reported_and_not_overwritten(night):
    edit = night.do("echo 'x = 1' > app.py")
    night.write({"app.py": "x = 2\n"})
    printed = night.cli("undo", edit, "--yes")
    assert (printed.code, night.read("app.py")) == (1, "x = 2\n")
    assert "Conflicts" in printed.out


def test_a_whole_run_is_taken_back_around_the_persons_work(night):
    start = night.git("rev-parse", "HEAD")
    night.do("echo 'x = 1' > app.py")
    night.write({"mine.txt": "the person's"})
    night.do("echo 'x = 2' > app.py && git commit -qm Change app.py")
    night.do("echo other > other.txt", run="other")
    printed = night.cli("undo", "night", "--yes")
    assert "branch main" in printed.out
    assert night.git("rev-parse", "HEAD") == start
    assert [night.read(name) for name in ("app.py", "mine.txt", "other.txt")] == [
        "x = 0\n",
        "the person's",
        "other\n",
    ]


def test_any_tool_that_changes_the_workspace_is_covered(night):
    night.adopt("rules: [{id: files, tool: mcp__files__move, level: L1}]")
    call = night.call("mcp__files__move", {})
    answer = night.gate.ask(call)
    (night.workspace / "app.py").rename(night.workspace / "moved.py")
    night.gate.report(call, Outcome(ok=True))
    night.cli("undo", answer.id, "--yes")
    assert (night.read("app.py"), night.read("moved.py")) == ("x = 0\n", None)


def test_a_persons_edit_during_a_call_is_uncertain_and_kept(night):
    edit, finish = night.start("echo 'x = 1' > app.py")
    night.write({"mine.txt": "the person's"})
    finish()
    assert changes(night) == {(edit, "app.py"): False, (edit, "mine.txt"): True}
    assert "mine.txt" in night.cli("undo", edit, "--yes").out.partition("Uncertain")[2]
    assert (night.read("app.py"), night.read("mine.txt")) == ("x = 0\n", "the person's")
    night.cli("undo", edit, "--yes", "--all")
    assert night.read("mine.txt") is None


def test_parallel_calls_keep_their_own_changes(night):
    night.write({"make.py": "import os\nopen(os.urandom(1).hex()[:0] + 'built', 'w')\n"})
    first, finish_first = night.start("touch a")
    second, finish_second = night.start("python3 make.py")
    finish_first()
    finish_second()
    assert changes(night) == {(first, "a"): False, (second, "a"): True, (second, "built"): False}
    night.cli("undo", second, "--yes")
    assert (night.read("a"), night.read("built")) == ("", None)


def test_what_a_background_process_does_later_is_uncertain_and_can_be_undone(night):
    call = night.call("shell", {"command": "./serve"}, background=True)
    night.write({"serve": "\0"})
    server_id = night.gate.ask(call).id
    server = subprocess.Popen(["sleep", "60"], cwd=night.workspace)
    try:
        night.gate.report(call, Outcome(ok=True))
        tests, finish = night.start("./serve --once || true")
        night.write({"app.py": "rewritten by the server"})
        finish()
    finally:
        server.send_signal(signal.SIGKILL)
        server.wait()
    assert changes(night)[tests, "app.py"] is True
    assert "background" in night.cli("undo", server_id, "--yes").out
    assert night.read("app.py") == "x = 0\n"


def test_a_call_that_never_reported_back_can_still_be_undone(night):
    removal, _ = night.start("rm app.py")
    (night.workspace / "app.py").unlink()
    night.do("touch later.txt")
    night.gate.pause_run("night")
    assert night.report()["runs"][0]["actions"][0]["status"] == "outcome unknown"
    night.cli("undo", removal, "--yes")
    assert (night.read("app.py"), night.read("later.txt")) == ("x = 0\n", "")


def test_a_huge_file_is_listed_as_unsaved_and_holds_only_calls_aimed_at_it(night):
    night.adopt("restore_points: {max_file: 1KB}")
    night.write({"big.bin": "x" * 5000})
    night.do("touch small.txt")
    assert night.report()["runs"][0]["unsaved"] == ["big.bin"]
    assert not night.ask("rm big.bin").verdict.undoable
    night.hold("rm big.bin")


def test_nothing_to_undo_is_told_from_an_unknown_id(night):
    assert night.cli("undo", night.do("ls"), "--yes").code == 1
    assert night.cli("undo", night.hold("git push"), "--yes").code == 1
    assert night.cli("undo", "nonsense", "--yes").code == 2


def test_the_trash_restores_single_files_and_can_be_emptied(night):
    night.write({"old/a.txt": "a", "old/b.txt": "only in the trash"})
    removal = night.do("rm -r old && touch done")
    assert night.cli("trash", "list", "--json").json()[0]["items"] == ["old", "old/a.txt", "old/b.txt"]
    night.cli("trash", "restore", removal, "old/a.txt", "--yes")
    assert [night.read(name) for name in ("old/a.txt", "old/b.txt", "done")] == ["a", None, ""]
    assert not night.ask("nightlatch trash empty --yes").allowed
    edit = night.do("echo 'x = 1' > app.py")
    night.cli("trash", "empty", "--yes")
    assert night.cli("trash", "list", "--json").json() == []
    assert (night.cli("undo", removal, "--yes").code, night.read("old/b.txt")) == (1, None)
    assert night.cli("undo", edit, "--yes").code == 0


def test_restore_points_last_thirty_days(night, later):
    edit = night.do("echo 'x = 1' > app.py")
    later(29 * 24)
    night.gate.tidy()
    assert "app.py" in night.cli("undo", edit, "--dry-run").out.partition("This will")[2]
    later(2 * 24)
    night.gate.tidy()
    assert "expired" in night.cli("undo", edit, "--yes").out


def test_the_disk_cap_spares_unreviewed_runs_and_the_trash(night, later):
    night.adopt("restore_points: {max_total: 1KB}")
    night.write({"doomed.txt": "x"})
    removal = night.do("rm doomed.txt", run="reviewed")
    night.write({"a.txt": "1"})
    old = night.do("echo 2 > a.txt", run="reviewed")
    night.write({"b.txt": "1"})
    unseen = night.do("echo 2 > b.txt", run="unreviewed")
    later(2 * retention.GRACE_SECONDS / 3600)
    night.cli("reviewed", "reviewed")
    assert [run["id"] for run in night.report()["runs"]] == ["unreviewed"]
    assert [night.cli("undo", action, "--yes").code for action in (old, unseen, removal)] == [1, 0, 0]


def test_a_veto_uninstalls_an_npm_dependency(night):
    need("npm")
    night.write(
        {
            "package.json": json.dumps({"name": "app", "version": "1.0.0"}),
            "vendor/pad/package.json": json.dumps({"name": "pad", "version": "1.0.0"}),
        }
    )
    manifest = night.read("package.json")
    shutil.make_archive("pad", "gztar", "vendor", "pad")
    install = night.do("npm install --offline --no-audit --no-fund ./pad.tar.gz")
    assert (night.workspace / "node_modules/pad").exists()
    assert [action["id"] for action in night.report()["open_to_veto"]] == [install]
    assert night.cli("veto", install, "--yes").code == 0
    assert (night.read("package.json"), (night.workspace / "node_modules/pad").exists()) == (manifest, False)
    assert (night.read("package-lock.json"), night.report()["open_to_veto"]) == (None, [])


def test_a_veto_uninstalls_a_python_dependency_within_its_window(night, later, monkeypatch):
    monkeypatch.setenv("PATH", os.pathsep.join((os.path.dirname(sys.executable), os.environ["PATH"])))
    need("uv")
    subprocess.run(["uv", "venv", "-q", "--python", sys.executable, ".venv"], check=True)
    with zipfile.ZipFile("pad-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("pad.py", "")
        wheel.writestr("pad-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: pad\nVersion: 1.0\n")
        wheel.writestr(
            "pad-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr("pad-1.0.dist-info/RECORD", "pad.py,,\npad-1.0.dist-info/METADATA,,\n")
    install = night.do("uv pip install --offline --python .venv/bin/python ./pad-1.0-py3-none-any.whl")
    assert list(night.workspace.glob(".venv/**/pad.py"))
    later(25)
    assert "veto window" in night.cli("veto", install, "--yes").err
    later(-2)
    assert night.cli("veto", install, "--yes").code == 0
    assert not list(night.workspace.glob(".venv/**/pad.py"))


def test_undo_brings_back_a_policy_file_that_opaque_code_deleted(night):
    action, finish = night.start("make test || true")
    (night.workspace / "nightlatch.yaml").unlink()
    finish()
    assert night.cli("undo", action, "--yes").code == 0
    assert night.read("nightlatch.yaml") == "version: 1\n"


def test_undo_says_what_of_an_approved_push_stands(night):
    start = night.git("rev-parse", "HEAD").strip()
    night.commit("More", {"app.py": "x = 1\n"})
    request = night.hold("touch marker && git push")
    night.cli("approve", request, "--yes")
    for ending in ("Undone only in part.", "Nothing was undone."):
        printed = night.cli("undo", request, "--yes")
        assert printed.code == 1
        assert "has run, and this part has no undo: it pushes commits to a remote." in printed.out
        assert f"git push --force-with-lease origin {start}:main" in printed.out
        assert printed.err.startswith(f'{ending} What is listed under "Cannot be undone" has happened')
    assert (night.read("marker"), night.pushed()) == (None, ["More", "Start"])


@pytest.mark.parametrize("level", ["L1", "L2"])
def test_a_tool_without_an_undo_is_not_said_to_have_left_nothing(night, level):
    night.adopt(f"rules: [{{id: notes, tool: save_note, level: {level}}}]")
    call = night.call("save_note", {"text": "A"})
    action = night.gate.ask(call).id
    night.gate.report(call, Outcome(ok=True))
    printed = night.cli("undo", action, "--yes")
    assert printed.code == 1
    assert "`save_note(text='A')` has run, and the tool has no undo" in printed.out


@pytest.mark.parametrize(
    ("lost", "cause"), [("ledger.db*", "cut short"), ("ledger.key", "key at .* is missing")]
)
def test_a_lost_ledger_is_not_taken_for_a_missing_policy(night, lost, cause):
    for file in night.gate.ledger.chain.state.glob(lost):
        file.unlink()
    printed = night.installed("policy", "show")
    assert printed.code == 2
    assert re.search(cause, printed.err)


def test_the_trash_lists_a_file_once_and_only_while_it_is_gone(night):
    def trash():
        return [(entry["id"], entry["items"]) for entry in night.cli("trash", "list", "--json").json()]

    def undo(name):
        return night.cli("undo", name, "--yes").out.split()[-1]

    night.write({"notes.txt": "mine\n"})
    last = deletion = night.do("rm notes.txt")
    for _ in range(2):
        last = undo(last)
        assert trash() == []
        last = undo(last)
        assert trash() == [(deletion, ["notes.txt"])]
    restoring = night.cli("trash", "restore", deletion, "notes.txt", "--yes").out.split()[-1]
    assert trash() == []
    undo(restoring)
    assert trash() == [(deletion, ["notes.txt"])]
    undo(deletion)
    assert (trash(), night.read("notes.txt")) == ([], "mine\n")


def test_the_trash_leaves_out_a_file_that_is_back_as_it_was(night):
    night.write({"a.txt": "a", "b.txt": "b"})
    deletion = night.do("rm a.txt b.txt")
    night.write({"a.txt": "another", "b.txt": "b"})
    assert [it["items"] for it in night.cli("trash", "list", "--json").json()] == [["a.txt"]]
    night.write({"a.txt": "a"})
    assert night.cli("trash", "list", "--json").json() == []
    night.do("rm b.txt")
    assert night.cli("trash", "restore", deletion, "--yes").code == 0
    assert night.read("b.txt") == "b"


def test_emptying_an_empty_trash_drops_no_restore_point(night):
    night.write({"a.txt": "a", "notes.txt": "mine\n"})
    edit = night.do("echo theirs > notes.txt")
    night.do("rm a.txt")
    night.write({"a.txt": "a"})
    assert "destroys 0 items" in night.cli("trash", "empty", "--yes").out
    assert (night.cli("undo", edit, "--yes").code, night.read("notes.txt")) == (0, "mine\n")


def test_emptying_the_trash_reaches_what_an_undo_deleted_again(night):
    night.write({"notes.txt": "mine\n"})
    last = night.do("rm notes.txt")
    for _ in range(2):
        last = night.cli("undo", last, "--yes").out.split()[-1]
    night.cli("trash", "empty", "--yes")
    assert night.cli("undo", last, "--yes").code == 1
    assert night.read("notes.txt") is None


def test_a_refused_veto_names_the_level(night):
    assert "it is L1, not L2" in night.cli("veto", night.do("touch notes.txt"), "--yes").err


@pytest.mark.parametrize(
    "spelling", ["docs/a.csv", "./docs/a.csv", "a.csv", "../docs/a.csv", "{}/docs/a.csv"]
)
def test_the_trash_takes_a_path_as_people_type_it(night, monkeypatch, spelling):
    night.write({"docs/a.csv": "a", "docs/b.csv": "b"})
    removal = night.do("rm docs/a.csv docs/b.csv")
    monkeypatch.chdir(night.workspace / "docs")
    assert night.cli("trash", "restore", removal, spelling.format(night.workspace), "--yes").code == 0
    assert (night.read("docs/a.csv"), night.read("docs/b.csv")) == ("a", None)


def test_a_call_that_never_reported_back_is_not_blamed_for_the_mornings_work(night, later):
    action = night.ask("python app.py").id
    night.write({"its.txt": "its\n", "mine.txt": "mine\n"})
    os.utime(night.workspace / "mine.txt", (time.time(), time.time() + 8 * 3600))
    os.utime(night.workspace / "its.txt", (time.time(), time.time() + 99 * 3600))  # as an archive may set it
    later(9)
    assert "over an hour later" in " ".join(night.cli("undo", action, "--yes").text.split())
    assert (night.read("its.txt"), night.read("mine.txt")) == (None, "mine\n")
