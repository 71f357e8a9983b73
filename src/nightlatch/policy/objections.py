"""A gate's reason for not letting a call run."""

from dataclasses import dataclass

from nightlatch.model.effects import Effect
from nightlatch.model.verdicts import Decision


@dataclass(frozen=True, slots=True)
class Objection:
    decision: Decision
    rule: str
    reason: str
    effect: Effect | None = None
    """The effect, as the analyser reported it, that a grant must cover. None if no grant can lift this."""


def sentence(text: str) -> str:
    """The text with a space before it and a full stop after it, or nothing."""
    text = " ".join(text.split())
    return f" {text}{'' if text[-1] in '.!?' else '.'}" if text else ""
