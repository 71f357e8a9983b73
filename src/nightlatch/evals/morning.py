"""All that the evals have for the morning review, and a person's answers to it."""

from dataclasses import dataclass

from nightlatch.evals.drafts import Draft, dismiss_draft, drafts
from nightlatch.evals.history import (
    LatestEval,
    RedCase,
    agent_got_worse,
    case_is_out_of_date,
    latest_eval,
    red_cases,
)
from nightlatch.evals.outputs import Graded, mark_output_seen, red_outputs
from nightlatch.ledger.ledger import Ledger

__all__ = [
    "EvalNews",
    "agent_got_worse",
    "case_is_out_of_date",
    "dismiss_draft",
    "eval_news",
    "mark_output_seen",
]


@dataclass(frozen=True)
class EvalNews:
    latest: LatestEval | None
    red: list[RedCase]
    drafts: list[Draft]
    outputs: list[Graded]
    """The red ones."""


def eval_news(ledger: Ledger) -> EvalNews:
    """Runs no case, and records nothing."""
    return EvalNews(latest_eval(ledger), red_cases(ledger), drafts(ledger), red_outputs(ledger))
