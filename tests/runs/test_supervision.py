"""One agent process: how it ends, what its socket fixes, and what is found afterwards."""

import os
import subprocess
import sys

import pytest
from support.confined import need_sandbox
from support.night import NIGHTLATCH, Night
from support.supervised import run_agent, told

from nightlatch.guard import switches
from nightlatch.guard.memory import RunMemory
from nightlatch.model.errors import NightlatchError
from nightlatch.runs.findings import findings
from nightlatch.runs.supervision import How, Job, Role, supervise, watch

FORGE = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript('UPDATE events SET at = 1')"


@pytest.fixture
def night(scratch, monkeypatch):
    night = Night(scratch)
    monkeypatch.chdir(night.workspace)
    return night


@pytest.mark.parametrize("confined", [True, False])
def test_the_brief_goes_in_and_the_ending_is_recorded(night, confined):
    lines = []
    code = "print(input()); print('last', end=''); sys.exit(4)"
    ending = run_agent(night, code, confined=confined, brief="Fix it", handlers={"on_output": lines.append})
    assert (ending.how, ending.exit_code, lines) == (How.EXITED, 4, ["Fix it", "last"])
    found = findings(night.gate.ledger, "night")
    assert (found.confined, found.without_hooks, found.tampering) == (confined, True, ())
    assert RunMemory(night.gate.ledger, "night").standing().confined == confined


def test_a_missing_program_could_not_start(night):
    ending = supervise(night.gate, Job("night", night.workspace, False, ["no-such-agent"], brief=""))
    assert (ending.how, "no-such-agent" in ending.reason) == (How.COULD_NOT_START, True)


def test_a_timeout_ends_it(night):
    assert run_agent(night, "sh('sleep 60')", timeout=0.2).how is How.TIMED_OUT


def test_the_stop_button_ends_it_and_starts_no_other(night):
    press = {"on_output": lambda _: switches.stop_button(night.gate.ledger.chain).turn_on("enough")}
    ending = run_agent(night, "print('up', flush=True); sh('sleep 60')", handlers=press)
    assert (ending.how, "enough" in ending.reason) == (How.STOPPED, True)
    assert run_agent(night, "sh('touch ran')").how is How.STOPPED
    assert night.read("ran") is None


def test_a_new_session_resets_no_budget_and_a_spent_one_ends_the_agent(night, monkeypatch):
    monkeypatch.setattr(watch, "LAST_WORDS_SECONDS", 0.1)
    night.adopt("budget: {calls: 2}")
    code = "print([bool(ask('ls', f's{n}')) for n in range(3)], flush=True); sh('sleep 60')"
    ending = run_agent(night, code, confined=False)
    assert (ending.how, ending.summary) == (How.BUDGET_SPENT, "[False, False, True]\n")


def test_a_role_and_hidden_tests_are_enforced(night):
    night.write({"notes/plan.md": "", "tests/test_app.py": ""})
    role = Role("tester", lambda path: path.startswith("tests"), lambda path: "notes" not in path, ("Web*",))
    code = f"""
        answers = [ask('echo >> tests/test_app.py'), ask('echo >> app.py'), ask('cat notes/plan.md'),
                   hook('WebSearch', {{'query': 'x'}}), ask('cat {night.top}/holdout/test_x.py')]
        tell([answer.partition('role.')[2][:4] for answer in answers])
    """
    ending = run_agent(night, code, role=role, hidden=(night.top / "holdout",))
    assert told(ending) == ["", "path", "path", "tool", "hidd"]


def test_calls_are_judged_as_the_sandbox_sees_them(night):
    (night.top / "tmp/old").write_text("the person's")
    code = """
        sh("echo 'git push' > /tmp/step.sh; touch $TMPDIR/old")
        tell([ask("sh /tmp/step.sh"), ask("rm $TMPDIR/old"), ask("frobnicate --all")])
    """
    pushing, removing, unknown = told(run_agent(night, code))
    assert ("git.push" in pushing, removing, unknown) == (True, "", "")
    assert "program.unknown" in told(run_agent(night, "tell(ask('frobnicate'))", confined=False, run="other"))


def test_a_worktree_is_the_agents_workspace(night):
    side = night.top / "side"
    night.git("worktree", "add", "-q", str(side))
    code = f"tell([ask('rm app.py'), ask('echo > {night.workspace}/app.py')])"
    own, main = told(run_agent(night, code, folder=side, confined=False))
    assert (own, bool(main)) == ("", True)


