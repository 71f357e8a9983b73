"""What an edited policy would take away from the floors and red lines of the one in force.

Whether one condition implies another cannot be worked out, so any change to one counts as weakening.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from math import inf

from nightlatch.model.calls import SHELL
from nightlatch.model.effects import Level
from nightlatch.policy.conditions import reads
from nightlatch.policy.entries import Limit, Rule, Template
from nightlatch.policy.levels import naming, quoted
from nightlatch.policy.program_edits import slips_past
from nightlatch.policy.schema import Policy
from nightlatch.policy.settings import Agent
from nightlatch.policy.subject import UNKNOWN
from nightlatch.policy.values import Section, matches_any

_WILDCARD = re.compile(r"[*?[]")
_LONGEST_SECONDS = {"day": 25 * 3600, "week": 169 * 3600, "run": inf}
"""With the hour by which clocks go back."""


def lowered_floors(old: Policy, new: Policy) -> list[str]:
    """One sentence for each floor or red line that `new` drops or weakens."""
    found = [
        f"The red line `{rule.id}` is removed or weakened."
        for rule in old.rules
        if rule.level is Level.FORBIDDEN and not any(_rule_kept(rule, other) for other in new.rules)
    ]
    firm = [rule for rule in old.rules if rule.level is Level.FORBIDDEN or rule.id in old.floors]
    found += [
        f"The rule `{rule.id}` would see less: an `output` mark or a `sensitive` glob is removed or narrowed."
        for rule in firm
        if not _still_learns(rule, old, new)
    ]
    built_in = (Rule.model_construct(id=name, effect=(name,)) for name in old.floors if "." in name)
    guards: tuple[Rule | Limit, ...] = (
        *firm,
        *(limit for limit in old.limits if limit.id in old.floors),
        *built_in,
        *_resting_on_programs(old),
    )
    found += [
        f"The change to `programs` can take calls out of the reach of `{name}`."
        for name in dict.fromkeys(guard.id for guard in guards if slips_past(guard, old, new))
    ]
    for name in old.floors:
        if not all(_kept(name, old, new)):
            found.append(f"The floor `{name}` is removed or weakened.")
        elif name not in new.floors:
            found.append(f"`{name}` is no longer a floor.")
    if old.floors and old.mode == "enforce" and new.mode == "observe":
        found.append("Observe mode stops enforcing the floors.")
    return found


def _resting_on_programs(policy: Policy) -> Iterator[Rule]:
    """Gates that an entry brings its program under, each as the rule that would select the same."""
    for name, entry in policy.programs.items():
        if entry.destroy_backups:
            yield Rule.model_construct(id="destroy_backups", program=(name,), effect=("*.destroy_backups",))
        if entry.data and "databases" in policy.floors:
            yield Rule.model_construct(id="databases", program=(name,), effect=("data",))


def keeps_floors(policy: Policy, rule: Mapping[str, str]) -> bool:
    """Whether the rule can be added without the owner's word."""
    rules = (*policy.rules, Rule.model_validate(rule))
    return not lowered_floors(policy, policy.model_copy(update={"rules": rules}))


def _kept(name: str, old: Policy, new: Policy) -> Iterator[bool]:
    for rule in old.rules:
        if rule.id == name:
            yield any(other.id == name and _rule_kept(rule, other) for other in new.rules)
        if rule.id == name and rule.when and rule.lets_run:
            yield not any(_goes_round(rule, other, old) for other in new.rules)
            yield not _is_described_anew(rule, old, new)
    for limit in old.limits:
        if limit.id == name:
            yield any(other.id == name and _limit_kept(limit, other, old, new) for other in new.limits)
    for template in old.templates:
        if template.id == name:
            yield _template_kept(template, old, new)
    if name in _SETTINGS:
        yield _SETTINGS[name](old, new)
    if name.startswith("strict."):
        yield _strict_kept(old, new)
    yield _no_new_overrides(old, new, lambda overridden: overridden == name)


def _still_learns(rule: Rule, old: Policy, new: Policy) -> bool:
    """A condition about the run is only as good as the marks that feed it."""
    return (not reads(rule.when, "untrusted") or _marks_kept("untrusted", old, new)) and (
        not reads(rule.when, "tainted") or _sensitive_kept(old, new)
    )


def _sensitive_kept(old: Policy, new: Policy) -> bool:
    return set(old.sensitive) <= set(new.sensitive) and _marks_kept("sensitive", old, new)


def _marks_kept(mark: str, old: Policy, new: Policy) -> bool:
    def takes_in(before: Rule, after: Rule) -> bool:
        matched = [
            name for name in before.tool if not _WILDCARD.search(name) and matches_any(name, after.tool)
        ]
        return _selects_as_much(before, after.model_copy(update={"tool": (*after.tool, *matched)}))

    marking = [rule for rule in new.rules if mark in rule.output]
    return all(any(takes_in(rule, it) for it in marking) for rule in old.rules if mark in rule.output)


def _selects_as_much(old: Rule | Limit, new: Rule | Limit) -> bool:
    pairs = ((old.tool, new.tool), (old.program, new.program), (old.effect, new.effect))
    wide_enough = all(not after or (before and set(before) <= set(after)) for before, after in pairs)
    return wide_enough and new.when in ("", old.when)


def _rule_kept(old: Rule, new: Rule) -> bool:
    return (
        _selects_as_much(old, new)
        and (old.level is None or (new.level is not None and new.level >= old.level))
        and set(new.overrides) == set(old.overrides)
        and set(old.output) <= set(new.output)
        and new.outward in (old.outward, True)
        and _approval_kept(old, new)
        and not _allows_more(old, new)
    )


