"""Signing in through a real provider. The way there and the way back go through different servers."""

import base64
import json
import time
from urllib.parse import urlsplit

import pytest
from joserfc.jwk import OctKey, RSAKey
from support.team_page import PUBLIC

from nightlatch.server.page.team.entrance import CALLBACK


@pytest.fixture
def servers(team, provider):
    with team.served(provider=provider.register(PUBLIC + CALLBACK)):
        yield team


def set_out(visitor, path=""):
    """To the provider's form."""
    return visitor.open(next(link for link in visitor.go(path).links if "/sign-in/oidc" in link))


def sign_in(visitor, subject="dba", path=""):
    return visitor.open(set_out(visitor, path).url, {"sub": subject})


def sessions(team):
    return [(e.body["by"], e.body["source"]) for e in team.night.gate.ledger.events(kind="session.opened")]


def test_a_verified_address_signs_its_member_in_and_leads_to_the_card(servers, provider):
    push, visitor = servers.night.hold("git push origin main"), servers.stranger()
    page = sign_in(visitor, path=f"requests/{push}")
    assert (page.url, "Signed in as dba" in page.text) == (f"{PUBLIC}/requests/{push}", True)
    assert sessions(servers) == [("dba", provider.issuer)]
    assert [cookie.name for cookie in visitor.jar if "nightlatch" in cookie.name] == [
        "__Host-nightlatch-session"
    ]


def test_a_session_outlives_a_new_role_but_not_its_member_or_their_address(servers):
    visitor = servers.stranger()
    sign_in(visitor)
    servers.as_owner("team", "set", "dba", "--role", "release")
    assert visitor.go().status == 200
    servers.as_owner("team", "remove", "dba")
    servers.as_owner("team", "add", "dba", "--email", "kb@example.com")
    assert visitor.go().status == 403
    assert sign_in(visitor).status == 200
    servers.as_owner("team", "set", "dba", "--email", "other@example.com")
    assert visitor.go().status == 403


def test_anyone_else_is_told_why_not(servers, provider):
    for claims, words in (
        (
            {"email": "other@example.com", "email_verified": True},
            "No member has the address other@example.com",
        ),
        ({"email": "\N{KELVIN SIGN}b@example.com", "email_verified": True}, "No member has"),
        ({"email": "kb@example.com", "email_verified": False}, "no verified email"),
        ({"email": "kb@example.com", "email_verified": "false"}, "no verified email"),
        ({"email": "kb@example.com"}, "no verified email"),
        ({"email": "", "email_verified": True}, "no verified email"),
    ):
        provider.knows("other", **claims)
        page = sign_in(servers.stranger(), "other")
        assert (page.status, words in page.text) == (403, True), claims
    visitor = servers.stranger()
    assert "(access_denied)" in visitor.open(set_out(visitor).url, {"action": "deny"}).text
    assert sessions(servers) == []


def test_a_bad_id_token_signs_nobody_in(servers, provider):
    def changed(**changes):
        return lambda claims: provider.sign({k: v for k, v in (claims | changes).items() if v is not None})

    def unsigned(claims):
        parts = ({"alg": "none", "kid": provider.key.kid}, claims)
        return "".join(
            f"{base64.urlsafe_b64encode(json.dumps(p).encode()).decode().strip('=')}." for p in parts
        )

    for fault, reissue in {
        "issuer": changed(iss="http://localhost:1"),
        "audience": changed(aud="another-client"),
        "party": changed(azp="another-client"),
        "expired": changed(exp=int(time.time()) - 120),
        "everlasting": changed(exp=None),
        "nonce": changed(nonce="another"),
        "no nonce": changed(nonce=None),
        "key": lambda claims: provider.sign(claims, RSAKey.generate_key(2048)),
        "shared key": lambda claims: provider.sign(claims, OctKey.import_key(provider.key.kid), "HS256"),
        "unsigned": unsigned,
        "garbage": lambda claims: "a.b.c",
        "missing": lambda claims: None,
    }.items():
        provider.reissue = reissue
        page = sign_in(servers.stranger())
        assert (page.status, "ID token is not valid" in page.text) == (403, True), fault
    provider.reissue = changed(sub="other", email=None)
    assert "described someone other" in sign_in(servers.stranger()).text
    assert sessions(servers) == []
    for reissue in (changed(), changed(email=None, email_verified=None)):  # the second asks userinfo
        provider.reissue = reissue
        assert "Signed in as dba" in sign_in(servers.stranger()).text


def test_only_the_browser_that_set_out_comes_back_and_only_once(servers):
    first, second = servers.stranger(), servers.stranger()
    set_out(second)
    form = set_out(first)
    attempt = next(cookie for cookie in first.jar if "nightlatch" in cookie.name)
    for other in (servers.stranger(), second):
        back = other.open(form.url, {"sub": "dba"})
        assert "began elsewhere" in back.text
    assert first.open(back.url).status == 200
    first.jar.set_cookie(attempt)
    assert "declined: invalid_grant" in first.open(back.url).text
    assert len(sessions(servers)) == 1


def test_a_wrong_setting_is_named_and_tokens_still_work(team, provider):
    for settings, words in (
        ({"secret": "wrong"}, "declined: invalid_client"),
        ({"issuer": f"{provider.issuer}/nowhere"}, "no usable answer (status 404)"),
        ({"issuer": f"https://127.0.0.1:{urlsplit(provider.issuer).port}"}, "cannot be reached"),
    ):
        with team.served([team.night.gate], provider.register(PUBLIC + CALLBACK, **settings)):
            page = sign_in(team.stranger()) if "secret" in settings else set_out(team.stranger())
            assert words in page.text
            assert page.press("Sign in", token=team.tokens["dba"]).status == 200
