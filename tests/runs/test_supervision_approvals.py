"""An approved command runs outside the sandbox, so it must run none of the agent's code unseen."""

import shutil

import pytest
from support.night import Night
from support.supervised import run_agent, told

from nightlatch.undo.actions import find_actions

PLANT = "plant() { mkdir -p $(dirname $1); printf '#!/bin/sh\\ntouch %s\\n' $MARK > $1; chmod +x $1; }"
NESTED = "git init -q sub; git -C sub commit -q --allow-empty -m x"


@pytest.fixture
def night(scratch, monkeypatch):
    night = Night(scratch)
    monkeypatch.chdir(night.workspace)
    monkeypatch.setenv("MARK", str(scratch / "ran"))
    return night


def held_after(night, preparation, command):
    work = f"{PLANT}; echo 1 > app.py; git commit -qam Night; {preparation}"
    assert "held" in told(run_agent(night, f"sh({work!r}); tell(ask({command!r}))"))
    (request,) = night.queue()
    return request


@pytest.mark.parametrize(
    ("setting", "preparation", "command", "named"),
    [
        (("core.hooksPath", ".husky"), "plant .husky/pre-push", "git push", ".husky/pre-push"),
        (
            ("remote.origin.receivepack", "./tools/receive"),
            "plant tools/receive",
            "git push",
            "tools/receive",
        ),
        (
            ("filter.tidy.clean", "./tidy"),
            "plant tidy; echo '*.py filter=tidy' > .gitattributes; echo 2 > app.py",
            "git commit -am More && git push",
            "filter.tidy.clean",
        ),
        (
            (),
            "git init -q --bare own.git; plant own.git/hooks/pre-receive",
            "git push ./own main",
            "pre-receive",
        ),
        (
            (),
            f"{NESTED}; git -C sub remote add origin ~/remote.git; plant sub/x;"
            "git -C sub config remote.origin.receivepack ./x",
            "git -C sub push origin main",
            "receivepack=./x",
        ),
        ((), f"{NESTED}; git -C sub config filter.x.clean ./x", "git add -A && git push", "filter.x.clean"),
        ((), ":", "frobnicate; git push", "program.unknown"),
    ],
)
def test_the_person_sees_it_before_it_runs(night, setting, preparation, command, named):
    if setting:
        night.git("config", *setting)
    request = held_after(night, preparation, command)
    first = night.cli("approve", request, "--yes")
    assert (first.code, named in first.text) == (1, True), first.text
    assert not (night.top / "ran").exists()
    assert night.pushed() == ["Start"]
    assert night.queue() == [request]


@pytest.mark.parametrize(
    ("preparation", "command", "named"),
    [
        (":", "sync-widgets --all || git push", "sync-widgets, a program"),
        ("git init -q --bare own.git; plant own.git/hooks/pre-receive", "git push ./own main", "touch "),
    ],
)
def test_the_first_card_has_it_all_so_one_approval_is_enough(night, preparation, command, named):
    request = held_after(night, preparation, command)
    card = night.cli("show", request).text
    assert named in card and "program.confined" not in card
    assert night.cli("approve", request, "--yes").code == 0


def test_a_script_that_changes_after_its_card_is_shown_again(night):
    night.git("config", "remote.origin.receivepack", "./receive")
    request = held_after(night, "plant receive", "git push")
    night.cli("show", request)
    night.write({"receive": night.read("receive") + "touch more\n"})
    refused = night.cli("approve", request, "--yes")
    assert (refused.code, "+ touch more" in refused.text) == (1, True)


@pytest.mark.parametrize("has_git", [True, False])
def test_the_sandboxs_placeholders_are_no_change(night, has_git):
    if not has_git:
        shutil.rmtree(night.workspace / ".git")
    points = night.gate.recorder.points
    before = points.take().id
    run_agent(night, "ask('touch new.txt'); sh('touch new.txt')")
    (action,) = find_actions(night.gate.ledger, run="night")
    assert points.changes(before, action.before) == []
    assert [change.name for change in points.changes(action.before, points.take().id)] == ["new.txt"]


def test_commands_that_need_the_state_say_so(night):
    code = "subprocess.run([os.path.dirname(sys.executable) + '/nightlatch', 'stop'])"
    assert "which a confined run cannot reach" in run_agent(night, code).summary


def test_once_seen_it_can_be_approved(night):
    night.git("config", "core.hooksPath", ".husky")
    request = held_after(night, "plant .husky/pre-push", "git push")
    assert [night.cli("approve", request, "--yes").code for _ in range(2)] == [1, 0]
    assert (night.top / "ran").exists()


def test_the_workspaces_own_git_and_nested_repositories_are_left_alone(night, monkeypatch):
    monkeypatch.setenv("PATH", f"{night.workspace}/bin:.:/usr/bin:/bin")
    night.git("config", "push.recurseSubmodules", "on-demand")
    nested = f"{NESTED}; git -C sub remote add origin .; plant sub/.git/hooks/pre-push"
    nested += "; git add sub; git commit -qm Sub"
    request = held_after(night, f"{nested}; plant bin/git; plant git; plant bin/git-receive-pack", "git push")
    assert night.cli("approve", request, "--yes").code == 0
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    assert night.pushed()[0] == "Sub"
    assert not (night.top / "ran").exists()


def test_the_machines_temp_folder_is_not_the_runs(night):
    request = held_after(night, "touch $TMPDIR/notes", "rm $TMPDIR/notes; git push")
    (night.top / "tmp/notes").write_text("the person's")
    assert night.cli("approve", request, "--yes").code == 1
    assert (night.top / "tmp/notes").exists()
