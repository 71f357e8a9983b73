"""A workflow is data: roles, and phases that each end in a gate."""

from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from nightlatch.model.errors import NightlatchError
from nightlatch.policy.values import Count, Name, Names, Section
from nightlatch.policy.yaml_files import Mistake, parse_yaml, read_text, suggest
from nightlatch.runs.risk import Route
from nightlatch.runs.state import Course, Stage
from nightlatch.scoring.paths import matches
from nightlatch.scoring.results import Rung
from nightlatch.scoring.spec import Check, Globs

BUILT_IN = ("fix", "delivery", "rounds")
NOTES = "$NOTES"
"""Stands for the folder where a task's phases leave their documents."""


class Role(Section):
    writes: Globs | None = None
    """If given, all that it may change."""
    never_writes: Globs = Field(default_factory=tuple)
    never_reads: Globs = Field(default_factory=tuple)
    never_uses: Names = Field(default_factory=tuple)
    """Tools, by name or glob."""
    independent: bool = False
    """Its brief holds the evidence so far, and nothing that earlier agents said."""

    def may_change(self, path: str) -> bool:
        return (self.writes is None or matches(path, self.writes)) and not matches(path, self.never_writes)

    def leads_to_own(self, folder: str) -> bool:
        """Whether it needs this folder in order to write what it may."""
        return any(f"{glob}/".startswith(f"{folder}/") for glob in self.writes or ())


class PhaseGate(Section):
    changes: bool = False
    """The phase has to change something besides the notes."""
    checks: tuple[Check, ...] = Field(default_factory=tuple)
    """On what the phase's own agent leaves. A failure stays in the phase."""
    on_route: dict[Route, tuple[Check, ...]] = Field(default_factory=dict)
    """More of the same, for one route."""
    verdict: tuple[Check, ...] = Field(default_factory=tuple)
    """On what the phase's agent finds of the work before it."""
    task_checks: Literal["pass", "fail-first", "measure"] | None = None
    needs: Rung = Rung.FILE
    returns_to: Name = ""

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if not (self.changes or self.checks or self.verdict or self.task_checks):
            raise ValueError(
                "The gate checks nothing. Give it `checks`, `verdict`, `task_checks` or `changes`."
            )
        return self


class Phase(Section):
    name: Name
    title: str = ""
    role: Name = ""
    """Without one, no agent starts and the phase is its gate alone."""
    brief: str = ""
    retries: Count = 3
    from_route: Route = Route.THIN
    """Lighter routes leave the phase out."""
    gate: PhaseGate

    @property
    def label(self) -> str:
        return f"{self.name} {self.title}".strip()


class Workflow(Section):
    version: Literal[1]
    name: Name
    roles: dict[Name, Role] = Field(default_factory=dict)
    phases: Annotated[tuple[Phase, ...], Field(min_length=1, max_length=100)]
    release: bool = False
    """A person has the last word."""
    rounds: Count = 0
    """A failure at the last gate starts the phases again, for up to this many rounds."""

    @model_validator(mode="after")
    def _phases_fit(self) -> Self:
        names = [phase.name for phase in self.phases]
        for index, phase in enumerate(self.phases):
            if phase.name in names[:index]:
                raise Mistake(f"Two phases are named {phase.name!r}.", "phases", index)
            if phase.role and phase.role not in self.roles:
                message = f"There is no role {phase.role!r}.{suggest(phase.role, self.roles)}"
                raise Mistake(message, "phases", index, "role")
            if not self._can_reach(phase):
                message = f"Nothing in this gate gives evidence of rung {phase.gate.needs.value}."
                raise Mistake(message, "phases", index, "gate", "needs")
            target = phase.gate.returns_to or phase.name
            if target not in names[: index + 1] or not self.phase(target).role:
                message = "A failure has to return to this phase or an earlier one, and to one with a role."
                raise Mistake(message, "phases", index, "gate", "returns_to")
        if self.phases[-1].gate.task_checks != "pass" or self.phases[-1].from_route is not Route.THIN:
            message = "The last phase has to be on every route, and its gate needs `task_checks: pass`."
            raise Mistake(message, "phases", len(names) - 1)
        return self

    def _can_reach(self, phase: Phase) -> bool:
        """A higher rung stands in for a lower one, but nothing does for a tool that we ran."""
        gate = phase.gate
        checks = (*gate.checks, *gate.verdict)
        if gate.needs is Rung.TOOL:
            return bool(gate.task_checks or any(check.run for check in checks))
        offered = {
            Rung.HISTORY: gate.changes or any(check.diff for check in checks),
            Rung.JUDGEMENT: bool(gate.verdict) and self.role(phase).independent,
        }
        return gate.needs < Rung.TOOL or any(given for rung, given in offered.items() if rung >= gate.needs)

    @property
    def has_routes(self) -> bool:
        return any(phase.from_route is not Route.THIN or phase.gate.on_route for phase in self.phases)

    def phase(self, name: str) -> Phase:
        return next(phase for phase in self.phases if phase.name == name)

    def role(self, phase: Phase) -> Role:
        return self.roles[phase.role] if phase.role else Role()

    def phases_on(self, route: Route) -> tuple[str, ...]:
        return tuple(phase.name for phase in self.phases if not route.is_lighter_than(phase.from_route))

    def course(self, rounds: int | None = None) -> Course:
        stages = (Stage(p.name, bool(p.role), p.retries, p.gate.returns_to or p.name) for p in self.phases)
        return Course(tuple(stages), self.release, self.rounds and (rounds or self.rounds))


def workflow_text(name: str, folder: Path) -> str:
    """A built-in workflow, or the file at that path from `folder`."""
    if name in BUILT_IN:
        return files(__package__).joinpath(f"workflows/{name}.yaml").read_text(encoding="utf-8")
    if not (folder / name).exists():
        raise NightlatchError(
            f"The workflow {name!r} is none of {', '.join(BUILT_IN)}, and {folder / name} does not exist."
            + suggest(name, BUILT_IN)
        )
    return read_text(folder / name)


@lru_cache(maxsize=32)
def parse_workflow(text: str, source: str, notes: str) -> Workflow:
    return parse_yaml(text.replace(NOTES, notes), source, Workflow)
