"""Builds policies from text, and puts calls through the real analyser and the decision."""

import textwrap
from collections import Counter

from nightlatch.effects.analysis import analyse
from nightlatch.model.calls import Call
from nightlatch.model.effects import Effect, Kind, Level, Undo
from nightlatch.model.verdicts import Decision
from nightlatch.policy.decide import decide
from nightlatch.policy.facts import Facts
from nightlatch.policy.limits import meters
from nightlatch.policy.loading import parse_policy

NOW = 1_780_000_000.0


def policy(text=""):
    return parse_policy("version: 1\n" + textwrap.dedent(text), "nightlatch.yaml")


def shell(command, **fields):
    return Call("shell", {"command": command}, **fields)


def tool_effect(undo=Undo.IMPOSSIBLE, **fields):
    """What the guard reports for a Python tool with an undo or a preview."""
    return (Effect(Kind.UNKNOWN, Level.L3, "tool.unknown", "uses a tool", undo, **fields),)


def brief(verdict):
    return verdict.decision.value, verdict.level.label, verdict.rule


class Bench:
    """A workspace under one policy. Like the guard, it spends a call's meters when the call is allowed."""

    def __init__(self, workspace, text=""):
        self.workspace = workspace
        self.policy = policy(text)
        self.records = []

    def judge(self, call, effects=None, now=NOW, approved=False, confined=False, **facts):
        call = shell(call) if isinstance(call, str) else call
        if effects is None:
            state = str(self.workspace.parent / "state")
            effects = analyse(call, self.policy.scene(str(self.workspace), state, NOW, confined=confined))
        wanted, spent = meters(call, effects, self.policy, now), Counter()
        for meter in wanted:
            for key, at, amount in self.records:
                if key == meter.key and at >= meter.since:
                    spent[key] += amount
        verdict = decide(call, effects, Facts(now, spent=spent, **facts), self.policy)
        assert verdict.rule != "policy.error", verdict.reason
        if approved or verdict.decision is Decision.ALLOW:
            self.records += [(meter.key, now, meter.amount) for meter in wanted]
        return verdict

    def decision(self, call, effects=None, **facts):
        return self.judge(call, effects, **facts).decision.value
