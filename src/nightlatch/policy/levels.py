"""Gives each effect the level that the policy's rules call for.

The strictest matching rule wins. A rule lowers a level only if it overrides the built-in rule, or names a
tool or program that Nightlatch does not know. A condition that fails can raise a level but never lowers one.
"""

import re
from dataclasses import dataclass, replace

from nightlatch.model.effects import Effect, Kind, Level, Undo
from nightlatch.policy.entries import Rule
from nightlatch.policy.objections import sentence
from nightlatch.policy.schema import Policy
from nightlatch.policy.subject import UNKNOWN_PROGRAM, UNKNOWN_TOOL, Subject, program_of

_UNKNOWN = (UNKNOWN_TOOL, UNKNOWN_PROGRAM)
_OUTWARD_KINDS = frozenset({Kind.FETCH, Kind.SEND, Kind.INSTALL, Kind.UNKNOWN})


@dataclass(slots=True)
class Judged:
    found: Effect
    """As the analyser reported it."""
    effect: Effect
    """As the policy has it."""
    outward: bool
    overridden: frozenset[str] = frozenset()
    note: str = ""
    """What the rules add to the reason."""

    @property
    def reason(self) -> str:
        return f"This call {self.effect.summary}.{self.note}"


def judge(subject: Subject, effect: Effect, policy: Policy) -> Judged:
    if not policy.rules or effect.level is Level.FORBIDDEN:
        return Judged(effect, effect, _is_outward(effect))
    sure, unsure = _matching(subject, effect, policy)
    if not sure and not unsure:
        return Judged(effect, effect, _is_outward(effect))
    vouching = [rule for rule in sure if _may_lower(subject, rule, effect)]
    lowers = any(effect.rule in rule.overrides or _classifies(subject, rule, effect) for rule in vouching)
    winner = max(
        (rule for rule in sure + unsure if rule.level is not None),
        key=lambda rule: (rule.level, rule in sure, rule.id),
        default=None,
    )
    marked_outward = any(rule.outward for rule in sure + unsure)
    overridden = frozenset(name for rule in vouching for name in rule.overrides)
    judged = Judged(effect, effect, marked_outward or _is_outward(effect), overridden)
    if winner is None or winner.level is None:
        return judged
    if winner.level < effect.level and not lowers:
        judged.note = _failed(winner) if winner in unsure else _cannot_lower(winner, effect)
        return judged
    judged.effect = replace(effect, level=winner.level, rule=winner.id)
    judged.note = _failed(winner) if winner in unsure else sentence(winner.why) or _sets(winner, winner.level)
    if effect.rule in _UNKNOWN:
        local = winner.level is Level.L0 or any(rule.outward is False for rule in sure)
        judged.outward = marked_outward or not (lowers and local)
        judged.effect = _classified(subject, judged)
    return judged


def _matching(subject: Subject, effect: Effect, policy: Policy) -> tuple[list[Rule], list[Rule]]:
    """The rules that match, and those whose condition could not be evaluated."""
    sure, unsure = [], []
    for rule in policy.rules:
        if subject.is_selected(rule, effect) and _is_about(rule, effect):
            result = subject.holds(rule.when, effect)
            if result:
                sure.append(rule)
            elif result is None:
                unsure.append(rule)
    return sure, unsure


def strict_rule(effect: Effect) -> str:
    """The rule by which the `strict` preset holds this effect, if it does."""
    if effect.rule == "git.commit":
        return "strict.commit"
    return {Kind.INSTALL: "strict.install", Kind.RUN: "strict.run"}.get(effect.kind, "")


def _is_about(rule: Rule, effect: Effect) -> bool:
    """A rule that overrides is about those built-in rules alone, not about the rest of the call."""
    return not rule.overrides or effect.rule in rule.overrides or strict_rule(effect) in rule.overrides


def _may_lower(subject: Subject, rule: Rule, effect: Effect) -> bool:
    if rule.level is None or not (rule.overrides or effect.rule in _UNKNOWN):
        return False
    return subject.holds_alone(rule.when, effect)


def _classifies(subject: Subject, rule: Rule, effect: Effect) -> bool:
    """Whether the rule names the unknown tool or program, in its keys or in its condition."""
    if effect.rule == UNKNOWN_TOOL:
        globs, name = rule.tool, subject.call.tool
    elif effect.rule == UNKNOWN_PROGRAM:
        globs, name = rule.program, program_of(effect)
    else:
        return False
    if globs and all(glob.strip("*?") for glob in globs):
        return True
    return bool(name) and name in re.findall(r"\w[\w.+-]*\w|\w", re.sub(r"\\+\w", " ", _quoted(rule.when)))


def _quoted(condition: str) -> str:
    return " ".join(match[2] for match in re.finditer(r"""(["'])(.*?)\1""", condition))


def _classified(subject: Subject, judged: Judged) -> Effect:
    """What a rule's level says about something that is no longer unknown."""
    effect, is_tool = judged.effect, judged.found.rule == UNKNOWN_TOOL
    if effect.kind is Kind.UNKNOWN and not effect.count:
        name = subject.call.tool if is_tool else program_of(effect)
        effect = replace(effect, summary=f"{'uses' if is_tool else 'runs'} `{name}`")
    if effect.level is Level.L0:
        return replace(effect, kind=Kind.FETCH if judged.outward else Kind.READ, undo=Undo.NOT_NEEDED)
    if effect.level is Level.L1 and not is_tool:
        return replace(effect, kind=Kind.RUN, undo=Undo.RESTORE_POINT)
    return effect


def _is_outward(effect: Effect) -> bool:
    """What cannot be taken back may have been seen by others, whatever its kind."""
    return effect.kind in _OUTWARD_KINDS or effect.undo is Undo.IMPOSSIBLE or effect.rule in _UNKNOWN


def _sets(rule: Rule, level: Level) -> str:
    return f" The rule `{rule.id}` makes it {level.label}."


def _failed(rule: Rule) -> str:
    return (
        f" The condition of the rule `{rule.id}` cannot be evaluated for it, so the stricter level applies."
    )


def _cannot_lower(rule: Rule, effect: Effect) -> str:
    if effect.level < Level.L3 or effect.rule in _UNKNOWN or rule.overrides:
        return ""
    return f" The rule `{rule.id}` does not lower it without `overrides: {effect.rule}`."
