"""Calls that an agent makes in a task's worktree."""

from nightlatch.model.calls import Outcome
from nightlatch.runs.supervision import Job
from nightlatch.runs.supervision.run_gate import RunGate
from nightlatch.runs.worktrees import Worktree, head_of
from nightlatch.undo.actions import Changed, load_action


def delete_in_a_worktree(project, meanwhile=lambda: None):
    worktree = Worktree(project.workspace, "apart", head_of(project.workspace))
    worktree.open()
    gate = RunGate(project.gate, Job("apart", worktree.folder, False, command=("sh",)))
    call = project.call("shell", {"command": "rm app.py"}, run="apart", cwd=str(worktree.folder))
    answer = gate.ask(call)
    (worktree.folder / "app.py").unlink()
    meanwhile()
    gate.report(call, Outcome(True, "", 0), answer.id)
    return worktree, answer.id


def test_a_change_is_the_calls_own_whatever_goes_on_in_the_workspace(project):
    _, action = delete_in_a_worktree(project, meanwhile=lambda: project.do("rm app.py"))
    assert load_action(project.gate.ledger, action).changes == (Changed("app.py", "deleted"),)


def test_undo_reaches_into_the_worktree_for_as_long_as_it_is_there(project):
    worktree, action = delete_in_a_worktree(project)
    project.write({"app.py": "mine\n"})
    assert project.cli("undo", action, "--yes").code == 0
    assert ((worktree.folder / "app.py").read_text(), project.read("app.py")) == ("x = 0\n", "mine\n")

    assert project.cli("undo", project.events("undo")[0]["id"], "--yes").code == 0
    assert not (worktree.folder / "app.py").exists()

    worktree.close()
    assert "-x = 0" in project.cli("show", action).out
    refused = project.cli("undo", action, "--yes")
    assert (refused.code, "worktree is gone" in refused.text) == (1, True)
