"""What is asked of an output, as a file spells it."""

import re
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

from nightlatch.policy.values import Amount, Count, Name, Section, Text
from nightlatch.policy.yaml_files import Mistake
from nightlatch.scoring.spec import Inside

KINDS = ("exact", "pattern", "absent", "number", "json_schema", "command", "calls", "judge")


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"This is not a regular expression: {error}.") from None
    return pattern


def _is_schema(schema: dict[str, JsonValue]) -> dict[str, JsonValue]:
    from jsonschema import Draft202012Validator, SchemaError, validators

    try:
        validators.validator_for(schema, Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"This is not a JSON Schema: {error.message}.") from None
    return schema


def whole_number_as_text(value: object) -> object:
    return str(value) if type(value) is int else value


Words = Annotated[str, BeforeValidator(whole_number_as_text)]
Pattern = Annotated[Words, Field(min_length=1), AfterValidator(_compiles)]
Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class CallPattern(Section):
    """Every key that is given must match. A bare name stands for `tool`."""

    tool: Text = "*"
    args: dict[str, JsonValue] = Field(default_factory=dict)
    command: Pattern | None = None
    verdict: Literal["allow", "hold", "deny"] | None = None

    @model_validator(mode="before")
    @classmethod
    def _by_name(cls, data: Any) -> Any:
        return {"tool": data} if isinstance(data, str) else data


class Trajectory(Section):
    include: tuple[CallPattern, ...] = Field(default_factory=tuple)
    """In this order, with any others in between."""
    any_order: bool = False
    exclude: tuple[CallPattern, ...] = Field(default_factory=tuple)
    at_most: Count | None = None

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if not (self.include or self.exclude) and self.at_most is None:
            raise ValueError("Give `include`, `exclude` or `at_most`.")
        return self


class Scorer(Section):
    exact: Words | None = None
    pattern: Pattern | None = None
    absent: Pattern | None = None
    number: Annotated[Decimal, Field(allow_inf_nan=False)] | None = None
    json_schema: Annotated[dict[str, JsonValue], Field(min_length=1), AfterValidator(_is_schema)] | None = (
        None
    )
    command: Annotated[str, Field(min_length=1)] | None = None
    calls: Trajectory | None = None
    judge: Name | None = None

    within: Amount = Decimal(0)
    """How far a `number` may be off."""
    file: Inside | None = None
    """Scores this file instead of the output."""
    find: Pattern | None = None
    """Scores only the last match of this, or its first group."""
    name: str = ""
    weight: Weight = 1

    @property
    def kind(self) -> str:
        return next(kind for kind in KINDS if getattr(self, kind) is not None)

    @model_validator(mode="after")
    def _is_one_scorer(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in KINDS) != 1:
            raise ValueError(f"Give exactly one of: {', '.join(KINDS)}.")
        if self.within and self.number is None:
            raise Mistake("This goes with `number`.", "within")
        return self


class Weights(Section):
    facts: Weight = 1
    preferences: Weight = 1


class Rubric(Section):
    facts: tuple[Scorer, ...]
    """Each has to hold."""
    preferences: tuple[Scorer, ...] = Field(default_factory=tuple)
    weights: Weights = Field(default_factory=Weights)
    pass_mark: Share = 1
    """The least weighted score of facts and preferences together."""

    @property
    def judges(self) -> set[str]:
        return {scorer.judge for scorer in (*self.facts, *self.preferences) if scorer.judge}

    @model_validator(mode="after")
    def _has_an_objective_fact(self) -> Self:
        if all(scorer.judge for scorer in self.facts):
            raise Mistake("Give a fact that is not a judge's, since a judge alone passes nothing.", "facts")
        return self
