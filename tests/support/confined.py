"""Loopback servers and scripted agents for the tests of confinement."""

import os
import sys
import textwrap
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
from support.programs import missing, need

from nightlatch.sandbox import probe

NOBODY = 65534


def need_sandbox():
    if not probe().works:
        missing(probe().obstacle)


@contextmanager
def web_server(handler=BaseHTTPRequestHandler):
    """Yields its port, and the (method, path, headers, body) of each request that it got."""
    heard = []

    class Handler(handler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            heard.append((self.command, self.path, dict(self.headers), body))
            self.send_response(200)
            self.send_header("Content-Length", "5")
            self.end_headers()
            self.wfile.write(b"hello")

        do_GET = do_POST = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_port, heard
        finally:
            server.shutdown()


def script(folder, text, name="agent.py"):
    """Writes a Python program, and returns the command that runs it."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(textwrap.dedent(text))
    return [sys.executable, str(folder / name)]


def processes_named(word):
    return [p.pid for p in psutil.process_iter(["cmdline"]) if word in (p.info["cmdline"] or ())]


def eventually(condition, seconds=15):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def as_user(user, top):
    """The start of a command line that runs the rest as "root" or as an "ordinary" user, who owns `top`."""
    if (user == "root") == (os.geteuid() == 0):
        return []
    if user == "root":
        return [need("unshare"), "--map-root-user"]
    for path in (top, *top.rglob("*")):
        os.lchown(path, NOBODY, NOBODY)
    mounts = []
    for needed in sorted({Path(sys.base_prefix), Path(sys.prefix), Path(__file__).parents[2]}):
        closed = [folder for folder in needed.parents if not folder.stat().st_mode & 0o001]
        if closed:  # such as an interpreter in root's home
            mounts += [] if closed[-1] in mounts else ["--tmpfs", closed[-1]]
            ways = [word for folder in reversed(needed.parents) for word in ("--dir", folder)]
            mounts += [*ways, "--ro-bind", needed, needed]
    switch = [need("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    return [need("bwrap"), "--dev-bind", "/", "/", *mounts, *switch]
