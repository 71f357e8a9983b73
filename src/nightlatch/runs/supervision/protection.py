"""Whether a run is confined, and what its agent may then reach."""

import ipaddress
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

from nightlatch.guard.gate import Gate
from nightlatch.hosts.presets import Needs
from nightlatch.model.errors import NightlatchError
from nightlatch.policy.schema import Policy
from nightlatch.runs.supervision.jobs import Job
from nightlatch.sandbox import Confinement, Network, confine_to, probe

_UNCONFINED = (
    "This run is guarded but not confined: hooks stop an agent's mistakes, and not one that goes around them."
)


@dataclass(frozen=True, slots=True)
class Protection:
    confined: bool
    notice: str = ""
    """What the person has to be told before the run starts."""


def choose_protection(policy: Policy, asked: bool | None) -> Protection:
    """Confined where the machine can. Raises NightlatchError where it has to be and cannot."""
    required = policy.confinement.required
    if asked is False:
        if required:
            raise NightlatchError("The policy requires confinement, so --no-confine is not allowed.")
        return Protection(False, f"{_UNCONFINED} Leave out --no-confine to confine it.")
    ability = probe()
    if ability.works:
        return Protection(True)
    if asked or required:
        who = "--confine asks for" if asked else "The policy requires"
        raise NightlatchError(f"{who} confinement, so the run did not start. {ability.obstacle}")
    return Protection(False, f"{_UNCONFINED} {ability.obstacle}")


def confinement_for(gate: Gate, job: Job, needs: Needs, socket_folder: Path) -> Confinement:
    terms = gate.policies.in_force().policy.confinement
    shown = (socket_folder, *needs.readable)
    plain = confine_to(job.folder, terms, gate.ledger.chain.state, hidden=job.hidden, read_only=shown)
    return replace(
        plain,
        writable=(*plain.writable, *needs.writable),
        private=needs.private,
        network=_reaching(plain.network, needs.urls),
        passed_env=(*plain.passed_env, *needs.env),
    )


def _reaching(network: Network, urls: Sequence[str]) -> Network:
    for url in map(urlsplit, urls):
        with suppress(ValueError):  # the program itself will say what is wrong with its URL
            host, port = url.hostname or "", url.port or (443 if url.scheme == "https" else 80)
            if _is_loopback(host):
                network = replace(network, ports=(*network.ports, port))
            elif host:
                entry = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
                network = replace(network, hosts=(*network.hosts, entry))
    return network


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
