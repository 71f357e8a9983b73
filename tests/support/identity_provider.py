"""oidc-provider-mock on loopback. This adds the check of PKCE that it lacks, and ways for it to misbehave."""

import base64
import hashlib
import json
from contextlib import contextmanager
from threading import Thread

import flask
import oidc_provider_mock
from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey
from werkzeug.serving import make_server

from nightlatch.server.page.team.oidc import Client, Provider


class IdentityProvider:
    def __init__(self):
        self.app = oidc_provider_mock.app(require_client_registration=True, require_nonce=True)
        self.app.before_request(self._check_pkce)
        self.app.after_request(self._misbehave)
        self.key = RSAKey.generate_key(2048, auto_kid=True)
        self.reissue = None
        """Makes another ID token of the claims of the real one. `key` is then the one that is published."""
        self.issuer = self._challenge = ""

    @contextmanager
    def running(self):
        server = make_server("127.0.0.1", 0, self.app, threaded=True)
        self.issuer = f"http://localhost:{server.server_port}"  # to a browser, another site than 127.0.0.1
        thread = Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield self
        finally:
            server.shutdown()
            thread.join()
            server.server_close()

    def register(self, redirect_uri, **settings):
        made = self.app.test_client().post("/oauth2/clients", json={"redirect_uris": [redirect_uri]}).json
        client = {"issuer": self.issuer, "id": made["client_id"], "secret": made["client_secret"], **settings}
        return lambda: Provider(Client(redirect_uri=redirect_uri, **client))

    def knows(self, subject, **claims):
        assert self.app.test_client().put(f"/users/{subject}", json=claims).status_code == 204

    def sign(self, claims, key=None, algorithm="RS256"):
        return jwt.encode({"alg": algorithm, "kid": self.key.kid}, claims, key or self.key)

    def _check_pkce(self):
        request = flask.request
        if request.path == "/oauth2/authorize":
            assert request.args["code_challenge_method"] == "S256"
            self._challenge = request.args["code_challenge"]
        elif request.path == "/oauth2/token":
            digest = hashlib.sha256(request.form["code_verifier"].encode()).digest()
            if base64.urlsafe_b64encode(digest).decode().rstrip("=") != self._challenge:
                return {"error": "invalid_grant"}, 400
        return None

    def _misbehave(self, response):
        if self.reissue and flask.request.path == "/jwks":
            return flask.jsonify(KeySet([self.key]).as_dict())
        if self.reissue and flask.request.path == "/oauth2/token":
            claims = json.loads(base64.urlsafe_b64decode(response.json["id_token"].split(".")[1] + "=="))
            return flask.jsonify({**response.json, "id_token": self.reissue(claims)})
        return response
