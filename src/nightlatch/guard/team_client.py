"""HTTP to a team's server. Whatever is not a clear answer is an error, and so a refusal."""

import ipaddress
import json
import time
from typing import Any

import httpx

from nightlatch.guard.run_socket import encode
from nightlatch.ledger.connection import Connection
from nightlatch.model.errors import NightlatchError, NotFound, Refusal, Unavailable

_PAUSES = (0.2, 0.6, 2)
"""Between tries. A load balancer needs a moment to notice that a server has gone."""
_WORTH_RETRYING = (429, 502, 503, 504)
_TIMEOUT = httpx.Timeout(15, connect=3)


class PolicyChanged(Refusal):
    """The call was analysed under a policy that is no longer in force."""


def server_address(text: str, *, insecure: bool = False) -> str:
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query:
        raise NightlatchError("Give the server's address alone, such as https://nightlatch.example.com.")
    if url.scheme == "http" and not (insecure or _is_loopback(url.host)):
        raise NightlatchError(
            "Over http the token and every call could be read. Use https, or add --insecure."
        )
    return str(url).rstrip("/")


class TeamClient:
    def __init__(self, connection: Connection) -> None:
        if not (connection.token.isascii() and connection.token.isidentifier()):
            raise NightlatchError("That is not a token. One looks like nlt_….")
        self._server = connection.server
        self._http = httpx.Client(
            base_url=f"{connection.server}/v1/",
            headers={"Authorization": f"Bearer {connection.token}", "Content-Type": "application/json"},
            timeout=_TIMEOUT,
            trust_env=not _is_loopback(httpx.URL(connection.server).host),
        )

    def get(self, path: str, **query: str | bool) -> Any:
        return self._send(self._http.build_request("GET", path, params=query))

    def post(self, path: str, body: object, key: str = "") -> Any:
        """It may be sent more than once, so the route has to be idempotent, by `key` or by nature."""
        headers = {"Idempotency-Key": key} if key else {}
        return self._send(self._http.build_request("POST", path, content=encode(body), headers=headers))

    def _send(self, request: httpx.Request) -> Any:
        pauses = iter(_PAUSES)
        while True:
            try:
                return self._read(self._http.send(request))
            except (httpx.HTTPError, Unavailable) as error:
                if (pause := next(pauses, None)) is None:
                    cause = str(error) or type(error).__name__
                    raise Unavailable(
                        f"The team's server at {self._server} cannot be reached: {cause}"
                    ) from error
                time.sleep(pause)

    def _read(self, response: httpx.Response) -> Any:
        status = response.status_code
        try:
            body = json.loads(response.content) if status != 204 else None
        except ValueError:
            body = {"error": f"it answered {status}, and not as Nightlatch does"}
        else:
            if response.is_success:
                return body
        said = str(body.get("error", status) if isinstance(body, dict) else status)
        if status in _WORTH_RETRYING:
            raise Unavailable(said)
        if status == 401:
            raise NightlatchError(
                f"The team's server at {self._server} does not accept the token: it is unknown there, "
                "revoked or expired. A person can `nightlatch connect` with a new one."
            )
        kind = {404: NotFound, 409: Refusal, 412: PolicyChanged}.get(status, NightlatchError)
        raise kind(f"The team's server at {self._server} says: {said}")


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
