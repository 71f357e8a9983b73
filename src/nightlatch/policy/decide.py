"""The decision on one call. It is pure, and these hold whatever the policy says:

- The stop button, a red line and a freeze refuse, even in observe mode.
- A refusal outranks a hold, and a hold outranks running. A held call is L3.
- A grant lifts only holds, and only on a call that can be undone and that names no approvers.
- A failure in here is a refusal.
"""

from collections.abc import Sequence
from operator import attrgetter

from nightlatch.model.calls import Call
from nightlatch.model.effects import Effect, Level, Undo
from nightlatch.model.verdicts import Decision, Verdict
from nightlatch.policy import gates
from nightlatch.policy.conditions import Scope, reads
from nightlatch.policy.facts import NO_FACTS, Facts
from nightlatch.policy.grants import covering_grant, uncovered_rule
from nightlatch.policy.levels import Judged, demands, judge
from nightlatch.policy.limits import Charge, charges, over_limits
from nightlatch.policy.objections import Objection, sentence
from nightlatch.policy.schema import Policy
from nightlatch.policy.subject import NO_EFFECT, Subject, is_change
from nightlatch.policy.templates import off_template

_undo, _is_sensitive = attrgetter("undo"), attrgetter("sensitive")


def decide(
    call: Call,
    effects: Sequence[Effect],
    facts: Facts,
    policy: Policy,
    charged: list[Charge] | None = None,
    scope: Scope | None = None,
) -> Verdict:
    """`charged` and `scope` spare a caller who has worked out the call's `charges` from doing it again."""
    try:
        return _decide(Subject(call, facts, scope), effects, policy, charged)
    except Exception as error:
        reason = f"The policy could not be applied to this call ({type(error).__name__}: {error})."
        return Verdict(Decision.DENY, Level.L3, "policy.error", reason, False, tuple(effects))


def output_marks(call: Call, policy: Policy, effects: Sequence[Effect] = ()) -> tuple[bool, bool]:
    """Whether the rules call this call's output sensitive, and whether untrusted.

    Rules that select by `program` or `effect` need the analyser's effects.
    """
    marking = policy.index.about(call.tool).marking
    if not marking:
        return False, False
    subject = Subject(call, NO_FACTS)
    marks = {
        mark
        for rule in marking
        for effect in effects or (NO_EFFECT,)
        if subject.is_selected(rule, effect, to_mark=True)
        and (_asks_about_run(rule.when) or subject.holds(rule.when, effect) is not False)
        for mark in rule.output
    }
    return "sensitive" in marks, "untrusted" in marks


def asks_provenance(policy: Policy) -> bool:
    """Whether any rule reads `untrusted`, so that it is worth working out."""
    return policy.index.asks_provenance


def _asks_about_run(condition: str) -> bool:
    return reads(condition, "untrusted") or reads(condition, "tainted")


def _decide(
    subject: Subject, found: Sequence[Effect], policy: Policy, charged: list[Charge] | None
) -> Verdict:
    judged = [judge(subject, effect, policy) for effect in found or (NO_EFFECT,)]
    if subject.facts.tainted or any(map(_is_sensitive, found)):
        gates.apply_taint(judged, subject.facts)
    worst = max(judged, key=_gravity) if len(judged) > 1 else judged[0]
    level = worst.effect.level
    effects = tuple([item.effect for item in judged]) if found else ()
    undoable = Undo.IMPOSSIBLE not in map(_undo, effects)

    if refusal := _absolute_refusal(judged, worst, subject.facts, policy):
        return Verdict(Decision.DENY, level, refusal.rule, refusal.reason, undoable, effects)
    objections = _objections(subject, found, judged, policy, charged)
    if not objections:
        return Verdict(Decision.ALLOW, level, worst.effect.rule, worst.reason, undoable, effects)

    grantable = undoable and subject.facts.grants and not demands(subject, found, policy)
    grants = [covering_grant(subject, objection, policy) if grantable else None for objection in objections]
    standing = [objection for objection, grant in zip(objections, grants, strict=True) if grant is None]
    uncovered = "" if standing else uncovered_rule(subject, judged, policy)
    if uncovered:  # held as if there were no grant, so that giving one voids no approval
        standing = objections
    if not standing and (grant := grants[0]):
        reason = f"This call {worst.effect.summary}. The grant `{grant.id}` covers it."
        return Verdict(Decision.ALLOW, level, f"grant.{grant.id}", reason, undoable, effects)

    first = next((objection for objection in standing if objection.decision is Decision.DENY), standing[0])
    others: list[Objection] = []
    if first.decision is Decision.HOLD:
        level, others = Level.L3, _other_gates(standing, judged)
    reason = _in_words((first, *others), judged)
    reason += f" No grant covers the rule `{uncovered}`." if uncovered else ""
    if policy.mode == "observe":
        outcome = "held" if first.decision is Decision.HOLD else "refused"
        reason = f"OBSERVE MODE, NOT ENFORCING: this would have been {outcome}. {reason}"
        return Verdict(Decision.ALLOW, level, first.rule, reason, undoable, effects, first.decision)
    rules = {rule for item in judged for rule in item.held_by} - {effect.rule for effect in effects}
    also = (*(objection.rule for objection in others), *sorted(rules))
    return Verdict(first.decision, level, first.rule, reason, undoable, effects, also_held_by=also)


