"""Whether a person's standing yes covers a hold."""

from collections.abc import Iterable, Sequence

from nightlatch.model.effects import Effect, Kind, Level, Undo
from nightlatch.model.errors import NightlatchError
from nightlatch.model.verdicts import Decision
from nightlatch.policy.commands import command_words
from nightlatch.policy.conditions import check_expression, reads
from nightlatch.policy.facts import Grant
from nightlatch.policy.levels import Judged, strict_rule, unmet_floors
from nightlatch.policy.objections import Objection
from nightlatch.policy.schema import Policy
from nightlatch.policy.subject import UNKNOWN_PROGRAM, Subject
from nightlatch.policy.values import matches_any
from nightlatch.policy.yaml_files import suggest

_THRESHOLDS = frozenset({"threshold.files", "threshold.items"})
_RULES_OF_SETTINGS = {"thresholds": "threshold.", "databases": "data.", "extends": "strict."}


def check_grant(grant: Grant, policy: Policy) -> None:
    """Refuses a grant that could never match."""
    if grant.rule and grant.rule not in (known := policy.rule_ids() | _THRESHOLDS):
        hint = suggest(grant.rule, known) or " `nightlatch check` names a command's rule."
        raise NightlatchError(f"{grant.rule!r} is not a rule that a grant can lift.{hint}")
    if grant.command and not command_words(grant.command):
        raise NightlatchError("A grant takes the first words of one plain command, such as 'make check'.")
    if grant.when:
        try:
            check_expression(grant.when)
        except ValueError as error:
            raise NightlatchError(f"The grant's condition is wrong. {error}") from None


def futility(grant: Grant, policy: Policy, effects: Sequence[Effect]) -> str:
    """Why the grant lifts nothing, if that can be told. `effects` are those of its command's verdict."""
    from nightlatch.policy.built_in import mildest_effect  # slow to load, and no verdict needs it

    if _is_blind(grant, policy):
        return "`untrusted` is tracked only while a rule of the policy asks about it"
    own = next((rule for rule in policy.rules if rule.id == grant.rule), None)
    if own and own.level is Level.FORBIDDEN:
        return f"`{own.id}` is a red line"
    if own and own.approval:
        return f"`{own.id}` names who has to approve"
    if not own and (named := mildest_effect(grant.rule)) and named.undo is Undo.IMPOSSIBLE:
        return f"a call under `{grant.rule}` cannot be undone"
    for effect in effects:
        # More words may make sense of a known program's first few.
        is_unfinished = effect.kind is Kind.UNKNOWN and effect.rule != UNKNOWN_PROGRAM
        if effect.level is Level.FORBIDDEN:
            return f"`{grant.command}` crosses a red line"
        if effect.undo is Undo.IMPOSSIBLE and not is_unfinished:
            return f"`{grant.command}` cannot be undone (it {effect.summary})"
    return ""


def misspelt_tool(tool: str, policy: Policy, waiting: Iterable[str]) -> str:
    """`waiting` are the tools of held calls. A name that is like none of them may just be new."""
    known = {*waiting, *(name for entry in (*policy.rules, *policy.limits) for name in entry.tool)}
    is_known = any(matches_any(tool, (name,)) or matches_any(name, (tool,)) for name in known)
    hint = suggest(tool, known) if tool and not is_known else ""
    return hint and f"No rule, limit or held call names the tool {tool!r}.{hint}"


def lifts_a_floor(rule: str, policy: Policy) -> bool:
    """The rule is a floor, or follows from a setting that is one."""
    settings = (name for name, prefix in _RULES_OF_SETTINGS.items() if rule.startswith(prefix))
    return not {rule, *settings}.isdisjoint(policy.floors)


def covering_grant(subject: Subject, objection: Objection, policy: Policy) -> Grant | None:
    effect = objection.effect
    if effect is None:
        return None
    rules = _naming(objection.rule, effect, policy)
    if "" in rules and objection.rule in (effect.rule, strict_rule(effect)):
        rules += tuple(unmet_floors(subject, effect, policy))
    grants = (grant for grant in subject.facts.grants if grant.rule in rules and not _is_blind(grant, policy))
    return next((grant for grant in grants if _covers(grant, subject, effect)), None)


def uncovered_rule(subject: Subject, judged: Sequence[Judged], policy: Policy) -> str:
    """A verdict names one rule for each effect, and a grant for that is no yes to the others that hold it."""
    for item in judged:
        found = item.found
        rules = [*item.held_by, *unmet_floors(subject, found, policy)]
        is_built_in = found.level is Level.L3 and found.rule not in item.overridden
        if is_built_in and "" not in _naming(found.rule, found, policy):
            rules.append(found.rule)
        for rule in rules:
            if not covering_grant(subject, Objection(Decision.HOLD, rule, "", found), policy):
                return rule
    return ""


def _naming(rule: str, effect: Effect, policy: Policy) -> tuple[str, ...]:
    """A grant for `rm` is no yes to deleting any number of files, nor one for a tool to what is a floor."""
    if rule.startswith("threshold.") or lifts_a_floor(rule, policy):
        return (rule,)
    is_grave_write = effect.kind is Kind.DATA and effect.level is Level.L3
    return (rule, effect.rule) if is_grave_write else ("", rule, effect.rule)


def _is_blind(grant: Grant, policy: Policy) -> bool:
    """It would take every argument for trusted."""
    return reads(grant.when, "untrusted") and not policy.index.asks_provenance


def _covers(grant: Grant, subject: Subject, effect: Effect) -> bool:
    return (
        matches_any(subject.call.tool, (grant.tool,))
        and (not grant.command or _starts_with(command_words(grant.command), subject, effect))
        and subject.holds(grant.when, effect) is True
        and subject.holds_alone(grant.when, effect)
    )


def _starts_with(words: tuple[str, ...], subject: Subject, effect: Effect) -> bool:
    """The whole command counts too, since the effects of `make check` are those of its recipe."""
    return bool(words) and words in (effect.argv[: len(words)], subject.plain_command()[: len(words)])
