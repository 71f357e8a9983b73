"""What an HTTP request would do, judged by its method, address and body."""

import ipaddress
import json
import re
import socket
from urllib.parse import parse_qs, unquote, urlsplit

from nightlatch.effects.inspection import UNKNOWN, Inspector
from nightlatch.model.effects import Kind, Level, Undo

RULES = frozenset({"http.read", "http.write", "http.local", "http.metadata"})

_READ_METHODS = frozenset({"GET", "HEAD", "OPTIONS", "PROPFIND"})
_DEFAULT_PORTS = {"http": 80, "https": 443}
_METADATA_HOSTS = frozenset(
    {"metadata", "metadata.google.internal", "metadata.goog", "instance-data", "100.100.100.200"}
)
_SEARCH_PATH = re.compile(r"/_(?:search|msearch|count|mget)/?$")
_GRAPHQL_TEXT = re.compile(r'"""(?:\\"""|.)*?(?:"""|\Z)|"(?:\\.|[^"\\])*"?|#[^\n\r]*', re.DOTALL)
_GRAPHQL_TOKEN = re.compile(r"[{}()]|\w+|\0")


def inspect_request(method: str, url: str, body: str | None, inspector: Inspector) -> None:
    """Reports one request. Any of the strings may hold UNKNOWN."""
    method = method.upper()
    host, port, path, query = _split(url)
    shown = host.replace(UNKNOWN, "?") or "an unknown address"
    target = url.replace(UNKNOWN, "?")
    if _is_metadata(host):
        summary = "asks the cloud's metadata service, which hands out credentials"
        inspector.emit(Kind.FETCH, Level.L3, "http.metadata", summary, Undo.IMPOSSIBLE, target=target)
    elif _only_reads(method, path, query, body or ""):
        kind = Kind.READ if _is_own(host, port, inspector) else Kind.FETCH
        inspector.emit(kind, Level.L0, "http.read", f"reads from {shown}", Undo.NOT_NEEDED, target=target)
    elif _is_own(host, port, inspector):
        summary = f"changes a disposable service on {shown}:{port}"
        inspector.emit(Kind.RUN, Level.L1, "http.local", summary, Undo.RESTORE_POINT)
    else:
        verb = method if method.isalpha() else "HTTP"
        summary = f"sends a request ({verb}) that can change something on {shown}"
        inspector.emit(Kind.SEND, Level.L3, "http.write", summary, Undo.IMPOSSIBLE, target=target)


def is_graphql_query(document: str) -> bool:
    """Whether every operation in a GraphQL document is a query."""
    depth, operations, at_start = 0, 0, True
    for token in _GRAPHQL_TOKEN.findall(_GRAPHQL_TEXT.sub(" ", document)):
        if at_start and token not in ("query", "fragment", "{"):
            return False
        at_start = False
        if token in ("{", "("):
            depth += 1
        elif token in ("}", ")"):
            depth -= 1
            at_start = depth == 0 and token == "}"
            operations += at_start
    return operations > 0 and at_start


def _split(url: str) -> tuple[str, int | None, str, str]:
    try:
        parts = urlsplit(url if re.match(r"\w+://", url) else f"http://{url}")
        port = parts.port or _DEFAULT_PORTS.get(parts.scheme)
        return unquote(parts.hostname or "").rstrip("."), port, parts.path, parts.query
    except ValueError:
        return "", None, "", ""


def _only_reads(method: str, path: str, query: str, body: str) -> bool:
    parameters = parse_qs(query)
    if "_method" in parameters or any(q.lstrip().startswith("mutation") for q in parameters.get("query", ())):
        return False
    if method != "POST":
        return method in _READ_METHODS
    if _SEARCH_PATH.search(path):
        return True
    documents = _graphql_documents(body, path)
    return bool(documents) and all(map(is_graphql_query, documents))


def _graphql_documents(body: str, path: str) -> list[str]:
    """Empty unless the whole body is GraphQL."""
    try:
        parsed = json.loads(body, strict=False)
    except (ValueError, RecursionError):
        return [body] if "graphql" in path.lower() else []
    documents = []
    for request in parsed if isinstance(parsed, list) else [parsed]:
        if not isinstance(request, dict) or request.keys() - {"query", "variables", "operationName"}:
            return []
        documents.append(str(request.get("query")))
    return documents


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """Clients also take an IPv4 address as one number, in hex, or with parts left out."""
    try:
        if ":" not in host:
            return ipaddress.IPv4Address(socket.inet_aton(host))
        address = ipaddress.IPv6Address(host)
    except (OSError, ValueError):
        return None
    return address.ipv4_mapped or address


def _is_metadata(host: str) -> bool:
    address = str(_address(host) or "")
    return bool({host, address} & _METADATA_HOSTS) or address.startswith(("169.254.", "fd00:ec2:"))


def _is_loopback(host: str) -> bool:
    address = _address(host)
    return host == "localhost" or (address is not None and (address.is_loopback or address.is_unspecified))


def _is_own(host: str, port: int | None, inspector: Inspector) -> bool:
    """A declaration in the policy outranks who started the service."""
    if port is None:
        return False
    loopback = _is_loopback(host)
    kinds = set()
    for service in inspector.scene.databases:
        other_host, other_port, _, _ = _split(service.url)
        if other_port == port and (other_host == host or (loopback and _is_loopback(other_host))):
            kinds.add(service.kind)
    if "production" in kinds:
        return False
    return "disposable" in kinds or (loopback and inspector.is_own_port(port))
