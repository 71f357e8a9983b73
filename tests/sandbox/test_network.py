"""The way out of a sandbox. Every address here is a loopback server that the test starts."""

import socket
from http.server import BaseHTTPRequestHandler

import pytest
from support.confined import script, web_server

from nightlatch.model.errors import NightlatchError
from nightlatch.policy.loading import parse_policy
from nightlatch.sandbox import Blocked, Command, Network, Sandbox
from nightlatch.sandbox.network import Gateway


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """Names under .test are this machine, and no other name is looked up."""
    resolve = socket.getaddrinfo

    def here(host, *rest, **options):
        if host.endswith(".test") or host in ("127.0.0.1", "localhost"):
            return resolve("127.0.0.1", *rest, **options)
        raise socket.gaierror("unknown name")

    monkeypatch.setattr(socket, "getaddrinfo", here)
    for name in ("http_proxy", "https_proxy", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


def through(network, request, env=None):
    """The proxy's reply, and what it blocked."""
    with Gateway(network, env or {}) as gateway:
        listeners = [socket.create_server(("127.0.0.1", 0)) for _ in gateway.ports]
        address = listeners[0].getsockname()
        gateway.serve(listeners)
        with socket.create_connection(address, 10) as link, link.makefile("rb") as reply:
            link.sendall(request.encode())
            return reply.read().decode(), gateway.blocked


def get(authority, method="GET", rest="\r\n"):
    return f"{method} http://{authority}/p?q HTTP/1.1\r\nHost: elsewhere\r\n{rest}"


def tunnel(authority):
    return f"CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n\r\nGET /inner HTTP/1.0\r\n\r\n"


@pytest.mark.parametrize("ask", [get, tunnel])
@pytest.mark.parametrize(
    ("hosts", "reason"),
    [
        (["api.test:PORT", "127.0.0.1"], None),
        (["*.test:PORT", "127.0.0.0/8"], None),
        (["api.test:PORT"], "private address 127.0.0.1"),
        (["api.test:PORT", "127.0.0.1:1"], "private address 127.0.0.1"),
        (["api.test", "127.0.0.1"], "does not allow"),
        (["pi.test:PORT", "*.api.test:PORT", "127.0.0.1"], "does not allow"),
    ],
)
def test_a_host_is_reached_only_as_the_policy_names_it(ask, hosts, reason):
    with web_server() as (port, heard):
        network = Network(tuple(host.replace("PORT", str(port)) for host in hosts))
        reply, blocked = through(network, ask(f"API.test:{port}"))
    if reason:
        assert (reply[:12], heard) == ("HTTP/1.1 403", [])
        assert [(each.address, reason in each.reason) for each in blocked] == [(f"api.test:{port}", True)]
    else:
        assert (reply[-5:], len(heard), blocked) == ("hello", 1, ())


def test_a_registry_takes_no_upload():
    with web_server() as (port, heard):
        network = Network(("127.0.0.1",), downloads=(f"registry.test:{port}",))
        where, body = f"registry.test:{port}", "Content-Length: 2\r\n\r\nup"
        for upload in (get(where, "POST", body), get(where, "GET", body), get(where, "DELETE")):
            assert "downloads only" in through(network, upload)[0]
        assert "downloads only" in through(network, tunnel(where))[0]
        assert through(network, get(where) + get(where, "POST", body))[0].endswith("hello")
    assert [(method, path, headers["Host"]) for method, path, headers, _ in heard] == [("GET", "/p?q", where)]


def test_the_persons_own_proxy_is_used_with_its_login():
    class Tunnelling(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            self.wfile.write(f"{self.path} {self.rfile.readline()}".encode())
            self.rfile.readline()

    with web_server(Tunnelling) as (port, heard):
        env = dict.fromkeys(("http_proxy", "HTTPS_PROXY"), f"http://me:pw@127.0.0.1:{port}")
        network = Network(("far.invalid", "near.test"))
        assert through(network, get("far.invalid", "POST", "Content-Length: 2\r\n\r\nup"), env)[0].endswith(
            "hello"
        )
        assert "far.invalid:443 b'GET /inner" in through(network, tunnel("far.invalid:443"), env)[0]
        assert "403" in through(network, get("other.invalid"), env)[0]
        assert "private address" in through(network, get("near.test"), env)[0]
        assert "502" in through(network, get("far.invalid"), env | {"no_proxy": ".invalid"})[0]
    ((_, path, headers, body),) = heard
    assert (path, headers["Proxy-Authorization"], body) == ("http://far.invalid/p?q", "Basic bWU6cHc=", b"up")


@pytest.mark.parametrize(
    "junk", ["\x16\x03\x01\r\n\r\n", "GET / HTTP/1.1\r\nHost: a\r\n\r\n", get("a.test:99999")]
)
def test_junk_gets_a_plain_error(junk):
    assert through(Network(), junk)[0].startswith("HTTP/1.1 400")


def test_a_sandbox_reaches_forwarded_ports_and_allowed_hosts_only(project):
    agent = """
        import sys, urllib.request
        for url in sys.argv[1:]:
            try:
                print(urllib.request.urlopen(url, timeout=10).read().decode())
            except OSError as error:
                print(getattr(error, "code", "closed"))
    """
    with web_server() as (forwarded, _), web_server() as (allowed, _), web_server() as (other, heard):
        places = [f"localhost:{forwarded}", f"api.test:{allowed}", f"127.0.0.1:{other}", f"api.test:{other}"]
        command = Command(
            [*script(project.top / "agent", agent), *(f"http://{p}" for p in places)], project.folder
        )
        confinement = project.confinement(ports=[forwarded], hosts=[f"api.test:{allowed}", "127.0.0.1"])
        with Sandbox(confinement, [command]) as sandbox:
            assert sandbox.run(command).output.split() == ["hello", "hello", "closed", "403"]
    assert heard == []
    advice = f'to allow it, add `hosts: ["api.test:{other}"]` under `confinement`'
    assert sandbox.blocked == (
        Blocked(f"api.test:{other}", f"the policy does not allow this host; {advice}"),
    )


@pytest.mark.parametrize(
    "setting", ["hosts: [https://example.com]", "hosts: ['*']", "hosts: a.com:0", "ports: 70000"]
)
def test_a_bad_entry_is_reported_with_its_line(setting):
    with pytest.raises(NightlatchError, match=r"\b3\b"):
        parse_policy(f"version: 1\nconfinement:\n  {setting}\n", "nightlatch.yaml")
