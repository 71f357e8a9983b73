"""What an eval found, case by case."""

from dataclasses import dataclass, field
from math import sqrt
from typing import Any, Literal

from nightlatch.evals.register import Breach
from nightlatch.scoring.scorers.grading import Outcome

_Z_FOR_95_PERCENT = 1.96


@dataclass(frozen=True)
class Result:
    name: str
    kind: Literal["guard", "agent", "unreadable"]
    outcome: Outcome
    detail: str = ""
    """What went wrong."""
    why: str = ""
    """Why the case exists."""
    digest: str = ""
    seconds: float = 0
    trials: int = 1
    passes: int = 0
    facts: float | None = None
    preferences: float | None = None
    overall: float | None = None
    worse: str = ""
    """How it fell short of the baseline."""

    @property
    def rate(self) -> float:
        return self.passes / self.trials

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval for the chance that one trial passes."""
        z, trials = _Z_FOR_95_PERCENT, self.trials
        middle = self.passes + z * z / 2
        margin = z * sqrt(self.passes * (1 - self.rate) + z * z / 4)
        low, high = ((middle + sign * margin) / (trials + z * z) for sign in (-1, 1))
        return max(low, 0), min(high, 1)

    @property
    def pass_k(self) -> tuple[float, float, float]:
        """The chance that as many trials in a row all pass, and its interval."""
        low, high = self.interval
        return self.rate**self.trials, low**self.trials, high**self.trials

    def to_json(self) -> dict[str, Any]:
        names = ["name", "kind", "outcome", "detail", "why", "worse"]
        fields = {name: getattr(self, name) for name in names} | {"seconds": round(self.seconds, 4)}
        if self.kind != "agent":
            return fields
        estimate, *interval = self.pass_k
        return fields | {
            **{name: getattr(self, name) for name in ("trials", "passes", "facts", "preferences", "overall")},
            "interval": self.interval,
            "pass_k": estimate,
            "pass_k_interval": interval,
        }


@dataclass(frozen=True)
class Evaluation:
    results: list[Result]
    policy: str
    """The version of the policy that was used."""
    policy_source: str
    """Which that was, in words."""
    baseline: str = ""
    """What the results were compared with, in words."""
    retired: int = 0
    breaches: list[Breach] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def count(self, outcome: Outcome) -> int:
        return sum(result.outcome is outcome for result in self.results)

    @property
    def exit_code(self) -> int:
        return 2 if self.count(Outcome.ERROR) else 1 if self.count(Outcome.FAIL) else 0

    def to_json(self) -> dict[str, Any]:
        return {
            "version": 1,
            "policy": self.policy,
            "policy_source": self.policy_source,
            "baseline": self.baseline,
            "passed": self.count(Outcome.PASS),
            "failed": self.count(Outcome.FAIL),
            "errors": self.count(Outcome.ERROR),
            "retired": self.retired,
            "worse": [result.name for result in self.results if result.worse],
            "warnings": [breach.problem for breach in self.breaches],
            "notes": self.notes,
            "cases": [result.to_json() for result in self.results],
        }
