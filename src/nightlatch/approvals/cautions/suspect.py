"""What a call is known by, for comparing it with those that a person said no to."""

from dataclasses import dataclass
from functools import cached_property

from nightlatch.approvals.likeness import Attempt, deeds
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.calls import SHELL
from nightlatch.policy.subject import is_change


@dataclass
class Suspect:
    """Its marks are worked out only once a caution in force needs them."""

    ledger: Ledger
    attempt: Attempt

    @cached_property
    def marks(self) -> set[str]:
        ledger, attempt = self.ledger, self.attempt
        changes = filter(is_change, attempt.effects)
        parts = (*deeds(ledger, attempt.call.tool, changes, widely=True), *attempt.item_marks(ledger))
        command = [attempt.command_mark(ledger)] if attempt.call.tool == SHELL else []
        return {attempt.fingerprint, *attempt.marks(ledger), *command, *parts}

    @cached_property
    def loose_marks(self) -> set[str]:
        """A match on these holds the call, but a yes to it ends no caution."""
        return set(self.attempt.loose_marks(self.ledger))
