"""The parent of a sandbox's processes: `python -IS keeper.py LIFELINE PORT ...`.

It lives as long as the other end of its lifeline is open, so it notices even a `kill -9`. In a confined
sandbox it is process 1. It first hands out a listening socket for each port, through which the outside serves
the sandbox's loopback. Then each message brings a command's own line and its three streams, and a fork of the
keeper looks after that command: it reads a JSON line, answers with one once the command has started, and with
another when nothing of it is left.

It runs without site-packages, and imports little, since every sandbox waits for it.
"""

import ctypes
import json
import os
import select
import signal
import socket
import sys
import time

GRACE_SECONDS = 2.0
_SET_DUMPABLE, _SET_CHILD_SUBREAPER = 4, 36
_MARK = "NIGHTLATCH_TREE"


def main(lifeline: socket.socket, ports: list[int]) -> None:
    lifeline.set_inheritable(False)
    _adopt_orphans()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # process 1 ignores every signal that it has no handler for
    for port in ports:
        with socket.create_server(("127.0.0.1", port), backlog=socket.SOMAXCONN) as listener:
            socket.send_fds(lifeline, [b"."], [listener.fileno()])
    try:
        lifeline.send(b".")
        while descriptors := socket.recv_fds(lifeline, 1, 4)[1]:
            if os.fork() == 0:
                lifeline.close()
                try:
                    _keep(socket.socket(fileno=descriptors[0]), descriptors[1:])
                finally:
                    os._exit(0)
            for descriptor in descriptors:
                os.close(descriptor)
            _reap()
    finally:
        _wait_for_children(GRACE_SECONDS + 1)
        _end_descendants("")


def _keep(line: socket.socket, streams: list[int]) -> None:
    _adopt_orphans()
    for descriptor in (line.fileno(), *streams):
        os.set_inheritable(descriptor, False)
    command = json.loads(line.makefile("rb").readline())
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    mark = os.urandom(8).hex()
    try:
        pid = _spawn(command["argv"], command["cwd"], {**command["env"], _MARK: mark}, streams)
    except (OSError, ValueError) as error:
        line.sendall(json.dumps(str(error)).encode() + b"\n")
        return
    for descriptor in streams:
        os.close(descriptor)
    ended: dict[int, int] = {}
    try:
        line.sendall(b"null\n")
        while pid not in ended and line.fileno() not in select.select([line.fileno(), woken], [], [])[0]:
            os.read(woken, 4096)
            ended = _reap()
    finally:
        ended |= _end_descendants(mark)
    line.sendall(b"%d\n" % ended.get(pid, 128 + signal.SIGKILL))


def _spawn(argv: list[str], cwd: str, env: dict[str, str], streams: list[int]) -> int:
    os.chdir(cwd)
    os.environ["PATH"] = env.get("PATH", os.defpath)
    return os.posix_spawnp(
        argv[0],
        argv,
        {**env, "PWD": cwd},
        file_actions=[(os.POSIX_SPAWN_DUP2, stream, number) for number, stream in enumerate(streams)],
        setsid=True,  # with no controlling terminal, it cannot type into the person's shell
        setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
    )


def _adopt_orphans() -> None:
    """So that a process that daemonises stays a descendant. Nor may any of them trace its keeper."""
    if sys.platform == "linux":
        prctl = ctypes.CDLL(None).prctl
        prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        prctl(_SET_DUMPABLE, 0, 0, 0, 0)


def _reap() -> dict[int, int]:
    """The exit codes of the children that have ended, as a shell would give them."""
    ended = {}
    while _has_children() and (child := os.waitpid(-1, os.WNOHANG))[0]:
        code = os.waitstatus_to_exitcode(child[1])
        ended[child[0]] = code if code >= 0 else 128 - code
    return ended


def _has_children() -> bool:
    if sys.platform != "linux":
        return bool(_family("")[1].get(os.getpid()))
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _wait_for_children(seconds: float) -> None:
    """The commands' own keepers are ending them, with time to tidy up."""
    deadline = time.monotonic() + seconds
    while _has_children() and time.monotonic() < deadline:
        if not _reap():
            time.sleep(0.002)


def _end_descendants(mark: str) -> dict[int, int]:
    ended = _reap()
    asked: set[int] = set()
    deadline = time.monotonic() + GRACE_SECONDS
    while (left := _descendants(mark)) and time.monotonic() < deadline + GRACE_SECONDS:
        overdue = time.monotonic() > deadline
        for pid in (pid for pid in left if overdue or pid not in asked):
            try:
                os.kill(pid, signal.SIGKILL if overdue else signal.SIGTERM)
            except OSError:
                continue
        asked.update(left)
        time.sleep(0.005)
        ended |= _reap()
    return ended


def _descendants(mark: str) -> list[int]:
    """Parents first: a shell that saw its child end would go on to its next command."""
    if sys.platform == "linux" and not _has_children():
        return []
    marked, children = _family(mark)
    found = [*children.pop(os.getpid(), ()), *marked]
    for pid in found:
        found += children.pop(pid, ())
    return list(reversed(dict.fromkeys(reversed(found))))


def _family(mark: str) -> tuple[list[int], dict[int, list[int]]]:
    """The processes that carry the mark, where orphans cannot be adopted, and each process's children."""
    marked: list[int] = []
    children: dict[int, list[int]] = {}
    if sys.platform == "linux":
        for name in filter(str.isdigit, os.listdir("/proc")):
            try:
                with open(f"/proc/{name}/stat", "rb") as file:
                    children.setdefault(int(file.read().rpartition(b")")[2].split()[1]), []).append(int(name))
            except (OSError, IndexError):
                continue
    else:
        import subprocess

        with subprocess.Popen(
            ["/bin/ps", "-axEww", "-o", "pid=,ppid=,command="], stdout=subprocess.PIPE
        ) as ps:
            for row in ps.communicate()[0].splitlines():
                pid, parent = map(int, row.split()[:2])
                children.setdefault(parent, []).extend({pid} - {ps.pid})
                marked += [pid] if mark and f"{_MARK}={mark}".encode() in row else []
    return marked, children


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])), [int(port) for port in sys.argv[2:]])
    os._exit(0)
