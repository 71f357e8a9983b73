"""The gates that look at more than an effect's level. Each yields its objections."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal

from nightlatch.model.calls import SHELL, Call
from nightlatch.model.effects import Effect, Kind, Level, Undo
from nightlatch.model.verdicts import Decision
from nightlatch.policy.facts import Facts
from nightlatch.policy.levels import Judged, strict_rule
from nightlatch.policy.limits import calls_key, counts_items, destroyed, files_key
from nightlatch.policy.objections import Objection, sentence
from nightlatch.policy.schema import Policy
from nightlatch.policy.subject import is_change
from nightlatch.policy.values import matches_any, spell_amount, spell_seconds

TAINT = "taint.outward"
ADVISE_ONLY = "agent.advise-only"
_SLEEPS = re.compile(r"\bsleep\s+[\d$]")


def apply_taint(judged: list[Judged], facts: Facts) -> None:
    """Raises what is outward to L3 once the run, or another part of this call, has touched sensitive data."""
    secrets = [item.found for item in judged if item.found.sensitive]
    for place, item in enumerate(judged):
        if not item.outward or item.effect.level is Level.FORBIDDEN:
            continue
        # What a request brings back cannot have left with that same request.
        secret = next((s for s in secrets if s is not item.found or s.kind is Kind.SEND), None)
        if not facts.tainted and secret is None:
            continue
        source = facts.tainted or (secret and secret.target) or "in this same call"
        rule, note = (item.effect.rule, item.note) if item.effect.level is Level.L3 else (TAINT, "")
        judged[place] = item._replace(
            effect=replace(item.effect, level=Level.L3, rule=rule, undo=Undo.IMPOSSIBLE),
            note=f" The run has touched sensitive data ({source}), which could leave with it.{note}",
        )


def permissions(call: Call, judged: Sequence[Judged], policy: Policy) -> Iterator[Objection]:
    """An agent that is not listed must pass as every listed one, so that a new name gains nothing."""
    listed = call.agent in policy.agents
    agents = [policy.agents[call.agent]] if listed else policy.agents.values()
    who = (
        f"The agent `{call.agent}`" if listed else f"An agent that the policy does not list ({call.agent!r})"
    )
    if not all(matches_any(call.tool, agent.tools) for agent in agents):
        yield Objection(Decision.DENY, "agent.tools", f"{who} may not use the tool `{call.tool}`.")
    change = next((item.effect for item in judged if is_change(item.effect)), None)
    if change and any(agent.advise_only for agent in agents):
        reason = f"This call {change.summary}. {who} may only advise, so that is a proposal."
        yield Objection(Decision.HOLD, ADVISE_ONLY, reason)


def budgets(call: Call, facts: Facts, policy: Policy) -> Iterator[Objection]:
    """These refuse rather than hold, since a runaway would fill the queue."""
    budget, spent = policy.budget, {}
    if budget.calls is not None and facts.spent.get(calls_key(call), 0) >= budget.calls:
        spent["calls"] = f"{budget.calls:,} calls"
    if budget.seconds is not None and facts.run_started and facts.now - facts.run_started >= budget.seconds:
        spent["time"] = spell_seconds(budget.seconds)
    if budget.money is not None and facts.money is not None and Decimal(str(facts.money)) >= budget.money:
        spent["money"] = f"{spell_amount(budget.money)} in money"
    if budget.tokens is not None and facts.tokens is not None and facts.tokens >= budget.tokens:
        spent["tokens"] = f"{budget.tokens:,} tokens"
    for name, amount in spent.items():
        reason = f"The run has used up its budget of {amount}. Stop, and report what is left to do."
        yield Objection(Decision.DENY, f"budget.{name}", reason)


def without_budgets(call: Call, facts: Facts) -> Facts:
    spent = {key: amount for key, amount in facts.spent.items() if key != calls_key(call)}
    return replace(facts, run_started=0.0, spent=spent, money=None, tokens=None)


def budget_for_holds(call: Call, facts: Facts, calls: int, waiting: int) -> Objection | None:
    """A held call is charged only if it runs, so those that wait are counted here."""
    if facts.spent.get(calls_key(call), 0) + waiting < calls:
        return None
    reason = (
        f"With {waiting:,} waiting for a person, the run has used up its budget of {calls:,} calls. "
        "Stop, and report what is left to do."
    )
    return Objection(Decision.DENY, "budget.calls", reason)


def breaker(call: Call, judged: Sequence[Judged], facts: Facts, policy: Policy) -> Iterator[Objection]:
    allowed = policy.breaker.repeats
    if not any(is_change(item.effect) for item in judged):
        allowed = policy.breaker.reads
    if call.tool == SHELL and _SLEEPS.search(str(call.args.get("command"))):
        allowed = policy.breaker.waits
    if facts.repeats >= allowed:
        reason = (
            f"This call has given the same result {facts.repeats} times with nothing changing. "
            "Try something else, or report that you are stuck."
        )
        yield Objection(Decision.DENY, "breaker.repeats", reason)


def thresholds(call: Call, effects: Sequence[Effect], facts: Facts, policy: Policy) -> Iterator[Objection]:
    if critical := next((effect for effect in effects if effect.critical), None):
        reason = f"This call {critical.summary}. At least one of the items is critical."
        yield Objection(Decision.HOLD, "threshold.critical", reason)
    most = policy.thresholds
    files, items = destroyed(effects)
    for noun, count, allowed in (
        ("files", files, most.files_per_call),
        ("items", items, most.items_per_call),
    ):
        if count > allowed:
            verb = "deletes" if noun == "files" else "changes or deletes"
            reason = f"This call {verb} {count:,} {noun}, over the threshold of {allowed:,} for one call."
            for effect in effects:
                if effect.count and counts_items(effect) == (noun == "items"):
                    yield Objection(Decision.HOLD, f"threshold.{noun}", reason, effect)
    if files and (total := files + facts.spent.get(files_key(call), 0)) > most.files_per_run:
        reason = (
            f"This call would bring the files deleted in this run to {int(total):,}, "
            f"over the threshold of {most.files_per_run:,}."
        )
        yield Objection(Decision.HOLD, "threshold.run", reason)


def cautions(facts: Facts) -> Iterator[Objection]:
    for rule, reason in facts.cautions.items():
        yield Objection(Decision.HOLD, rule, sentence(reason).strip())


def strict(judged: Sequence[Judged]) -> Iterator[Objection]:
    for item in judged:
        rule = strict_rule(item.found)
        if rule and item.overridden.isdisjoint((rule, item.found.rule)):
            reason = f"This call {item.effect.summary}. The strict preset holds that for a person."
            yield Objection(Decision.HOLD, rule, reason, item.found)
