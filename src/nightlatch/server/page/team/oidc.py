"""Asks an OpenID Connect provider who someone is: the authorization code flow, with PKCE."""

import base64
import hashlib
import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote_plus

import httpx

from nightlatch.extras import how_to_add
from nightlatch.model.errors import NightlatchError, Refusal
from nightlatch.server.page.team.address import is_loopback

try:
    from joserfc import jwt
    from joserfc.errors import JoseError
    from joserfc.jwk import KeySet
    from joserfc.jws import JWSRegistry
except ImportError as error:
    raise NightlatchError(f"Signing in through OIDC needs more packages. {how_to_add('oidc')}") from error

_ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)] + ["EdDSA"]
"""Public-key ones alone."""
_PATIENCE_SECONDS = 10
_CLOCK_SKEW_SECONDS = 60
_DISCOVERY_KEPT_SECONDS = 600

Json = dict[str, Any]


@dataclass(frozen=True, repr=False)
class Client:
    """As the provider has it registered."""

    issuer: str
    id: str
    secret: str
    redirect_uri: str


class Provider:
    """A `Refusal` is about one sign-in. Any other error is about the provider or the settings."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.issuer = client.issuer
        self.name = _address(client.issuer).host
        self._discovered: tuple[float, Json] = (0, {})

    def authorization_url(self, state: str, nonce: str, verifier: str) -> str:
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=")
        query = {
            "response_type": "code",
            "scope": "openid email",
            "client_id": self._client.id,
            "redirect_uri": self._client.redirect_uri,
            "state": state,
            "nonce": nonce,
            "code_challenge": challenge.decode(),
            "code_challenge_method": "S256",
        }
        return str(self._endpoint("authorization_endpoint").copy_merge_params(query))

    def email(self, code: str, nonce: str, verifier: str) -> tuple[str, bool]:
        """The address of whoever the code was given to, and whether the provider has verified it."""
        tokens = self._redeem(code, verifier)
        claims = self._read(str(tokens.get("id_token", "")), nonce)
        if not {"email", "email_verified"} <= claims.keys() and "userinfo_endpoint" in self._settings():
            bearer = {"Authorization": f"Bearer {tokens.get('access_token')}"}
            subject, claims = claims["sub"], _fetch(self._endpoint("userinfo_endpoint"), headers=bearer)
            if claims.get("sub") != subject:
                raise Refusal("The provider described someone other than the person who signed in.")
        verified = claims.get("email_verified")
        return str(claims.get("email") or ""), verified is True or verified == "true"

    def _redeem(self, code: str, verifier: str) -> Json:
        client, endpoint = self._client, self._endpoint("token_endpoint")
        form = {
            "grant_type": "authorization_code",
            "code": code,
            "redirect_uri": client.redirect_uri,
            "code_verifier": verifier,
        }
        methods = self._settings().get("token_endpoint_auth_methods_supported") or ["client_secret_basic"]
        if client.secret and "client_secret_basic" in methods:
            return _fetch(endpoint, data=form, auth=(quote_plus(client.id), quote_plus(client.secret)))
        secret = {"client_secret": client.secret} if client.secret else {}
        return _fetch(endpoint, data={**form, "client_id": client.id, **secret})

    def _read(self, id_token: str, nonce: str) -> Json:
        published: Any = _fetch(self._endpoint("jwks_uri"))  # each time, since keys are rotated
        expected = jwt.JWTClaimsRegistry(
            leeway=_CLOCK_SKEW_SECONDS,
            iss={"essential": True, "value": self._settings()["issuer"]},
            aud={"essential": True, "value": self._client.id},
            azp={"value": self._client.id},
            nonce={"essential": True, "value": nonce},
            sub={"essential": True},
            exp={"essential": True},
        )
        try:
            registry = JWSRegistry(algorithms=_ALGORITHMS, strict_check_header=False)
            claims = jwt.decode(id_token, KeySet.import_key_set(published), registry=registry).claims
            expected.validate(claims)
        except (JoseError, KeyError, TypeError, ValueError) as error:
            raise Refusal(f"The provider's ID token is not valid ({str(error).strip(': ')}).") from error
        return claims

    def _endpoint(self, name: str) -> httpx.URL:
        if name not in self._settings():
            raise NightlatchError(f"The provider at {self.name} names no {name}.")
        return _address(str(self._settings()[name]))

    def _settings(self) -> Json:
        until, settings = self._discovered
        if time.time() >= until:
            issuer = self.issuer.rstrip("/")
            settings = _fetch(_address(f"{issuer}/.well-known/openid-configuration"))
            if settings.get("issuer") not in (issuer, f"{issuer}/"):
                raise NightlatchError(f"The provider at {issuer} calls itself {settings.get('issuer')}.")
            self._discovered = (time.time() + _DISCOVERY_KEPT_SECONDS, settings)
        return settings


def _address(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    if not (url.host and (url.scheme == "https" or (url.scheme == "http" and is_loopback(url.host)))):
        raise NightlatchError(f"An OIDC provider's address has to begin with https://, and {text} does not.")
    return url


def _fetch(url: httpx.URL, **request: Any) -> Json:
    try:
        method = "POST" if "data" in request else "GET"
        response = httpx.request(method, url, timeout=_PATIENCE_SECONDS, **request)
    except (httpx.HTTPError, UnicodeError) as error:
        raise NightlatchError(f"The provider at {url.host} cannot be reached: {error}") from error
    try:
        answer = response.json()
    except ValueError:
        answer = None
    if isinstance(answer, dict) and response.is_client_error and "error" in answer:
        raise Refusal(f"The provider at {url.host} declined: {str(answer['error'])[:100]}.")
    if not (isinstance(answer, dict) and response.is_success):
        raise NightlatchError(f"{url} gave no usable answer (status {response.status_code}).")
    return answer
