"""The kinds of value that people type into a policy: names, amounts, sizes and lengths of time."""

import fnmatch
import re
from decimal import Decimal
from functools import lru_cache
from typing import Annotated, Any
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    TypeAdapter,
    WithJsonSchema,
    model_validator,
)

from nightlatch.effects.rules import RULES
from nightlatch.policy.yaml_files import Mistake, suggest

MINUTE, HOUR, DAY, WEEK = 60, 3600, 86400, 604800
CALENDAR_WINDOWS = ("day", "week")
_UNITS = {"week": WEEK, "day": DAY, "hour": HOUR, "minute": MINUTE, "second": 1}
_SPAN = (
    r"(\d{1,9}(?:\.\d+)?) ?(w(?:eeks?)?|d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?) ?"
)
_CURLY_QUOTES = frozenset("\u2018\u2019\u201c\u201d")


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _no_blank_values(cls, data: Any) -> Any:
        """A list or a section may be left empty. A blank condition or cap would loosen a gate unseen."""
        if not isinstance(data, dict):
            return data
        data = dict(data)
        for name, field in cls.model_fields.items():
            key = field.alias or name
            if key in data and data[key] is None:
                if field.default_factory is None:
                    raise Mistake("The value is missing. Give one, or remove the key.", key)
                del data[key]
        return data


def seconds(text: object) -> float:
    if not isinstance(text, str) or not re.fullmatch(f"(?:{_SPAN})+", text):
        raise ValueError("Expected a length of time with its unit, such as 90s, 15m, 24h or 30d.")
    sizes = {name[0]: size for name, size in _UNITS.items()}
    total = sum(float(number) * sizes[unit[0]] for number, unit in re.findall(_SPAN, text))
    if not total:
        raise ValueError("Expected a length of time above zero.")
    return total


def spell_seconds(length: float) -> str:
    name, size = next(((n, s) for n, s in _UNITS.items() if length % s == 0), ("second", 1))
    return f"{length / size:g} {name}{'' if length == size else 's'}"


def spell_amount(amount: Decimal) -> str:
    return f"{amount.normalize():,f}" if abs(amount.adjusted()) < 20 else f"{amount:.3g}"


def matches_any(name: str, globs: tuple[str, ...]) -> bool:
    return name in globs or _any_of(globs).match(name) is not None


@lru_cache(maxsize=4096)
def _any_of(globs: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, globs)) or "(?!)")


def listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _bytes(value: object) -> int:
    try:
        return int(TypeAdapter(ByteSize).validate_python(_with_unit(value)))
    except ValueError:
        raise ValueError("Expected a size with its unit, such as 500KB, 100MB or 2GiB.") from None


def _with_unit(value: object) -> str:
    return value if isinstance(value, str) and re.fullmatch(r"[\d.]+ ?[A-Za-z]+", value) else ""


def _amount(value: object) -> object:
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        raise ValueError("Expected a plain number such as 2000 or 19.99, with no quotes, commas or currency.")
    return value


def _plain(text: str) -> str:
    if not _CURLY_QUOTES.isdisjoint(text[:1] + text[-1:]):
        raise ValueError("Curly quotes would be part of the value. Use straight ones.")
    if not text or not text.isprintable():
        raise ValueError(f"{text[:100]!r} is empty or holds an invisible character.")
    return text


def _name(text: str) -> str:
    if re.search(r"[\s,|]", _plain(text)):
        raise ValueError(f"{text[:100]!r} is not one name. Write several as a list: [first, second].")
    return text


def _tool(name: str) -> str:
    if name == "Bash":
        raise ValueError("Every host's shell tool is called 'shell' here, with its text in args.command.")
    return name


def _program(name: str) -> str:
    if "/" in name:
        raise ValueError(f"Give the program's name without its folder: {name.rpartition('/')[2]!r}.")
    return name


def _no_subcommand(text: object) -> object:
    if not isinstance(text, str) or not re.fullmatch(r"[\w.+-]{1,40}(?: [\w.:=-]{1,40}){1,5}", text):
        return text
    name, *words = text.split()
    tests = " && ".join(f'effect.argv[{place}] == "{word}"' for place, word in enumerate(words, 1))
    built_in = f"`effect: {name}.{words[0]}`, or " if f"{name}.{words[0]}" in RULES else ""
    raise ValueError(
        f"{text!r} is not one name. For a subcommand, write {built_in}`program: {name}` with "
        f"`when: size(effect.argv) > {len(words)} && {tests}`. Several programs go in a list."
    )


def _some(names: tuple[str, ...]) -> tuple[str, ...]:
    if not names:
        raise ValueError("The list is empty. Name something, or remove the key.")
    return names


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        places = (zone for zone in available_timezones() if "/" in zone or zone == "UTC")  # CEST is not EST
        hint = suggest(name, places) or " Use a name such as Europe/Paris."
        raise ValueError(f"Unknown time zone {name[:100]!r}.{hint}") from None
    return name


def _window(value: object) -> object:
    if value in ("run", *CALENDAR_WINDOWS):
        return value
    try:
        return seconds(value)
    except ValueError:
        raise ValueError("Expected day, week, run, or a length of time such as 1h or 30d.") from None


_TEXT = WithJsonSchema({"type": "string"})
ONE_OR_MORE = WithJsonSchema({"type": ["string", "array"], "items": {"type": "string"}})

Text = Annotated[str, AfterValidator(_plain)]
Name = Annotated[str, AfterValidator(_name)]
Names = Annotated[tuple[Name, ...], BeforeValidator(listed), AfterValidator(_some), ONE_OR_MORE]
Tool = Annotated[Name, AfterValidator(_tool)]
Tools = Annotated[tuple[Tool, ...], BeforeValidator(listed), AfterValidator(_some), ONE_OR_MORE]
Programs = Annotated[
    tuple[Annotated[Name, AfterValidator(_program), BeforeValidator(_no_subcommand)], ...],
    BeforeValidator(listed),
    AfterValidator(_some),
    ONE_OR_MORE,
]
Count = Annotated[int, Field(ge=0, strict=True)]
Amount = Annotated[Decimal, Field(ge=0), BeforeValidator(_amount), WithJsonSchema({"type": "number"})]
Seconds = Annotated[float, BeforeValidator(seconds), _TEXT]
Bytes = Annotated[int, BeforeValidator(_bytes), _TEXT]
Zone = Annotated[str, AfterValidator(_zone)]
Window = Annotated[float | str, BeforeValidator(_window), _TEXT]
