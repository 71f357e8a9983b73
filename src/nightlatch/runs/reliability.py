"""How likely a chain of phases is to get through, and where a checkpoint would help most.

Steps are taken to fail independently, and a gate to notice every failure. A checkpoint closes a stretch of
steps, which can then be tried again without repeating what came before it.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import prod

from nightlatch.model.errors import NightlatchError

MAX_STEPS = 10_000
MAX_RETRIES = 1_000


@dataclass(frozen=True, slots=True)
class Attempt:
    """One verdict of a gate. An infrastructure error is not an attempt."""

    phase: str
    passed: bool


@dataclass(frozen=True, slots=True)
class PhaseRate:
    phase: str
    attempts: int
    passes: int
    rate: float
    gain: float
    """What a checkpoint with one retry around this phase alone would add to the chain's rate."""


@dataclass(frozen=True, slots=True)
class Reliability:
    phases: tuple[PhaseRate, ...]
    chain: float | None
    """The chance that every phase passes at its first attempt. None when nothing was recorded."""
    best_checkpoint: str | None
    """The phase where a checkpoint gains most, if it gains anywhere."""


@dataclass(frozen=True, slots=True)
class WhatIf:
    unchecked: float
    checkpointed: float


def measure(attempts: Iterable[Attempt]) -> Reliability:
    """The rates of one workflow's phases, in the order in which they first appear."""
    recorded = list(attempts)
    tried = Counter(attempt.phase for attempt in recorded)
    passed = Counter(attempt.phase for attempt in recorded if attempt.passed)
    rates = {phase: passed[phase] / count for phase, count in tried.items()}
    chain = prod(rates.values())
    # One retry turns a phase's rate p into p * (2 - p), so the chain grows by the factor 2 - p.
    phases = tuple(PhaseRate(p, tried[p], passed[p], rate, chain * (1 - rate)) for p, rate in rates.items())
    weakest = min(phases, key=lambda phase: phase.rate, default=None)
    best = weakest.phase if weakest and weakest.rate < 1 else None
    return Reliability(phases, chain if phases else None, best)


def chain_rate(rates: Sequence[float], checkpoints: Collection[int] = (), retries: int = 1) -> float:
    """`checkpoints` count the steps before each one. Steps after the last checkpoint get no retry."""
    edges = [0, *sorted(checkpoints)]
    stretches = (prod(rates[start:end]) for start, end in pairwise(edges))
    return prod(1 - (1 - rate) ** (retries + 1) for rate in stretches) * prod(rates[edges[-1] :])


def what_if(steps: int, rate: float, checkpoints: int = 0, retries: int = 1) -> WhatIf:
    """Equal steps, with the checkpoints spread evenly and the last one at the end."""
    if not 1 <= steps <= MAX_STEPS:
        raise NightlatchError(f"The number of steps must be from 1 to {MAX_STEPS:,}.")
    if not 0 <= rate <= 1:
        raise NightlatchError("A step's pass rate must be from 0 to 1, such as 0.95.")
    if not 0 <= checkpoints <= steps:
        raise NightlatchError(f"The number of checkpoints must be from 0 to {steps}, one for each step.")
    if not 0 <= retries <= MAX_RETRIES:
        raise NightlatchError(f"The number of retries must be from 0 to {MAX_RETRIES:,}.")
    places = [steps * (index + 1) // checkpoints for index in range(checkpoints)]
    return WhatIf(rate**steps, chain_rate([rate] * steps, places, retries))
