"""The entry that describes a program. Built-in entries and those in a policy file have the same form."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

from nightlatch.effects.programs.patterns import compile_pattern

Action = Literal[
    "read", "fetch", "run", "secret", "install", "unknown", "data", "system", "send", "destroy_backups"
]


def _split(words: object) -> object:
    return words.split() if isinstance(words, str) else words


def _listed(lines: object) -> object:
    return [lines] if isinstance(lines, str) else lines


def _check_option(name: str) -> str:
    if not name.startswith("-"):
        raise ValueError(f"{name!r} is not an option: it must start with a dash")
    return name


def _pattern_of(key: Literal["action", "files", "wraps"]) -> AfterValidator:
    def check(text: str) -> str:
        compile_pattern(text).check_use(key)
        return text

    return AfterValidator(check)


Names = Annotated[tuple[str, ...], BeforeValidator(_split)]
Options = Annotated[tuple[Annotated[str, AfterValidator(_check_option)], ...], BeforeValidator(_split)]
Lines = Annotated[tuple[str, ...], BeforeValidator(_listed)]
Patterns = Annotated[tuple[Annotated[str, _pattern_of("action")], ...], BeforeValidator(_listed)]
FilePatterns = Annotated[tuple[Annotated[str, _pattern_of("files")], ...], BeforeValidator(_listed)]
WrapPatterns = Annotated[tuple[Annotated[str, _pattern_of("wraps")], ...], BeforeValidator(_listed)]


class Program(BaseModel):
    """Each action lists the patterns of arguments that lead to it. The strictest match wins."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    aliases: Names = ()
    """Other programs that this entry describes."""

    options: Options = ()
    """Options that take a value, which is then not mistaken for a verb."""
    leading_options: Options = ()
    """Options that take a value only ahead of the first verb."""
    switches: Options = ()
    """Options that take no value."""
    bundling: bool = True
    """Whether `-abc` means `-a -b -c`."""
    abbreviations: bool = False
    """Whether a long option that takes a value may be cut short."""

    read: Patterns = ()
    fetch: Patterns = ()
    run: Patterns = ()
    secret: Patterns = ()
    install: Patterns = ()
    unknown: Patterns = ()
    data: Patterns = ()
    system: Patterns = ()
    send: Patterns = ()
    destroy_backups: Patterns = ()
    otherwise: Action = "unknown"
    """What the program does when no pattern matches."""

    dry_run: Patterns = ()
    """Arguments that make the program change nothing, whatever else matches."""
    files: FilePatterns = ()
    """Arguments that are paths. Every pattern that matches counts."""
    wraps: WrapPatterns = ()
    """Arguments that are another command. The first pattern that matches counts."""

    examples: dict[Literal["L0", "L1", "L2", "L3", "forbidden"], Lines] = {}
    """Whole commands, under the level that they should get."""
