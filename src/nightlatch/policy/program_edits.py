"""Whether an edit to `programs` takes calls out of the reach of a rule or a limit that stays as it is."""

import re
from collections.abc import Sequence

from nightlatch.effects.programs.schema import Program
from nightlatch.model.calls import SHELL
from nightlatch.policy.entries import Limit, Rule
from nightlatch.policy.schema import Policy
from nightlatch.policy.subject import UNKNOWN_PROGRAM
from nightlatch.policy.values import matches_any

_ASKS_FOR_THE_ANALYSIS = re.compile(r"\beffect\b(?!\s*\.\s*(?:argv|program)\b)")


def slips_past(guard: Rule | Limit, old: Policy, new: Policy) -> bool:
    if old.programs == new.programs or (guard.tool and not matches_any(SHELL, guard.tool)):
        return False
    before, after = _by_name(old), _by_name(new)
    changed = (name for name in before | after if before.get(name) != after.get(name))
    return any(_slips_past(guard, name, before.get(name), after.get(name)) for name in changed)


def _by_name(policy: Policy) -> dict[str, Program]:
    """With only what bears on a verdict. As in the catalogue, a name comes before an alias."""
    entries = policy.programs
    aliased = {alias: entry for entry in reversed(entries.values()) for alias in entry.aliases}
    blank: dict[str, object] = {"aliases": (), "examples": {}}
    return {name: entry.model_copy(update=blank) for name, entry in (aliased | entries).items()}


def _slips_past(guard: Rule | Limit, name: str, before: Program | None, after: Program | None) -> bool:
    from nightlatch.effects.programs.actions import ACTIONS

    expressions = (guard.when, guard.sum, *guard.per) if isinstance(guard, Limit) else (guard.when,)
    asks = any(map(_ASKS_FOR_THE_ANALYSIS.search, expressions))
    if before and before.wraps and (guard.effect or guard.program or asks):
        return not (after and _only_adds(before, after, tuple(ACTIONS), ()))
    if guard.program and not matches_any(name, guard.program):
        return False
    if before is None:
        return "unknown" in guard.effect or matches_any(UNKNOWN_PROGRAM, guard.effect)
    if asks or not guard.effect:
        return asks
    guarded = [
        action
        for action, meaning in ACTIONS.items()
        if meaning.kind in guard.effect or matches_any(f"{name}.{action}", guard.effect)
    ]
    used = [action for action in guarded if getattr(before, action)]
    if before.otherwise in guarded or (before.files and any(map(_is_about_files, guard.effect))):
        used = list(ACTIONS)
    if not used:
        return False
    # The strictest match wins, so a milder action takes nothing from a guarded one.
    milder = tuple(ACTIONS)[: tuple(ACTIONS).index(used[0])]
    return not (after and _only_adds(before, after, (*guarded, *milder), milder))


def _is_about_files(effect: str) -> bool:
    return effect in ("read", "write", "delete", "send", "*") or effect.startswith("file.")


def _only_adds(before: Program, after: Program, may_grow: Sequence[str], may_shrink: Sequence[str]) -> bool:
    kept = all(set(getattr(before, it)) <= set(getattr(after, it)) for it in may_grow if it not in may_shrink)
    return kept and before == after.model_copy(update={it: getattr(before, it) for it in may_grow})
