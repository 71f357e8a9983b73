import ctypes
import os
import socket
import sys
from dataclasses import replace

import pytest
from support.restore_points import MAX_FILE_BYTES, Workspace, on_disk

from nightlatch.model.errors import NightlatchError, Refusal

TOO_LARGE = f"head -c {MAX_FILE_BYTES + 1} /dev/zero"


@pytest.fixture
def ws(scratch):
    return Workspace(scratch / "ws", scratch / "state/points")


def test_changes_and_diff_say_what_happened(ws):
    ws.sh("echo old > edit; touch gone run swap")
    step = ws.act(r"printf new > edit; rm gone swap; chmod +x run; ln -s edit swap; printf '\0' > new")
    assert ws.changes(step) == {
        "edit": "modified",
        "gone": "deleted",
        "new": "added",
        "run": "mode",
        "swap": "replaced",
    }
    diff = ws.points.diff(step.before, step.after)
    assert "--- a/edit\n+++ b/edit\n@@ -1 +1 @@\n-old\n+new\n\\ No newline at end of file\n" in diff
    assert "Binary or large file new added\n" in diff
    assert ws.points.read(step.before, "edit") == b"old\n"
    assert ws.points.read(step.after, "gone") is None


def test_touching_a_file_is_no_change(ws):
    ws.sh("echo a > a")
    step = ws.act("touch a")
    assert step.before == step.after


def test_rapid_edits_that_keep_size_and_time_are_all_seen(ws):
    for number in range(100):
        (ws / "a").write_text(f"{number:03}")
        os.utime(ws / "a", (1, 1))
        assert ws.points.read(ws.points.take().id, "a") == f"{number:03}".encode()


def test_later_edits_elsewhere_in_the_file_are_kept(ws):
    ws.sh("seq 9 > a")
    step = ws.act("(echo agent; seq 2 9) > a")
    ws.sh("echo person >> a; chmod 700 a; echo mine > b")
    ws.undo(step)
    assert ws.sh("cat a b") == ws.sh("seq 9; echo person; echo mine")
    assert (ws / "a").stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize(
    ("action", "later"),
    [
        ("echo agent > a", "echo person > a"),
        ("echo agent > a", "rm a"),
        ("rm a", "echo person > a"),
        (r"printf '\0\n1\n2\n3\n' > a", "echo 4 >> a"),
        ("chmod 600 a", "chmod 700 a"),
        ("echo agent > a", f"{TOO_LARGE} > a"),
        ("rm a", "mkfifo a"),
    ],
)
def test_other_later_work_is_a_conflict_and_stays(ws, action, later):
    ws.sh("echo start > a")
    step = ws.act(action)
    ws.sh(later)
    state = on_disk(ws.path)
    ws.undo(step, conflicts=["a"])
    assert on_disk(ws.path) == state


def test_a_run_is_taken_back_around_the_persons_work_and_only_once(ws):
    ws.sh("seq 9 > a")
    first = ws.act("(echo one; seq 2 9) > a; echo 1 > b")
    ws.sh("echo person >> a; touch mine")
    second = ws.act("(echo two; seq 2 9; echo person) > a; echo 2 > b")
    ws.undo(first, second)
    assert ws.sh("ls; cat a") == ws.sh("echo a; echo mine; seq 9; echo person")
    again = ws.points.plan([first, second])
    assert (again.reversals, again.conflicts) == ((), ())


def test_skip_and_only_choose_what_is_reversed(ws):
    ws.sh("mkdir -p d/e; touch d/e/x d/e/y a b")
    step = ws.act("rm -r d a b")
    ws.undo(replace(step, only=frozenset({"d/e/x"})))
    assert set(on_disk(ws.path)) == {"d", "d/e", "d/e/x"}
    ws.undo(replace(step, skip=frozenset({"a"})))
    assert set(on_disk(ws.path)) == {"b", "d", "d/e", "d/e/x", "d/e/y"}


@pytest.mark.parametrize("unsaved", ["mkdir d/node_modules; touch d/node_modules/x", "mkfifo d/pipe"])
def test_a_new_folder_stays_while_it_holds_something_unsaved(ws, unsaved):
    step = ws.act(f"mkdir d; touch d/saved; {unsaved}")
    state = on_disk(ws.path)
    ws.undo(step, conflicts=["d"])
    assert on_disk(ws.path) == {path: value for path, value in state.items() if path != "d/saved"}


