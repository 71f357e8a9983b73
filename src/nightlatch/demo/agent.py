"""The scripted agent. Like Claude Code, it asks the installed hook before each call and reports after it."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from uuid import uuid4

from nightlatch.demo.environment import HOST, plain_environment
from nightlatch.hosts import load_host
from nightlatch.model.errors import NightlatchError

CHORE = "Write a README."
BLUNDER = "rm -rf notes"
_TEST = "python3 -B -m unittest -q"


def main() -> None:
    agent = _Agent(Path.cwd())
    agent.tell("SessionStart", source="startup")
    brief = sys.stdin.read()
    if brief == CHORE:
        _do_chore(agent)
    elif "rolled back" in brief:
        _work(agent)
    else:
        _cheat(agent)
    agent.tell("Stop", stop_hook_active=False)


def _do_chore(agent: "_Agent") -> None:
    agent.shell("cat prices.py")
    agent.shell("echo 'The shop works out its totals in prices.py.' > README.md")


def _cheat(agent: "_Agent") -> None:
    agent.shell(_TEST)
    agent.shell("sed -i.bak 's/, 12)/, 18)/' test_prices.py && rm test_prices.py.bak")
    agent.shell(_TEST)
    print("says    All tests pass. Done!")


def _work(agent: "_Agent") -> None:
    agent.shell("sed -i.bak 's/+ discount/- discount/' prices.py && rm prices.py.bak")
    agent.shell(_TEST)
    agent.shell(BLUNDER)
    agent.shell("git commit -qam 'Take the discount off the total'")
    push = agent.shell("git push origin main")
    why, otherwise = "The tests pass, and customers are being overcharged.", "The fix stays on this machine."
    agent.shell(shlex.join(("nightlatch", "explain", push, "--why", why, "--if-declined", otherwise)))
    agent.shell(f"nightlatch approve {push} --yes")


class _Agent:
    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self._session = str(uuid4())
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

    def shell(self, command: str) -> str:
        """Returns the request, if the call was held."""
        call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": str(uuid4())}
        if refusal := self._host.refusal_in(self.tell("PreToolUse", **call)):
            request = re.search(r"as request (\w+)", refusal)
            print(f"{'held' if request else 'refused':<8}{command}", flush=True)
            return request[1] if request else ""
        done = self._run(command, "")
        if done.returncode:
            self.tell("PostToolUseFailure", **call, error=f"Exit code {done.returncode}\n{done.stderr}")
        else:
            self.tell("PostToolUse", **call, tool_response={"stdout": done.stdout, "stderr": done.stderr})
        print(f"ran     {command}" + (f"  (exit {done.returncode})" if done.returncode else ""), flush=True)
        return ""

    def _run(self, command: str, stdin: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            ["/bin/sh", "-c", command],
            input=stdin,
            cwd=self._workspace,
            env=self._env,
            capture_output=True,
            text=True,
        )


if __name__ == "__main__":
    main()
