"""What a Python tool knows about its own call, which no analyser could find out."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import Any

from nightlatch.approvals.binding import Touched
from nightlatch.model.effects import Effect, Kind, Level, Undo
from nightlatch.model.text import counted

MOST_OUTCOMES = 50_000
REACHES = "Through its helpers and configs, the tool reaches"
READS = "From its module and the environment, the tool reads"


@dataclass(frozen=True)
class Preview:
    """A tool's dry run: the items that the call would change or destroy."""

    items: Sequence[str] = ()
    critical: Sequence[str] = ()
    """Those that must not go without a person's word."""
    count: int | None = None
    """How many there are, if `items` is only a sample."""

    def __post_init__(self) -> None:
        if isinstance(self.items, str | int) or isinstance(self.critical, str | int):
            raise TypeError("A preview's items and critical items are lists of names, not single values.")
        items, critical = tuple(map(str, self.items)), tuple(map(str, self.critical))
        object.__setattr__(self, "critical", critical)
        object.__setattr__(self, "items", tuple(dict.fromkeys((*critical, *items))))
        if (listed := (Counter(items) | Counter(critical)).total()) > len(self.items):  # some share a name
            object.__setattr__(self, "count", max(self.count or 0, listed))

    @property
    def total(self) -> int:
        return max(self.count or 0, len(self.items))


@dataclass(frozen=True)
class Declared:
    """Comes with every call that a program makes through the Python API."""

    preview: Preview | None = None
    digest: str = ""
    """Stands for the content of the previewed items."""
    divisible: bool = False
    """The tool can be told to touch only some of the items."""
    saves_rows: bool = False
    """It changes a database and no files, so it needs no restore point."""
    undo: Mapping[str, str] = field(default_factory=dict)
    """Where to find the tool's undo function."""
    sensitive: bool = False
    untrusted: bool = False
    remote: bool = False
    """It runs on another machine, so no argument names a file on this one."""
    aims: tuple[Touched, ...] = ()
    """What tells the call from another with the same arguments, such as its database."""
    caveats: tuple[Touched, ...] = ()
    """What the card has to add to the previewed items."""
    cascades: tuple[str, ...] = ()
    """The items that change with the previewed ones."""
    lost_with: tuple[tuple[int, ...], ...] = ()
    """For each of those, the ones whose loss takes it too, by their places among the items and then the
    cascades. Empty for one that is only changed."""
    tables: tuple[str, ...] = ()
    """Where it changes things, if that is known. An item's name begins with its table and a space."""
    unlisted: bool = False
    """It may change items that it could not list."""
    outcome: str = ""
    """Stands for what a statement makes of its rows, however it is worded."""
    item_outcomes: tuple[str, ...] = ()
    """The same for each of its changes, up to `MOST_OUTCOMES`."""
    aimed_at: str = ""
    """The `aim` of a call whose `aims` stayed on another machine."""
    unread: str = ""
    """Names the settings that its `aim` lacks, since they could not be read."""

    @property
    def aim(self) -> str:
        """Stands for `aims`, alike on every machine, for vetoes and skips.

        What a tool only reaches may be new in each process, which must not free it from a person's no.
        """
        steady = tuple(aim for aim in self.aims if aim.title not in (REACHES, READS))
        return sha256(ascii(steady).encode()).hexdigest() if steady else self.aimed_at

    def without_items(self) -> "Declared":
        """For a call whose arguments have been changed."""
        return replace(
            self,
            preview=None,
            digest="",
            divisible=False,
            cascades=(),
            lost_with=(),
            tables=(),
            outcome="",
            item_outcomes=(),
        )

    def effect(self, tool: str) -> Effect:
        """All that is known of a call until a rule describes its tool."""
        preview = self.preview
        summary = (
            f"uses {tool} on {counted(preview.total, 'item')}"
            if preview
            else f"uses {tool}, a tool that no rule describes"
        )
        return Effect(
            Kind.UNKNOWN,
            Level.L3,
            "tool.unknown",
            summary,
            Undo.TOOL if self.undo else Undo.IMPOSSIBLE,
            count=preview.total if preview else 0,
            critical=bool(preview and preview.critical),
        )

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Declared":
        preview = fields["preview"] and Preview(**fields["preview"])
        shown = {name: tuple(map(Touched.from_json, fields.get(name, ()))) for name in ("aims", "caveats")}
        listed = {name: tuple(fields.get(name, ())) for name in ("cascades", "tables", "item_outcomes")}
        listed["lost_with"] = tuple(map(tuple, fields.get("lost_with", ())))
        return cls(**{**fields, "preview": preview, **listed, **shown})
