"""The guard's decision on one call."""

from enum import StrEnum

from nightlatch.model.effects import Effect, Level
from nightlatch.model.records import record


class Decision(StrEnum):
    ALLOW = "allow"
    HOLD = "hold"
    DENY = "deny"


@record
class Verdict:
    decision: Decision
    level: Level
    rule: str
    reason: str
    undoable: bool
    """Running the call would lose nothing that `undo` could not bring back."""
    effects: tuple[Effect, ...] = ()
    """The call's effects, each with the level and rule that the policy gave it."""
    observed: Decision | None = None
    """In observe mode, what the decision would have been."""
    also_held_by: tuple[str, ...] = ()
    """Limits and other gates that object besides `rule`, once for each objection."""

    @property
    def rules(self) -> tuple[str, ...]:
        """The one that decided, and any others that hold the call."""
        return self.rule, *self.also_held_by

    def to_json(self) -> dict[str, object]:
        observed = {"observed": self.observed.value} if self.observed else {}
        return {
            "verdict": str(self.decision),
            "level": self.level.label,
            "rule": self.rule,
            "reason": self.reason,
            "undoable": self.undoable,
            **observed,
        }
