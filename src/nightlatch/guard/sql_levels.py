"""How grave a write by the SQL tool is, for the kind of database that it goes to."""

from dataclasses import replace

from nightlatch.effects.data.sql import Sort, statements
from nightlatch.model.calls import SHELL, Call
from nightlatch.model.effects import Effect, Kind, Level, Undo
from nightlatch.policy.schema import Policy

UNDECLARED = "undeclared"

_RULES = {
    Sort.BOUNDED_WRITE: "write",
    Sort.UNBOUNDED_WRITE: "unbounded-write",
    Sort.SCHEMA_CHANGE: "schema-change",
    Sort.UNKNOWN: "unknown",
}


def graded(write: Effect, sort: Sort, standing: str) -> Effect:
    if standing == "disposable":
        return replace(write, level=Level.L1, rule="data.disposable", undo=Undo.REGENERATE, count=0)
    rule = f"data.{'production-' * (standing == 'production')}{_RULES[sort]}"
    is_mild = standing == "development" and sort is Sort.BOUNDED_WRITE and write.undo is Undo.SAVED_ROWS
    return replace(write, level=Level.L2 if is_mild else Level.L3, rule=rule)


def standing_under(policy: Policy, call: Call, effects: tuple[Effect, ...]) -> str:
    """Empty unless the recorded call is such a write."""
    name = call.args.get("database")
    if call.tool == SHELL or [(it.kind, it.target) for it in effects] != [(Kind.DATA, name)]:
        return ""
    return next((it.kind for key, it in policy.databases.items() if name in (key, it.url)), UNDECLARED)


def regraded(call: Call, write: Effect, standing: str) -> Effect:
    """A recorded write, had its database been of another kind."""
    sorts = {name: sort for sort, name in _RULES.items()}
    sort = sorts.get(write.rule.removeprefix("data.").removeprefix("production-"))
    if sort is None:  # it was disposable, where rows are saved but the record does not say so
        found = statements(str(call.args.get("query", "")), "postgres")
        sort = found[0].sort if found and found[0].sort in _RULES else Sort.UNKNOWN
        is_write = sort in (Sort.BOUNDED_WRITE, Sort.UNBOUNDED_WRITE)
        write = replace(write, undo=Undo.SAVED_ROWS if is_write else Undo.IMPOSSIBLE)
    return graded(write, sort, standing)


def graded_under(policy: Policy, call: Call, effects: tuple[Effect, ...]) -> tuple[Effect, ...]:
    """Recorded effects, for the kind that the policy gives their database now."""
    standing = standing_under(policy, call, effects)
    if standing in ("", UNDECLARED):
        return effects
    rule = effects[0].rule.removeprefix("data.")
    is_graded = rule == "disposable" or rule.removeprefix("production-") in _RULES.values()
    was = next((kind for kind in ("disposable", "production") if rule.startswith(kind)), "development")
    return (regraded(call, effects[0], standing),) if is_graded and was != standing else effects
