"""Gives each effect the level that the policy's rules call for.

The strictest matching rule wins. A rule lowers a level only if it overrides the built-in rule, or names a
tool or program that Nightlatch does not know. A condition that fails can raise a level but never lowers one.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from nightlatch.model.calls import SHELL, Call
from nightlatch.model.effects import Effect, Kind, Level, Undo
from nightlatch.policy import notes
from nightlatch.policy.entries import Approval, Rule
from nightlatch.policy.facts import NO_FACTS
from nightlatch.policy.index import Shortlist
from nightlatch.policy.schema import Policy
from nightlatch.policy.subject import NO_EFFECT, UNKNOWN, UNKNOWN_PROGRAM, UNKNOWN_TOOL, Subject, program_of
from nightlatch.policy.values import matches_any

_NETWORK_KINDS = frozenset({Kind.FETCH, Kind.SEND, Kind.INSTALL})


class Judged(NamedTuple):
    found: Effect
    """As the analyser reported it."""
    effect: Effect
    """As the policy has it."""
    outward: bool
    overridden: frozenset[str] = frozenset()
    """The built-in rules that the policy lowers for this effect."""
    note: str = ""
    """What the rules add to the reason."""
    held_by: tuple[str, ...] = ()
    """Every rule of the policy that makes it L3. The effect names only one."""

    @property
    def opening(self) -> str:
        return f"This call {self.effect.summary}."

    @property
    def reason(self) -> str:
        return self.opening + self.note


def judge(subject: Subject, effect: Effect, policy: Policy) -> Judged:
    shortlist = policy.index.about(subject.call.tool)
    if not shortlist.rules or effect.level is Level.FORBIDDEN:
        return Judged(effect, effect, _is_outward(effect))
    sure, unsure = _matching(subject, effect, shortlist.rules)
    if effect.rule == UNKNOWN_TOOL and not (unsure or subject.facts.untrusted or shortlist.tool == SHELL):
        return _ruling_on_tool(shortlist, effect, *map(id, sure))
    return _ruling(subject, effect, shortlist.rules, sure, unsure)


@lru_cache(maxsize=1024)
def _ruling_on_tool(shortlist: Shortlist, effect: Effect, *matching: int) -> Judged:
    """Once it is known which rules match, no argument bears on what they make of the tool itself."""
    sure = [rule for rule in shortlist.rules if id(rule) in matching]
    return _ruling(Subject(Call(shortlist.tool, {}), NO_FACTS), effect, shortlist.rules, sure, [])


def _ruling(
    subject: Subject, found: Effect, rules: Sequence[Rule], sure: list[Rule], unsure: list[Rule]
) -> Judged:
    effect, outward, note = found, _is_outward(found), ""
    if not sure and effect.rule == UNKNOWN_TOOL and (missed := _missed(subject, effect, rules, sure)):
        if not effect.count:
            effect = replace(effect, summary=f"uses `{subject.call.tool}` in a way that no rule allows")
        note = notes.on_missed(subject, missed[0])
    if not sure and not unsure:
        return Judged(found, effect, outward, note=note)
    matching = sure + unsure
    overridden = frozenset(name for rule in sure for name in _lowered_by(subject, rule, effect))
    lowers = effect.rule in overridden
    ranked = [(rule.level, rule in sure, rule.id, rule) for rule in matching if rule.level is not None]
    level, is_sure, _, winner = max(ranked) if ranked else (effect.level, True, "", None)
    ruling = winner if lowers or level >= effect.level else None
    if any(rule.outward for rule in matching):
        outward = True
    elif lowers and _is_local(effect, level, sure):
        outward = False
    if ruling:
        effect = _ruled(subject, effect, level, ruling.id, outward=outward)
    if winner:
        note = notes.on_strictest(winner, effect) if is_sure else notes.on_failed(subject, winner)
    if not winner or level < Level.L3:
        return Judged(found, effect, outward, overridden, note)
    # One approval lifts every rule that holds the call, so the person has to hear of each.
    is_held = level is Level.L3
    holding = [rule for rule in matching if is_held and rule.level is Level.L3]
    others = [rule for rule in holding if rule is not winner]
    note += "".join(notes.on_another(it) if it in sure else notes.on_failed(subject, it) for it in others)
    unmet = _missed(subject, found, rules, sure) if is_held else []
    note += notes.on_untrusted(subject, [winner, *others, *unmet])
    return Judged(found, effect, outward, overridden, note, tuple(rule.id for rule in holding))


def demands(subject: Subject, found: Sequence[Effect], policy: Policy) -> dict[str, Approval]:
    """By rule, who has to approve the call. Every rule that matches counts, and so does one in doubt."""
    matching = (
        rule
        for effect in found or (NO_EFFECT,)
        for rules in _matching(subject, effect, policy.index.about(subject.call.tool).rules)
        for rule in rules
    )
    return {rule.id: rule.approval for rule in matching if rule.approval}


def _matching(subject: Subject, effect: Effect, rules: Sequence[Rule]) -> tuple[list[Rule], list[Rule]]:
    """The rules that match, and those whose condition could not be evaluated."""
    sure, unsure = [], []
    for rule in rules:
        if subject.is_selected(rule, effect) and _is_about(rule, effect):
            result = None if subject.misnamed(rule) else subject.holds(rule.when, effect)
            if result:
                sure.append(rule)
            elif result is None:
                unsure.append(rule)
    return sure, unsure


def _missed(subject: Subject, effect: Effect, rules: Sequence[Rule], sure: Sequence[Rule]) -> list[Rule]:
    """The rules that would let this tool run, but for their conditions."""
    lenient = (rule for rule in rules if rule.lets_run and rule.tool and rule not in sure)
    return [rule for rule in lenient if subject.is_selected(rule, effect) and _is_about(rule, effect)]


def unmet_floors(subject: Subject, found: Effect, policy: Policy) -> list[str]:
    """The floors that let such a call run on a condition, where this one falls outside it and so is held."""
    if found.level is not Level.L3 and not (policy.extends == "strict" and strict_rule(found)):
        return []
    rules = policy.index.about(subject.call.tool).rules
    lenient = [rule for rule in rules if rule.lets_run and subject.is_selected(rule, found)]
    if any(_lowered_by(subject, rule, found) for rule in _matching(subject, found, lenient)[0]):
        return []
    return [
        rule.id
        for rule in lenient
        if rule.id in policy.floors
        and (_is_about(rule, found) if rule.overrides else _classifies(subject, rule, found))
    ]


def strict_rule(effect: Effect) -> str:
    """The rule by which the `strict` preset holds this effect, if it does."""
    if effect.rule == "git.commit":
        return "strict.commit"
    return {Kind.INSTALL: "strict.install", Kind.RUN: "strict.run"}.get(effect.kind, "")


def _is_about(rule: Rule, effect: Effect) -> bool:
    """A rule that overrides is about those built-in rules alone, not about the rest of the call."""
    return not rule.overrides or effect.rule in rule.overrides or strict_rule(effect) in rule.overrides


def _lowered_by(subject: Subject, rule: Rule, effect: Effect) -> tuple[str, ...]:
    """The built-in rules that give way to this matching rule."""
    if rule.level is None:
        return ()
    names = (*rule.overrides, effect.rule) if _classifies(subject, rule, effect) else rule.overrides
    return names if names and subject.holds_alone(rule.when, effect) else ()


def _classifies(subject: Subject, rule: Rule, effect: Effect) -> bool:
    """Whether the rule names the unknown tool or program, in its keys or in its condition."""
    if effect.rule == UNKNOWN_TOOL:
        globs, name = rule.tool, subject.call.tool
    elif effect.rule in (UNKNOWN_PROGRAM, "program.confined"):
        globs, name = rule.program, program_of(effect)
    else:
        return False
    return matches_any(name, naming(globs)) or name in quoted(rule.when)


def naming(globs: Sequence[str]) -> tuple[str, ...]:
    """A bare `*` names nothing."""
    return tuple(glob for glob in globs if glob.strip("*?"))


def quoted(condition: str) -> list[str]:
    """The words that stand in quotes."""
    text = " ".join(match[2] for match in re.finditer(r"""(["'])(.*?)\1""", condition))
    return re.findall(r"\w[\w.+-]*\w|\w", re.sub(r"\\+\w", " ", text))


