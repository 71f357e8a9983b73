"""Schemathesis against the server's own OpenAPI document."""

import subprocess
import sys
from pathlib import Path

from fastapi.routing import APIRoute

from nightlatch.server.api import asking, deciding, errands, monitoring
from nightlatch.server.api.porter import PUBLIC

CHECKS = "not_a_server_error,ignored_auth,status_code_conformance,response_schema_conformance"


def test_schemathesis_finds_no_server_error_and_no_open_route(office, server, api, scratch):
    held = api("lead").verdict("send_mail")["id"]
    (scratch / "schemathesis.toml").write_text(f'[parameters]\n"path.id" = "{held}"\n')
    done = subprocess.run(
        [
            *(Path(sys.executable).with_name("schemathesis"), "run", f"{server}/openapi.json"),
            *("--header", f"Authorization: Bearer {office.tokens['lead']}", "--checks", CHECKS),
            *("--phases", "examples,fuzzing", "--max-examples", "15", "--seed", "1", "--no-color"),
        ],
        cwd=scratch,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(office.events("call")) > 1
    assert office.cli("", "verify").code == 0


def test_every_route_but_health_wants_a_token(api):
    routes = [route for module in (asking, deciding, errands, monitoring) for route in module.router.routes]
    assert all(isinstance(route, APIRoute) for route in routes)
    for token in ("", "nlt_unknown"):
        answered = {
            route.path
            for route in routes
            if api(token).request(*route.methods, route.path.format(id="a" * 10)).status_code != 401
        }
        assert answered == {"/healthz"} < set(PUBLIC)
