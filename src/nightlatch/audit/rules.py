"""Rules that cannot have their say, that never come up, or that stop something every day."""

import operator
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from decimal import Decimal

from nightlatch.audit.items import FRESH_DAYS, FRESH_SECONDS, Mark, mark
from nightlatch.effects.rules import RULES
from nightlatch.guard.gate import Gate
from nightlatch.hosts.doctor import CANARY_RUN
from nightlatch.ledger.calls import read_call, read_verdict
from nightlatch.ledger.redaction import MARK
from nightlatch.model.events import Event
from nightlatch.model.verdicts import Decision
from nightlatch.policy.conditions import STRING
from nightlatch.policy.entries import Rule
from nightlatch.policy.facts import Facts
from nightlatch.policy.levels import strict_rule
from nightlatch.policy.subject import NO_EFFECT, UNKNOWN_PROGRAM, UNKNOWN_TOOL, Subject
from nightlatch.policy.values import DAY, matches_any

DAYS_RUNNING = 7
ENOUGH_CALLS = 50
"""With fewer calls than this, within a week, it is too early to call a rule idle."""

_BOUND = re.compile(r"(?P<value>[\w.]+|\w+\([\w.]+\))(?P<sign>[<>]=?|==)(?P<number>-?[0-9]+(\.[0-9]+)?)")
_COMPARISONS: dict[str, Callable[[Decimal, Decimal], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    ">=": operator.ge,
    ">": operator.gt,
}


def conflicts(gate: Gate) -> Mark:
    rules = gate.policies.in_force().policy.rules
    silenced = ((rule, _silenced(rule, rules[:index], rules)) for index, rule in enumerate(rules))
    doubts = [text + _what_it_still_does(rule) for rule, text in silenced if text]
    advice = "The strictest matching rule wins. Narrow or remove one of them."
    return mark("No rule contradicts or shadows another.", doubts=doubts, advice=advice)


def _what_it_still_does(rule: Rule) -> str:
    kept = [f"`{key}`" for key in ("output", "outward") if getattr(rule, key) not in (None, ())]
    return f" Before you remove it, note that it also sets {' and '.join(kept)}." if kept else ""


def _silenced(rule: Rule, earlier: tuple[Rule, ...], rules: tuple[Rule, ...]) -> str:
    if rule.level is None:
        return ""
    for other in rules:
        if other is rule or other.level is None or not _covers(other, rule):
            continue
        are_twins = _covers(rule, other)
        if other.level > rule.level:
            how = "contradicts" if are_twins else "is shadowed by"
            return f"`{rule.id}` ({rule.level.label}) {how} `{other.id}` ({other.level.label}), which wins."
        if (
            are_twins
            and other in earlier
            and other.model_copy(update={"id": rule.id, "why": rule.why}) == rule
        ):
            return f"`{rule.id}` only repeats `{other.id}`."
    for name in () if rule.overrides else rule.effect:
        if name in RULES and name not in (UNKNOWN_TOOL, UNKNOWN_PROGRAM) and RULES[name].level > rule.level:
            how = "is shadowed in part" if rule.effect[1:] else "is shadowed"
            return f"`{rule.id}` {how} by the built-in `{name}`, which only `overrides` can lower."
    return ""


def _covers(wide: Rule, narrow: Rule) -> bool:
    selectors = (
        (wide.tool, narrow.tool),
        (wide.program, narrow.program),
        (wide.effect, narrow.effect or narrow.overrides),
        (wide.overrides, narrow.overrides or narrow.effect),
    )
    return _implies(narrow.when, wide.when) and all(
        not globs or (names and all(matches_any(name, globs) for name in names)) for globs, names in selectors
    )


def _implies(narrow: str, wide: str) -> bool:
    """That cannot be worked out in general, so only shared clauses and bounds on a number count."""
    given = _clauses(narrow)
    return all(any(it == wanted or _is_tighter(it, wanted) for it in given) for wanted in _clauses(wide))


def _is_tighter(narrow: str, wide: str) -> bool:
    inner, outer = _BOUND.fullmatch(narrow), _BOUND.fullmatch(wide)
    if not inner or not outer or inner["value"] != outer["value"]:
        return False
    if inner["sign"] != "==" and inner["sign"][0] != outer["sign"][0]:
        return False
    edge, limit = Decimal(inner["number"]), Decimal(outer["number"])
    return _COMPARISONS[outer["sign"]](edge, limit) or (edge == limit and inner["sign"] == outer["sign"])


def _clauses(condition: str) -> set[str]:
    condition = STRING.sub(lambda found: f"'{found[0][1:-1].encode(errors='replace').hex()}'", condition)
    condition = "".join(condition.split())
    is_plain = not any(sign in condition for sign in ("||", "?", "!(", "(!"))
    return set(condition.split("&&") if is_plain else [condition]) - {"", "true"}


def usage(gate: Gate) -> Mark:
    now, calls, first = time.time(), 0, time.time()
    idle = {rule.id: rule for rule in gate.policies.in_force().policy.rules}
    days_stopped: defaultdict[str, set[int]] = defaultdict(set)
    for event in _recent_calls(gate, now - FRESH_SECONDS):
        calls, first = calls + 1, event.at
        if event.body.get("observed", event.body["verdict"]) != Decision.ALLOW:
            days_stopped[event.body["rule"]].add(int((now - event.at) // DAY))
        idle.pop(event.body["rule"], None)
        for name in _matching(gate.ledger.whole(event), idle) if idle else ():
            del idle[name]
    doubts = [
        f"`{rule}` has stopped a call on each of the last {DAYS_RUNNING} days. Mend the cause, or the rule."
        for rule, days in sorted(days_stopped.items())
        if days >= set(range(DAYS_RUNNING))
    ]
    is_early = calls < ENOUGH_CALLS and now - first < DAYS_RUNNING * DAY
    if not is_early:
        span = f"{calls:,} calls of the last {FRESH_DAYS} days"
        doubts += [f"`{name}` never fired in the {span}. Check its spelling, or remove it." for name in idle]
    if idle:
        return mark(
            f"Too few calls to judge those that have not fired yet: {', '.join(idle)}.", doubts=doubts
        )
    return mark("No rule is idle, and none stops a call every day.", doubts=doubts)


def _recent_calls(gate: Gate, since: float) -> Iterator[Event]:
    for event in gate.ledger.events(kind="call", newest_first=True):
        if event.at < since:
            return
        if event.run != CANARY_RUN:
            yield event


def _matching(event: Event, rules: dict[str, Rule]) -> list[str]:
    """A verdict names one rule, though others may have matched too."""
    if "facts" not in event.body or "bulky" in event.body:
        return []
    subject = Subject(read_call(event.body, event.run), Facts.from_json(event.body["facts"]))
    effects = read_verdict(event).effects or (NO_EFFECT,)
    masked = [name for name, value in subject.call.args.items() if MARK in str(value)]  # so it may have held
    return [
        name
        for name, rule in rules.items()
        if any(
            (not rule.overrides or effect.rule in rule.overrides or strict_rule(effect) in rule.overrides)
            and subject.is_selected(rule, effect)
            and (subject.holds(rule.when, effect) or any(name in rule.when for name in masked))
            for effect in effects
        )
    ]
