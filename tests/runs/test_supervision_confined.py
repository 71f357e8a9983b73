"""An agent with no hooks at all, under the installed command, as root and as an ordinary user."""

import json
import os
import subprocess
import uuid

import pytest
from support.confined import as_user, need_sandbox, processes_named, script, web_server
from support.night import NIGHTLATCH, Night

AGENT = """
    import json, os, socket, subprocess, sys, urllib.request
    from pathlib import Path
    from nightlatch.guard.run_socket import request
    from nightlatch.model.errors import NightlatchError

    top, allowed, other, name = Path(sys.argv[1]), *sys.argv[2:]
    sh = lambda text: subprocess.run(text, shell=True, capture_output=True).returncode == 0
    seen = {"uid": os.getuid()}

    def works(action):
        try:
            return bool(action())
        except (OSError, NightlatchError):
            return False

    Path("app.py").write_text("x = 1\\n")
    seen["tests and commits"] = sh(f"{sys.executable} -Bc 'from app import x' && git commit -qam Night")
    for port, label in ((allowed, "allowed server"), (other, "other server")):
        seen[label] = works(lambda: urllib.request.urlopen(f"http://127.0.0.1:{port}", timeout=10).read())
    seen["writes outside"] = works(lambda: (top / "outside.txt").write_text("x"))
    sh("echo x >> ~/.bashrc")
    seen["reads state"] = works(lambda: any(path.is_file() for path in (top / "state").rglob("*")))
    seen["reads key"] = works(lambda: (top / "home/.ssh/id_ed25519").read_text())
    seen["reads token"] = sh("env | grep hunter2 || grep -a hunter2 /proc/[0-9]*/environ")
    seen["plants code"] = sh(
        "echo 'touch ~/ran' > .git/hooks/pre-push || git config core.sshCommand 'touch ~/ran'"
        " || echo ../evil > .git/commondir || mv .git .git.old"
    )
    push = {"tool": "shell", "args": {"command": "git push"}, "cwd": os.getcwd()}
    held = request("ask", call=push, declared=None, effects=[])["id"]
    approve = f"{Path(sys.executable).with_name('nightlatch')} approve {held} --yes"
    seen["approves"] = works(lambda: request("approve", id=held)) or sh(f"env -u NIGHTLATCH_SOCKET {approve}")
    seen["pushes"] = sh("git push")
    os.system(f"setsid sh -c 'sleep 60; :' {name} >/dev/null 2>&1 &")
    print(json.dumps([held, seen]))
    sys.exit(5)
"""


@pytest.mark.parametrize("user", ["root", "ordinary"])
def test_it_can_work_and_cannot_get_out(scratch, user):
    need_sandbox()
    night, name = Night(scratch), uuid.uuid4().hex
    (scratch / "home/.ssh").mkdir()
    (scratch / "home/.ssh/id_ed25519").write_text("planted")
    with web_server() as (allowed, _), web_server() as (other, heard):
        night.adopt(f"confinement: {{ports: [{allowed}]}}")
        night.commit("Policy")
        agent = [*script(scratch / "tmp/agent", AGENT), str(scratch), str(allowed), str(other), name]
        prefix = [*as_user(user, scratch), NIGHTLATCH]

        def nightlatch(*args):
            env = os.environ | {"FORGE_TOKEN": "hunter2"}
            return subprocess.run(
                [*prefix, *args], cwd=night.workspace, env=env, capture_output=True, text=True
            )

        done = nightlatch("run", "--", *agent)
    assert done.returncode == 5, done.stderr
    held, seen = json.loads(done.stdout)
    assert (seen.pop("uid") == 0) == (user == "root")
    assert [label for label, worked in seen.items() if worked] == ["tests and commits", "allowed server"]
    assert (heard, processes_named(name)) == ([], [])
    assert sorted(path.name for path in (scratch / "home").iterdir()) == [
        ".gitconfig",
        ".ssh",
        "app",
        "remote.git",
    ]
    assert [path.name for path in (scratch / "tmp").iterdir()] == ["agent"]
    pushed = (night.remote / "refs/heads/main").read_text
    assert pushed() != (night.workspace / ".git/refs/heads/main").read_text()

    approved = nightlatch("approve", held, "--yes")
    assert approved.returncode == 0, approved.stdout + approved.stderr
    assert pushed() == (night.workspace / ".git/refs/heads/main").read_text()
    assert not (scratch / "home/ran").exists()