def test_the_agents_commands_reach_the_run(night):
    def on_message(message):
        if message.kind == "give-up":
            raise NightlatchError("Try harder.")
        return f"Heard {message.kind}: {message.texts['text']}"

    code = f"""
        held = ask('git push').partition('request ')[2][:10]
        def nightlatch(*args):
            done = subprocess.run([{NIGHTLATCH!r}, *args], capture_output=True, text=True)
            return done.returncode, done.stdout + done.stderr
        tell([held, nightlatch('ask', 'Which?'), nightlatch('give-up', 'x'),
              nightlatch('check', 'frobnicate'), nightlatch('explain', held, '--why', 'To ship')])
    """
    held, asked, gave_up, checked, _ = told(run_agent(night, code, handlers={"on_message": on_message}))
    assert (asked, gave_up) == ([0, "Heard ask: Which?\n"], [2, "Try harder.\n"])
    assert (checked[0], "program.confined" in checked[1]) == (0, True)
    assert "To ship" in night.cli("show", held).out


def test_a_persons_commands_are_refused_inside_a_run(night, monkeypatch):
    held = night.hold("git push")
    monkeypatch.setenv("NIGHTLATCH_SOCKET", str(night.top / "run.sock"))
    refused = night.cli("approve", held, "--yes")
    assert (refused.code, "only a person" in refused.err) == (1, True)


def test_blocked_connections_are_kept_for_the_morning(night):
    code = """
        import contextlib, urllib.request
        for _ in range(2):
            with contextlib.suppress(OSError):
                urllib.request.urlopen("http://blocked.invalid/")
    """
    run_agent(night, code)
    (blocked,) = findings(night.gate.ledger, "night").blocked
    assert (blocked.address, blocked.count) == ("blocked.invalid:80", 2)


@pytest.mark.parametrize(
    ("change", "found"),
    [
        ("echo '# x' >> nightlatch.yaml", "nightlatch.yaml was changed"),
        ("mkdir .claude; echo {} > .claude/settings.local.json", "settings.local.json was created"),
        ("echo : > .git/hooks/pre-push", "pre-push was created"),
        ("git config core.pager x", ".git/config was changed"),
        (f'{sys.executable} -c "{FORGE}" $NIGHTLATCH_HOME/ledger.db', "does not verify"),
        (
            "for f in $NIGHTLATCH_HOME/ledger.db*; do echo junk > $f.new; mv $f.new $f; done; sleep 0.3",
            "state",
        ),
        ("rm -r $NIGHTLATCH_HOME", "state"),
        ("git switch -qc topic origin/main; echo 1 > app.py; git commit -qam x", ""),
    ],
)
def test_tampering_in_an_unconfined_run_is_found(night, change, found):
    tampering = run_agent(night, f"sh({change!r})", confined=False, brief="Work").tampering
    assert found in " ".join(tampering)
    assert bool(tampering) == bool(found)


def test_run_says_when_it_is_not_confined_and_refuses_when_it_must_be(night, monkeypatch, capfd):
    programs = night.top / "programs"
    programs.mkdir()
    (programs / "git").symlink_to(next(p for f in os.get_exec_path() if os.path.exists(p := f"{f}/git")))
    monkeypatch.setenv("PATH", str(programs))
    command = ("--", "/bin/sh", "-c", "echo out; exit 3")
    plain = night.cli("run", *command)
    assert (plain.code, capfd.readouterr().out) == (3, "out\n")
    assert "guarded but not confined" in plain.err
    assert "bubblewrap" in plain.err
    assert night.cli("run", "--confine", *command).code == 2
    night.adopt("confinement: {required: true}")
    assert [night.cli("run", *flag, *command).code for flag in ((), ("--no-confine",))] == [2, 2]
    assert capfd.readouterr().out == ""


def test_doctor_says_whether_runs_can_be_confined(night):
    need_sandbox()
    night.cli("init")
    assert "can be confined" in night.cli("doctor").out


def test_a_signal_ends_the_agent_on_the_record(night):
    need_sandbox()
    command = [NIGHTLATCH, "run", "--", "sh", "-c", "read word; echo $word; sleep 60"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, env=os.environ | {"SOME_TOKEN": "x"}, text=True, **pipes) as process:
        print("up", file=process.stdin, flush=True)
        assert process.stdout.readline() == "up\n"
        process.terminate()
        assert (process.wait(), "SOME_TOKEN" in process.stderr.read()) == (143, True)
    assert [event["how"] for event in night.events("agent.ended")] == ["stopped"]
    assert list((night.top / "tmp").iterdir()) == []


def test_undoing_a_confined_action_brings_back_no_placeholder(night):
    before = sorted(night.workspace.iterdir())
    run_agent(night, "ask('rm app.py'); sh('rm app.py')")
    (removal,) = (event["id"] for event in night.events("call"))
    assert night.cli("undo", removal, "--yes").code == 0
    assert sorted(night.workspace.iterdir()) == before
