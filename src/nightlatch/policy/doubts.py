"""Entries of a policy that cannot do what they say. They are valid, so these are only warnings."""

import re
from collections.abc import Iterator

from nightlatch.model.calls import SHELL
from nightlatch.model.effects import Effect, Level
from nightlatch.policy.built_in import mildest_effect
from nightlatch.policy.conditions import (
    asked_of_untrusted,
    chains_comparisons,
    compiled,
    values_asked_of_untrusted,
)
from nightlatch.policy.entries import Limit, Rule, Template
from nightlatch.policy.levels import naming, strict_rule
from nightlatch.policy.literals import futile_literals
from nightlatch.policy.schema import Policy
from nightlatch.policy.subject import UNKNOWN_PROGRAM, UNKNOWN_TOOL
from nightlatch.policy.values import matches_any, spell_amount
from nightlatch.policy.yaml_files import suggest


def doubts(policy: Policy) -> Iterator[str]:
    for rule in policy.rules:
        on_level = rule_doubt(rule, policy) or _only_raises(rule, policy)
        on_condition = (_asks_for_a_path(rule), _asks_for_a_value(rule), _chained(rule))
        for doubt in filter(None, (on_level, _hosts_name(rule, policy), *on_condition)):
            yield f"The rule `{rule.id}` {doubt}"
        yield from (f"The rule `{rule.id}` {it}" for it in futile_literals(rule.when, policy.built_in_rules))
    for limit in policy.limits:
        for doubt in filter(None, (idle_cap(limit), _misnamed(limit, policy), _chained(limit))):
            yield f"The limit `{limit.id}` {doubt}"
        for text in (limit.when, limit.sum, *limit.per):
            yield from (f"The limit `{limit.id}` {it}" for it in futile_literals(text, policy.built_in_rules))
    for template in policy.templates:
        if doubt := _misnamed(template, policy):
            yield f"The template `{template.id}` {doubt}"
    for name, database in policy.databases.items():
        if "://" in database.url_env:
            yield (
                f"The database `{name}` has a URL in `url_env`, which takes the name of a variable, "
                "such as DATABASE_URL. Agents can read this file, with any password in it."
            )


def rule_doubt(rule: Rule, policy: Policy) -> str:
    """About the effects that the rule names, and that keep a higher level than it gives."""
    kept = kept_levels(rule, policy)
    if not kept:
        return ""
    name = max(kept, key=kept.__getitem__)
    if kept[name] is Level.FORBIDDEN:
        return f"cannot lower `{name}`: nothing lowers a red line."
    fix = (
        "`overrides` that names its built-in rules"
        if name not in policy.built_in_rules()
        else f"`overrides: {name}`"
    )
    return f"does not lower `{name}`, which stays {kept[name].label}. That takes {fix}."


def kept_levels(rule: Rule, policy: Policy) -> dict[str, Level]:
    """The names in `overrides` or `effect` that always stay above the rule's level, each with its own."""
    if rule.level is None or not (rule.overrides or rule.effect):
        return {}
    lowered = {name for other in policy.rules for name in other.overrides}
    if rule.tool or rule.program or rule.when:  # it may name what is unknown
        lowered |= {UNKNOWN_TOOL, UNKNOWN_PROGRAM, "program.confined"}
    lowest = {}
    for name in rule.overrides or rule.effect:
        named = _named(name, policy)
        lowest[name] = min((_lowest(effect, lowered, policy) for effect in named), default=Level.L0)
    return {name: level for name, level in lowest.items() if level > rule.level}


def idle_cap(limit: Limit) -> str:
    counts_effects = (
        limit.program or limit.effect or any("effect" in compiled(x).variables for x in limit.per)
    )
    if limit.per_call is None or limit.per_call < 1 or limit.sum or counts_effects:
        return ""
    return (
        f"never reaches `per_call: {spell_amount(limit.per_call)}`: "
        "a call counts as 1 unless `sum` gives its amount, as in `sum: args.amount`."
    )


def _named(name: str, policy: Policy) -> list[Effect]:
    """`name` is a built-in rule, a glob of them or a kind of effect."""
    known = policy.built_in_rules()
    effects = filter(None, map(mildest_effect, (name,) if name in known else known))
    return [effect for effect in effects if effect.kind == name or matches_any(effect.rule, (name,))]


def _lowest(effect: Effect, lowered: set[str], policy: Policy) -> Level:
    if effect.rule in lowered and effect.level is not Level.FORBIDDEN:
        return Level.L0
    if policy.extends == "strict" and strict_rule(effect) and strict_rule(effect) not in lowered:
        return Level.L3
    return effect.level


def _only_raises(rule: Rule, policy: Policy) -> str:
    """A rule at L2 may well be meant to raise."""
    if rule.level is None or rule.level > Level.L1 or rule.overrides or rule.effect:
        return ""
    if rule.program:
        built_in = policy.built_in_rules()
        known = [name for name in rule.program if f"{name}.send" in built_in or f"{name}.read" in built_in]
    else:
        known = [] if rule.when else [name for name in rule.tool if name == SHELL or not naming([name])]
    if not known:
        return ""
    return f"lowers nothing for `{known[0]}`, where the built-in rules stand unless `overrides` names them."


def _asks_for_a_path(rule: Rule) -> str:
    path = next((name for name in sorted(asked_of_untrusted(rule.when)) if "." in name), "")
    name = path.removeprefix("args.").partition(".")[0]
    return path and f'looks for "{path}" in `untrusted`, which holds bare argument names. Write "{name}".'


def _asks_for_a_value(rule: Rule) -> str:
    name = min(values_asked_of_untrusted(rule.when), default="")
    fix = f'Write "{name}" in untrusted.'
    return name and f"looks for the value of `args.{name}` in `untrusted`, which holds names. {fix}"


def _chained(entry: Rule | Limit) -> str:
    fix = "Join them with &&, as in `0 < args.n && args.n < 9`."
    return f"chains two comparisons, which always fails. {fix}" if chains_comparisons(entry.when) else ""


def _hosts_name(entry: Rule | Limit | Template, policy: Policy) -> str:
    lenient = tuple(name for rule in policy.rules if rule.lets_run for name in rule.tool)
    for name in entry.tool:
        meant = re.sub(r"^mcp_([a-zA-Z0-9-]+)_", r"mcp__\1__", name)
        if matches_any(meant, lenient) and not matches_any(meant, entry.tool):
            return f"names `{name}`. If that is an MCP tool, write mcp__SERVER__TOOL, also for Gemini CLI."
        if name.startswith("mcp__") and (mark := re.search(r"[.:/]", name)):
            return f"names `{name}`, but hosts send an underscore for its `{mark[0]}`."
    return ""


def _misnamed(entry: Limit | Template, policy: Policy) -> str:
    if doubt := _hosts_name(entry, policy):
        return doubt
    ruled = tuple(name for rule in policy.rules for name in rule.tool)
    for name in entry.tool:
        is_ruled = matches_any(name, ruled) or any(matches_any(other, (name,)) for other in ruled)
        if not is_ruled and name != SHELL and (hint := suggest(name, set(ruled) - set(entry.tool))):
            return f"is about the tool `{name}`, which no rule lists.{hint}"
    return ""
