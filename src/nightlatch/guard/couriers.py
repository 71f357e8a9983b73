"""Starts a workspace's background processes, so that no verdict ever waits for what they do."""

import fcntl
import os
import subprocess
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import BinaryIO

from nightlatch.ledger.ledger import Ledger
from nightlatch.ledger.stores import URL_VARIABLE
from nightlatch.model.people import TOKEN_VARIABLE
from nightlatch.model.places import is_within

SETTINGS = "notify:settings"
ON = "on"


def is_wanted(ledger: Ledger) -> bool:
    subject = ledger.subject(*SETTINGS.split(":"))
    return subject is not None and subject.status == ON


def take_post(ledger: Ledger, post: str = "courier") -> BinaryIO | None:
    """The lock that one process holds while it does that job. None if another has it."""
    lock = _lock_file(ledger, post)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        return None
    return lock


def ensure_courier(ledger: Ledger) -> None:
    """For notifications."""
    with suppress(OSError):
        if is_wanted(ledger):
            _start(ledger, "courier", "nightlatch.review.notifications.courier", _python_with_apprise(ledger))


def _python_with_apprise(ledger: Ledger) -> str:
    """A program often has an installation of its own, without the extra that the command has."""
    note = _file(ledger, "courier", "python")
    noted = note.read_text() if note.exists() else ""
    if not find_spec("apprise"):
        return noted if os.path.exists(noted) else sys.executable
    if noted != sys.executable and not is_within(os.path.realpath(sys.prefix), ledger.workspace):
        note.write_text(sys.executable)
    return sys.executable


def ensure_errand_runner(ledger: Ledger) -> None:
    with suppress(OSError):
        if not _start(ledger, "errands", "nightlatch.guard.errand_runner"):
            with _lock_file(ledger, "errands") as nudge:
                nudge.write(b".")


def _lock_file(ledger: Ledger, post: str) -> BinaryIO:
    return _file(ledger, post, "lock").open("a+b")


def _file(ledger: Ledger, post: str, kind: str) -> Path:
    return ledger.chain.state / f"{post}-{ledger.fingerprint(ledger.workspace)[:16]}.{kind}"


def _start(ledger: Ledger, post: str, module: str, python: str = "") -> bool:
    """The process inherits the lock as its standard input, so two are never started."""
    lock = take_post(ledger, post)
    if lock is None:
        return False
    env = {name: value for name, value in os.environ.items() if name != TOKEN_VARIABLE}
    command = [python or sys.executable, "-EPm", module, str(ledger.chain.state), ledger.workspace]
    with lock:
        lock.truncate(0)
        lock.seek(0)
        subprocess.run(
            ["/bin/sh", "-c", 'exec 3<&0; "$@" <&3 &', "sh", *command],
            cwd="/",
            env={**env, URL_VARIABLE: ledger.chain.url},
            stdin=lock,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    return True
