"""What a decision needs to know beyond the call. Facts are recorded with each verdict, for replay."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from decimal import Decimal
from typing import Any

from nightlatch.model.records import record


@dataclass(frozen=True, slots=True)
class Grant:
    """A person's standing yes to a kind of call. Every field that is given must match."""

    id: str
    tool: str
    """A name or a glob."""
    rule: str = ""
    """The rule that would hold the call, or the built-in rule of the effect that is held."""
    command: str = ""
    """The first words of a shell command. Wrappers such as `timeout 5` count on neither side."""
    when: str = ""
    """A condition in CEL."""

    def to_json(self) -> dict[str, str]:
        return {name: value for name, value in asdict(self).items() if value}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Grant":
        return cls(**data)


@record
class Facts:
    now: float
    run_started: float = 0.0
    """Zero when it is not known."""
    stopped: str = ""
    """Why the stop button was pressed."""
    frozen: str = ""
    """Why the operator has frozen changes."""
    tainted: str = ""
    """The sensitive thing that the run has touched."""
    untrusted: frozenset[str] = frozenset()
    """Arguments whose values came from untrusted output, and not from the user's task."""
    spent: Mapping[str, Decimal] = field(default_factory=dict)
    """By meter key, before this call."""
    repeats: int = 0
    """How many times in a row this call has given the same result, with no change in between."""
    money: Decimal | float | None = None
    """None when the host does not report it. The same goes for `tokens`."""
    tokens: int | None = None
    grants: tuple[Grant, ...] = ()
    cautions: Mapping[str, str] = field(default_factory=dict)
    """By rule, how the call goes against what a person has decided."""

    def to_json(self) -> dict[str, Any]:
        """Leaves defaults out. Amounts are text, so that they come back exactly."""
        data: dict[str, Any] = {"now": self.now}
        if self.run_started:
            data["run_started"] = self.run_started
        if self.stopped:
            data["stopped"] = self.stopped
        if self.frozen:
            data["frozen"] = self.frozen
        if self.tainted:
            data["tainted"] = self.tainted
        if self.untrusted:
            data["untrusted"] = sorted(self.untrusted)
        if self.spent:
            data["spent"] = {key: str(amount) for key, amount in self.spent.items()}
        if self.repeats:
            data["repeats"] = self.repeats
        if self.grants:
            data["grants"] = [grant.to_json() for grant in self.grants]
        if self.cautions:
            data["cautions"] = dict(self.cautions)
        if self.money is not None:
            data["money"] = str(self.money) if isinstance(self.money, Decimal) else self.money
        if self.tokens is not None:
            data["tokens"] = self.tokens
        return data

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Facts":
        money = data.get("money")
        return cls(
            now=data["now"],
            run_started=data.get("run_started", 0.0),
            stopped=data.get("stopped", ""),
            frozen=data.get("frozen", ""),
            tainted=data.get("tainted", ""),
            untrusted=frozenset(data.get("untrusted", ())),
            spent={key: Decimal(amount) for key, amount in data.get("spent", {}).items()},
            repeats=data.get("repeats", 0),
            money=Decimal(money) if isinstance(money, str) else money,
            tokens=data.get("tokens"),
            grants=tuple(map(Grant.from_json, data.get("grants", ()))),
            cautions=data.get("cautions", {}),
        )


NO_FACTS = Facts(0.0)
"""For a question about the call alone."""
