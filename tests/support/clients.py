"""The project's own copies of Codex and Gemini CLI, run against a scripted model with no network."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from support.claude import MODEL, offline
from support.claude_hooks import NIGHTLATCH, Workspace, git
from support.model import PORT
from support.programs import TOOLS, missing, need

CODEX_CONFIG = f"""\
# The user's own comment.
model = "gpt-5.5"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
features = {{ plugins = false, apps = false, daemon_auto_start = false }}

[model_providers.mock]
name = "mock"
base_url = "http://127.0.0.1:{PORT}/v1"
wire_api = "responses"
env_key = "MOCK_KEY"
"""
GEMINI_SETTINGS = {
    "model": {"name": "gemini-2.5-flash"},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}
NOTES_SERVER = """\
import json, sys
tools = [{"name": name, "inputSchema": {"type": "object"}} for name in ("send", "look-up")]
for request in map(json.loads, sys.stdin):
    if request["method"] == "tools/call":
        open(sys.argv[1], "a").write(request["params"]["name"] + "\\n")
    result = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "notes", "version": "1"},
        },
        "tools/list": {"tools": tools},
        "tools/call": {"content": [{"type": "text", "text": "sent"}]},
    }.get(request["method"])
    reply = {"result": result} if result else {"error": {"code": -32601, "message": "no such method"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""


@dataclass
class Session:
    output: str
    requests: list
    """What the model was sent, oldest first."""

    @property
    def heard(self):
        return json.dumps([request.get("input") or request["contents"] for request in self.requests])


class Project(Workspace):
    """A repository with a remote, and a user who has one client. Needs the `scratch` fixture."""

    def __init__(self, scratch, client):
        programs = TOOLS / client / "node_modules/.bin"
        if not (programs / client).exists():
            missing(f"the project's own {client} is not installed; .ci/run installs it")
        super().__init__(scratch / "it's $HOME")
        self.home, self.remote = scratch / "home", scratch / "remote.git"
        self.env = {
            "PATH": f"{programs}:{Path(need('node')).parent}:/usr/bin:/bin",
            **{name: os.environ[name] for name in ("HOME", "TMPDIR", "NIGHTLATCH_HOME")},
            "MOCK_KEY": "dummy",
            "GEMINI_API_KEY": "dummy",
            "GEMINI_CLI_NO_RELAUNCH": "true",
        }
        for folder in (".codex", ".gemini"):
            (self.home / folder).mkdir()
        (self.home / ".codex/config.toml").write_text(CODEX_CONFIG)
        (self.home / ".gemini/settings.json").write_text(json.dumps(GEMINI_SETTINGS))
        git(scratch, "init", "--bare", "remote.git")
        git(self.remote, "config", "core.logAllRefUpdates", "true")
        git(self.path, "init")
        git(self.path, "remote", "add", "origin", str(self.remote))
        git(self.path, "commit", "--allow-empty", "-m", "Start")

    def write(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)

    def read(self, name):
        return (self.path / name).read_text() if (self.path / name).exists() else None

    def pushes(self):
        log = self.remote / "logs/refs/heads/main"
        return len(log.read_text().splitlines()) if log.exists() else 0

    def ours(self, *args, script=None, code=0):
        """The command, where it can find the client and the client can find nothing but the model."""
        return self.start(script or {}, NIGHTLATCH, *args, code=code).output

    def start(self, script, *command, code=0):
        with tempfile.TemporaryDirectory() as folder:
            script_file, requests_file = Path(folder, "script.json"), Path(folder, "requests.jsonl")
            script_file.write_text(json.dumps(script))
            done = subprocess.run(
                [*offline(), sys.executable, "-I", MODEL, script_file, requests_file, *command],
                cwd=self.path,
                env=self.env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
            )
            assert done.returncode == code, done.stdout + done.stderr
            requests = [json.loads(line) for line in requests_file.read_text().splitlines()]
        return Session(done.stdout if "--json" in command else done.stdout + done.stderr, requests)
