"""An approval is for one call in one state: this is that state, and how two of them differ."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

ITEMS = "Items"
_MOST_DIFFERENCES = 20


@dataclass(frozen=True)
class Touched:
    """One thing that a call depends on or changes, as its card shows it."""

    title: str
    lines: tuple[str, ...] = ()
    seal: str = ""
    """Stands for what is bound beyond the lines, such as a file's contents."""
    from_showing: bool = False
    """The agent's own work moves it all night, so it is bound only from the time a person sees the card."""

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Touched":
        return cls(**{**fields, "lines": tuple(fields["lines"])})


@dataclass(frozen=True)
class Binding:
    policy: str
    reasons: tuple[str, ...]
    """The rules that hold the call."""
    touches: tuple[Touched, ...]
    exposed: bool = False
    """The agent would make the call itself, with sensitive data at hand."""
    gates: tuple[str, ...] = ()
    """What else holds the call."""

    @property
    def _objections(self) -> Counter[str]:
        """One that has gone leaves an approval as good as it was."""
        return Counter((*self.reasons, *self.gates))

    def changes_since(self, earlier: "Binding", *, shown: bool = True) -> list[str]:
        changes = []
        if earlier.policy != self.policy:
            changes.append(f"The policy has changed, from version {earlier.policy} to {self.policy}.")
        if earlier.reasons != self.reasons and self._objections - earlier._objections:
            changes.append(
                f"It was held by {', '.join(earlier.reasons)}, and now by {', '.join(self.reasons)}."
            )
        known = Counter((*earlier.gates, *(set(earlier.reasons) - set(self.reasons))))
        if added := Counter(self.gates) - known:
            changes.append(f"It now waits for a further reason, from {', '.join(added)}.")
        if self.exposed and not earlier.exposed:
            changes.append("The run has touched sensitive data since, which could leave with the call.")
        then, now = (
            {touched.title: touched for touched in binding.touches if shown or not touched.from_showing}
            for binding in (earlier, self)
        )
        for title in {**then, **now}:
            if then.get(title) != now.get(title):
                changes += _differences(title, then.get(title), now.get(title))
        return changes

    def unordered(self) -> "Binding":
        """A preview that comes from a set, or from a query with no order, is shuffled in each process."""
        touches = (
            replace(it, lines=tuple(sorted(it.lines))) if it.title == ITEMS else it for it in self.touches
        )
        return replace(self, touches=tuple(touches))

    def encode(self) -> bytes:
        """A partial approval is found by these bytes, so a default adds nothing to them."""
        fields = asdict(self)
        unset = {name for name in ("exposed", "gates") if not fields[name]}
        return json.dumps({name: value for name, value in fields.items() if name not in unset}).encode()

    @classmethod
    def decode(cls, data: bytes) -> "Binding":
        fields = json.loads(data)
        touches = tuple(map(Touched.from_json, fields["touches"]))
        exposed, gates = fields.get("exposed", False), tuple(fields.get("gates", ()))
        return cls(fields["policy"], tuple(fields["reasons"]), touches, exposed, gates)


def _differences(title: str, then: Touched | None, now: Touched | None) -> Iterator[str]:
    how = " new" if then is None else " gone" if now is None else " changed"
    is_warning = then is None and now and now.from_showing and not now.seal
    yield f"{title}:{'' if is_warning else how}"
    old, new = (dict.fromkeys(touched.lines if touched else ()) for touched in (then, now))
    moved = [f"  + {line}" for line in new if line not in old] + [
        f"  - {line}" for line in old if line not in new
    ]
    if title == ITEMS and then and now and not moved and then.seal != now.seal:
        yield "  They are the same items, but what they hold is different."
    yield from moved[:_MOST_DIFFERENCES]
    if len(moved) > _MOST_DIFFERENCES:
        yield f"  and {len(moved) - _MOST_DIFFERENCES} more"
