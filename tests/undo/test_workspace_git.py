import errno
import os

import pytest
from support.restore_points import Workspace, on_disk

from nightlatch.model.errors import Refusal

HISTORY = """
git init -q; echo '*.log' > .gitignore; echo 1 > a; echo 1 > b; touch empty; git add .; git commit -qm one
git checkout -qb side; echo side > a; git commit -qam side; git tag -am release v1; git checkout -q main
echo 2 > a; git commit -qam two
echo first > b; git stash -q; echo second > b; git stash -q
echo ignored > x.log; echo untracked > new
"""
COLLECT_GARBAGE = """
git reflog expire --expire-unreachable=now HEAD $(git for-each-ref --format='%(refname)' refs/heads)
git gc -q --prune=now
"""
STATE = """
git status; git for-each-ref; git stash list --format='%H %gs'; git ls-files --stage -v
git fsck --no-dangling --no-reflogs
"""


@pytest.fixture
def ws(scratch):
    ws = Workspace(scratch / "ws", scratch / "state/points")
    ws.sh(HISTORY)
    return ws


def state_of(ws):
    return on_disk(ws.path), ws.sh(STATE)


def check_round_trip(ws, action):
    before = state_of(ws)
    step = ws.act(action)
    ws.sh(COLLECT_GARBAGE)
    after = state_of(ws)
    assert after != before
    undo = ws.undo(step)
    assert state_of(ws) == before
    ws.sh(COLLECT_GARBAGE)
    ws.undo(undo)
    assert state_of(ws) == after


@pytest.mark.parametrize(
    ("setup", "action"),
    [
        ("echo staged > a; git add a; echo edited > a", "git reset -q --hard HEAD~; git clean -qfdx"),
        ("", "git branch -D side; git tag -d v1"),
        ("", "git branch -m side side/renamed"),
        ("", "git stash drop 'stash@{1}'"),
        ("git symbolic-ref refs/heads/alias refs/heads/side", "git branch -D alias"),
        ("", "git stash clear"),
        ("", "git stash pop"),
        ("", "git stash -u"),
        ("", "git checkout -q side"),
        ("", "git checkout -q --detach HEAD~"),
        ("", "git checkout -qb fresh; git add .; git commit -qm three"),
        ("", "git commit -q --amend -m reworded"),
        ("", "git merge side || true"),
        ("git merge side || true", "git merge --abort"),
        ("git rebase side || true", "git rebase --abort"),
        ("git add -N new; git update-index --skip-worktree b", "rm .git/index; git reset -q"),
        ("git rm -q b; mkdir b; touch b/c; git add b", "git reset -q --hard"),
        ("git init -q in; git -C in commit -q --allow-empty -m in", "rm -rf in"),
        ("mkdir node_modules; echo x > node_modules/x; git add .", "rm -r node_modules"),
        ("mkdir node_modules; echo x > node_modules/x", "git add ."),
        ("mkdir node_modules; echo x > node_modules/x; git add .", "git rm -qr --cached node_modules"),
    ],
)
def test_git_actions_are_undone_even_after_garbage_collection(ws, setup, action):
    ws.sh(setup)
    check_round_trip(ws, action)


def test_objects_are_copied_where_they_cannot_be_linked(ws, monkeypatch):
    def across_file_systems(source, target):
        raise OSError(errno.EXDEV, os.strerror(errno.EXDEV))

    monkeypatch.setattr(os, "link", across_file_systems)
    check_round_trip(ws, "git branch -D side; git tag -d v1")


def test_a_linked_worktree(ws, scratch):
    ws.sh("git worktree add -q ../linked side")
    linked = Workspace(scratch / "linked", scratch / "state/linked")
    check_round_trip(linked, "git reset -q --hard HEAD~")


def test_a_branch_that_another_worktree_is_on_is_not_moved(ws):
    step = ws.act("git branch -f side main")
    ws.sh("git worktree add -q ../linked side")
    ws.undo(step, conflicts=["git:refs/heads/side"])


def test_a_subfolder_of_a_repository(ws, scratch):
    ws.sh("mkdir -p sub/node_modules; echo x > sub/node_modules/x; git add sub")
    sub = Workspace(ws / "sub", scratch / "state/sub")
    check_round_trip(sub, "rm node_modules/x; git commit -qam gone --allow-empty")


def test_the_first_commit(scratch):
    ws = Workspace(scratch / "ws", scratch / "state/points")
    ws.sh("git init -q; echo a > a")
    ws.undo(ws.act("git add a; git commit -qm one"))
    assert ws.sh("git status -sb") == "## No commits yet on main\n?? a\n"


