"""What the API takes and gives."""

from decimal import Decimal
from typing import Annotated, Any, Literal

from fastapi import Header, Path
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from nightlatch.approvals.binding import Touched
from nightlatch.approvals.previews import MOST_OUTCOMES, Declared, Preview
from nightlatch.approvals.requests import Stage
from nightlatch.model.effects import Effect, Kind, Level, Undo
from nightlatch.model.verdicts import Decision

MOST_DEPTH = 64
_ID = r"^[a-z0-9]{10}$"


def _shallow(args: dict[str, Any]) -> dict[str, Any]:
    level: list[Any] = [args]
    for _ in range(MOST_DEPTH):
        inside = (value.values() if isinstance(value, dict) else value for value in level)
        level = [item for items in inside for item in items if isinstance(item, dict | list)]
        if not level:
            return args
    raise ValueError(f"nested more than {MOST_DEPTH} levels deep")


def _without_nul(most: int, least: int = 0) -> Any:
    return Field(min_length=least, max_length=most, pattern=r"^[^\x00]*$")


Name = Annotated[str, _without_nul(200, least=1)]
Run = Annotated[
    str, _without_nul(200), Field(description="Calls of one run share its budget, limits and taint.")
]
Place = Annotated[str, _without_nul(4096)]
Claim = Annotated[str, Field(max_length=2000)]
Count = Annotated[int, Field(ge=0, le=10**12)]
LevelLabel = Literal["L0", "L1", "L2", "L3", "forbidden"]
Id = Annotated[str, Path(pattern=_ID)]
NewId = Annotated[str, Field(pattern=_ID)]
Key = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=255,
        description="A repeat with the same key and body gets the first answer, and spends nothing.",
    ),
]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class EffectBody(Body):
    kind: Kind
    level: LevelLabel
    rule: Name
    summary: str
    undo: Undo
    target: str = ""
    argv: tuple[str, ...] = ()
    cwd: str = ""
    count: Count = 0
    critical: bool = False
    sensitive: bool = False
    background: bool = False

    def effect(self) -> Effect:
        return Effect(**{**vars(self), "level": Level.from_label(self.level)})


class PreviewBody(Body):
    """A dry run: what the call would change or destroy."""

    items: tuple[str, ...] = ()
    critical: tuple[str, ...] = ()
    count: Count | None = Field(None, description="How many there are, if `items` is a sample.")


class DeclaredBody(Body):
    """What a tool knows about its own call."""

    preview: PreviewBody | None = None
    digest: Claim = Field("", description="Stands for the items' content. An approval lapses if it changes.")
    divisible: bool = Field(False, description="The tool can be told to touch `only` some of the items.")
    sensitive: bool = Field(False, description="Its output taints the run.")
    cascades: tuple[str, ...] = Field((), description="The items that change with the previewed ones.")
    lost_with: tuple[tuple[Count, ...], ...] = Field(
        (),
        description="For each of `cascades`, those whose loss takes it too, by their places from 0 among "
        "the critical items, the other items and then the cascades.",
    )
    tables: tuple[Claim, ...] = Field(
        (), description="Where it changes things. An item's name begins with its table and a space."
    )
    unlisted: bool = Field(False, description="It may change items that it could not list.")
    outcome: Claim = Field("", description="Stands for what it makes of its items. A veto knows it by that.")
    item_outcomes: tuple[Claim, ...] = Field(
        (),
        max_length=MOST_OUTCOMES,
        description="The same for each item, which a veto knows too.",
    )
    aim: Claim = Field("", description="Tells it from a call with the same arguments, as on another account.")
    unread: Claim = Field("", description="Names the settings that `aim` lacks, as they could not be read.")

    def declared(self) -> Declared:
        preview = Preview(**vars(self.preview)) if self.preview else None
        same = self.model_dump(exclude={"preview", "aim"})
        return Declared(preview, aimed_at=self.aim, remote=True, **same)


class Whereabouts(Body):
    machine: Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,80}$")]
    checkout: Place


class SurveyBody(Whereabouts):
    effects: Annotated[tuple[EffectBody, ...], Field(min_length=1)]
    touches: tuple[Touched, ...] = ()

    def found(self) -> tuple[Effect, ...]:
        return tuple(effect.effect() for effect in self.effects)


class Analysis(SurveyBody):
    """Made by Nightlatch on the machine that asks. Other clients leave it out."""

    policy: Name
    acts: tuple[tuple[Literal["inert", "read", "search", "write", "delete", "fetch", "shell"], str], ...] = ()
    background: bool = False


class Question(Body):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"tool": "refund", "args": {"order": "A-1", "amount": 90}, "run": "nightly"}]
        }
    )

    tool: Name
    args: Annotated[dict[str, Any], AfterValidator(_shallow)] = Field(default_factory=dict)
    run: Run = "default"
    cwd: Place = ""
    subagent: Annotated[str, _without_nul(200)] = ""
    declared: DeclaredBody | None = None
    analysis: Analysis | None = None


class Reply(BaseModel):
    id: str = Field(description="The call's, for its result. For a held call, the request's.")
    verdict: Decision = Field(description="Run the call on `allow`, and on nothing else.")
    level: LevelLabel
    rule: str
    reason: str
    undoable: bool
    message: str = Field(description="For the agent, when the call may not run.")
    only: list[str] | None = Field(description="The items that a person approved, if not all.")
    observed: Decision | None = Field(description="In observe mode, what the verdict would have been.")


class OutcomeBody(Body):
    ok: bool
    output: str = ""
    exit_code: Annotated[int, Field(ge=-(2**31), lt=2**32)] | None = None


class Result(OutcomeBody):
    untrusted: bool = Field(False, description="The output may hold an attacker's words.")
    changes: tuple[tuple[str, Claim, Literal["", "uncertain", "unlikely"]], ...] = Field((), max_length=1000)


class Undoing(Body):
    undone: bool = Field(True, description="False if it stands: it is only vetoed, or its undo was undone.")
    veto: str | None = Field(None, description="The reason, if it was vetoed. A repeat of it is then held.")
    told: bool = Field(False, description="The agent has heard of the veto already.")


class Task(Body):
    run: Run = "default"
    text: str


class Usage(Body):
    run: Run = "default"
    money: Annotated[Decimal, Field(ge=0, le=10**15, decimal_places=30)] | None = None
    tokens: Count | None = None


class Listening(Body):
    run: Run = "default"
    machine: Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{0,80}$")] = ""


class News(BaseModel):
    news: list[str]


class Explanation(Body):
    why: Claim = ""
    if_declined: Claim = ""


class Standing(BaseModel):
    id: str
    status: Stage
    approvers: list[str]
    reason: str = Field(description="Why it was rejected, or what it was sent back as.")
