"""Starts Gemini CLI with hooks that stand in nobody's settings: `python -m ….launch HOOK PROGRAM ARGUMENT…`.

It takes no settings on its command line, so it gets a home of its own, which links to all else in the user's.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from nightlatch.hosts.gemini import HOST
from nightlatch.hosts.gemini.obstacles import own_folder
from nightlatch.hosts.settings import read_settings, with_hooks


def launch(hook: str, *command: str) -> int:
    theirs = own_folder(os.environ)
    settings = with_hooks(read_settings(theirs / "settings.json", HOST.layout), HOST.hooks(hook))
    settings["hooksConfig"] = {**settings.get("hooksConfig", {}), "enabled": True}
    for group in (group for groups in settings["hooks"].values() for group in groups):
        for handler in group["hooks"]:  # in CI, Gemini hides the variables that it does not know from hooks
            handler["env"] = {**handler.get("env", {}), "NIGHTLATCH_SOCKET": "$NIGHTLATCH_SOCKET"}
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    with tempfile.TemporaryDirectory(prefix="nightlatch-gemini-", ignore_cleanup_errors=True) as home:
        ours = Path(home, theirs.name)
        ours.mkdir()
        (ours / "settings.json").write_text(json.dumps(settings))
        for path in theirs.glob("*"):
            if path.name != "settings.json":
                (ours / path.name).symlink_to(path)
        env = {**os.environ, "GEMINI_CLI_HOME": home, "GEMINI_CLI_TRUST_WORKSPACE": "true"}
        return subprocess.run(command, env=env).returncode


if __name__ == "__main__":
    sys.exit(launch(*sys.argv[1:]))
