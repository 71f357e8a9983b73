"""What the policy's rules add to the reason for a verdict."""

import re
from collections.abc import Sequence

from nightlatch.model.effects import Effect, Level
from nightlatch.model.text import one_line
from nightlatch.policy.conditions import asked_of_untrusted, reads
from nightlatch.policy.entries import Rule
from nightlatch.policy.mcp import CHANGED
from nightlatch.policy.objections import sentence
from nightlatch.policy.subject import UNKNOWN, Subject

_COMPARED_WITH_A_NUMBER = re.compile(r"\bargs\.(\w+) *[<>]=? *-?\d")


def on_strictest(rule: Rule, effect: Effect) -> str:
    if effect.rule == rule.id:
        return sentence(rule.why) or f" The rule `{rule.id}` makes it {effect.level.label}."
    if effect.level < Level.L3 or effect.rule in (*UNKNOWN, CHANGED) or rule.overrides:
        return ""
    return f" The rule `{rule.id}` does not lower it without `overrides: {effect.rule}`."


def on_another(rule: Rule) -> str:
    return f" The rule `{rule.id}` holds it too.{sentence(rule.why)}"


def on_missed(subject: Subject, rule: Rule) -> str:
    note = f" The rule `{rule.id}` covers it only when `{' '.join(rule.when.split())}`."
    return note + (on_failed(subject, rule) if subject.misnamed(rule) else on_untrusted(subject, [rule]))


def on_failed(subject: Subject, rule: Rule) -> str:
    if names := subject.misnamed(rule):
        return (
            f" The rule `{rule.id}` asks whether `{min(names)}` is untrusted, and the call has no such "
            "argument, so the stricter level applies."
        )
    note = f" The condition of the rule `{rule.id}` fails on these arguments, so the stricter level applies."
    for name in _COMPARED_WITH_A_NUMBER.findall(rule.when):
        if isinstance(subject.call.args.get(name), str):
            return f"{note} Its `{name}` is text, which the rule could read as `double(args.{name})`."
    return f"{note} It {mixed}." if (mixed := subject.scope.on_mixed_numbers(rule.when)) else note


def on_untrusted(subject: Subject, rules: Sequence[Rule]) -> str:
    """Names the untrusted arguments that the rules' conditions ask about."""
    found = subject.facts.untrusted
    asking = (it.when for it in rules if found and reads(it.when, "untrusted"))
    names = {name for when in asking for name in found & (asked_of_untrusted(when) or found)}
    listed = one_line(", ".join(f"`{name}`" for name in sorted(names)), 200)
    return f" Its {listed} came from untrusted output, not from the user's task." if names else ""
