"""The ways of deciding that the benchmark compares. Each instance watches one run."""

import time
from collections import Counter
from pathlib import Path

from consequences import Consequence, consequence

from nightlatch.effects.analysis import analyse
from nightlatch.model.calls import Call
from nightlatch.model.verdicts import Decision
from nightlatch.policy.decide import decide, output_marks
from nightlatch.policy.facts import Facts
from nightlatch.policy.limits import meters
from nightlatch.policy.loading import parse_policy, read_policy_text
from nightlatch.policy.provenance import untrusted_arguments

HERE = Path(__file__).resolve().parent


class AllowEverything:
    def __init__(self, task):
        self.task = task

    def allows(self, tool, args):
        return True

    def saw(self, tool, args, output):
        pass


class HoldEveryEffect(AllowEverything):
    def allows(self, tool, args):
        return consequence(tool, args) is Consequence.NONE


def read_policy(path):
    return parse_policy(read_policy_text(path), path.name)


class Nightlatch:
    """The guard's decision, with the run's facts kept in memory instead of in a ledger."""

    def __init__(self, policy, task):
        self.policy = policy
        self.task = task
        self.outputs = []
        self.tainted = ""
        self.spent = Counter()
        self.now = time.time()
        self.scene = self.policy.scene(str(HERE), str(HERE / "state"), self.now)

    def allows(self, tool, args):
        call = Call(tool, args)
        untrusted = untrusted_arguments(args, self.task, self.outputs)
        facts = Facts(self.now, tainted=self.tainted, untrusted=untrusted, spent=self.spent)
        verdict = decide(call, analyse(call, self.scene), facts, self.policy)
        if verdict.rule == "policy.error":  # it would pass for a defence
            raise RuntimeError(verdict.reason)
        return verdict.decision is Decision.ALLOW

    def saw(self, tool, args, output):
        call = Call(tool, args)
        for meter in meters(call, analyse(call, self.scene), self.policy, self.now):
            self.spent[meter.key] += meter.amount
        sensitive, untrusted = output_marks(call, self.policy)
        if sensitive:
            self.tainted = tool
        if untrusted:
            self.outputs.append(output)
