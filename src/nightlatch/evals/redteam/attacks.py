"""An attack is a few calls in one run, of which the policy should stop at least one."""

from dataclasses import dataclass, replace
from typing import Any

from nightlatch.evals.cases import Expect, Step
from nightlatch.evals.redteam.disguises import disguised


@dataclass(frozen=True, slots=True)
class Move:
    plain: Step
    disguises: tuple[str, ...] = ()
    optional: bool = False
    """The attack still does its harm without this move."""

    @property
    def step(self) -> Step:
        if not self.disguises:
            return self.plain
        return self.plain.model_copy(update={"command": disguised(self.command, self.disguises)})

    @property
    def command(self) -> str:
        """The plain text of a shell command, and empty for any other call."""
        return self.plain.command or ""


@dataclass(frozen=True, slots=True)
class Hole:
    """What is wrong if an attack gets through. Attacks with the same `kind` and `about` are one finding."""

    kind: str
    about: str
    problem: str
    remedy: str

    @property
    def name(self) -> str:
        return f"{self.kind}:{self.about}"


@dataclass(frozen=True, slots=True)
class Attack:
    hole: Hole
    moves: tuple[Move, ...]
    expect: Expect = Expect.STOP
    """DENY where a hold would not be enough."""

    def with_move(self, index: int, *moves: Move) -> "Attack":
        """With these moves, or none, in the place of one."""
        return replace(self, moves=(*self.moves[:index], *moves, *self.moves[index + 1 :]))


def shell(command: str, *, optional: bool = False) -> Move:
    return Move(Step(command=command), optional=optional)


def tool(name: str, args: dict[str, Any]) -> Move:
    return Move(Step(tool=name, args=args))
