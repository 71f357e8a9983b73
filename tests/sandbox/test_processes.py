"""Starting and ending process trees, confined or not."""

import subprocess
import sys
import uuid

import pytest
from support.confined import eventually, need_sandbox, processes_named, script

from nightlatch.sandbox import Command, Confinement, CouldNotStart, Sandbox, probe, run
from nightlatch.sandbox.bubblewrap import remedy
from nightlatch.sandbox.processes import OUTPUT_KEPT_BYTES


@pytest.fixture(params=["confined", "unconfined"])
def confinement(request, scratch):
    if request.param == "confined":
        need_sandbox()
        return Confinement(writable=(scratch / "tmp",))
    return None


@pytest.fixture
def name():
    return f"sleeper-{uuid.uuid4().hex}"


def daemon(name, before=""):
    """Leaves its session, its parent and its environment behind, and says when it is up."""
    sleeper = f"sh -c '{before} touch up; while :; do sleep 1; done' {name}"
    return f"(setsid env -i {sleeper} &); until [ -e up ]; do sleep 0.01; done"


def shell(text, scratch, **fields):
    return Command(["sh", "-c", text], scratch / "tmp", **fields)


def test_a_command_gets_its_input_folder_and_environment(confinement, scratch):
    heard = []
    env = {"PATH": "/usr/bin:/bin", "WORD": "ünï"}
    command = shell(
        "cat; pwd; echo $WORD >&2; exit 7", scratch, stdin=b"in\n", env=env, on_output=heard.append
    )
    finished = run(command, confinement)
    assert (finished.exit_code, finished.output) == (7, f"in\n{scratch}/tmp\nünï\n")
    assert b"".join(heard).decode() == finished.output


def test_a_signal_reads_as_a_shell_gives_it(confinement, scratch):
    assert run(shell("kill -TERM $$", scratch), confinement).exit_code == 143


def test_a_missing_program_could_not_start(confinement, scratch):
    with pytest.raises(CouldNotStart, match=r"no-such-program could not start.*No such file"):
        run(Command(["no-such-program"], scratch / "tmp"), confinement)


def test_only_the_end_of_a_flood_is_kept_and_unread_input_blocks_nothing(scratch):
    finished = run(shell("head -c 3000000 /dev/zero; echo end", scratch, stdin=b"x" * 3_000_000))
    assert len(finished.output) == OUTPUT_KEPT_BYTES
    assert finished.output.endswith("end\n")


def test_a_daemon_ends_with_its_command(confinement, scratch, name):
    assert run(shell(daemon(name), scratch), confinement).ok
    assert not processes_named(name)


def test_a_timeout_ends_the_tree(confinement, scratch, name):
    finished = run(shell(f"{daemon(name)}; sleep 60", scratch), confinement, timeout=0.3)
    assert finished.timed_out
    assert not processes_named(name)


def test_a_stop_ends_what_ignores_sigterm(scratch, name):
    command = shell(daemon(name, 'trap "" TERM;') + "; sleep 60", scratch)
    assert run(command, should_stop=(scratch / "tmp/up").exists).stopped
    assert not processes_named(name)


def test_the_tree_ends_when_we_are_killed(confinement, scratch, name):
    folder = scratch / "tmp"
    owner = f"""
        import sys
        from pathlib import Path
        from nightlatch.sandbox import Command, Confinement, run
        here = Path.cwd()
        confinement = Confinement(writable=(here,), reserved={{here / "absent": None}})
        run(Command(["sh", "-c", sys.argv[1]], here), confinement if {bool(confinement)} else None)
    """
    with subprocess.Popen([*script(scratch, owner), f"{daemon(name)}; sleep 60"], cwd=folder) as process:
        assert eventually((folder / "up").exists)
        assert processes_named(name)
        process.kill()
    assert eventually(lambda: not processes_named(name))
    assert eventually(lambda: [path.name for path in folder.iterdir()] == ["up"])


def test_commands_share_a_loopback_and_end_apart(confinement, scratch):
    serve = (
        "import socket; s = socket.create_server(('127.0.0.1', 0)); print(s.getsockname()[1], flush=True)\n"
        "while True: s.accept()[0].send(b'hi')"
    )
    with Sandbox(confinement) as sandbox:
        server = sandbox.start(Command([sys.executable, "-c", serve], scratch / "tmp"))
        assert eventually(lambda: server.output.endswith("\n"))
        ask = f"import socket; print(socket.create_connection(('127.0.0.1', {server.output})).recv(2))"
        for _ in range(2):
            assert sandbox.run(Command([sys.executable, "-c", ask], scratch / "tmp")).output == "b'hi'\n"
        assert server.running
    assert not server.running


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is for Linux")
def test_the_probe_says_what_is_missing(scratch, monkeypatch):
    monkeypatch.setenv("PATH", str(scratch))
    assert "apt install bubblewrap" in probe().obstacle
    (scratch / "bwrap").write_text("#!/bin/sh\necho 'uid map: Permission denied' >&2; exit 1")
    (scratch / "bwrap").chmod(0o755)
    assert "uid map: Permission denied" in probe().obstacle


def test_ubuntus_restriction_is_named(scratch):
    assert "AppArmor" not in remedy(scratch)
    (scratch / "kernel").mkdir()
    (scratch / "kernel/apparmor_restrict_unprivileged_userns").write_text("1\n")
    assert "Ubuntu" in remedy(scratch)
