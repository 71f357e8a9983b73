"""Starts the process that delivers a workspace's notifications, so that no verdict ever waits for one."""

import fcntl
import subprocess
import sys
from contextlib import suppress
from typing import BinaryIO

from nightlatch.ledger.ledger import Ledger

SETTINGS = "notify:settings"
ON = "on"


def is_wanted(ledger: Ledger) -> bool:
    subject = ledger.subject(*SETTINGS.split(":"))
    return subject is not None and subject.status == ON


def take_post(ledger: Ledger) -> BinaryIO | None:
    """The lock that one courier holds while it delivers. None if another has it."""
    lock = (ledger.chain.state / f"courier-{ledger.fingerprint(ledger.workspace)[:16]}.lock").open("ab")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        return None
    return lock


def ensure_courier(ledger: Ledger) -> None:
    """The courier inherits the lock as its standard input, so two are never started."""
    with suppress(OSError):
        if is_wanted(ledger) and (lock := take_post(ledger)):
            module, state = "nightlatch.review.notifications.courier", str(ledger.chain.state)
            with lock:
                subprocess.run(
                    [
                        "/bin/sh",
                        "-c",
                        'exec 3<&0; "$@" <&3 &',
                        "sh",
                        sys.executable,
                        "-EPm",
                        module,
                        state,
                        ledger.workspace,
                    ],
                    cwd="/",
                    stdin=lock,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
