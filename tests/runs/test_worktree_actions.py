"""Calls that an agent makes in a task's worktree."""

import os
import sys

import pytest
from support.tasks import FIX

from nightlatch.guard.memory import RunMemory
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


def test_a_tools_undo_runs_in_the_workspace_once_the_worktree_is_gone(project):
    project.adopt("rules: [{id: refunds, tool: refund, level: L2}]")
    (agent := project.outside / "agent.py").write_text(
        "from nightlatch import Guard\n"
        "def charge(result): open('charged', 'w').write(result)\n"
        "if __name__ == '__main__': Guard().tool(lambda: 'A-1', name='refund', undo=charge)()\n"
    )
    assert project.run(project.task(f"{sys.executable} {agent}\n{FIX}", worktree=True))[0] == 0
    (refund,) = project.report()["open_to_veto"]
    assert project.cli("veto", refund["id"], "--yes", "--trust-code").code == 0
    assert project.read("charged") == "A-1"


def test_an_undo_that_was_in_the_worktree_is_found_in_the_workspace(project):
    project.adopt("rules: [{id: refunds, tool: refund, level: L2}]")
    agent = (
        "import os; from nightlatch import Guard\n"
        "def charge(result): open('charged', 'w').write(result)\n"
        "if __name__ == '__main__':\n"
        "    refund = Guard().tool(lambda: 'A-1', name='refund', undo=charge); os.chdir('sub'); refund()\n"
    )
    (project.outside / "agent.py").write_text(agent)
    script = f"mkdir sub; cp {project.outside}/agent.py .; {sys.executable} -B agent.py\n{FIX}"
    assert project.run(project.task(script, worktree=True))[0] == 0
    (refund,) = project.report()["open_to_veto"]
    assert "Merge the task's branch" in " ".join(project.cli("veto", refund["id"], "--yes").text.split())
    project.write({"agent.py": agent, "sub/kept": ""})
    project.cli("undo", refund["id"], "--yes", "--trust-code")
    assert project.read("sub/charged") == "A-1"


@pytest.mark.parametrize("made_in", ["", ".worktrees-nightlatch/first"])
@pytest.mark.parametrize("read_in", ["", ".worktrees-nightlatch/night"])
def test_a_copys_mark_follows_it_between_the_workspace_and_a_worktree(project, made_in, read_in):
    RunMemory(project.gate.ledger, "first").mark_copy(str(project.workspace / made_in / "data/out.csv"))
    for name, taints in (("out.csv", False), ("data/out.csv", True)):
        project.write({os.path.join(read_in, name): "people"})
        project.do(f"cat {os.path.join(read_in, name)}")
        assert bool(project.events("run.tainted")) == taints


@pytest.mark.parametrize("ending", ["voided", "rejected"])
def test_a_task_tells_of_a_held_call_and_of_an_approval_that_came_too_late(project, ending):
    agent = project.outside / "agent.py"
    agent.write_text("import nightlatch\nnightlatch.Guard().tool(name='wipe')(lambda: None)()\n")
    task = project.task(f"{sys.executable} {agent}\n{FIX}")
    code, result = project.run(task)
    (request,) = result["held"]
    assert (code, result["unmade"]) == (0, [])
    for command in (("approve", request, "--yes"), ("run", task, "--no-confine"), ("review",)):
        assert f"its task has ended: {request}" in project.cli(*command).out, command
    assert project.report()["spot_check"] is None
    if ending == "voided":
        project.adopt("rules: [{id: no, tool: wipe, level: forbidden}]")
    else:
        project.cli("reject", request, "--reason", "Too late")
    assert project.summary(result["run"])["unmade"] == []
