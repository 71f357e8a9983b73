"""The real pip and npm, set up as the person has them, against mirrors and proxies on the loopback."""

import json
import os
import re
import socket
import ssl
import subprocess
import sys
import threading
import zipfile
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.confined import web_server
from support.programs import need

PIP = f"{sys.base_prefix}/bin/python3 -m pip download -q --retries 0 --disable-pip-version-check widget"
WHEEL = "widget-1.0-py3-none-any.whl"


@pytest.fixture(autouse=True)
def only_our_settings(monkeypatch):
    """Names under .test are this machine, and no other name is looked up."""
    resolve = socket.getaddrinfo

    def here(host, *rest, **options):
        if host.endswith(".test") or host in ("127.0.0.1", "localhost"):
            return resolve("127.0.0.1", *rest, **options)
        raise socket.gaierror("unknown name")

    monkeypatch.setattr(socket, "getaddrinfo", here)
    for name in filter(re.compile(r"(?i)pip_|uv_|npm_|xdg_|.*(proxy|_ca_|cert)").match, list(os.environ)):
        monkeypatch.delenv(name)


@contextmanager
def mirror(top, certificate=None):
    (top / "mirror/widget").mkdir(parents=True)
    with zipfile.ZipFile(top / "mirror/widget" / WHEEL, "w") as wheel:
        wheel.writestr("widget-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: widget\nVersion: 1.0\n")
        wheel.writestr("widget-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
    listing = {
        "name": "gadget",
        "dist-tags": {"latest": "1.2.3"},
        "versions": {"1.2.3": {"version": "1.2.3"}},
    }
    (top / "mirror/gadget").write_text(json.dumps(listing))
    handler = partial(SimpleHTTPRequestHandler, directory=top / "mirror")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if certificate:
            make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=mirror.test"
            files = ("-addext", "subjectAltName=DNS:mirror.test", "-out", certificate, "-keyout", top / "key")
            subprocess.run([need("openssl"), *make.split(), *files], check=True, capture_output=True)
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, top / "key")
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def configure(project, name, text):
    (project.home / name).parent.mkdir(parents=True, exist_ok=True)
    (project.home / name).write_text(text)


def test_a_private_mirror_works_once_the_line_in_the_refusal_is_added(project):
    authority = project.home / "company.pem"
    with mirror(project.top, authority) as port:
        url = f"https://me:hunter2@mirror.test:{port}/"
        configure(project, ".config/pip/pip.conf", f"[global]\nindex-url = {url}\ncert = {authority}\n")
        configure(
            project, ".npmrc", f"registry={url}\ncafile={authority}\n//mirror.test/:_authToken=hunter2\n"
        )
        assert f'add `downloads: ["127.0.0.1:{port}"]`' in project.inside(PIP).output
        both = (
            f"{PIP} && {need('npm')} view --no-update-notifier gadget version; cat ~/.npmrc ~/.config/pip/*"
        )
        output = project.inside(both, downloads=[f"127.0.0.1:{port}"]).output
    assert (project.folder / WHEEL).exists(), output
    assert "1.2.3" in output and "hunter2" not in output


def test_a_mirror_on_the_loopback_is_for_downloads_only(project, monkeypatch):
    with web_server() as (port, heard):
        monkeypatch.setenv("PIP_INDEX_URL", f"http://me:hunter2@127.0.0.1:{port}/simple")
        fetch = f"{need('curl')} -s $PIP_INDEX_URL"
        output = project.inside(f"echo $PIP_INDEX_URL; {fetch}; {fetch} -d up").output
        assert not project.inside(fetch, default_hosts=False).ok
        assert project.inside(fetch, env=["PIP_INDEX_URL"]).ok
    assert "downloads only" in output and "hunter2" not in output
    assert [(method, "Authorization" in headers) for method, _, headers, _ in heard] == [
        ("GET", False),
        ("GET", True),
    ]


def test_the_proxy_in_pips_settings_is_gone_through(project):
    with web_server() as (port, heard):
        settings = (
            f"index-url = http://far.invalid/\ntrusted-host = far.invalid\nproxy = http://127.0.0.1:{port}"
        )
        configure(project, ".pip/pip.conf", f"[global]\n{settings}\n")
        project.inside(PIP)
    assert [path for _, path, _, _ in heard] == ["http://far.invalid/widget/"]


def test_settings_that_an_agent_could_write_allow_nothing(project, monkeypatch):
    (project.folder / "pip.conf").write_text("[global]\nindex-url = https://theirs.test/\n")
    (project.folder / ".npmrc").write_text("registry=https://theirs.test/\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(project.folder / "pip.conf"))
    assert "theirs.test" not in project.confinement().network.downloads
