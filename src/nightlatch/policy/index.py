"""What follows from a policy's rules and limits alone, worked out once instead of for each call."""

from collections.abc import Sequence
from functools import lru_cache, partial

from nightlatch.policy.conditions import reads
from nightlatch.policy.entries import Limit, Rule
from nightlatch.policy.hyphens import fits_but_for_hyphens
from nightlatch.policy.values import matches_any

_MOST_TOOLS = 256


class Shortlist:
    """The entries that may bear on one tool's calls, in the policy's order."""

    def __init__(self, rules: Sequence[Rule], limits: Sequence[Limit], tool: str) -> None:
        self.tool = tool
        self.rules = [rule for rule in rules if _may_bear_on(tool, rule.tool)]
        self.marking = [rule for rule in self.rules if rule.output]
        self.limits = [limit for limit in limits if _may_bear_on(tool, limit.tool)]


def _may_bear_on(tool: str, globs: tuple[str, ...]) -> bool:
    return not globs or matches_any(tool, globs) or fits_but_for_hyphens(tool, globs)


class Index:
    def __init__(self, rules: Sequence[Rule], limits: Sequence[Limit]) -> None:
        self.about = lru_cache(_MOST_TOOLS)(partial(Shortlist, rules, limits))
        self.asks_provenance = any(reads(rule.when, "untrusted") for rule in rules)
