import os
import random
import resource
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from support.restore_points import MAX_FILE_BYTES, Workspace

from nightlatch.model.errors import NightlatchError, Refusal

TAKE_FOR_EVER = """
import itertools, pathlib, sys
from nightlatch.undo.workspace import RestorePoints
store, workspace, name = map(pathlib.Path, sys.argv[1:])
points = RestorePoints(store, workspace, max_file_bytes=1000)
for number in itertools.count():
    (workspace / name).write_text(str(number))
    sys.stdout.write(f"{points.take().id} {number}\\n")
    sys.stdout.flush()
"""


@pytest.fixture
def ws(scratch):
    return Workspace(scratch / "ws", scratch / "state/points")


def test_points_survive_processes_that_are_killed_side_by_side(ws):
    chance = random.Random(1)
    for _ in range(3):
        command = [sys.executable, "-c", TAKE_FOR_EVER, ws.store, ws.path]
        takers = {
            name: subprocess.Popen([*command, name], stdout=subprocess.PIPE, text=True) for name in "ab"
        }
        firsts = {name: taker.stdout.readline() for name, taker in takers.items()}
        for taker in takers.values():
            time.sleep(chance.uniform(0, 0.05))
            taker.kill()
        for name, taker in takers.items():
            with taker:
                for point, number in map(str.split, [firsts[name], *taker.stdout]):
                    assert ws.points.read(point, name) == number.encode()
        assert ws.points.has(ws.points.take().id)


def test_threads_share_one_store(ws):
    def save_and_read(number):
        (ws / str(number)).write_text(str(number))
        return ws.points.read(ws.points.take().id, str(number))

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(save_and_read, range(30))) == [str(number).encode() for number in range(30)]


def test_retain_frees_what_only_dropped_points_held(ws):
    ids = []
    for _ in range(4):
        (ws / "a").write_bytes(os.urandom(MAX_FILE_BYTES))
        cutoff = time.time()
        ids.append(ws.points.take().id)
    ws.points.retain(ids[:1], before=cutoff)
    assert [ws.points.has(point) for point in ids] == [True, False, False, True]
    assert 2 * MAX_FILE_BYTES < ws.points.size() < 3 * MAX_FILE_BYTES
    assert len(ws.points.read(ids[0], "a")) == MAX_FILE_BYTES


def test_git_objects_last_as_long_as_their_points(ws):
    ws.sh("git init -q; git commit -q --allow-empty -m one")
    step = ws.act("git commit -q --amend --allow-empty -m two")
    ws.sh("git reflog expire --expire=now --all; git gc -q --prune=now")
    ws.act("touch a")
    ws.points.retain([step.before, step.after], before=time.time())
    ws.undo(step)
    assert ws.sh("git log --format=%s") == "one\n"
    ws.points.retain([], before=time.time())
    assert os.listdir(ws.store / "git-objects") == []


def test_a_point_is_whole_after_another_process_dropped_everything(ws):
    ws.sh("git init -q; echo a > a; git add a; sleep 0.1")
    step = ws.act("true")
    ws.reopen().retain([], before=time.time())
    with pytest.raises(Refusal, match="expired"):
        ws.points.plan([step])
    ws.undo(ws.act("git rm -qf a"))
    assert ws.sh("git show :a; cat a") == "a\na\n"


def test_a_failed_write_names_its_cause_and_the_next_point_is_whole(ws):
    ws.points.take()
    content = os.urandom(MAX_FILE_BYTES)
    (ws / "a").write_bytes(content)
    time.sleep(0.1)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (MAX_FILE_BYTES // 2, limits[1]))
    try:
        with pytest.raises(NightlatchError, match=r"Could not take a restore point: .*disk"):
            ws.points.take()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert ws.reopen().read(ws.points.take().id, "a") == content


def test_the_store_is_private_and_versioned(ws):
    ws.points.take()
    assert ws.store.stat().st_mode & 0o777 == 0o700
    with closing(sqlite3.connect(ws.store / "points.sqlite3")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(NightlatchError, match="newer Nightlatch"):
        ws.reopen().take()


def test_a_child_that_is_forked_during_a_session_does_not_keep_the_lock(ws):
    ws.points.take()
    program = """
import fcntl, os, pathlib, sys
from nightlatch.undo.workspace.store import Store
folder, (ended, running) = pathlib.Path(sys.argv[1]), os.pipe()
with Store(folder).session():
    if not os.fork():
        os.close(running)
        os._exit(len(os.read(ended, 1)))
fcntl.flock(open(folder / "lock"), fcntl.LOCK_EX | fcntl.LOCK_NB)
"""
    assert subprocess.run([sys.executable, "-c", program, ws.store], check=False).returncode == 0
