"""Thin adapters between agent programs and the guard. They translate, and decide nothing."""

from importlib import import_module
from typing import cast

from nightlatch.hosts.host import Host
from nightlatch.model.errors import NightlatchError

__all__ = ["HOSTS", "Host", "load_host"]

HOSTS = {
    "claude-code": "nightlatch.hosts.claude_code",
    "codex": "nightlatch.hosts.codex",
    "gemini": "nightlatch.hosts.gemini",
    "cursor": "nightlatch.hosts.cursor",
}


def load_host(name: str) -> Host:
    if name not in HOSTS:
        raise NightlatchError(f"Nightlatch has no adapter for {name!r}. It supports: {', '.join(HOSTS)}.")
    return cast(Host, import_module(HOSTS[name]).HOST)
