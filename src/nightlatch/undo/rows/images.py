"""The stored form of a change: versioned JSON with each row before and after."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from nightlatch.model.errors import NightlatchError

from .changes import RowChange
from .schema import Shape

VERSION = 1
_MARKS_A_DELETION = re.compile(
    r"archived|deactivated|delet(?:ed|ion)|disabled|discarded|removed", re.IGNORECASE
)


@dataclass(frozen=True)
class Images:
    dialect: str
    formats: dict[str, str]
    """The session settings under which the values were turned into text."""
    shapes: dict[str, Shape]
    rows: tuple[RowChange, ...]

    def dump(self) -> bytes:
        return _encode({"version": VERSION, **vars(self)})

    @classmethod
    def load(cls, saved: bytes) -> "Images":
        try:
            data = json.loads(saved, object_hook=_revive)
            if data["version"] != VERSION:
                raise NightlatchError("These rows were saved by a newer Nightlatch; upgrade to read them.")
            shapes = {name: Shape(**shape) for name, shape in data["shapes"].items()}
            rows = tuple(
                RowChange(**row | {"causes": tuple(row["causes"]), "carried": tuple(row["carried"])})
                for row in data["rows"]
            )
            return cls(data["dialect"], data["formats"], shapes, rows)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise NightlatchError(f"The saved rows are damaged: {error}") from error


def rows_in(saved: bytes) -> tuple[RowChange, ...]:
    """The rows of a saved change."""
    return Images.load(saved).rows


def digest(facts: Iterable[object]) -> str:
    """A digest that does not depend on the order of the facts."""
    return hashlib.sha256(b"\n".join(sorted(map(_encode, facts)))).hexdigest()


def outcome(rows: Iterable[RowChange]) -> str:
    """A digest of what a statement makes of its own rows, or nothing if it has none."""
    facts = [
        [row.label, row.after and [(name, row.after.get(name)) for name in sorted(row.changed)]]
        for row in rows
        if row.direct
    ]
    return digest(facts) if facts else ""


def row_outcomes(rows: Iterable[RowChange]) -> Iterator[str]:
    """A digest of each row that it deletes or inserts, and of each value that it sets, cascades included."""
    return (digest([fate])[:20] for row in rows for fate in _fates(row))


def _fates(row: RowChange) -> list[object]:
    if row.after is None:
        return [[row.label]]
    values = [(name, _plain(row.after.get(name))) for name in sorted(row.changed)]
    if row.before is None:  # its label may be no more than its place in the statement
        return [[row.table, values]]
    # A soft delete stamps the row with another time each night.
    stamped = [name for name, _ in values if not row.before[name] and _MARKS_A_DELETION.search(name)]
    return [[row.label, value] for value in (*values, *stamped)]


def _plain(value: object) -> object:
    """SQLite stores 5, 5.0 and '5' alike in most columns."""
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    return str(whole) if isinstance(whole, int | float) else whole


def _encode(data: object) -> bytes:
    return json.dumps(data, default=_flatten, separators=(",", ":")).encode()


def _flatten(value: object) -> object:
    # No value in a row is a list, so no row can be mistaken for a blob.
    return {"blob": [value.hex()]} if isinstance(value, bytes) else vars(value)


def _revive(data: dict[str, object]) -> object:
    blob = data.get("blob")
    return bytes.fromhex(blob[0]) if isinstance(blob, list) else data
