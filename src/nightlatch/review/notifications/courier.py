"""The process that delivers for one workspace: `python -m ...courier STATE WORKSPACE`.

Whatever opens the workspace's gate starts it. It ends when notifications are off, the state folder or the
workspace is gone, or no run has been active for two days.
"""

import sys
import time
from pathlib import Path

from nightlatch.guard.gate import Gate
from nightlatch.review.notifications import settings
from nightlatch.review.notifications.delivery import Post

POLL_SECONDS = 1
IDLE_SECONDS = 2 * 86400


def serve(state: Path, workspace: Path) -> None:
    gate = Gate(workspace, state)
    post, active, seen = None, time.time(), 0
    while (state / "ledger.db").exists() and workspace.exists() and (wanted := settings.load(gate.ledger)):
        if post is None or post.settings != wanted:
            post = Post(gate, wanted)
        post.deliver()
        end = gate.ledger.chain.end().seq
        if seen and any(event.run for event in gate.ledger.events(after=seen, before=end + 1)):
            active = time.time()
        if time.time() - active > IDLE_SECONDS:
            return
        seen = end
        time.sleep(POLL_SECONDS)


if __name__ == "__main__" and Path(sys.argv[1], "ledger.db").exists():
    serve(Path(sys.argv[1]), Path(sys.argv[2]))
