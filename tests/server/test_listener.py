"""The thin client against a listener that stands where a run's would."""

import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pytest

from nightlatch.hosts import client, listener
from nightlatch.hosts.claude_code import HOST
from nightlatch.hosts.listener import Listener
from nightlatch.hosts.settings import hook_command


@pytest.fixture(autouse=True)
def quick_beats(monkeypatch):
    monkeypatch.setattr(listener, "BEAT_SECONDS", 0.02)


@contextmanager
def serving(path, respond):
    stop = threading.Event()
    thread = threading.Thread(target=Listener(path, respond).serve, args=(lambda: not stop.is_set(),))
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def run_hook(scratch, path, payload=b"{}", **env):
    command = hook_command(HOST.name, scratch / "ws", scratch / "state")
    env = {**os.environ, "NIGHTLATCH_SOCKET": str(path), **env}
    return subprocess.run(command, shell=True, input=payload, env=env, capture_output=True, check=True).stdout


@pytest.mark.parametrize("folder", ["short", "long" * 40])
def test_a_request_arrives_whole(scratch, folder):
    path, requests = scratch / folder / "run.sock", []
    path.parent.mkdir()
    payload = b"\0\0\0=." * 200_000
    with serving(path, lambda request: requests.append(request) or "answer"):
        assert run_hook(scratch, path, payload, ODD="a=b\n\udcff", EMPTY="") == b"answer"
    (request,) = requests
    assert (request.host, request.workspace, request.payload) == (HOST.name, str(scratch / "ws"), payload)
    assert (request.env["ODD"], request.env["EMPTY"]) == ("a=b\n\udcff", "")
    assert not path.exists()


def test_a_missing_run_socket_is_a_refusal_and_starts_no_daemon(scratch):
    assert "no daemon answers" in HOST.refusal_in(run_hook(scratch, scratch / "gone.sock"))
    assert not (scratch / "state").exists()


def test_slow_work_is_not_taken_for_a_hang_and_holds_up_nobody(scratch, monkeypatch):
    monkeypatch.setattr(client, "SILENCE_SECONDS", 1)
    address, started, answers = str(scratch / "s"), threading.Event(), []

    def respond(request):
        if request.payload == b"slow":
            started.set()
            time.sleep(1.5)
        return request.payload.decode()

    def ask(payload):
        answers.append(client.exchange(address, client.frame(HOST.name, "", payload)))

    with serving(scratch / "s", respond):
        slow = threading.Thread(target=ask, args=(b"slow",))
        slow.start()
        started.wait()
        ask(b"quick")
    slow.join()
    assert answers == [b"quick", b"slow"]


def test_the_hook_has_a_deadline_of_its_own(scratch):
    program = (
        "from nightlatch.hosts import client; client.DEADLINE_SECONDS = 1; client.main('claude-code', '', '')"
    )
    env = {**os.environ, "NIGHTLATCH_SOCKET": str(scratch / "s")}
    release = threading.Event()
    with serving(scratch / "s", lambda request: str(release.wait())):
        done = subprocess.run([sys.executable, "-c", program], input=b"{}", env=env, capture_output=True)
        release.set()
    assert "still at work" in HOST.refusal_in(done.stdout)


def test_abandoned_and_foreign_requests_are_not_acted_on(scratch):
    requests = []
    waiting = Listener(scratch / "s", lambda request: requests.append(request) or "")
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(str(scratch / "s"))
        link.sendall(client.frame(HOST.name, "", b"abandoned"))
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(str(scratch / "s"))
        link.sendall(b"approve 1")
        link.shutdown(socket.SHUT_WR)
        waiting.serve(iter([True, True, False]).__next__)
        assert link.recv(1) == b""
    assert requests == []