def test_a_restored_merge_can_be_aborted(ws):
    ws.sh("git checkout -q side; touch c; git add c; git commit -qm c; git checkout -q main")
    ws.sh("git merge side || true")
    ws.undo(ws.act("git merge --abort"))
    assert ws.sh("git merge --abort; cat a") == "2\n"


def test_a_moved_branch_is_named_in_the_plan(ws):
    old = ws.sh("git rev-parse HEAD")[:7]
    step = ws.act("git commit -q --allow-empty -m three")
    new = ws.sh("git rev-parse HEAD")[:7]
    assert ws.changes(step) == {"git:refs/heads/main": "moved"}
    (reversal,) = ws.points.plan([step]).reversals
    assert reversal.description == f"move branch main from {new} back to {old}"


def test_a_refresh_or_a_repack_is_no_change(ws):
    step = ws.act("touch a; git status; git gc -q")
    assert step.before == step.after


@pytest.mark.parametrize(
    ("action", "later", "conflicts"),
    [
        ("git commit -q --allow-empty -m x", "git commit -q --allow-empty -m y", ["refs/heads/main"]),
        ("git checkout -qb x", "git commit -q --allow-empty -m y", ["HEAD", "refs/heads/x"]),
        ("git branch x", "git checkout -q x", ["refs/heads/x"]),
        ("git checkout -qb x", "git branch -D main", ["HEAD", "refs/heads/x"]),
        ("git add new", "git commit -qm y", ["index"]),
        ("git add new", "echo more >> new; git add new", ["index"]),
    ],
)
def test_later_git_work_is_a_conflict_and_stays(ws, action, later, conflicts):
    step = ws.act(action)
    ws.sh(later)
    state = state_of(ws)
    ws.undo(step, conflicts=[f"git:{name}" for name in conflicts])
    assert state_of(ws) == state


def test_later_staging_and_stashes_are_kept(ws):
    step = ws.act("git stash drop -q; git add new")
    ws.sh("git stash store -m later $(git stash create); echo later > b; git add b")
    ws.undo(step)
    assert ws.sh("git status -s") == "M  b\n?? new\n"
    assert ws.sh("git show 'stash@{0}:new' 'stash@{1}:b' 'stash@{2}:b'") == "untracked\nsecond\nfirst\n"


def test_a_run_of_commits_is_taken_back_once(ws):
    state = state_of(ws)
    steps = [ws.act(f"echo {number} > a; git commit -qam {number}") for number in (3, 4)]
    ws.undo(*steps)
    ws.undo(*steps)
    assert state_of(ws) == state


def test_nothing_of_the_workspace_is_run_and_no_variable_inherited(ws, scratch, monkeypatch):
    step = ws.act("echo 3 > a; git commit -qam three")
    ws.sh(f"""
        printf '#!/bin/sh\\ntouch {scratch}/ran\\n' > .git/spy; chmod +x .git/spy
        for hook in reference-transaction post-index-change; do cp .git/spy .git/hooks/$hook; done
        for key in core.fsmonitor filter.spy.clean; do git config $key "$PWD/.git/spy"; done
        git config filter.spy.required true; echo '* filter=spy' > .gitattributes
        mkdir bin; cp .git/spy bin/git
    """)
    monkeypatch.setenv("PATH", f"{ws / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("GIT_INDEX_FILE", str(scratch / "other-index"))
    undo = ws.undo(step)
    assert set(ws.changes(undo)) == {"a", "git:index", "git:refs/heads/main"}
    assert not (scratch / "ran").exists()
    assert not (scratch / "other-index").exists()


def test_a_locked_index_stops_the_undo_before_it_starts(ws):
    step = ws.act("echo 3 > a; git add a")
    ws.sh("touch .git/index.lock")
    with pytest.raises(Refusal, match=r"index\.lock"):
        ws.undo(step)
    assert (ws / "a").read_text() == "3\n"


def test_a_damaged_index_holds_nothing_else_up(ws):
    step = ws.act("echo junk > .git/index; rm a")
    assert ws.points.take().unsaved == ("git:index",)
    ws.undo(step, conflicts=["git:index"])
    assert (ws / "a").read_text() == "2\n"


def test_a_new_repository_is_never_deleted(scratch):
    ws = Workspace(scratch / "ws", scratch / "state/points")
    ws.undo(ws.act("git init -q"), conflicts=["git:repository"])
    assert (ws / ".git/HEAD").exists()