def _other_gates(standing: Sequence[Objection], judged: Sequence[Judged]) -> list[Objection]:
    """One approval lifts them all, so the person has to hear of each. A card lists L3 effects anyway."""
    told = {standing[0].reason, *(item.reason for item in judged if item.effect.level is Level.L3)}
    return list({it.reason: it for it in standing if it.reason not in told}.values())


def _in_words(objections: Sequence[Objection], judged: Sequence[Judged]) -> str:
    """A card lists every L3 effect, but not what the policy's rules say of each."""
    first, *rest = (objection.reason for objection in objections)
    if objections[0].decision is Decision.HOLD:
        rest += {it.note: it.reason for it in judged if it.held_by and it.note not in first}.values()
    for item in judged:
        if first.startswith(item.opening):
            rest = [reason.removeprefix(f"{item.opening} ") for reason in rest]
    return " ".join((first, *rest))


def _gravity(item: Judged) -> tuple[Level, bool]:
    return item.effect.level, item.effect.undo is Undo.IMPOSSIBLE


def _absolute_refusal(
    judged: Sequence[Judged], worst: Judged, facts: Facts, policy: Policy
) -> Objection | None:
    if facts.stopped:
        reason = f"Nightlatch is stopped until a person resumes:{sentence(facts.stopped)}"
        return Objection(Decision.DENY, "stop", reason)
    if worst.effect.level is Level.FORBIDDEN:
        return Objection(Decision.DENY, worst.effect.rule, f"{worst.reason} No approval lifts a red line.")
    if frozen := facts.frozen or policy.freeze:
        for item in judged:
            if is_change(item.effect):
                reason = f"This call {item.effect.summary}, and changes are frozen:{sentence(frozen)}"
                return Objection(Decision.DENY, "freeze", reason)
    return None


def _objections(
    subject: Subject,
    found: Sequence[Effect],
    judged: Sequence[Judged],
    policy: Policy,
    charged: list[Charge] | None,
) -> list[Objection]:
    """In the order in which they best explain a verdict."""
    call, facts = subject.call, subject.facts
    objections = list(gates.budgets(call, facts, policy))
    if facts.repeats:
        objections += gates.breaker(call, judged, facts, policy)
    if held := [item for item in judged if item.effect.level is Level.L3]:
        objections += [_for_level(item, policy) for item in sorted(held, key=_gravity, reverse=True)]
    if policy.agents:
        objections += gates.permissions(call, judged, policy)
    if any(effect.count or effect.critical for effect in found):
        objections += gates.thresholds(call, found, facts, policy)
    if charged := charges(call, found, policy, subject.scope) if charged is None else charged:
        objections += over_limits(charged, facts)
    if facts.cautions:
        objections += gates.cautions(facts)
    if policy.templates:
        objections += off_template(call, policy)
    if policy.extends == "strict":
        objections += gates.strict(judged)
    return objections


def _for_level(item: Judged, policy: Policy) -> Objection:
    has_no_undo = item.effect.undo is Undo.IMPOSSIBLE and item.found.undo is not Undo.TOOL  # taint hides one
    if policy.irreversible == "deny" and has_no_undo:
        reason = f"This call {item.effect.summary}. It has no undo, and the policy refuses such calls."
        return Objection(Decision.DENY, "irreversible", reason)
    return Objection(Decision.HOLD, item.effect.rule, item.reason, item.found)