def _approval_kept(old: Rule, new: Rule) -> bool:
    if old.approval is None or new.level is Level.FORBIDDEN:
        return True
    return new.approval is not None and new.approval.is_as_tight_as(old.approval)


def _allows_more(old: Rule, new: Rule) -> bool:
    """A rule below L3 lets calls run, so that widening it loosens the policy too."""
    return old.level is not None and (new.level or Level.L0) < Level.L3 and not _selects_as_much(new, old)


def _goes_round(floor: Rule, rule: Rule, old: Policy) -> bool:
    """What a floor's condition leaves out is held only for as long as no other rule lets it run."""
    if not rule.lets_run or rule.id == floor.id:
        return False
    if any(_rule_kept(before, rule) for before in old.rules):
        return False
    if floor.overrides:
        return not set(floor.overrides).isdisjoint(rule.overrides)
    return any(_overlap(ours, theirs) for ours in _classified(floor) for theirs in _classified(rule))


def _is_described_anew(floor: Rule, old: Policy, new: Policy) -> bool:
    """An entry in `programs` lets calls run too."""
    changed = {name: entry for name, entry in new.programs.items() if entry != old.programs.get(name)}
    names = (alias for name, entry in changed.items() for alias in (name, *entry.aliases))
    return any(matches_any(it, _classified(floor)) for it in names)


def _classified(rule: Rule) -> tuple[str, ...]:
    """The tools or programs that it may describe."""
    names = naming(rule.program) or naming([name for name in rule.tool if name != SHELL])
    lowers_any = not set(UNKNOWN).isdisjoint(rule.overrides)
    return names or (("*",) if lowers_any else tuple(quoted(rule.when)))


def _overlap(first: str, second: str) -> bool:
    """Two globs may, unless they begin differently."""
    starts = [_WILDCARD.split(glob)[0] for glob in (first, second)]
    if first == starts[0] or second == starts[1]:
        return matches_any(first, (second,)) or matches_any(second, (first,))
    return max(starts, key=len).startswith(min(starts, key=len))


def _limit_kept(old: Limit, new: Limit, before: Policy, after: Policy) -> bool:
    if isinstance(old.window, str) and not isinstance(new.window, str):
        as_long = new.window >= _LONGEST_SECONDS[old.window]
    elif isinstance(old.window, str) or isinstance(new.window, str):
        same_zone = (old.timezone or before.timezone) == (new.timezone or after.timezone)
        spans_it = old.window == new.window or (old.window, new.window) == ("day", "week")
        as_long = spans_it and (same_zone or old.window == "run")
    else:
        as_long = new.window >= old.window
    return (
        _selects_as_much(old, new)
        and (old.sum, old.per) == (new.sum, new.per)
        and _cap_kept(old.per_call, new.per_call)
        and _cap_kept(old.total, new.total)
        and (old.total is None or as_long)
    )


def _cap_kept(old: Decimal | float | None, new: Decimal | float | None) -> bool:
    return old is None or (new is not None and new <= old)


def _caps_kept(old: Section, new: Section) -> bool:
    return all(_cap_kept(cap, getattr(new, name)) for name, cap in old)


def _template_kept(template: Template, old: Policy, new: Policy) -> bool:
    """Another template for the same argument would be a way round this one."""

    def narrows(other: Template) -> bool:
        return (
            other.id == template.id
            and set(template.tool) <= set(other.tool)
            and set(other.texts) <= set(template.texts)
            and other.fields == template.fields
        )

    rivals = [other for other in new.templates if other.argument == template.argument]
    return any(map(narrows, rivals)) and all(narrows(other) or other in old.templates for other in rivals)


def _no_new_overrides(old: Policy, new: Policy, is_floor: Callable[[str], bool]) -> bool:
    """An override that was there may stay or be removed, but not grow."""
    return all(
        any(_rule_kept(before, rule) for before in old.rules)
        for rule in new.rules
        if any(map(is_floor, rule.overrides))
    )


def _strict_kept(old: Policy, new: Policy) -> bool:
    return old.extends != "strict" or (new.extends == "strict" and _no_new_overrides(old, new, bool))


def _agents_kept(old: Policy, new: Policy) -> bool:
    def within(after: Agent, before: Agent) -> bool:
        fewer_tools = "*" in before.tools or set(after.tools) <= set(before.tools)
        return fewer_tools and after.advise_only >= before.advise_only

    # A name that is new had only what all the listed agents had.
    return old.agents.keys() <= new.agents.keys() and all(
        within(agent, before)
        for name, agent in new.agents.items()
        for before in ([old.agents[name]] if name in old.agents else old.agents.values())
    )


def _databases_kept(old: Policy, new: Policy) -> bool:
    before, after = set(old.databases.values()), set(new.databases.values())
    return all(d.kind != "production" for d in before - after) and all(
        d.kind == "production" for d in after - before
    )


_SETTINGS: dict[str, Callable[[Policy, Policy], bool]] = {
    "agents": _agents_kept,
    "breaker": lambda old, new: _caps_kept(old.breaker, new.breaker),
    "budget": lambda old, new: _caps_kept(old.budget, new.budget),
    "confinement": lambda old, new: new.confinement.is_as_tight_as(old.confinement),
    "databases": _databases_kept,
    "extends": _strict_kept,
    "freeze": lambda old, new: bool(new.freeze) or not old.freeze,
    "irreversible": lambda old, new: new.irreversible in (old.irreversible, "deny"),
    "mcp": lambda old, new: set(new.mcp.trust_annotations) <= set(old.mcp.trust_annotations),
    "sensitive": _sensitive_kept,
    "thresholds": lambda old, new: _caps_kept(old.thresholds, new.thresholds),
}
