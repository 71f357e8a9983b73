"""The project's own copy of Claude Code, run against a scripted model with no network."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from support.programs import TOOLS, missing, need

MODEL = Path(__file__).with_name("model.py")
PACKAGES = TOOLS / "claude/node_modules/@anthropic-ai"


@dataclass
class Session:
    id: str
    requests: list
    """What the model was sent, oldest first."""
    stop_reason: str = ""

    @property
    def heard(self):
        """All that the model was told, as one text to search."""
        return json.dumps([request["messages"] for request in self.requests])

    @property
    def tools(self):
        return {tool["name"] for request in self.requests for tool in request.get("tools", ())}


def bash(command):
    return ["Bash", {"command": command}]


def claude_program():
    found = next(PACKAGES.glob("claude-code-linux-*/claude"), None)
    return found or missing("the project's own Claude Code is not installed; .ci/run installs it")


@cache
def offline():
    """The start of a command line that runs the rest with loopback as its only network."""
    unshare = [need("unshare"), "--net", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    prefix = [*unshare, "sh", "-c", '"$0" link set lo up && exec "$@"', need("ip")]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        missing("this machine does not allow network namespaces")
    return prefix


def run_claude(workspace, script, *options, allow=("Bash", "Write", "Edit", "Agent", "mcp__notes")):
    """Gives Claude Code the script's first prompt, unless that is empty. Needs the `scratch` fixture."""
    program = claude_program()
    env = {
        "PATH": "/usr/local/bin:/usr/bin:/bin",
        "HOME": os.environ["HOME"],
        "TMPDIR": os.environ["TMPDIR"],
        "ANTHROPIC_API_KEY": "dummy",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_TELEMETRY": "1",
        "DISABLE_AUTOUPDATER": "1",
    }
    prompt = next(iter(script))
    command = [
        program,
        "-p",
        *filter(None, [prompt]),
        "--output-format",
        "json",
        "--permission-mode",
        "manual",
    ]
    command += ["--allowedTools", ",".join(allow), *options]
    with tempfile.TemporaryDirectory() as folder:
        script_file, requests_file = Path(folder, "script.json"), Path(folder, "requests.jsonl")
        script_file.write_text(json.dumps(script))
        done = subprocess.run(
            [*offline(), sys.executable, "-I", MODEL, script_file, requests_file, *command],
            cwd=workspace,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        requests = [json.loads(line) for line in requests_file.read_text().splitlines()]
    result = json.loads(done.stdout)
    return Session(result["session_id"], requests, result["stop_reason"])