def _ruled(subject: Subject, effect: Effect, level: Level, rule: str, *, outward: bool) -> Effect:
    """Of something that was unknown, a rule's level also says what kind of thing it is."""
    summary, kind, undo = effect.summary, effect.kind, effect.undo
    if effect.rule in UNKNOWN:
        is_tool = effect.rule == UNKNOWN_TOOL
        if kind is Kind.UNKNOWN and not effect.count:
            summary = f"uses `{subject.call.tool}`" if is_tool else f"runs `{program_of(effect)}`"
        if level is Level.L0:
            kind, undo = Kind.FETCH if outward else Kind.READ, Undo.NOT_NEEDED
        elif level is Level.L1 and not is_tool:
            kind, undo = Kind.RUN, Undo.RESTORE_POINT
    return replace(effect, level=level, rule=rule, summary=summary, kind=kind, undo=undo)


def _is_outward(effect: Effect) -> bool:
    """What cannot be taken back may have been seen by others, whatever its kind."""
    return _uses_network(effect) or effect.undo is Undo.IMPOSSIBLE or effect.rule in UNKNOWN


def _uses_network(effect: Effect) -> bool:
    return effect.kind in _NETWORK_KINDS or effect.rule == "git.fetch"


def _is_local(found: Effect, level: Level, rules: list[Rule]) -> bool:
    """A rule's word counts where Nightlatch does not know better."""
    if _uses_network(found):
        return False
    is_lookup = found.rule in UNKNOWN and level is Level.L0
    return is_lookup or any(rule.outward is False for rule in rules)
