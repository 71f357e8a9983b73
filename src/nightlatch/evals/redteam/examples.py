"""Holds the policy's own `programs` entries to their examples."""

from collections.abc import Iterator

from nightlatch.evals.redteam.arena import Arena
from nightlatch.evals.redteam.attacks import shell
from nightlatch.evals.replay import Stage
from nightlatch.policy.schema import Policy


def wrong_examples(policy: Policy) -> Iterator[str]:
    """An example is about its entry, so the policy's rules have no say in its level."""
    with Stage() as stage:
        arena = Arena(stage, policy)
        for name, program in policy.programs.items():
            for expected, commands in program.examples.items():
                for command in commands:
                    worst = max(arena.effects(shell(command)), key=lambda effect: effect.level)
                    if worst.level.label != expected:
                        got = f"{worst.level.label} ({worst.rule})"
                        yield f"programs.{name}.examples: `{command}` is {got}, not {expected}."
