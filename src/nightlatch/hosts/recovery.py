"""The thin client's slow path: starting the daemon, ending a hung one, and refusing with the cause.

This runs without site-packages, so it and what it imports keep to the standard library.
"""

import fcntl
import os
import signal
import socket
import struct
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from nightlatch.hosts import load_host
from nightlatch.hosts.client import (
    ANYWHERE,
    DEADLINE_SECONDS,
    SILENCE_SECONDS,
    Overdue,
    Silence,
    Unheard,
    connect,
    exchange,
)
from nightlatch.hosts.host import cause_of
from nightlatch.model.errors import NightlatchError

MAX_STARTS = 3
MACOS_PEER_PID = (0, 2)  # SOL_LOCAL and LOCAL_PEERPID, which the socket module does not name


@dataclass(frozen=True, slots=True)
class Attempt:
    host: str
    workspace: str
    state: str
    """Empty when the socket is a run's, which is not ours to start or end."""
    address: str
    payload: bytes
    request: bytes


def recover(attempt: Attempt, error: Exception) -> bytes:
    """What the hook prints, given that its first try ended in `error`."""
    for _ in range(MAX_STARTS):
        if not (isinstance(error, Unheard) and attempt.state):
            break
        try:
            _ensure_daemon(attempt)
            return exchange(attempt.address, attempt.request)
        except Exception as next_error:
            error = next_error
    signal.alarm(0)
    if isinstance(error, Silence) and attempt.state:
        _end_peer(error)
    return load_host(attempt.host).failure(attempt.payload, _explain(attempt, error)).encode()


def _explain(attempt: Attempt, error: Exception) -> str:
    match error:
        case Unheard():
            return f"no daemon answers at {attempt.address}"
        case Silence():
            return f"the daemon timed out, giving no sign of life for {SILENCE_SECONDS} seconds"
        case Overdue() if not attempt.request:
            return f"the event did not arrive within {DEADLINE_SECONDS} seconds"
        case Overdue():
            return (
                f"the daemon timed out after {DEADLINE_SECONDS} seconds and is still at work "
                "(the first restore point of a large workspace can take longer)"
            )
    return cause_of(error)


def _ensure_daemon(attempt: Attempt) -> None:
    address = Path(attempt.address)
    Path(attempt.state).mkdir(mode=0o700, parents=True, exist_ok=True)
    address.parent.mkdir(mode=0o700, exist_ok=True)
    with address.with_suffix(".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # of racing clients, the first starts it and the others find it
        if _is_listening(attempt.address):
            return
        log_file = address.with_suffix(".log")
        with log_file.open("w") as log:
            daemon = subprocess.Popen(
                [sys.executable, "-EP", "-m", "nightlatch.server.daemon", attempt.state, attempt.address],
                cwd="/",
                env=_daemon_environment(attempt),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        while not _is_listening(attempt.address):
            if daemon.poll() is not None:
                said = log_file.read_text(errors="replace").strip().splitlines()
                cause = said[-1] if said else f"exit code {daemon.returncode}"
                raise NightlatchError(f"the daemon could not start: {cause}")
            time.sleep(0.01)


def _is_listening(address: str) -> bool:
    try:
        connect(address).close()
    except Unheard:
        return False
    return True


def _daemon_environment(attempt: Attempt) -> dict[str, str]:
    """The hook's own, less whatever would make the daemon load or run the agent's code."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "GIT_"))}
    is_pinned = attempt.workspace not in ("", ANYWHERE)
    workspace = attempt.workspace if is_pinned else os.environ.get("CLAUDE_PROJECT_DIR")
    folders = [
        folder
        for folder in os.get_exec_path()
        if os.path.isabs(folder) and not (workspace and Path(folder).resolve().is_relative_to(workspace))
    ]
    return {**env, "PATH": os.pathsep.join(folders) or os.defpath, "NIGHTLATCH_HOME": attempt.state}


def _end_peer(silence: Silence) -> None:
    """A hung daemon would refuse the rest of the night, and may hold the ledger's lock."""
    option = MACOS_PEER_PID if sys.platform == "darwin" else (socket.SOL_SOCKET, socket.SO_PEERCRED)
    with suppress(OSError):
        (pid,) = struct.unpack_from("i", silence.link.getsockopt(*option, 12))
        if pid > 0:  # 0 for a process in another namespace
            os.kill(pid, signal.SIGKILL)
