"""Calls that an agent makes in a task's worktree."""

import os
import shutil
import sys
from contextlib import chdir

import pytest
from support.holds import held
from support.tasks import FIX

from nightlatch import Guard
from nightlatch.guard.memory import RunMemory
from nightlatch.guard.paths import Reach, reach
from nightlatch.hosts.mcp.screen import LocalScreen, Use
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


class Shop:
    def __init__(self, root):
        self.root = root

    def refund(self, amount):
        return amount


@pytest.fixture
def refund_in(project, monkeypatch):
    """As a run in a worktree of that name would wrap it, or one in the workspace."""

    def wrap(run, root="HERE"):
        folder = project.workspace / (run and f".worktrees-nightlatch/{run}")
        folder.mkdir(parents=True, exist_ok=True)
        monkeypatch.chdir(folder)
        return Guard(project.workspace, run=run or None).tool(Shop(root.replace("HERE", str(folder))).refund)

    return wrap


@pytest.mark.parametrize("template", ["HERE/{}", "--env {} --from HERE/dist", "/bin/deploy {} HERE"])
def test_an_approval_follows_a_set_up_into_the_next_worktree_only_if_all_else_is_alike(
    project, refund_in, template
):
    project.cli("approve", held(refund_in("first", template.format("staging")), 5), "--yes")
    assert held(refund_in("second", template.format("production")), 5)
    assert refund_in("second" if template.startswith("HERE") else "first", template.format("staging"))(5) == 5


@pytest.mark.parametrize(("first", "second"), [("", "task"), ("task", "")])
def test_a_no_follows_a_set_up_between_the_workspace_and_a_worktree(project, refund_in, first, second):
    cap = "limits: [{id: cap, tool: refund, total: 1, window: run}]"
    project.adopt(f"rules: [{{id: refunds, tool: refund, level: L2}}]\n{cap}")
    refund = refund_in(first)
    refund(1)
    project.cli("reject", held(refund, 2), "--reason", "No")
    project.cli("veto", project.report()["open_to_veto"][0]["id"], "--yes")
    refund = refund_in(second)
    assert held(refund, 1) and held(refund, 2) and refund(3) == 3


@pytest.mark.parametrize(("text", "is_allowed"), [("Old", True), ("New", False)])
def test_an_approval_that_names_a_file_outlasts_the_worktree(project, text, is_allowed):
    def delete(run, text):
        project.write({f".worktrees-nightlatch/{run}/old.txt": text})
        folder = project.workspace / ".worktrees-nightlatch" / run
        call = project.call("delete_file", {"path": "old.txt"}, run=run, cwd=str(folder))
        use = Use(
            "delete_file", "", False, Reach(), reach(call.tool, call.args, [str(folder)], only_reads=False)
        )
        return LocalScreen(project.gate, "files", folder).ask(call, use)

    request = delete("first", "Old").id
    shutil.rmtree(project.workspace / ".worktrees-nightlatch/first")
    assert project.cli("approve", request, "--yes").code == 0
    assert delete("second", text).allowed == is_allowed


def test_an_ended_tasks_card_still_warns_of_an_attachment_that_has_changed(project):
    project.write({"report.txt": "Old", ".worktrees-nightlatch/first/kept": ""})
    worktree = project.workspace / ".worktrees-nightlatch/first"
    with chdir(worktree):
        mail = Guard(project.workspace, run="first").tool(lambda attachment: None, name="send_mail")
        request = held(mail, str(project.workspace / "report.txt"))
    shutil.rmtree(worktree)
    project.write({"report.txt": "Newer"})
    assert "Changed or gone since the call" in project.cli("show", request).out
