"""The process that delivers for one workspace: `python -m ...courier STATE WORKSPACE`.

Whatever opens the workspace's gate starts it. It ends when notifications are off, the state folder or the
workspace is gone, or no run has been active for two days.
"""

import sys
import time
from contextlib import suppress
from pathlib import Path

from nightlatch.guard.gate import Gate
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.errors import Unavailable
from nightlatch.review.notifications import settings
from nightlatch.review.notifications.delivery import Post

POLL_SECONDS = 1
_OUTAGE_SECONDS = 5
IDLE_SECONDS = 2 * 86400


def serve(state: Path, workspace: Path) -> None:
    gate = Gate(workspace, state)
    post, active, seen = None, time.time(), 0
    while _is_there(state) and workspace.exists() and (wanted := settings.load(gate.ledger)):
        if _has_the_round(gate.ledger):
            post = post if post and post.settings == wanted else Post(gate, wanted)
            post.deliver()
        else:
            post = None
        end = gate.ledger.chain.end().seq
        if seen and any(event.run for event in gate.ledger.events(after=seen, before=end + 1)):
            active = time.time()
        if time.time() - active > IDLE_SECONDS:
            return
        seen = end
        time.sleep(POLL_SECONDS)


def _has_the_round(ledger: Ledger) -> bool:
    """Each machine of a team starts a courier. One delivers, for as long as its connection lasts."""
    lock = int(ledger.fingerprint("courier", ledger.project)[:15], 16)
    return (
        not ledger.chain.url
        or ledger.chain.database.run("SELECT pg_try_advisory_lock(:lock)", lock=lock)[0][0]
    )


def _is_there(state: Path) -> bool:
    return (state / "ledger.db").exists() or (state / "machine").exists()


if __name__ == "__main__":
    while _is_there(Path(sys.argv[1])):
        with suppress(Unavailable):
            serve(Path(sys.argv[1]), Path(sys.argv[2]))
            break
        time.sleep(_OUTAGE_SECONDS)
