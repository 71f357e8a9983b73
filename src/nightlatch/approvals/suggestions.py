"""Rules worth adopting: for low-risk calls that a person has always approved."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count

from nightlatch.approvals.bearings import set_up_of
from nightlatch.approvals.requests import Request, find_requests, get_request
from nightlatch.approvals.shapes import Shape, command_shape, condition, tool_shape
from nightlatch.ledger.calls import read_call, read_verdict
from nightlatch.ledger.ledger import Ledger
from nightlatch.ledger.redaction import redact_text
from nightlatch.model.calls import SHELL
from nightlatch.model.effects import Effect, Kind, Level, Undo
from nightlatch.model.events import Event
from nightlatch.policy.conditions import check_expression
from nightlatch.policy.decide import decide
from nightlatch.policy.facts import NO_FACTS
from nightlatch.policy.floors import keeps_floors
from nightlatch.policy.levels import strict_rule
from nightlatch.policy.schema import Policy
from nightlatch.policy.values import matches_any
from nightlatch.undo.actions import Status

FEWEST_APPROVALS = 3
_PLAIN_NAME = re.compile(r"\w[\w.+-]*")


@dataclass(frozen=True)
class Suggestion:
    """A rule as the policy file spells it."""

    id: str
    level: str
    tool: str = ""
    program: str = ""
    overrides: str = ""
    when: str = ""
    caveats: tuple[str, ...] = ()
    """How it is wider than it looks. No part of the rule."""

    def to_rule(self) -> dict[str, str]:
        return {name: value for name, value in vars(self).items() if value and name != "caveats"}


def suggestions(ledger: Ledger, policy: Policy) -> dict[Suggestion, int]:
    """Each with the number of approvals behind it. One no, early or late, rules a program or tool out."""
    approved: defaultdict[tuple[Suggestion, tuple[str, ...]], dict[str, list[Shape]]] = defaultdict(dict)
    refused = set(_taken_back(ledger))
    for request in find_requests(ledger):
        asked = ledger.whole(request.asked)
        rules = _low_risk_rules(asked)
        if rules and (request.no or request.is_undone):
            refused.update(rule for rule, _ in rules)
        elif rules and request.latest("request.approved") and _is_still_held(asked, policy):
            for rule, shape in rules:
                if shape:
                    approved[rule, (*shape.clauses, *shape.amounts)].setdefault(request.id, []).append(shape)
    found: dict[Suggestion, int] = {}
    for (rule, _), requests in approved.items():
        if len(requests) >= FEWEST_APPROVALS and rule not in refused:
            rule = replace(rule, when=condition([shape for shapes in requests.values() for shape in shapes]))
            if _is_usable(rule, policy):
                taken = {other.id for other in policy.rules} | {other.id for other in found}
                names = (rule.id if number == 1 else f"{rule.id}-{number}" for number in count(1))
                name = next(name for name in names if name not in taken)
                caveats = tuple(_caveats(rule, [get_request(ledger, it) for it in requests], policy))
                found[replace(rule, id=name, caveats=caveats)] = len(requests)
    return {rule: times for rule, times in found.items() if keeps_floors(policy, rule.to_rule())}


def _taken_back(ledger: Ledger) -> Iterator[Suggestion]:
    """The rules for calls that needed no approval, and were then undone or vetoed."""
    undone = (subject.name for subject in ledger.subjects("action", status=Status.UNDONE))
    vetoed = (event.subject.partition(":")[2] for event in ledger.events(kind="action.vetoed"))
    for name in {*undone, *vetoed}:
        if (call := ledger.event(id=name)) is None or call.kind != "call":
            continue
        if (tool := call.body["tool"]) != SHELL:
            yield _for_tool(tool)
        elif call.body["rule"].startswith("grant."):
            yield from (_despite_strict(it) for it in read_verdict(call).effects if strict_rule(it))


def _caveats(rule: Suggestion, requests: Sequence[Request], policy: Policy) -> Iterator[str]:
    if not rule.tool:
        return
    if lines := sorted({line for request in requests for line in set_up_of(request)}):
        yield redact_text(f"covers every set-up of the tool, not only {', '.join(lines)}")
    for own in policy.rules:
        lets_some_run = own.when and own.level is not None and own.level < Level.L3
        if lets_some_run and matches_any(rule.tool, own.tool) and not own.id.startswith(rule.id):
            yield f"does not keep to the condition of your rule `{own.id}`: {own.when}"


def lessons(request: Request) -> list[Suggestion]:
    """Rules that would treat the request's unknown programs as workspace code, whatever their arguments."""
    effects = read_verdict(request.asked).effects
    return list(dict.fromkeys(_taught(e) for e in effects if e.rule == "program.unknown" and _program(e)))


def _low_risk_rules(asked: Event) -> list[tuple[Suggestion, Shape | None]]:
    """Never for something known to be irreversible, nor for a hold by a limit, a threshold or taint."""
    verdict, tool = read_verdict(asked), asked.body["tool"]
    grave = [effect for effect in verdict.effects if effect.level >= Level.L3]
    if verdict.rule == "program.unknown" and all(effect.rule == verdict.rule for effect in grave):
        return [(_taught(effect), command_shape(effect.argv)) for effect in grave if _program(effect)]
    if verdict.rule == "tool.unknown" and all(effect.undo is Undo.TOOL for effect in grave):
        if shape := None if "bulky" in asked.body else tool_shape(asked.body["args"]):
            shape.clauses.append("effect.undoable")  # another program may wrap it without its undo
        return [(_for_tool(tool), shape)] if _PLAIN_NAME.fullmatch(tool) else []
    if verdict.rule.startswith("strict.") and tool == SHELL:
        return [
            # `strict.commit` is about one subcommand already.
            (_despite_strict(effect), Shape() if effect.rule == "git.commit" else command_shape(effect.argv))
            for effect in verdict.effects
            if strict_rule(effect) and _program(effect)
        ]
    return []


def _is_still_held(asked: Event, policy: Policy) -> bool:
    """Not if a rule covers it by now."""
    if "bulky" in asked.body:
        return False
    recorded = read_verdict(asked)
    return decide(read_call(asked.body, asked.run), recorded.effects, NO_FACTS, policy).rule == recorded.rule


def _is_usable(rule: Suggestion, policy: Policy) -> bool:
    try:
        check_expression(rule.when or "true")
    except ValueError:  # too long, or an argument's name is a keyword
        return False
    if rule.tool and any("untrusted" in it.when and matches_any(rule.tool, it.tool) for it in policy.rules):
        return False  # it would be a way round that rule
    return not any(other.id == rule.id and other.when in ("", rule.when) for other in policy.rules)


def _for_tool(tool: str) -> Suggestion:
    return Suggestion(f"allow-{tool}", "L2", tool=tool)


def _taught(effect: Effect) -> Suggestion:
    return Suggestion(f"allow-{_program(effect)}", "L1", program=_program(effect))


def _despite_strict(effect: Effect) -> Suggestion:
    program, rule = _program(effect), strict_rule(effect)
    level = Level.L2 if effect.kind is Kind.INSTALL else Level.L1
    return Suggestion(
        f"allow-{program}-{rule.removeprefix('strict.')}", level.label, program=program, overrides=rule
    )


def _program(effect: Effect) -> str:
    name = os.path.basename(effect.argv[0]) if effect.argv else ""
    return name if _PLAIN_NAME.fullmatch(name) else ""
