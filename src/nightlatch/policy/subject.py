"""One call as the policy sees it: which entries select it, and what their expressions come to."""

import os
import shlex

from nightlatch.model.calls import SHELL, Call
from nightlatch.model.effects import Effect, Kind, Level, Undo
from nightlatch.policy import conditions
from nightlatch.policy.commands import command_words
from nightlatch.policy.entries import Rule, Selector
from nightlatch.policy.facts import Facts
from nightlatch.policy.hyphens import may_be_named
from nightlatch.policy.values import matches_any

UNKNOWN_TOOL = "tool.unknown"
UNKNOWN_PROGRAM = "program.unknown"
UNKNOWN = (UNKNOWN_TOOL, UNKNOWN_PROGRAM)

NO_EFFECT = Effect(Kind.READ, Level.L0, "nothing", "changes nothing", Undo.NOT_NEEDED)
"""Stands in when a call has no effects, so that rules and limits about its tool still apply."""


def program_of(effect: Effect) -> str:
    return os.path.basename(effect.argv[0]) if effect.argv else ""


def is_change(effect: Effect) -> bool:
    if effect.kind in (Kind.READ, Kind.FETCH):
        return False
    return effect.level > Level.L0 or effect.undo is not Undo.NOT_NEEDED


class Subject:
    __slots__ = ("_values", "call", "facts", "scope")

    def __init__(self, call: Call, facts: Facts, scope: conditions.Scope | None = None) -> None:
        """`scope` is that of another look at the same call."""
        self.call = call
        self.facts = facts
        self.scope = scope or conditions.Scope()
        self._values: dict[str, object] = {}

    def is_selected(self, entry: Selector, effect: Effect, *, to_mark: bool = False) -> bool:
        """Leaves the entry's condition aside."""
        return (
            (not entry.tool or matches_any(self.call.tool, entry.tool) or self._is_in_doubt(entry, to_mark))
            and (not entry.program or (bool(effect.argv) and matches_any(program_of(effect), entry.program)))
            and (not entry.effect or effect.kind in entry.effect or matches_any(effect.rule, entry.effect))
        )

    def _is_in_doubt(self, entry: Selector, to_mark: bool) -> bool:
        is_lenient = isinstance(entry, Rule) and (
            entry.lets_run or (not entry.level and entry.outward is False)
        )
        return (to_mark or not is_lenient) and may_be_named(self.call, entry.tool)

    def holds(self, condition: str, effect: Effect) -> bool | None:
        """None when the condition fails or is not a boolean. The caller takes the stricter reading."""
        if self.facts.untrusted and self.facts.untrusted & conditions.values_asked_of_untrusted(condition):
            return None
        result = self.value(condition, effect) if condition else True
        return result if isinstance(result, bool) else None

    def holds_alone(self, condition: str, effect: Effect) -> bool:
        """Whether a condition that is true of the call is also true of the one command behind this effect.

        Otherwise `args.command.startsWith("lint")` would vouch for whatever follows `lint &&`.
        """
        if self.call.tool != SHELL or "command" not in condition or self.plain_command():
            return True
        args = {**self.call.args, "command": shlex.join(effect.argv)}

        def variable(name: str) -> object:
            return conditions.plain(args) if name == "args" else self._variable(name, effect)

        return conditions.Scope().evaluate(condition, variable) is True

    def misnamed(self, rule: Rule) -> frozenset[str]:
        """What a rule that lets this one tool run looks for in `untrusted`, if the call has none of it."""
        is_in_doubt = self.facts.untrusted and rule.lets_run and rule.tool == (self.call.tool,)
        if not is_in_doubt or "has(" in rule.when:
            return frozenset()
        asked = conditions.asked_of_untrusted(rule.when)
        return asked if asked.isdisjoint(self.call.args) else frozenset()

    def plain_command(self) -> tuple[str, ...]:
        """The words of a shell call that is one plain command."""
        command = self.call.args.get("command")
        return command_words(command) if self.call.tool == SHELL and isinstance(command, str) else ()

    def value(self, expression: str, effect: Effect) -> object:
        if expression in self._values:
            return self._values[expression]
        result = self.scope.evaluate(expression, lambda name: self._variable(name, effect))
        if "effect" not in expression:
            self._values[expression] = result
        return result

    def _variable(self, name: str, effect: Effect) -> object:
        match name:
            case "args":
                return conditions.plain(self.call.args)
            case "effect":
                return _fields(effect)
            case "untrusted":
                return sorted(self.facts.untrusted)
            case "tainted":
                return bool(self.facts.tainted)
            case "agent":
                return self.call.agent
            case _:
                return self.call.tool


def _fields(effect: Effect) -> dict[str, object]:
    return {
        "kind": effect.kind.value,
        "rule": effect.rule,
        "target": effect.target,
        "program": program_of(effect),
        "argv": list(effect.argv),
        "count": effect.count,
        "critical": effect.critical,
        "sensitive": effect.sensitive,
        "undoable": effect.undo is not Undo.IMPOSSIBLE,
    }
