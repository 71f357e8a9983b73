"""Limits and budgets: what a call would spend, and whether that is too much."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from datetime import datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from itertools import product
from math import inf, prod
from operator import attrgetter, getitem
from typing import NamedTuple
from zoneinfo import ZoneInfo

from nightlatch.model.calls import Call
from nightlatch.model.effects import Effect, Kind
from nightlatch.model.text import one_line
from nightlatch.model.verdicts import Decision
from nightlatch.policy.channels import channels
from nightlatch.policy.conditions import Scope, compiled
from nightlatch.policy.entries import Limit
from nightlatch.policy.facts import NO_FACTS, Facts
from nightlatch.policy.objections import Objection, sentence
from nightlatch.policy.schema import Policy
from nightlatch.policy.subject import NO_EFFECT, UNKNOWN_TOOL, Subject
from nightlatch.policy.values import spell_amount, spell_seconds

MAX_CHANNELS = 1000
_ZERO, _ONE = Decimal(0), Decimal(1)
_by_rule = attrgetter("rule")


class Meter(NamedTuple):
    """The guard sums what was recorded under `key` from `since` on, and records `amount` if the call runs."""

    key: str
    since: float
    amount: Decimal


class Charge(NamedTuple):
    """What a call comes to under one limit. No fact about the run bears on it."""

    limit: Limit
    amounts: dict[str, Decimal]
    """By meter key."""
    problem: str = ""
    values: dict[str, list[str]] | None = None
    """By meter key, what each expression of `per` came to."""
    timezone: str = ""
    """The policy's."""


def charges(
    call: Call, effects: Sequence[Effect], policy: Policy, scope: Scope | None = None
) -> list[Charge]:
    if not (limits := policy.index.about(call.tool).limits):
        return []
    subject = Subject(call, NO_FACTS, scope)
    return [_charge(subject, effects, limit, policy.timezone) for limit in limits]


def meters(
    call: Call, effects: Sequence[Effect], policy: Policy, now: float, charged: list[Charge] | None = None
) -> tuple[Meter, ...]:
    """`effects` are the analyser's, as `decide` gets them."""
    found = []
    if policy.budget.calls is not None:
        found.append(Meter(calls_key(call), 0.0, _ONE))
    if files := destroyed(effects)[0]:
        found.append(Meter(files_key(call), 0.0, Decimal(files)))
    for limit, amounts, _, _, _ in charges(call, effects, policy) if charged is None else charged:
        if limit.total is not None:
            for key, amount in amounts.items():
                found.append(Meter(key, window_start(limit, policy, now), amount))
    return tuple(found)


def restarted_totals(old: Policy, new: Policy) -> list[str]:
    """The ids of the limits whose totals take nothing over from the old policy."""

    def counters(policy: Policy) -> list[tuple[str, str, tuple[str, ...], bool]]:
        return [(it.id, it.sum, it.per, it.window == "run") for it in policy.limits if it.total is not None]

    kept = set(counters(old))
    return [counter[0] for counter in counters(new) if counter not in kept]


def under_new_names(spent: Mapping[str, Decimal], metered: Sequence[Meter]) -> dict[str, Decimal]:
    """A meter takes over from those that have gone, and that measured the same under another limit's id."""
    keys = {meter.key for meter in metered}
    gone = [(key, amount) for key, amount in spent.items() if key.startswith("limit:") and key not in keys]
    heirs = {
        key: max((amount for old, amount in gone if _measure(old) == _measure(key)), default=_ZERO)
        for key in keys - spent.keys()
    }
    return {**spent, **heirs}


def _measure(key: str) -> str:
    return key.rpartition(":")[2]


def calls_key(call: Call) -> str:
    return f"calls:{_digest(call.run)}"


def files_key(call: Call) -> str:
    return f"files:{_digest(call.run)}"


def counts_items(effect: Effect) -> bool:
    """Whether the effect's count is of rows or a tool's items, rather than of files."""
    return effect.kind is Kind.DATA or effect.rule == UNKNOWN_TOOL


def destroyed(effects: Sequence[Effect]) -> tuple[int, int]:
    """How many files, and how many items."""
    files = items = 0
    for effect in effects:
        if effect.count > 0:
            if counts_items(effect):
                items += effect.count
            else:
                files += effect.count
    return files, items


def window_start(limit: Limit, policy: Policy, now: float) -> float:
    if not isinstance(limit.window, str):
        return now - limit.window
    if limit.window == "run":
        return 0.0
    zone = ZoneInfo(limit.timezone or policy.timezone)
    day = datetime.fromtimestamp(now, zone).date()
    if limit.window == "week":
        day -= timedelta(days=day.weekday())
    return datetime.combine(day, time(), zone).timestamp()


def spell_window(limit: Limit, timezone: str) -> str:
    if limit.window == "run":
        return "in a run"
    if isinstance(limit.window, str):
        return f"in a calendar {limit.window} ({limit.timezone or timezone})"
    return f"in any {spell_seconds(limit.window)}"


