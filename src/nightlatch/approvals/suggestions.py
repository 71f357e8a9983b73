"""Rules worth adopting: for low-risk calls that a person has always approved."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass

from nightlatch.approvals.requests import Request, find_requests
from nightlatch.ledger.calls import read_verdict
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.calls import SHELL
from nightlatch.model.effects import Effect, Kind, Level, Undo
from nightlatch.policy.levels import strict_rule

FEWEST_APPROVALS = 3
_PLAIN_NAME = re.compile(r"\w[\w.+-]*")


@dataclass(frozen=True)
class Suggestion:
    """A rule as the policy file spells it. It names no arguments, so it can hold no secret."""

    id: str
    level: str
    tool: str = ""
    program: str = ""
    overrides: str = ""

    def to_rule(self) -> dict[str, str]:
        return {name: value for name, value in vars(self).items() if value}


def suggestions(ledger: Ledger) -> dict[Suggestion, int]:
    """Each with the number of approvals behind it. One rejection or mistake rules it out."""
    approved: defaultdict[Suggestion, int] = defaultdict(int)
    refused: set[Suggestion] = set()
    for request in find_requests(ledger):
        rules = _low_risk_rules(request)
        if any(request.latest(f"request.{kind}") for kind in ("rejected", "edited", "mistaken")):
            refused.update(rules)
        elif request.latest("request.approved"):
            for rule in rules:
                approved[rule] += 1
    return {
        rule: count for rule, count in approved.items() if count >= FEWEST_APPROVALS and rule not in refused
    }


def lessons(request: Request) -> list[Suggestion]:
    """Rules that would treat the request's unknown programs as workspace code."""
    names = (
        _program(effect) for effect in read_verdict(request.asked).effects if effect.rule == "program.unknown"
    )
    return [Suggestion(f"allow-{name}", "L1", program=name) for name in dict.fromkeys(names) if name]


def _low_risk_rules(request: Request) -> list[Suggestion]:
    """Never for something known to be irreversible, nor for a hold by a limit, a threshold or taint."""
    verdict, tool = read_verdict(request.asked), request.asked.body["tool"]
    grave = [effect for effect in verdict.effects if effect.level >= Level.L3]
    if verdict.rule == "program.unknown" and all(effect.rule == verdict.rule for effect in grave):
        return lessons(request)
    if verdict.rule == "tool.unknown" and all(effect.undo is Undo.TOOL for effect in grave):
        return [Suggestion(f"allow-{tool}", "L2", tool=tool)] if _PLAIN_NAME.fullmatch(tool) else []
    if verdict.rule.startswith("strict.") and tool == SHELL:
        held = [effect for effect in verdict.effects if strict_rule(effect) and _program(effect)]
        return list(dict.fromkeys(map(_despite_strict, held)))
    return []


def _despite_strict(effect: Effect) -> Suggestion:
    program, rule = _program(effect), strict_rule(effect)
    level = Level.L2 if effect.kind is Kind.INSTALL else Level.L1
    return Suggestion(
        f"allow-{program}-{rule.removeprefix('strict.')}", level.label, program=program, overrides=rule
    )


def _program(effect: Effect) -> str:
    name = os.path.basename(effect.argv[0]) if effect.argv else ""
    return name if _PLAIN_NAME.fullmatch(name) else ""