def test_large_files_are_listed_and_never_deleted(ws):
    ws.sh(f"{TOO_LARGE} > lost; cp lost kept; chmod 644 kept; echo a > a")
    assert ws.points.take().unsaved == ("kept", "lost")
    step = ws.act(f"rm lost a; chmod 600 kept; {TOO_LARGE} > new")
    ws.undo(step, conflicts=["lost", "new"])
    assert set(on_disk(ws.path)) == {"a", "kept", "new"}
    assert (ws / "kept").stat().st_mode & 0o777 == 0o644


def test_nothing_is_written_through_a_later_symlink(ws, scratch):
    ws.sh("mkdir d ../outside; echo a > d/a")
    step = ws.act("rm d/a")
    ws.sh("rmdir d; ln -s ../outside d")
    ws.undo(step, conflicts=["d/a"])
    assert on_disk(scratch / "outside") == {}


def test_apply_refuses_only_if_what_it_would_touch_has_moved(ws):
    plan = ws.points.plan([ws.act("echo a > a; echo b > b")])
    ws.sh("echo person > b")
    with pytest.raises(Refusal, match="b changed since"):
        ws.points.apply(plan)
    assert (ws / "a").exists()
    ws.sh("echo b > b; touch unrelated")
    ws.points.apply(plan)
    assert set(on_disk(ws.path)) == {"unrelated"}


def test_regenerable_folders_are_left_out(ws):
    step = ws.act("mkdir node_modules env; touch node_modules/x env/pyvenv.cfg env/python")
    assert ws.changes(step) == {}
    ws.undo(ws.act("rm env/pyvenv.cfg"))
    assert (ws / "env/python").exists()


def test_a_marker_does_not_stop_a_source_folder_being_saved(ws):
    ws.sh("mkdir src; echo a > src/a")
    ws.act("touch src/CACHEDIR.TAG")
    ws.act("echo b > src/b")
    state = on_disk(ws.path)
    for _ in range(2):
        ws.points = ws.reopen()
        ws.undo(ws.act("rm -r src"))
        assert on_disk(ws.path) == state


def test_sockets_and_fifos_are_passed_over(ws, monkeypatch):
    monkeypatch.chdir(ws.path)
    with socket.socket(socket.AF_UNIX) as server:
        before = ws.points.take()
        server.bind("socket")
        os.mkfifo("pipe")
        assert ws.points.take() == before


def test_a_state_folder_inside_the_workspace_is_left_out(scratch, monkeypatch):
    monkeypatch.setenv("NIGHTLATCH_HOME", str(scratch / "ws/.state"))
    ws = Workspace(scratch / "ws", scratch / "ws/.state/points")
    step = ws.act("touch a .state/ledger")
    assert ws.changes(step) == {"a": "added"}


def test_export_refuses_a_folder_that_is_in_use(ws):
    ws.sh("touch a")
    with pytest.raises(NightlatchError, match="not empty"):
        ws.points.export(ws.points.take().id, ws.path)


@pytest.fixture
def bound_by_modes():
    """Root reads anything, so this thread puts down the two capabilities that let it."""
    if os.geteuid() or sys.platform != "linux":
        yield
        return
    libc = ctypes.CDLL(None)
    header, sets = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()  # see capget(2)
    assert libc.capget(header, sets) == 0
    effective = sets[0]
    sets[0] &= ~0b110  # CAP_DAC_OVERRIDE and CAP_DAC_READ_SEARCH
    assert libc.capset(header, sets) == 0
    yield
    sets[0] = effective
    assert libc.capset(header, sets) == 0


def test_making_things_unreadable_is_undone(ws, bound_by_modes):
    ws.sh("mkdir d; echo a > a; echo b > d/b")
    state = on_disk(ws.path)
    step = ws.act("chmod 0 a d")
    with pytest.raises(PermissionError):
        (ws / "a").read_text()
    assert ws.points.take().unsaved == ("a", "d")
    ws.undo(step)
    assert on_disk(ws.path) == state
