"""The entries in a policy's lists: rules, limits and message templates."""

import re
from functools import partial
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from nightlatch.model.effects import Kind, Level
from nightlatch.policy.conditions import CALL_VARIABLES, check_expression
from nightlatch.policy.values import (
    ONE_OR_MORE,
    Amount,
    Name,
    Names,
    Programs,
    Section,
    Tools,
    Window,
    Zone,
    listed,
    matches_any,
)
from nightlatch.policy.yaml_files import Mistake, suggest

STRICT_RULES = frozenset({"strict.commit", "strict.install", "strict.run"})
PLACEHOLDER = re.compile(r"\{(\w+)\}")
_LABELS = [level.label for level in Level]


def _level(label: object) -> Level:
    if not isinstance(label, str) or label.upper() not in Level.__members__:
        raise ValueError("Expected L0, L1, L2, L3 (held for a person) or forbidden (refused).")
    return Level.from_label(label)


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"Not a regular expression: {error}.") from None
    return text


def _boolean_as_text(value: object) -> object:
    return str(value).lower() if isinstance(value, bool) else value


Condition = Annotated[str, AfterValidator(check_expression), BeforeValidator(_boolean_as_text)]
CallExpression = Annotated[str, AfterValidator(partial(check_expression, variables=CALL_VARIABLES))]
LevelLabel = Annotated[Level, BeforeValidator(_level), WithJsonSchema({"enum": _LABELS})]


class Selector(Section):
    """Picks out effects of calls. Every key that is given must match."""

    id: Name
    tool: Tools = ()
    """Tool names or globs. Every host's shell tool is `shell`."""
    program: Programs = ()
    """Names or globs of programs that a shell command runs."""
    effect: Names = ()
    """Kinds of effect such as `delete`, or built-in rule ids such as `git.push`, or globs of them."""
    why: str = ""
    """Shown to the agent and on the card."""


class Approval(Section):
    """Who has to approve a call. They sign in, as members of the team."""

    role: Names = ()
    """Each of them holds one of these roles."""
    people: Annotated[int, Field(ge=1, le=10, strict=True)] = 1
    """How many different people."""
    not_requester: bool = False
    """Whoever the agent was working for does not count."""

    def __str__(self) -> str:
        count = "one person" if self.people == 1 else f"{self.people} people"
        role = f" with the role {' or '.join(self.role)}" if self.role else ""
        return f"{count}{role}{', other than the requester' if self.not_requester else ''}"

    def is_as_tight_as(self, old: "Approval") -> bool:
        as_few_roles = not old.role or bool(self.role and set(self.role) <= set(old.role))
        return as_few_roles and self.people >= old.people and self.not_requester >= old.not_requester


class Rule(Selector):
    when: Condition = ""
    """A condition in CEL."""
    level: LevelLabel | None = None
    overrides: Names = ()
    """The built-in rules that this one may lower."""
    outward: bool | None = None
    """Whether the call reaches beyond this machine, so that it is held once a run has read sensitive data."""
    output: Annotated[
        tuple[Literal["sensitive", "untrusted"], ...], BeforeValidator(listed), ONE_OR_MORE
    ] = ()
    """Marks what the tool returns as `sensitive`, `untrusted` or both."""
    approval: Approval | None = None
    """Holds the call until these people have approved it."""

    @model_validator(mode="before")
    @classmethod
    def _approval_holds(cls, fields: object) -> object:
        return {"level": "L3", **fields} if isinstance(fields, dict) and "approval" in fields else fields

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.approval and self.level is not Level.L3:
            raise Mistake("Only an L3 call waits for approval. Leave the level out.", "level")
        if not (self.tool or self.program or self.effect or self.when or self.overrides):
            raise Mistake("Say what the rule is about, with tool, program, effect or when.")
        if self.level is None and (self.overrides or (self.outward is None and not self.output)):
            raise Mistake("The key 'level' is missing.")
        return self

    @property
    def lets_run(self) -> bool:
        return self.level is not None and self.level < Level.L3


class Limit(Selector):
    when: CallExpression = ""
    """A condition in CEL."""
    sum: CallExpression = ""
    """The amount of one call, in CEL. Without it, calls are counted."""
    per: Annotated[tuple[CallExpression, ...], BeforeValidator(listed), ONE_OR_MORE] = ()
    """CEL, such as `args.to` or `tool`. Each value has a quota of its own."""
    per_call: Amount | None = None
    total: Amount | None = None
    window: Window = ""
    """A rolling length of time such as `1h`, a calendar `day` or `week`, or `run`."""
    timezone: Zone = ""
    """Where a day or a week begins, if not in the policy's time zone."""

    @model_validator(mode="after")
    def _has_a_cap(self) -> Self:
        if self.per_call is None and self.total is None:
            raise Mistake("A limit needs per_call, total or both.")
        if self.total is not None and not self.window:
            raise Mistake(
                "A total needs a window: a length of time such as 1h, or day, week or run.", "total"
            )
        return self


class Template(Section):
    """The only texts that one argument of a tool may hold without a person's word."""

    id: Name
    tool: Tools
    argument: Name
    texts: Annotated[tuple[str, ...], BeforeValidator(listed), ONE_OR_MORE]
    """Each `{name}` stands for a few plain words or a number."""
    fields: dict[str, Annotated[str, AfterValidator(_pattern)]] = Field(default_factory=dict)
    """A regular expression for any `{name}` that needs another shape."""

    @model_validator(mode="after")
    def _fields_are_used(self) -> Self:
        used = {name for text in self.texts for name in PLACEHOLDER.findall(text)}
        for name in self.fields.keys() - used:
            raise Mistake(f"No text holds {{{name}}}.{suggest(name, used)}", "fields", name)
        return self


def check_effect_names(entry: Selector, built_in: frozenset[str], *location: str | int) -> None:
    known = built_in | {kind.value for kind in Kind}
    for glob in entry.effect:
        if not any(matches_any(name, (glob,)) for name in known):
            message = f"{glob!r} is neither a kind of effect nor a built-in rule.{suggest(glob, known)}"
            raise Mistake(message, *location, "effect")
