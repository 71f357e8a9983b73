"""Stands in for the hook's interpreter, so that an agent's own calls can hang the guard or kill it.

    python -IS mishaps.py -IS HOOK_SCRIPT HOST WORKSPACE STATE

A file named `hang` in the workspace suspends the daemon once. One named `kill` kills every hook.
"""

import os
import signal
import socket
import struct
import sys
from pathlib import Path

COMMANDS = ("touch hang", "touch while-hung", "touch kill", "touch while-killed")


def main(_, script, host, workspace, state):
    sys.path.append(os.path.dirname(script))
    import client

    if Path(workspace, "kill").exists():
        os.kill(os.getpid(), signal.SIGKILL)
    if Path(workspace, "hang").exists():
        Path(workspace, "hang").unlink()
        link = client.connect(client.daemon_address(state))
        (daemon,) = struct.unpack_from("i", link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        os.kill(daemon, signal.SIGSTOP)
        client.SILENCE_SECONDS = 0.3
    client.main(host, workspace, state)


if __name__ == "__main__":
    main(*sys.argv[1:])
