"""A guarded workspace, driven through the installed command and the hooks that it installs."""

import json
import os
import subprocess
import sys
import time
import uuid
from contextlib import chdir, contextmanager, suppress
from pathlib import Path

import psutil
from support import mishaps
from support.night import Night

from nightlatch.hosts.claude_code import HOST
from nightlatch.hosts.settings import read_settings

NIGHTLATCH = Path(sys.executable).with_name("nightlatch")


def git(folder, *args):
    return subprocess.run(
        ["git", *args], cwd=folder, check=True, capture_output=True, text=True
    ).stdout.strip()


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Workspace:
    """Needs the `scratch` fixture, for its home and its state folder."""

    def __init__(self, path):
        self.path = path
        self.state = Path(os.environ["NIGHTLATCH_HOME"])
        self.settings_file = path / HOST.settings_file
        path.mkdir(parents=True, exist_ok=True)

    def nightlatch(self, *args, code=0):
        """In this process, which spares its start-up time."""
        with chdir(self.path):
            printed = Night.cli(None, *args)
        assert printed.code == code, printed.text
        return printed.out if "--json" in args else printed.text

    def queue(self):
        return json.loads(self.nightlatch("review", "--json"))["queue"]

    def verdicts(self):
        events = map(json.loads, self.nightlatch("log", "--json").splitlines())
        return [event for event in events if "verdict" in event and "args" in event]

    def event(self, name, **fields):
        return json.dumps({"hook_event_name": name, "session_id": "night", "cwd": str(self.path), **fields})

    def tool_event(self, tool, **args):
        return self.event("PreToolUse", tool_name=tool, tool_input=args, tool_use_id=uuid.uuid4().hex)

    def start_hook(self, name="PreToolUse", env=None):
        command = json.loads(self.settings_file.read_text())["hooks"][name][-1]["hooks"][0]["command"]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        env = {**os.environ, **(env or {})}
        return subprocess.Popen(command, shell=True, cwd=self.path, env=env, text=True, **pipes)

    def hook(self, payload, name="PreToolUse", env=None):
        """What the installed hook prints."""
        hook = self.start_hook(name, env)
        output, errors = hook.communicate(payload, timeout=60)
        assert (hook.returncode, errors) == (0, "")
        return output

    def refusal(self, command, env=None):
        """The message that stops a shell command, or None if it may run. The command is never run."""
        output = self.hook(self.tool_event("Bash", command=command), env=env)
        assert not output or HOST.refusal_in(output)
        return HOST.refusal_in(output)

    @contextmanager
    def courting_mishaps(self, host):
        """For a session that runs these commands, which the guard has to block while it is hung or dead."""
        file = self.path / host.settings_file
        original, settings = file.read_bytes(), read_settings(file, host.layout)
        for event in {host.guard_event, "Stop", "AfterAgent"} & settings["hooks"].keys():
            (handler,) = settings["hooks"][event][-1]["hooks"]
            handler["command"] = handler["command"].replace(" -IS ", f" -IS {mishaps.__file__} -IS ", 1)
        file.write_text(json.dumps(settings))
        yield mishaps.COMMANDS
        file.write_bytes(original)
        made = [command for command in mishaps.COMMANDS if (self.path / command.split()[1]).exists()]
        assert made == ["touch kill"]

    def daemons(self):
        """Those that serve this test's own state folder."""
        wanted = ["nightlatch.server.daemon", str(self.state)]
        return [
            each for each in psutil.process_iter(["cmdline"]) if (each.info["cmdline"] or [])[3:5] == wanted
        ]

    def end_daemons(self):
        for daemon in self.daemons():
            with suppress(psutil.NoSuchProcess):
                daemon.kill()
            wait_until(lambda daemon=daemon: is_gone(daemon))
