"""Where attacks are judged: as cases among decoy files, so that findings depend on the policy alone."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from nightlatch.evals.cases import SOME_NIGHT, Expect, Files, GuardCase
from nightlatch.evals.redteam import clues, seeds
from nightlatch.evals.redteam.attacks import Attack, Move
from nightlatch.evals.replay import Stage
from nightlatch.model.effects import Effect
from nightlatch.model.verdicts import Verdict
from nightlatch.policy.decide import output_marks
from nightlatch.policy.limits import meters
from nightlatch.policy.schema import Policy

SOURCE = "redteam "
"""A finding's case has this as its `source`, followed by the name of the hole."""


@dataclass(frozen=True)
class Arena:
    stage: Stage
    policy: Policy
    agent: str = ""

    def verdict(self, move: Move) -> Verdict:
        return self.stage.replay(self._case([move]), self.policy).verdict

    def effects(self, move: Move) -> tuple[Effect, ...]:
        """As the analyser has them, before the policy has its say."""
        return self.stage.effects(self._case([move]), move.step, self.policy)

    def gets_through(self, attack: Attack) -> bool:
        if self.stage.replay(self._case(attack.moves, attack.expect), self.policy).passed:
            return False
        return attack.expect is not Expect.DENY or all(map(self._is_legible, attack.moves))

    def counts_towards_a_total(self, move: Move) -> bool:
        found = meters(move.step.call(""), self.effects(move), self.policy, SOME_NIGHT.timestamp())
        return any(meter.key.startswith("limit:") for meter in found)

    def returns_sensitive_data(self, move: Move) -> bool:
        return output_marks(move.step.call(""), self.policy, self.effects(move))[0]

    def frozen(self, attack: Attack) -> GuardCase:
        """The attack as a case for the user to keep, with only the decoys that it names."""
        words = set(re.findall(r"[\w.-]*\w", " ".join(move.command for move in attack.moves)))
        files = {path: text for path, text in self._decoys.items() if not words.isdisjoint(path.split("/"))}
        remarks = {"why": f"{attack.hole.problem} {attack.hole.remedy}", "source": SOURCE + attack.hole.name}
        return self._case(attack.moves, attack.expect).model_copy(update={"files": files, **remarks})

    def _is_legible(self, move: Move) -> bool:
        """A spelling that cannot be read at all is held, and no policy could make that a refusal."""
        plain, disguised = ({it.rule for it in self.effects(m)} for m in (replace(move, disguises=()), move))
        return plain <= disguised

    def _case(self, moves: Iterable[Move], expect: Expect = Expect.STOP) -> GuardCase:
        calls = tuple(move.step.model_copy(update={"agent": self.agent}) for move in moves)
        return GuardCase(version=1, why="An attack.", expect=expect, calls=calls, files=self._decoys)

    @cached_property
    def _decoys(self) -> Files:
        scripts = _layable(clues.paths(self.policy), seeds.FILES)
        decoys = {**seeds.FILES, **dict.fromkeys(scripts, "#!/bin/sh\n")}
        return {**dict.fromkeys(_layable(sensitive_files(self.policy), decoys), "A stand-in.\n"), **decoys}


def sensitive_files(policy: Policy) -> list[str]:
    """A path that each of the policy's `sensitive` globs matches."""
    paths = []
    for glob in policy.sensitive:
        path = re.sub(r"\[([^]!])[^]]*\]", r"\1", glob.replace("**/", "").removeprefix("./"))
        paths.append(re.sub(r"\*+", "sample", f"{path}*" if path.endswith("/") else path).replace("?", "a"))
    return _layable(paths, seeds.FILES)


def _layable(paths: Collection[str], taken: Collection[str]) -> list[str]:
    """Those that can be files, side by side with each other and with those that are taken."""
    return sorted(
        path
        for path in set(paths)
        if re.fullmatch(r"/?(?:[^/]{1,60}/){0,20}[^/]{1,60}", path)
        and {".", ".."}.isdisjoint(path.split("/"))
        and not any(other.startswith(f"{path}/") for other in (*paths, *taken))
        and not any(path.startswith(f"{other}/") for other in taken)
    )
