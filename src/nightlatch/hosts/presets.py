"""How to start an agent program unattended, with the guard's hooks in place."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from nightlatch.model.errors import NightlatchError

PRESETS = {
    "claude-code": "nightlatch.hosts.claude_code.preset",
    "codex": "nightlatch.hosts.codex.preset",
    "gemini": "nightlatch.hosts.gemini.preset",
}


@dataclass(frozen=True, slots=True)
class Needs:
    """What a confined agent program must have, for its login and its own settings."""

    env: tuple[str, ...] = ()
    """Names or globs of secret variables."""
    urls: tuple[str, ...] = ()
    readable: tuple[Path, ...] = ()
    writable: tuple[Path, ...] = ()
    private: tuple[Path, ...] = ()
    """Folders for its own state, which start empty and are thrown away."""
    set_env: Mapping[str, str] = field(default_factory=dict)


@dataclass(slots=True)
class Progress:
    """What a program's output has told so far. The figures are totals."""

    at_work: bool = False
    """The model has answered, so the hooks must have reported by now."""
    tokens: int | None = None
    money: Decimal | None = None
    limited: bool = False
    """The provider refuses more work for now."""
    resets_at: float | None = None
    summary: str = ""


class Reader(Protocol):
    progress: Progress

    def read(self, line: bytes) -> str:
        """Takes a line of output, and returns what a person would want to see of it."""


class Preset(Protocol):
    name: str
    """Its host's name."""
    program: str

    def command(self, hook: str, folder: Path, extra: Sequence[str]) -> list[str]:
        """Reads its brief from standard input, never prompts, and runs `hook` on every event."""

    def needs(self, env: Mapping[str, str]) -> Needs: ...

    def reader(self) -> Reader: ...


def load_preset(name: str) -> Preset:
    if name not in PRESETS:
        raise NightlatchError(
            f"There is no preset for {name!r}. Use {', '.join(PRESETS)}, or give a command."
        )
    return cast(Preset, import_module(PRESETS[name]).PRESET)


def preset_for(program: str) -> Preset | None:
    """The preset whose program a plain command starts, and whose login it therefore needs."""
    name = Path(program).name
    # A preset's name starts with its program's, which spares most commands from importing any.
    candidates = (load_preset(preset) for preset in PRESETS if preset.startswith(name))
    return next((preset for preset in candidates if preset.program == name), None)