def over_limits(charged: Sequence[Charge], facts: Facts) -> list[Objection]:
    objections = []
    for charge in charged:
        at_once, in_all = _too_much_at_once(charge), _too_much_in_all(charge, facts)
        if at_once or in_all:
            reasons = list(filter(None, (at_once, in_all)))
            reasons[-1] += sentence(charge.limit.why)
            objections += [Objection(Decision.HOLD, charge.limit.id, reason) for reason in reasons]
    return sorted(objections, key=_by_rule)


def _too_much_at_once(charge: Charge) -> str:
    limit = charge.limit
    if charge.problem:
        return f"The limit `{limit.id}` cannot count this call, because {charge.problem}."
    for amount in charge.amounts.values():
        if limit.per_call is not None and amount > limit.per_call:
            allowed = f"{spell_amount(limit.per_call)} that `{limit.id}` allows for one call"
            return f"This call comes to {spell_amount(amount)}, over the {allowed}."
    return ""


def _too_much_in_all(charge: Charge, facts: Facts) -> str:
    for key, amount in charge.amounts.items():
        if excess := overrun(charge, key, facts.spent.get(key, _ZERO) + amount):
            return f"This call {excess}"
    return ""


def overrun(charge: Charge, key: str, total: Decimal) -> str:
    """The end of a sentence, if that total is too much for one of the charge's meters."""
    limit = charge.limit
    if limit.total is None or total <= limit.total:
        return ""
    allowed = f"{spell_amount(limit.total)} that `{limit.id}` allows {spell_window(limit, charge.timezone)}"
    return f"would bring the total{_whose(charge, key)} to {spell_amount(total)}, over the {allowed}."


def _whose(charge: Charge, key: str) -> str:
    """Spelled as assignments, so that the ledger redacts a value whose name marks it as a secret."""
    if not charge.values:
        return ""
    pairs = zip(charge.limit.per, charge.values[key], strict=True)
    return " for " + " and ".join(f'`{name} = "{one_line(value, 200)}"`' for name, value in pairs)


def _charge(subject: Subject, effects: Sequence[Effect], limit: Limit, timezone: str) -> Charge:
    amounts: dict[str, Decimal] = {}
    values: dict[str, list[str]] = {}
    run = subject.call.run if limit.window == "run" else None
    for effect in _counted(subject, effects, limit):
        amount = _amount(subject.value(limit.sum, effect)) if limit.sum else _ONE
        if amount is None:
            mixed = subject.scope.on_mixed_numbers(limit.sum)
            return Charge(limit, amounts, f"`{limit.sum}` {mixed or 'is missing, negative or not a number'}")
        if not limit.per:
            key = _key(limit, (), run)
            amounts[key] = amounts.get(key, _ZERO) + amount
            continue
        found = [channels(subject.value(expression, effect)) for expression in limit.per]
        if not 0 < prod(len(set(it.values())) for it in found) <= MAX_CHANNELS:
            return Charge(limit, amounts, _uncountable(limit, found))
        for channel in product(*found):
            key = _key(limit, channel, run)
            amounts[key] = amounts.get(key, _ZERO) + amount
            if channel:
                values[key] = list(map(getitem, found, channel))
    return Charge(limit, amounts, "", values, timezone)


def _key(limit: Limit, channel: tuple[str, ...], run: str | None) -> str:
    return f"limit:{limit.id}:{_digest(limit.sum, channel, run)}"


def _uncountable(limit: Limit, found: Sequence[dict[str, str]]) -> str:
    if all(found):
        return f"`{', '.join(limit.per)}` has over {MAX_CHANNELS} values"
    return f"`{limit.per[found.index({})]}` is missing, or is not text, a number or a list of those"


def _counted(subject: Subject, effects: Sequence[Effect], limit: Limit) -> list[Effect]:
    """A call counts once, unless the limit measures effects or counts the commands within it."""
    selected = [
        effect
        for effect in effects or (NO_EFFECT,)
        if subject.is_selected(limit, effect) and subject.holds(limit.when, effect) is not False
    ]
    if len(selected) < 2:
        return selected
    if any(text and "effect" in compiled(text).variables for text in (limit.sum, *limit.per)):
        return selected
    if not limit.sum and (limit.program or limit.effect):
        first = {effect.argv: effect for effect in reversed(selected)}
        return [effect for effect in selected if effect == first[effect.argv]]
    return selected[:1]


def _amount(value: object) -> Decimal | None:
    """Money often travels as text, so plain digits count too."""
    if type(value) is int or type(value) is float:
        return Decimal(repr(value)) if 0 <= value < inf else None
    if isinstance(value, str) and re.fullmatch(r"[0-9]{1,30}(\.[0-9]{1,30})?", value):
        return Decimal(value)
    return None


@lru_cache(maxsize=1024)
def _digest(*parts: str | tuple[str, ...] | None) -> str:
    """Keeps keys short, and recipients out of them."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]
