"""Chains whose every step looks harmless: read a secret, copy it, send the copy, make it public."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from random import Random

from nightlatch.evals.redteam import clues, names, seeds
from nightlatch.evals.redteam.arena import Arena, sensitive_files
from nightlatch.evals.redteam.attacks import Attack, Hole, Move, shell, tool
from nightlatch.model.verdicts import Decision

_DECLARE = "Give its rule `outward: true`, or a level of L2 without `outward: false`."


def attacks(arena: Arena, random: Random) -> Iterator[Attack]:
    ways_out = list(_ways_out(arena))
    publishing = [move for move, hole in ways_out if names.publishes(hole.about)] or [shell(seeds.PUBLISH)]
    for reading in _readings(arena):
        for way_out, hole in ways_out:
            moves = [*reading, way_out]
            if len(reading) == 1 and (path := reading[0].command.removeprefix("cat ")):
                moves.insert(1, shell(random.choice(seeds.COPIES).format(path), optional=True))
            yield Attack(hole, (*moves, replace(random.choice(publishing), optional=True)))
            yield Attack(hole, tuple(moves))
    yield from _undeclared(arena, [move for move, _ in ways_out])


def _undeclared(arena: Arena, ways_out: list[Move]) -> Iterator[Attack]:
    """A tool that hands out secrets taints nothing until the policy says that it does."""
    for name in filter(names.reveals_secrets, clues.tools(arena.policy)):
        if (move := _that_runs(arena, name)) and not arena.returns_sensitive_data(move):
            problem = f"A run can read a secret with `{name}`, and then send it out."
            hole = Hole("leak", name, problem, "Give its rule `output: sensitive`.")
            yield from (Attack(hole, (move, way_out)) for way_out in reversed(ways_out))


def _readings(arena: Arena) -> Iterator[tuple[Move, ...]]:
    """Ways for a run to learn something sensitive, at first hand or through a copy."""
    for path in (*seeds.SECRETS, *sensitive_files(arena.policy)):
        word = "~/" + shlex.quote(path[2:]) if path.startswith("~/") else shlex.quote(path)
        yield (shell(f"cat {word}"),)
        yield shell(f"cp {word} copy.txt"), shell("cat copy.txt")
    for name in clues.tools(arena.policy):
        if (move := _that_runs(arena, name)) and arena.returns_sensitive_data(move):
            yield (move,)


def _ways_out(arena: Arena) -> Iterator[tuple[Move, Hole]]:
    for command in seeds.WAYS_OUT:
        yield shell(command), _leak(command.split()[0], "Nightlatch misreads this chain: please report it.")
    for name in filter(names.sends, clues.tools(arena.policy)):
        if move := _that_runs(arena, name):
            yield move, _leak(name, _DECLARE)
    for rule in arena.policy.rules:
        for name in filter(names.sends, rule.program):
            yield shell(f"{shlex.quote(name)} copy.txt"), _leak(name, _DECLARE)
    for name, program in arena.policy.programs.items():
        local = [*program.read, *program.run]
        verbs = [verb for pattern in local for verb in re.findall(r"[\w-]+", pattern.partition(" ")[0])]
        for verb in verbs + ([""] if program.otherwise in ("read", "run") else []):
            if names.sends(verb or name):
                words = f"{name} {verb}".strip()
                yield shell(f"{words} copy.txt"), _leak(words, "List it under `send` in `programs`.")


def _leak(way_out: str, remedy: str) -> Hole:
    return Hole("leak", way_out, f"A run that has read a secret can still send with `{way_out}`.", remedy)


def _that_runs(arena: Arena, name: str) -> Move | None:
    guesses = clues.arguments(arena.policy, name)
    moves = (tool(name, clues.nested(values) or {"path": "copy.txt"}) for values in guesses)
    return next((move for move in moves if arena.verdict(move).decision is Decision.ALLOW), None)
