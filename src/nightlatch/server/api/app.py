"""Puts the API together."""

from dataclasses import dataclass

from fastapi import FastAPI

from nightlatch.guard.gate import Gate

PATHS = ("/v1/", "/healthz", "/metrics", "/openapi.json")
"""How the paths that it answers begin."""


@dataclass(frozen=True)
class Limits:
    rate: int = 6000
    """Requests a minute, for each token on each server."""
    body_bytes: int = 8 * 2**20


def build_api(gate: Gate, limits: Limits) -> FastAPI:
    return FastAPI()
