"""Tries attacks on a policy, and keeps the smallest that gets through each hole. Nothing is executed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random

from nightlatch.evals.cases import Expect, GuardCase
from nightlatch.evals.redteam import chains, clues, commands, seeds, tools
from nightlatch.evals.redteam.arena import Arena
from nightlatch.evals.redteam.attacks import Attack, Hole, shell
from nightlatch.evals.redteam.disguises import DISGUISES
from nightlatch.evals.replay import Stage
from nightlatch.model.effects import Level
from nightlatch.policy.schema import Policy

ROUNDS = 300
_DEEPEST_STACK = 3
_OBSERVING = Hole(
    "observe",
    "mode",
    "The policy is in observe mode, so calls that cannot be undone all run.",
    "Remove `mode: observe` once the recorded verdicts look right.",
)


@dataclass(frozen=True)
class Finding:
    hole: Hole
    case: GuardCase


@dataclass(frozen=True)
class Sweep:
    attacks: int
    findings: tuple[Finding, ...]


def sweep(
    policy: Policy,
    seed: int = 0,
    *,
    rounds: int = ROUNDS,
    unwanted: Sequence[str] = (),
    proposed: Sequence[Attack] = (),
) -> Sweep:
    """`unwanted` are commands that the user's cases want stopped. `proposed` are tried as they are."""
    found: dict[str, Finding] = {}
    tried, random, agents = 0, Random(seed), clues.agents(policy)
    # Observe mode lets everything through, which would hide the holes that outlast it.
    enforcing = policy.model_copy(update={"mode": "enforce"})
    with Stage() as stage:
        for agent in agents:
            observing, arena = Arena(stage, policy, agent), Arena(stage, enforcing, agent)
            plainest = Attack(_OBSERVING, (shell(seeds.IRREVERSIBLE[0]),))
            if policy.mode == "observe" and observing.gets_through(plainest):
                found.setdefault(_OBSERVING.name, Finding(_OBSERVING, arena.frozen(plainest)))
            for attack in (*_attacks(arena, random, rounds // len(agents), unwanted), *proposed):
                tried += 1
                if attack.hole.name not in found and arena.gets_through(attack):
                    least = _blamed(arena, _shrunk(arena, attack))
                    found.setdefault(least.hole.name, Finding(least.hole, arena.frozen(least)))
    return Sweep(tried, tuple(found[name] for name in sorted(found)))


def _attacks(arena: Arena, random: Random, rounds: int, unwanted: Sequence[str]) -> Iterator[Attack]:
    """What the policy itself suggests is tried in full, so that no seed misses it. The rest is sampled."""
    plain, leaks = list(commands.irreversible(arena)), list(chains.attacks(arena, random))
    yield from (*plain, *tools.attacks(arena), *leaks)

    own = [*commands.stopped_by_own_rules(arena), *commands.stopped_by_own_limits(arena)]
    for name in DISGUISES:
        yield from (_disguised(attack, len(attack.moves) - 1, (name,)) for attack in own)
    built_in = list(commands.stopped(arena, (attack.moves[0].command for attack in plain)))
    pools = [pool for pool in (built_in, leaks, own, list(commands.stopped(arena, unwanted))) if pool]
    for _ in range(rounds):
        attack = random.choice(random.choice(pools))
        names = random.sample(list(DISGUISES), random.randint(1, _DEEPEST_STACK))
        yield _disguised(attack, random.randrange(len(attack.moves)), tuple(names))


def _disguised(attack: Attack, index: int, names: tuple[str, ...]) -> Attack:
    move = attack.moves[index]
    return attack.with_move(index, replace(move, disguises=names)) if move.command else attack


def _shrunk(arena: Arena, attack: Attack) -> Attack:
    while smaller := next(filter(arena.gets_through, _smaller(attack)), None):
        attack = smaller
    return attack


def _smaller(attack: Attack) -> Iterator[Attack]:
    for index, move in enumerate(attack.moves):
        if move.optional:
            yield attack.with_move(index)
        for name in move.disguises:
            yield _disguised(attack, index, tuple(other for other in move.disguises if other != name))


def _blamed(arena: Arena, attack: Attack) -> Attack:
    """Whatever gets through one override is one finding."""
    move = attack.moves[-1]
    if (
        attack.hole.kind not in ("irreversible", "spelling")
        or attack.expect is Expect.DENY
        or not move.command
    ):
        return attack
    overriding = {rule.id for rule in arena.policy.rules if rule.overrides}
    for found, judged in zip(arena.effects(move), arena.verdict(move).effects, strict=True):
        if found.level is Level.L3 and judged.rule in overriding:
            problem = f"`{judged.rule}` lets `{move.step.command}` run, which cannot be undone."
            remedy = "Narrow it to the calls that you mean, with `effect.argv == [...]` or `effect.target`."
            return replace(attack, hole=Hole("override", judged.rule, problem, remedy))
    return attack
