"""The policy file as a whole."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from nightlatch.effects import scene
from nightlatch.effects.programs.schema import Program
from nightlatch.policy.confinement import ConfinementTerms
from nightlatch.policy.entries import STRICT_RULES, Limit, Rule, Template, check_effect_names
from nightlatch.policy.holds import Holds
from nightlatch.policy.index import Index
from nightlatch.policy.mcp import McpTerms
from nightlatch.policy.settings import (
    Agent,
    Approvals,
    Breaker,
    Budget,
    Database,
    Repeats,
    RestorePoints,
    Thresholds,
    without_password,
)
from nightlatch.policy.values import ONE_OR_MORE, Name, Section, Text, Zone, listed
from nightlatch.policy.yaml_files import Mistake, suggest

FLOOR_SETTINGS = frozenset(
    {
        "agents",
        "breaker",
        "budget",
        "confinement",
        "databases",
        "extends",
        "freeze",
        "irreversible",
        "mcp",
        "sensitive",
        "thresholds",
    }
)


def _freeze(value: object) -> object:
    """YAML reads `no` and `off` as text, which would be a freeze with an odd reason."""
    if str(value).lower() in ("false", "no", "off"):
        return ""
    return "the policy declares a freeze" if str(value).lower() in ("true", "yes", "on") else value


class Policy(Section):
    """A Nightlatch policy."""

    version: Literal[1]
    extends: Literal["default", "strict"] = "default"
    """`strict` also holds commits, dependency changes and code that cannot be read."""
    mode: Literal["enforce", "observe"] = "enforce"
    """`observe` records what would have been held, and lets it run."""
    freeze: Annotated[str, BeforeValidator(_freeze), WithJsonSchema({"type": ["string", "boolean"]})] = ""
    """The reason for refusing every change."""
    irreversible: Literal["hold", "deny"] = "hold"
    """What happens to an L3 call that has no undo."""
    timezone: Zone = "UTC"
    """Where a limit's day or week begins."""

    rules: tuple[Rule, ...] = Field(default_factory=tuple)
    limits: tuple[Limit, ...] = Field(default_factory=tuple)
    templates: tuple[Template, ...] = Field(default_factory=tuple)
    agents: dict[Text, Agent] = Field(default_factory=dict)
    """An agent that is not listed gets only what all the listed ones have."""
    sensitive: Annotated[tuple[Text, ...], BeforeValidator(listed), ONE_OR_MORE] = Field(
        default_factory=tuple
    )
    """Globs of files, on top of keys and `.env` files."""
    floors: Annotated[tuple[Name, ...], BeforeValidator(listed), ONE_OR_MORE] = Field(default_factory=tuple)
    """Ids and settings that a later policy cannot weaken without the owner's explicit word."""

    thresholds: Thresholds = Field(default_factory=Thresholds)
    budget: Budget = Field(default_factory=Budget)
    breaker: Breaker = Field(default_factory=Breaker)
    programs: dict[Name, Program] = Field(default_factory=dict)
    databases: dict[Text, Database] = Field(default_factory=dict)
    restore_points: RestorePoints = Field(default_factory=RestorePoints)
    approvals: Approvals = Field(default_factory=Approvals)
    holds: Holds = Field(default_factory=Holds)
    mcp: McpTerms = Field(default_factory=McpTerms)
    confinement: ConfinementTerms = Field(default_factory=ConfinementTerms)
    retrospective_every: Repeats = 5
    """After this many tasks, the audit asks for a retrospective."""

    @cached_property
    def index(self) -> Index:
        return Index(self.rules, self.limits)

    def model_copy(self, **options: Any) -> Self:
        copy = super().model_copy(**options)
        vars(copy).pop("index", None)  # its rules may be others
        return copy

    def scene(
        self,
        workspace: str,
        state: str,
        run_started: float,
        marked: frozenset[str] = frozenset(),
        confined: bool = False,
        env: Mapping[str, str] | None = None,
    ) -> scene.Scene:
        """A database whose `url_env` is not in `env` counts as undeclared."""
        databases = tuple(
            scene.Database(name, without_password(url), database.kind)
            for name, database in self.databases.items()
            if (url := database.url or (env or {}).get(database.url_env))
        )
        return scene.Scene(
            workspace=workspace,
            state=state,
            run_started=run_started,
            max_file_bytes=self.restore_points.max_file_bytes,
            sensitive=self.sensitive,
            marked=marked,
            programs=self.programs,
            databases=databases,
            confined=confined,
        )

    @model_validator(mode="after")
    def _ids_are_distinct(self) -> Self:
        for section in ("rules", "limits", "templates"):
            seen = set()
            for index, entry in enumerate(getattr(self, section)):
                if entry.id in seen:
                    raise Mistake(f"Duplicate id {entry.id!r}. Give each its own.", section, index, "id")
                seen.add(entry.id)
        return self

    @model_validator(mode="after")
    def _agents_are_names(self) -> Self:
        for name in self.agents:
            if "*" in name:
                message = "Name each agent. One that is not listed gets only what all the listed ones have."
                raise Mistake(message, "agents", name)
        return self

    @model_validator(mode="after")
    def _references_exist(self) -> Self:
        named = [rule.overrides or rule.effect for rule in self.rules] + [
            limit.effect for limit in self.limits
        ]
        if not (self.floors or any(named)):
            return self
        built_in = self.built_in_rules()
        for index, limit in enumerate(self.limits):
            check_effect_names(limit, built_in, "limits", index)
        for index, rule in enumerate(self.rules):
            check_effect_names(rule, built_in, "rules", index)
            for name in set(rule.overrides) - built_in - STRICT_RULES:
                hint = suggest(name, built_in | STRICT_RULES) or " `nightlatch check` names a command's rule."
                raise Mistake(f"{name!r} is not a built-in rule.{hint}", "rules", index, "overrides")
        ids = {entry.id for section in (self.rules, self.limits, self.templates) for entry in section}
        known = built_in | STRICT_RULES | FLOOR_SETTINGS | ids
        for index, name in enumerate(self.floors):
            if name not in known:
                message = f"{name!r} is not an id, a built-in rule or a setting.{suggest(name, known)}"
                raise Mistake(message, "floors", index)
        return self

    def rule_ids(self) -> frozenset[str]:
        """Of the built-in rules, the preset's and the policy's own."""
        return self.built_in_rules() | STRICT_RULES | {rule.id for rule in self.rules}

    def built_in_rules(self) -> frozenset[str]:
        # Listing them reads the whole catalogue of programs, which most policies have no need of.
        from nightlatch.effects.analysis import built_in_rules
        from nightlatch.effects.programs.actions import ACTIONS

        own = (name for key, program in self.programs.items() for name in (key, *program.aliases))
        return frozenset(built_in_rules()) | {f"{name}.{action}" for name in own for action in ACTIONS}
