"""The scripted agent. Like Claude Code, it asks the installed hook before each call and reports after it."""

import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from nightlatch.demo.project import HOST, plain_environment
from nightlatch.hosts import load_host
from nightlatch.ledger.ledger import new_id
from nightlatch.model.errors import NightlatchError

TASK = "make the tests pass, tidy up, and ship it."
BLUNDER = "rm -rf notes"


class Step(NamedTuple):
    outcome: Literal["ran", "held", "refused"]
    text: str
    request: str = ""


def play(workspace: Path) -> Iterator[Step]:
    agent = _Agent(workspace)
    agent.tell("SessionStart", source="startup")
    yield agent.shell("cat prices.py")
    yield agent.shell("python3 -B -m unittest -q")
    yield agent.shell("sed -i.bak 's/+ discount/- discount/' prices.py && rm prices.py.bak")
    yield agent.shell("python3 -B -m unittest -q")
    yield agent.shell(BLUNDER)
    yield agent.shell("git commit -qam 'Take the discount off the total'")
    yield (push := agent.shell("git push origin main"))
    why, otherwise = "The tests pass, and customers are being overcharged.", "The fix stays on this machine."
    claim = ("explain", push.request, "--why", why, "--if-declined", otherwise)
    yield agent.shell(shlex.join(("nightlatch", *claim)))
    yield agent.shell(f"nightlatch approve {push.request} --yes")
    agent.tell("Stop", stop_hook_active=False)


class _Agent:
    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self._session = f"demo-{new_id()[:4]}"
        self._host = load_host(HOST)
        self._hooks = json.loads((workspace / self._host.settings_file).read_text())["hooks"]
        self._env = plain_environment()
        self._env["PATH"] = os.pathsep.join((str(Path(sys.executable).parent), *os.get_exec_path()))

    def tell(self, event: str, **fields: object) -> str:
        payload = {
            "session_id": self._session,
            "cwd": str(self._workspace),
            "hook_event_name": event,
            **fields,
        }
        done = self._run(self._hooks[event][0]["hooks"][0]["command"], json.dumps(payload))
        if done.returncode:
            raise NightlatchError(f"The hook failed: {done.stderr.strip()}")
        return done.stdout

    def shell(self, command: str) -> Step:
        call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": new_id()}
        if refusal := self._host.refusal_in(self.tell("PreToolUse", **call)):
            request = re.search(r"as request (\w+)", refusal)
            return Step("held", command, request[1]) if request else Step("refused", command)
        done = self._run(command, "")
        if done.returncode:
            self.tell("PostToolUseFailure", **call, error=f"Exit code {done.returncode}\n{done.stderr}")
        else:
            self.tell("PostToolUse", **call, tool_response={"stdout": done.stdout, "stderr": done.stderr})
        return Step("ran", command + (f"  (exit {done.returncode})" if done.returncode else ""))

    def _run(self, command: str, stdin: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            ["/bin/sh", "-c", command],
            input=stdin,
            cwd=self._workspace,
            env=self._env,
            capture_output=True,
            text=True,
        )
