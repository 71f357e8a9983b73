import os
import shutil
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st
from support.restore_points import Workspace, on_disk

from nightlatch.undo.workspace import Step

# Few names, so that successive trees often put different kinds of thing at one path.
COMMON = ["a", "b", "c"]
ODD = ["a-wal", "a.b", "-rf", " ", "x\ny", "é", '"\\*', ".gitignore", ".gitattributes", "git:HEAD", "n" * 255]
NOT_UTF8 = ["\udcff"] if os.uname().sysname == "Linux" else []

names = st.sampled_from(COMMON) | st.sampled_from(ODD + NOT_UTF8)
contents = st.sampled_from([b"", b"*\n", b"* text=auto\n", b"one\r\ntwo\n"]) | st.binary(max_size=40)
files = st.tuples(st.just("file"), st.sampled_from([0o644, 0o600, 0o755, 0o444, 0o4711]), contents)
links = st.tuples(st.just("link"), st.none(), st.sampled_from([*COMMON, ".", "../outside", "no\nwhere"]))
folder_modes = st.sampled_from([0o755, 0o700, 0o555, 0o1777])


def folders_of(nodes):
    return st.tuples(st.just("folder"), folder_modes, st.dictionaries(names, nodes, max_size=4))


nodes = files | links | folders_of(files | links | folders_of(files | links))
trees = st.dictionaries(names, nodes, min_size=1, max_size=5)


def clear(folder):
    for path in folder.iterdir():
        if path.is_dir() and not path.is_symlink():
            path.chmod(0o700)
            clear(path)
            path.rmdir()
        else:
            path.unlink()


def build(folder, tree):
    for name, (kind, mode, content) in tree.items():
        path = folder / name
        if kind == "link":
            path.symlink_to(content)
            continue
        if kind == "file":
            path.write_bytes(content)
        else:
            path.mkdir()
            build(path, content)
        path.chmod(mode)


@settings(max_examples=250)
@given(history=st.lists(trees, min_size=2, max_size=4))
def test_undo_restores_any_tree_and_can_itself_be_undone(history):
    top = Path(tempfile.mkdtemp())
    try:
        check_history(top, history)
    finally:
        clear(top)
        shutil.rmtree(top)


def check_history(top, history):
    (top / "outside").mkdir()
    ws = Workspace(top / "ws", top / "store")
    states, ids = [], []
    for tree in history:
        clear(ws.path)
        build(ws.path, tree)
        states.append(on_disk(ws.path))
        ids.append(ws.points.take().id)
    assert (ids[0] == ids[-1]) == (states[0] == states[-1])

    ws.points = ws.reopen()
    undo = ws.undo(*map(Step, ids, ids[1:]))
    assert on_disk(ws.path) == states[0]
    assert undo.after == ids[0]

    ws.undo(undo)
    assert on_disk(ws.path) == states[-1]

    ws.points.export(ids[1], top / "copy")
    assert on_disk(top / "copy") == states[1]
    assert on_disk(top / "outside") == {}
